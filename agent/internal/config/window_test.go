package config

import (
	"testing"
	"time"
)

func TestWindowOpensInItsZone(t *testing.T) {
	// The zone of the time that is passed in must play no part.
	from := time.Date(2026, 7, 1, 12, 0, 0, 0, time.UTC).In(time.FixedZone("host", -7*3600))
	for _, test := range []struct{ keys, schedule, opens string }{
		{"cron: '0 2 * * *'", `"0 2 * * *" in UTC`, "2026-07-02T02:00:00Z"},
		{"cron: '0  2 * * *', timezone: Europe/Berlin", `"0 2 * * *" in Europe/Berlin`, "2026-07-02T00:00:00Z"},
		{"cron: 'TZ=Asia/Tokyo 0 2 * * *'", `"0 2 * * *" in Asia/Tokyo`, "2026-07-01T17:00:00Z"},
		{"cron: 'CRON_TZ=UTC @weekly', timezone: utc", `"@weekly" in UTC`, "2026-07-05T00:00:00Z"},
	} {
		config, err := loadText(t, "rules: [{topics: a, retention: {time: 1d, lowering_window: {for: 3h, "+test.keys+"}}}]")
		if err != nil {
			t.Fatal(err)
		}
		window := config.Rules.Topics[0].Retention.Window
		if opens := window.Next(from).UTC().Format(time.RFC3339); opens != test.opens || window.Schedule != test.schedule || window.For != 3*time.Hour {
			t.Errorf("%s: %s for %s opens at %s", test.keys, window.Schedule, window.For, opens)
		}
	}
}
