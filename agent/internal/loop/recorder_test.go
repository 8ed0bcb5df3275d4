package loop

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

func TestAChangeIsLoggedWithItsOwnTimeAndValues(t *testing.T) {
	var line strings.Builder
	r := recorder{log: slog.New(slog.NewTextHandler(&line, nil))}
	r.logBundle([]journal.Entry{{
		ID: "1", At: time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC), Kind: string(model.ActionHold), Topic: "orders",
		Changes: []model.Change{{Key: "retention.ms", From: retention.Limit{Value: 3_600_000}, To: retention.Limit{Value: 7_200_000, Override: true}}},
	}})
	if want := `msg=hold topic=orders at=2020-01-02T03:04:05.000Z retention.ms="1h (inherited) -> 2h"`; !strings.Contains(line.String(), want) {
		t.Errorf("got %q, want %q in it", line.String(), want)
	}
}
