package ledger

import (
	"slices"
	"testing"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// The first release takes an intent with any other key in its settings for one that it does not
// understand. In a field of their own it would overlook the local limits, and release without them.
func TestLocalLimitsAreStoredAmongTheSettings(t *testing.T) {
	intent := holdIntent(1, "broker-1")
	intent.Settings = append(intent.Settings, model.HeldSetting{
		Key: retention.KeyLocalMs, Baseline: retention.Limit{Value: retention.SameAsTotal, Override: true}, Raised: []int64{3_600_000},
	})
	log := &memoryLog{}
	must(t, wantIntents(t, log).Propose(t.Context(), intent))
	wantIntents(t, log, intent)
	if settings := recordOf(intent).Settings; !slices.ContainsFunc(settings, func(s settingRecord) bool { return s.Key == "local.retention.ms" }) {
		t.Errorf("the stored settings are %+v", settings)
	}
}
