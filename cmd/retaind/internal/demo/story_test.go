package demo

import (
	"strings"
	"testing"

	"github.com/retaind/retaind/cmd/retaind/internal/render"
)

func TestDemoFailsOnAnyOtherOutcome(t *testing.T) {
	lost := render.DemoSide{Lost: 5, ReportedLost: 5}
	for _, test := range []struct {
		guarded, unguarded render.DemoSide
		want               string
	}{
		{unguarded: lost},
		{guarded: lost, unguarded: lost, want: "was to be protected"},
		{want: "proves nothing"},
		{unguarded: render.DemoSide{Lost: 5, ReportedLost: 4}, want: "retaind reported 4"},
		{guarded: render.DemoSide{ReportedLost: 1}, unguarded: lost, want: "retaind reported 1"},
	} {
		got := strings.Join(brokenPromises(test.guarded, test.unguarded), " ")
		if (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
