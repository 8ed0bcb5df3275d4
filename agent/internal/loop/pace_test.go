package loop

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
)

// ailing is a crowd that may be silent, or whose ledger also lies on brokers that are down.
type ailing struct {
	*crowd
	isSilent, lacksBrokers bool
}

func (a *ailing) Metadata(ctx context.Context) (kafka.Cluster, error) {
	if a.isSilent {
		return kafka.Cluster{}, errors.New("connection refused")
	}
	cluster, err := a.crowd.Metadata(ctx)
	if a.lacksBrokers {
		cluster.Topics[0].Partitions = []kafka.Partition{{Leader: 1, Replicas: []int32{1, 2, 3}}}
	}
	return cluster, err
}

func (a *ailing) TopicConfigs(ctx context.Context, broker int32, topics, keys []string) map[string]kafka.Config {
	configs := a.crowd.TopicConfigs(ctx, broker, topics, keys)
	configs[crowdTopic] = kafka.Config{Values: map[string]kafka.ConfigValue{}}
	for _, config := range configs {
		config.Values["retention.ms"] = kafka.ConfigValue{Value: "-1"}
	}
	return configs
}

func TestOnlyAnOutageShortensThePause(t *testing.T) {
	const interval = 30 * time.Second
	cluster := &ailing{crowd: &crowd{}}
	a := startCrowdAgent(t, cluster.crowd, t.TempDir(), true)
	defer a.stop()
	a.loop.watcher.Observer.Kafka = cluster
	refused := errors.New("refused")
	for _, step := range []struct {
		name                   string
		isSilent, lacksBrokers bool
		appendErr              error
		want                   time.Duration
	}{
		{name: "all is well", want: interval},
		{name: "silence", isSilent: true, want: hurriedPause},
		{name: "all is well again", want: interval},
		{name: "a broker down, and the ledger usable", lacksBrokers: true, want: interval},
		{name: "too few of the ledger's brokers", lacksBrokers: true, appendErr: refused, want: hurriedPause},
		{name: "all back, but not ready", appendErr: refused, want: hurriedPause},
		{name: "a lasting refusal", appendErr: refused, want: interval},
	} {
		cluster.isSilent, cluster.lacksBrokers, cluster.appendErr = step.isSilent, step.lacksBrokers, step.appendErr
		if a.cycle(); a.loop.Pause(0) != step.want {
			t.Errorf("%s: the pause is %s, want %s; unknown: %q", step.name, a.loop.Pause(0), step.want, a.report.Unknown)
		}
	}
}
