package main

import (
	"strings"
	"testing"
)

func TestSavingsRefusesWhatIsNoPrice(t *testing.T) {
	for _, price := range []string{"", "0", "-1", "0,08", "$0.08", "NaN", "Inf"} {
		var stdout, stderr strings.Builder
		status := execute(t.Context(), []string{"savings", "--no-daemon", "--price", price}, &stdout, &stderr)
		if status != exitFailed || !strings.Contains(stderr.String(), "as in 0.08") {
			t.Errorf("--price %q: status %d, %s", price, status, &stderr)
		}
	}
}
