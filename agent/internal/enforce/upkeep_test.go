package enforce

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// sparseCluster has a ledger, and no other topic but "hidden", which it refuses to describe.
type sparseCluster struct {
	kafka.API
	clock.Clock
	elapsed   time.Duration
	records   []kafka.Record
	describes int
}

func (c *sparseCluster) Elapsed() time.Duration { return c.elapsed }

func (c *sparseCluster) Append(_ context.Context, _ string, records []kafka.Record) (int64, error) {
	first := int64(len(c.records))
	for _, record := range records {
		record.Offset = int64(len(c.records))
		c.records = append(c.records, record)
	}
	return first, nil
}

func (c *sparseCluster) Read(_ context.Context, _ string, from int64, visit func(kafka.Record)) (int64, error) {
	for _, record := range c.records[from:] {
		visit(record)
	}
	return int64(len(c.records)), nil
}

func (c *sparseCluster) TopicConfigs(_ context.Context, _ int32, names, _ []string) map[string]kafka.Config {
	c.describes++
	configs := map[string]kafka.Config{}
	for _, name := range names {
		if configs[name] = (kafka.Config{Err: kafka.ErrUnknownTopic}); name == "hidden" {
			configs[name] = kafka.Config{Err: errors.New("not authorized")}
		}
	}
	return configs
}

func TestDeletedTopicsCostOneRequestAndAreForgottenAfterAnHour(t *testing.T) {
	cluster := &sparseCluster{Clock: clock.System()}
	enforcer := &Enforcer{Kafka: cluster, Ledger: ledger.New(cluster, cluster), Clock: cluster}
	all := []string{"listed", "hidden", "deleted-1", "deleted-2"}
	for _, topic := range all {
		held := []model.HeldSetting{{Key: "retention.ms", Baseline: retention.Limit{Value: 1000}, Raised: []int64{2000}}}
		if err := enforcer.Ledger.Propose(t.Context(), model.Intent{Kind: model.ActionHold, Topic: topic, TopicID: "id-" + topic, Generation: 1, Settings: held}); err != nil {
			t.Fatal(err)
		}
	}
	view := observe.View{Cluster: kafka.Cluster{Topics: []kafka.Topic{{Name: "listed", ID: "id-listed"}}}}
	for _, step := range []struct {
		at   time.Duration
		left []string
	}{{0, all}, {goneFor, all}, {goneFor + time.Second, all[:2]}} {
		cluster.elapsed, cluster.describes = step.at, 0
		if err := enforcer.Tidy(t.Context(), view, model.Rules{}); err != nil {
			t.Fatal(err)
		}
		var left []string
		for _, intent := range enforcer.Ledger.Intents() {
			left = append(left, intent.Topic)
		}
		if !slices.Equal(left, step.left) || cluster.describes != 1 {
			t.Errorf("after %s the ledger has %v, at %d requests; want %v and 1", step.at, left, cluster.describes, step.left)
		}
	}
}
