package loop

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
)

func (c *crowd) DeleteRecords(_ context.Context, offsets map[model.TopicPartition]int64) map[model.TopicPartition]error {
	for _, offset := range offsets {
		c.startOffset = max(c.startOffset, offset)
	}
	return nil
}

func TestSlowCommitsStopNoDeadline(t *testing.T) {
	broker := &crowd{}
	a := startCrowdAgent(t, broker, t.TempDir(), true)
	defer a.stop()
	a.cycle()
	trim := func(kind model.ActionKind, toOffset int64) []model.Action {
		trims := []model.Trim{{TopicPartition: model.TopicPartition{Topic: crowdTopic}, ToOffset: toOffset}}
		return []model.Action{{Kind: kind, Topic: crowdTopic, TopicID: "id-1", Deletes: true, Trims: trims}}
	}
	for look := range int64(freshLookTries) {
		view := observe.View{BeganAt: broker.elapsed, CommitsAt: broker.elapsed}
		broker.elapsed += 20 * time.Second
		a.loop.carryOut(t.Context(), view, slices.Concat(trim(model.ActionReclaim, 50), trim(model.ActionExpire, 10+look)))
		if broker.startOffset != 10+look {
			t.Fatalf("the log starts at %d, want %d", broker.startOffset, 10+look)
		}
	}
	if a.loop.health.FailedWrites != 1 {
		t.Errorf("the reclaim that is always too late counts as %d failed writes", a.loop.health.FailedWrites)
	}
}
