package notify

import (
	"testing"

	"github.com/retaind/retaind/agent/internal/ledger"
)

func TestARiskThatEndsInALossIsNoGoodNews(t *testing.T) {
	about := func(kind, group string, resolved bool) event {
		return event{incident: ledger.Incident{Kind: kind, Topic: "orders", Group: group}, resolved: resolved}
	}
	message := slackMessageOf([]event{about("at_risk", "etl", true), about("at_risk", "billing", true), about("loss", "etl", false)})
	if want := "retaind: 1 loss open, 1 at_risk resolved"; message.Text != want || message.Blocks[2].Text.Text != "🟢 at_risk resolved: billing on orders" {
		t.Errorf("the message is %q, with %q", message.Text, message.Blocks[2].Text.Text)
	}
}
