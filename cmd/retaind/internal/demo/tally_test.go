package demo

import "testing"

func TestCounterFindsGapsAndIgnoresRepeats(t *testing.T) {
	for _, test := range []struct {
		numbers []int64
		want    Tally
	}{
		{nil, Tally{}},
		{[]int64{0, 1, 2}, Tally{Read: 3}},
		{[]int64{5, 6}, Tally{Read: 2, Lost: 5}},
		{[]int64{0, 1, 4, 9}, Tally{Read: 4, Lost: 6}},
		{[]int64{0, 1, 2, 1, 2, 3}, Tally{Read: 4}},
	} {
		var c counter
		for _, number := range test.numbers {
			c.saw(number)
		}
		if got := c.tally(); got != test.want {
			t.Errorf("after %v: got %+v, want %+v", test.numbers, got, test.want)
		}
	}
}
