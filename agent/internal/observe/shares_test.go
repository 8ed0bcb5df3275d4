package observe

import (
	"testing"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/units"
)

func TestSharePosition(t *testing.T) {
	type look struct{ start, lag, logStart, logEnd, want int64 }
	for name, looks := range map[string][]look{
		"no acknowledgement yet":         {{-1, -1, 0, 50, -1}},
		"no lag from the broker":         {{40, -1, 80, 105, 40}},
		"one record holds it back":       {{20, 61, 0, 100, 20}},
		"caught up, and then stopped":    {{100, 0, 0, 105, 105}, {100, 45, 0, 150, 105}, {100, 45, 120, 151, 105}},
		"rewound to its start offset":    {{100, 0, 0, 105, 105}, {100, 5, 0, 105, 100}},
		"no lag for one look":            {{100, 0, 105, 105, 105}, {100, -1, 105, 105, 105}, {100, 5, 105, 110, 105}},
		"rewound further":                {{100, 0, 0, 105, 105}, {50, 55, 0, 106, 50}},
		"what it had done is gone":       {{100, 5, 105, 110, 105}},
		"what it had done is going":      {{100, 5, 102, 110, 102}},
		"overtaken while records arrive": {{40, 55, 80, 107, 52}, {40, 65, 80, 115, 50}, {40, 75, 80, 128, 50}},
	} {
		var mark shareMark
		for index, at := range looks {
			share := kafka.Share{StartOffset: at.start, IsCaughtUp: at.lag == 0}
			if at.lag >= 0 {
				share.Lag, share.LogStart, share.LogEnd = units.Known(at.lag), units.Known(at.logStart), units.Known(at.logEnd)
			}
			if mark = mark.follow(share); mark.position != at.want {
				t.Errorf("%s: look %d gives %d, want %d", name, index, mark.position, at.want)
			}
		}
	}
}
