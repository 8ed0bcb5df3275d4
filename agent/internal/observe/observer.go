// Package observe turns the cluster's answers and the disks into a
// policy.Snapshot. It only reads. What fails becomes part of the snapshot.
package observe

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/disk"
	"github.com/retaind/retaind/policy"
)

// scanTimeout is how long a log dir may take before it counts as hung.
const scanTimeout = 10 * time.Second

// Observer looks at one broker. It is not safe for concurrent use.
type Observer struct {
	config  *config.Config
	client  *kafka.Client
	ledger  *ledger.Ledger
	scanner *disk.Scanner
	groups  groupSchedule
}

// New returns an observer that has seen nothing yet.
func New(cfg *config.Config, client *kafka.Client, book *ledger.Ledger) *Observer {
	return &Observer{config: cfg, client: client, ledger: book, scanner: disk.NewScanner(cfg.LogDirs, scanTimeout)}
}

// Request says how closely to look.
type Request struct {
	// AllGroups fetches every group's commits, as is due before a release.
	AllGroups bool
	// CountMembers names the groups whose size matters.
	CountMembers []string
}

// View is a snapshot, and what acting on it needs besides.
type View struct {
	policy.Snapshot
	// Cluster is empty if it did not answer.
	Cluster kafka.Cluster
	// LedgerExists is false until an enforcing agent creates it. LedgerErr says why it cannot be relied on.
	LedgerExists bool
	LedgerErr    error
}

// Look takes a snapshot. Its only error is that the cluster is not the
// configured one, or that this broker cannot be told from the others.
func (o *Observer) Look(ctx context.Context, request Request) (View, error) {
	view := View{Snapshot: policy.Snapshot{ClusterID: o.config.DiskClusterID, BrokerID: o.config.BrokerID}}
	cluster, err := o.client.Metadata(ctx)
	if err != nil {
		view.Problems = []string{fmt.Sprintf("the cluster did not answer: %v", err)}
		view.Intents = intentsByTopic(o.ledger.Intents(), nil)
		view.LogDirs = o.scanner.Scan(ctx, nil)
		return view, nil //nolint:nilerr // an outage is part of the snapshot
	}
	brokerID, err := o.identify(cluster)
	if err != nil {
		return View{}, err
	}
	view.Cluster, view.ClusterID, view.BrokerID = cluster, cluster.ID, policy.Known(int64(brokerID))

	o.readLedger(ctx, &view)
	before := view.Intents
	o.describeTopics(ctx, &view, brokerID)
	// A raised value has its intent by now, even if it was set a moment ago.
	o.readLedger(ctx, &view)
	forgetFreshConfirmations(view.Intents, before)
	if view.LedgerErr != nil {
		view.Notes = append(view.Notes, "holds may be missing: "+view.LedgerErr.Error())
	}

	local := localPartitions(view.Topics)
	starts := o.client.StartOffsets(ctx, local)
	o.readGroups(ctx, &view, brokerID, request)
	addOffsets(&view, starts, o.client.HighWatermarks(ctx, local))
	view.LogDirs = o.scanner.Scan(ctx, positions(view.Snapshot))
	if len(cluster.Brokers) > 1 {
		view.Notes = append(view.Notes, fmt.Sprintf("replicas on brokers other than %d", brokerID))
	}
	return view, nil
}

func (o *Observer) identify(cluster kafka.Cluster) (int32, error) {
	if want := o.config.ClusterID; want != "" && want != cluster.ID {
		return 0, fmt.Errorf("kafka.cluster_id is %q, but the cluster at %v is %q: correct the id or the bootstrap address", want, o.config.Bootstrap, cluster.ID)
	}
	if onDisk := o.config.DiskClusterID; onDisk != "" && onDisk != cluster.ID {
		return 0, fmt.Errorf("the log dirs belong to cluster %q, but the cluster at %v is %q: give the bootstrap address of this broker's own cluster", onDisk, o.config.Bootstrap, cluster.ID)
	}
	if id, ok := o.config.BrokerID.Get(); ok {
		return int32(id), nil
	}
	if len(cluster.Brokers) == 1 {
		return cluster.Brokers[0], nil
	}
	return 0, fmt.Errorf("cannot tell which of the brokers %v this is: give its server.properties, or make meta.properties in its log dirs readable", cluster.Brokers)
}

func (o *Observer) readLedger(ctx context.Context, view *View) {
	index := slices.IndexFunc(view.Cluster.Topics, func(topic kafka.Topic) bool { return topic.Name == ledger.Topic })
	if view.LedgerExists = index >= 0; view.LedgerExists {
		view.LedgerErr = o.ledger.Sync(ctx, view.Cluster.Topics[index].ID)
	} else {
		o.ledger.Reset()
	}
	view.Intents = intentsByTopic(o.ledger.Intents(), view.Cluster.Topics)
	if count := o.ledger.Unreadable(); count > 0 {
		view.NoRelease = fmt.Sprintf("%d records in %s are not understood; if a later retaind wrote them, upgrade this one", count, ledger.Topic)
	}
}

// intentsByTopic prefers, for a topic that was created again, the intent with its present id.
func intentsByTopic(intents []policy.Intent, topics []kafka.Topic) map[string]policy.Intent {
	current := map[string]bool{}
	for _, topic := range topics {
		current[topic.ID] = topic.ID != ""
	}
	byTopic := make(map[string]policy.Intent, len(intents))
	for _, intent := range intents {
		if current[intent.TopicID] || !current[byTopic[intent.Topic].TopicID] {
			byTopic[intent.Topic] = intent
		}
	}
	return byTopic
}

// forgetFreshConfirmations keeps a hold that landed after the settings were read from looking reverted.
func forgetFreshConfirmations(intents, before map[string]policy.Intent) {
	for topic, intent := range intents {
		if earlier := before[topic]; earlier.Generation != intent.Generation || earlier.ConfirmedAt.IsZero() {
			intent.ConfirmedAt = time.Time{}
			intents[topic] = intent
		}
	}
}

// positions lists the offsets that the scan must place: where each reader would go on.
func positions(snapshot policy.Snapshot) map[policy.TopicPartition][]int64 {
	offsets := map[policy.TopicPartition][]int64{}
	for _, group := range snapshot.Groups {
		read := map[string]bool{}
		for partition := range group.Commits {
			read[partition.Topic] = true
		}
		for name := range read {
			for _, partition := range snapshot.Topics[name].Partitions {
				if key := (policy.TopicPartition{Topic: name, Partition: partition.ID}); partition.Local {
					offsets[key] = append(offsets[key], max(group.Commits[key], partition.StartOffset))
				}
			}
		}
	}
	return offsets
}
