// Package survey gathers what rescue must know of the cluster of a broker that is down.
package survey

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"syscall"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

// Cluster asks the cluster for the settings of topics, and for every group's
// commits, on behalf of a broker that is down. If nobody answers, the snapshot
// has nil Topics. It is an error if the cluster is not the broker's own.
func Cluster(ctx context.Context, cfg *config.Config, topics []string) (model.Snapshot, error) {
	if _, err := cfg.LoginSummary(); err != nil {
		return unseen(strings.ReplaceAll(err.Error(), "\n", "; ")), nil //nolint:nilerr // a rescue must work without the cluster
	}
	if !namesAddress(cfg) {
		return model.Snapshot{}, nil
	}
	observer, closeClient := observe.Connect(cfg)
	defer closeClient()
	if _, err := observer.Kafka.Metadata(ctx); err != nil {
		problem := "no broker answered at " + strings.Join(cfg.Bootstrap, ", ")
		// A broker that is down is expected here. Anything else may be a login that can be mended.
		if !errors.Is(err, syscall.ECONNREFUSED) {
			problem += " (" + err.Error() + ")"
		}
		return unseen(problem), ctx.Err()
	}
	view, err := observer.LookFromAfar(ctx, topics...)
	if errors.Is(err, kafka.ErrDenied) {
		return unseen(err.Error()), nil
	} else if err != nil {
		return model.Snapshot{}, err
	}
	// No live broker lists the groups of such a partition, and none says so.
	for _, topic := range view.Cluster.Topics {
		if topic.Name == "__consumer_offsets" && slices.ContainsFunc(topic.Partitions, isLeaderless) {
			view.Problems = append(view.Problems, "the groups in partitions of __consumer_offsets that have no leader")
		}
	}
	addHighWatermarks(ctx, observer.Kafka, view)
	return view.Snapshot, nil
}

func unseen(problem string) model.Snapshot {
	return model.Snapshot{Problems: []string{"the cluster: " + problem}}
}

func isLeaderless(partition kafka.Partition) bool { return partition.Leader < 0 }

// addHighWatermarks lets a commit past the stopped replica's end be told from one past the partition's.
func addHighWatermarks(ctx context.Context, cluster kafka.API, view observe.View) {
	var led []model.TopicPartition
	for _, topic := range view.Cluster.Topics {
		for _, partition := range topic.Partitions {
			if _, wanted := view.Topics[topic.Name]; wanted && partition.Leader >= 0 {
				led = append(led, model.TopicPartition{Topic: topic.Name, Partition: partition.ID})
			}
		}
	}
	ends := cluster.HighWatermarks(ctx, led)
	for name, topic := range view.Topics {
		for at, partition := range topic.Partitions {
			if end := ends[model.TopicPartition{Topic: name, Partition: partition.ID}]; end.Err == nil {
				topic.Partitions[at].HighWatermark = end.Offset
			}
		}
	}
}

// namesAddress is false for the listener that Kafka assumes when its file has none: whoever answers there is a stranger.
func namesAddress(cfg *config.Config) bool {
	if len(cfg.Bootstrap) == 0 || cfg.Server == nil {
		return len(cfg.Bootstrap) > 0
	}
	for _, key := range []string{"listeners", "advertised.listeners"} {
		if value, _ := cfg.Server.Lookup(key); value != "" {
			return true
		}
	}
	return !slices.ContainsFunc(cfg.Server.Listeners, func(listener properties.Listener) bool { return listener.Address == cfg.Bootstrap[0] })
}

// DecodePins returns the pins in a cluster's ledger, given its records in order.
func DecodePins(clusterID string, records iter.Seq[*segment.Record]) ([]model.Pin, error) {
	replayed := ledger.New(storedLedger{records: records}, clock.System())
	err := replayed.Sync(context.Background(), clusterID, "")
	if unreadable := replayed.Unreadable(); err == nil && len(unreadable) > 0 {
		err = fmt.Errorf("records in %s are not understood: %s; if a later retaind wrote them, use that one", ledger.Topic, unreadable)
	}
	return replayed.Pins(), err
}

// storedLedger is a ledger's log that is only read.
type storedLedger struct {
	ledger.Log
	records iter.Seq[*segment.Record]
}

func (s storedLedger) Read(_ context.Context, _ string, next int64, visit func(kafka.Record)) (int64, error) {
	for record := range s.records {
		visit(kafka.RecordOf(record))
		next = record.Offset + 1
	}
	return next, nil
}
