package policy

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/retaind/retaind/policy/internal/describe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

func TestInheritedRetentionTime(t *testing.T) {
	for _, test := range []struct {
		set  map[string]string
		want string
	}{
		{nil, "retention.ms=7d, Kafka's default"},
		{map[string]string{"log.retention.hours": "48"}, "retention.ms=2d, inherited from log.retention.hours"},
		{map[string]string{"log.retention.hours": "48", "log.retention.minutes": "90"}, "retention.ms=1h30m, inherited from log.retention.minutes"},
		{map[string]string{"log.retention.minutes": "90", "log.retention.ms": "1500"}, "retention.ms=1s500ms, inherited from log.retention.ms"},
		{map[string]string{"log.retention.hours": "-5"}, "retention.ms=unlimited, inherited from log.retention.hours"},
	} {
		settings, err := retention.InheritedSettings(func(key string) (string, bool) { value, ok := test.set[key]; return value, ok })
		if got := describe.Setting(settings, retention.KeyMs); err != nil || got != test.want {
			t.Errorf("%v: got %q, %v; want %q", test.set, got, err, test.want)
		}
	}
}

func TestReportedValueKeepsOnlyATrueOrigin(t *testing.T) {
	inherited := newWorld(t).inherited
	for _, test := range []struct {
		value    string
		override bool
		want     string
	}{
		{"172800000", false, "retention.ms=2d, inherited from log.retention.hours"},
		{"3600000", false, "retention.ms=1h, inherited from the broker"},
		{"172800000", true, "retention.ms=2d, set on the topic"},
		{"9223372036854775807", true, "retention.ms=9223372036854775807ms, set on the topic"},
	} {
		settings, err := inherited.With(retention.KeyMs, test.value, test.override)
		if got := describe.Setting(settings, retention.KeyMs); err != nil || got != test.want {
			t.Errorf("got %q, %v; want %q", got, err, test.want)
		}
	}
}

func TestPreviewTakesUnitsAndNamesMistakes(t *testing.T) {
	inherited := newWorld(t).inherited
	settings, err := inherited.Previewing([]string{"retention.ms=3d", "retention.bytes=2GiB", "cleanup.policy=[compact, delete]"})
	if want := (retention.Limits{Ms: 3 * 86_400_000, Bytes: 2 << 30}); err != nil || settings.Limits() != want || !settings.Compact {
		t.Errorf("got %+v, %v", settings, err)
	}
	for pair, want := range map[string]string{
		"retention.ms":          "is not key=value",
		"retention.ms=soon":     "not a whole number",
		"retention.hours=1":     "those are retention.ms, retention.bytes",
		"cleanup.policy=remove": "not a list of delete and compact",
	} {
		if _, err := inherited.Previewing([]string{pair}); err == nil {
			t.Errorf("%s was accepted", pair)
		} else {
			wantText(t, err.Error(), want)
		}
	}
}

func TestGlobs(t *testing.T) {
	for _, test := range []struct {
		glob, name string
		want       bool
	}{
		{"orders-*", "orders-eu", true}, {"orders-*", "orders", false}, {"*", "", true}, {"a*b*c", "abxbc", true},
		{"a*b", "abc", false}, {"team/*", "team/a/b", true}, {"g[1]", "g[1]", true}, {"g[1]", "g1", false}, {"?", "é", true},
	} {
		if got := model.MatchesAny([]string{test.glob}, test.name); got != test.want {
			t.Errorf("matches(%q, %q) = %v", test.glob, test.name, got)
		}
	}
}

func TestQuantityIsNullUnlessKnown(t *testing.T) {
	text, err := json.Marshal([]units.Quantity[float64]{{}, units.Never(), units.Known(0.0), units.TimeUntil(math.Inf(1)), units.TimeUntil(-3)})
	if want := "[null,null,0,null,0]"; err != nil || string(text) != want {
		t.Errorf("got %s, %v; want %s", text, err, want)
	}
}
