// Package observe turns the cluster's answers and the disks into a
// policy.Snapshot. It only reads. What fails becomes part of the snapshot.
package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/source"
	"github.com/retaind/retaind/disk"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/bounds"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// scanTimeout is how long a log dir may take before it counts as hung.
const scanTimeout = 10 * time.Second

// Scanner reads the log dirs; see disk.Scanner.
type Scanner interface {
	Scan(ctx context.Context, positions map[model.TopicPartition][]int64) []model.LogDir
}

// NewScanner returns the scanner of the configured log dirs.
func NewScanner(cfg *config.Config) Scanner { return disk.NewScanner(cfg.LogDirs, scanTimeout) }

// Observer looks at one broker, or with no log dirs at the whole cluster. It is not safe for concurrent use.
type Observer struct {
	// Config may be replaced between looks, by one for the same broker.
	Config  *config.Config
	Kafka   kafka.API
	Ledger  *ledger.Ledger
	Scanner Scanner
	Clock   clock.Clock
	// Daemon is true if other looks will follow. A broker that cannot be told from the others is then a problem of the look, not an error.
	Daemon bool
	// ClusterAgent is the id of a daemon with no log dirs.
	ClusterAgent model.AgentID

	groups      groupSchedule
	sources     source.Set
	knownGroups map[string]knownGroup
	trials      trials
	deadlines   deadlines
	first       firstLook
	// brokers has what each last said of its settings.
	brokers map[int32]brokerSettings
	// fromAfar is what [Observer.Bound] has found so far.
	fromAfar map[model.TopicPartition]bounds.Log
	// blind is true when the last scan could not read a log dir.
	blind bool
}

// Request says how closely to look.
type Request struct {
	// AllGroups fetches every group's commits, as is due before a deletion.
	AllGroups bool
	// AllTopics adds the topics that a rule may change and that have no replica here, which are the writer's business.
	AllTopics bool
	// ForHolds tries the rules' holds. With AllTopics it also stands in for the brokers that have no agent.
	ForHolds bool
	// Disks are brokers whose disks are to be described whether or not they have one.
	Disks []int32
	// Past is what the last look has left.
	Past policy.Memory
}

func (r Request) standsIn() bool { return r.ForHolds && r.AllTopics }

// View is a snapshot, and what acting on it needs besides.
type View struct {
	model.Snapshot
	// Cluster is empty if it did not answer.
	Cluster kafka.Cluster
	// Asked is the broker that described the topics: this one, except from afar.
	Asked int32
	// BeganAt is the clock's elapsed time at the start of the look, and CommitsAt that just before the commits were fetched.
	BeganAt, CommitsAt time.Duration
	// LedgerExists is false until an enforcing agent creates it. LedgerErr says why it cannot be relied on.
	LedgerExists bool
	LedgerErr    error
	// AwaitsBrokerTime is true until an agent that enforces has first written to the ledger.
	AwaitsBrokerTime bool

	// aimsAt are limits that a command is about to set.
	aimsAt *retention.Limits
}

// Look takes a snapshot. Its only error is that the cluster is not the
// configured one, or that this broker cannot be told from the others.
func (o *Observer) Look(ctx context.Context, request Request) (View, error) {
	view := View{Snapshot: model.Snapshot{ClusterID: o.Config.DiskClusterID, BrokerID: o.Config.BrokerID, Daemon: o.Daemon}, BeganAt: o.Clock.Elapsed()}
	view.ClusterAgent, view.WholeCluster = o.ClusterAgent, o.Config.CoversCluster()
	if o.Config.HasNoDisk() {
		view.ClusterID = o.Config.ClusterID
	}
	cluster, err := o.metadata(ctx)
	if err != nil {
		return o.lookAtDisksOnly(ctx, view, fmt.Sprintf("the cluster did not answer: %v", err)), nil
	}
	if err := o.checkCluster(cluster); err != nil {
		return View{}, err
	}
	err = o.identify(&view, cluster)
	if err != nil && o.Daemon {
		return o.lookAtDisksOnly(ctx, view, "waiting for meta.properties: "+err.Error()), nil
	}
	if err != nil {
		return View{}, err
	}
	view.Cluster, view.ClusterID, view.Brokers = cluster, cluster.ID, cluster.Brokers

	var described []int32
	o.describe(ctx, &view, func() {
		// This needs the agents' reports, which have just been read.
		described = o.brokersToDescribe(&view, request)
		o.describeTopics(ctx, &view, func(topic kafka.Topic) bool {
			mayWrite := request.AllTopics && o.Config.Rules.MayChange(topic.Name)
			return view.WholeCluster || topic.Err != nil || mayWrite || hasReplicaOn(topic, []int32{view.Asked}) || hasReplicaOn(topic, described)
		}, described)
	})
	if request.ForHolds {
		o.tryHolds(ctx, &view)
		o.tryTrims(ctx, &view)
	}
	o.judgeFromAfar(&view, request)

	asked := append(remotePartitions(&view, described), localPartitions(view.Topics)...)
	starts := o.Kafka.StartOffsets(ctx, asked)
	o.expectGroups(&view, request.Past)
	o.readGroups(ctx, &view, request)
	o.describeDisks(ctx, &view, described, nil)
	addOffsets(&view, starts, o.Kafka.HighWatermarks(ctx, asked))

	wanted := positions(view.Snapshot, len(asked))
	o.watchStamps()
	view.LogDirs = o.Scanner.Scan(ctx, wanted)
	model.AddTierState(view.Topics, view.LogDirs)
	o.addBounds(ctx, &view, asked, wanted, request.Past.Bounds)
	o.noteHiddenTopics(ctx, &view)
	noteAbsentBrokers(&view)
	o.blind = slices.ContainsFunc(view.LogDirs, func(dir model.LogDir) bool { return dir.Problem != "" })
	o.dateForDeadlines(ctx, &view, request.Past)
	if view.ClockUnchecked != "" {
		view.Notes = append(view.Notes, view.ClockUnchecked)
	}
	if len(cluster.Brokers) > 1 && !view.WholeCluster {
		view.Notes = append(view.Notes, fmt.Sprintf("readers and disks on brokers other than %d, which `retaind status --cluster` adds", view.Asked))
	}
	return view, nil
}

func (o *Observer) lookAtDisksOnly(ctx context.Context, view View, problem string) View {
	view.Problems = []string{problem}
	o.copyLedger(&view)
	view.LogDirs = o.Scanner.Scan(ctx, nil)
	o.readClocks(&view)
	return view
}

// LookFromAfar takes a snapshot with no log dir, for an operator's control: of
// the named topics, and of those that the ledger knows.
func (o *Observer) LookFromAfar(ctx context.Context, topics ...string) (View, error) {
	cluster, err := o.metadata(ctx)
	if err != nil {
		return View{}, fmt.Errorf("the cluster did not answer: %w", err)
	}
	if err := o.checkCluster(cluster); err != nil {
		return View{}, err
	}
	view := View{Snapshot: model.Snapshot{ClusterID: cluster.ID, Brokers: cluster.Brokers}, Cluster: cluster, Asked: cluster.Brokers[0], BeganAt: o.Clock.Elapsed()}
	if err := o.checkVisible(ctx, &view, topics...); errors.Is(err, kafka.ErrDenied) {
		return View{}, err
	}
	o.describe(ctx, &view, func() {
		o.describeTopics(ctx, &view, func(topic kafka.Topic) bool { return slices.Contains(topics, topic.Name) }, nil)
	})
	if len(topics) > 0 && len(o.Config.LogDirs) > 0 {
		model.AddTierState(view.Topics, o.Scanner.Scan(ctx, nil))
	}
	o.readGroups(ctx, &view, Request{AllGroups: true})
	return view, nil
}

func (o *Observer) checkCluster(cluster kafka.Cluster) error {
	if want := o.Config.ClusterID; want != "" && want != cluster.ID {
		return fmt.Errorf("the cluster id given (kafka.cluster_id or --cluster-id) is %q, but the cluster at %v is %q: correct the id or the bootstrap address", want, o.Config.Bootstrap, cluster.ID)
	}
	if onDisk := o.Config.DiskClusterID; onDisk != "" && onDisk != cluster.ID {
		return fmt.Errorf("the log dirs belong to cluster %q, but the cluster at %v is %q: give the bootstrap address of this broker's own cluster", onDisk, o.Config.Bootstrap, cluster.ID)
	}
	return nil
}

func (o *Observer) metadata(ctx context.Context) (kafka.Cluster, error) {
	cluster, err := o.Kafka.Metadata(ctx)
	if err == nil && len(cluster.Brokers) == 0 {
		err = errors.New("it has no live broker")
	}
	return cluster, err
}

// identify finds the broker to ask, which is this one if there are log dirs.
func (o *Observer) identify(view *View, cluster kafka.Cluster) error {
	if o.Config.HasNoDisk() {
		view.Asked = cluster.Brokers[0]
		return nil
	}
	id, err := o.ownBroker(cluster)
	if err == nil {
		view.BrokerID, view.Asked = units.Known(int64(id)), id
	}
	return err
}

func (o *Observer) ownBroker(cluster kafka.Cluster) (int32, error) {
	if id, ok := o.Config.BrokerID.Get(); ok {
		return int32(id), nil
	}
	// This one may be down, and another the only live one.
	brokers := slices.Clone(cluster.Brokers)
	for _, topic := range cluster.Topics {
		brokers = append(brokers, replicaBrokers(topic)...)
	}
	slices.Sort(brokers)
	brokers = slices.Compact(brokers)
	if len(brokers) == 1 {
		return brokers[0], nil
	}
	return 0, fmt.Errorf("cannot tell which of the brokers %v this is: give its server.properties, or make meta.properties in its log dirs readable", brokers)
}

// describe reads the topics' settings between two readings of the ledger.
func (o *Observer) describe(ctx context.Context, view *View, readSettings func()) {
	o.ReadLedger(ctx, view)
	before := view.Intents
	readSettings()
	// A raised value has its intent by now, even if it was set a moment ago.
	o.ReadLedger(ctx, view)
	distrustFreshIntents(view, before)
	if view.LedgerErr == nil {
		return
	}
	view.NoRelease = view.LedgerErr.Error()
	missing := "holds, pins and freezes may be missing: " + view.NoRelease
	if o.Config.HasNoDisk() && !o.Config.Enforce {
		view.Notes = append(view.Notes, missing) // Describe rights are enough to observe from afar
	} else {
		view.noteUnseen(missing, view.LedgerErr)
	}
}

// ReadLedger brings the view's copy of the ledger up to date. It needs only view.Cluster.
func (o *Observer) ReadLedger(ctx context.Context, view *View) {
	index := slices.IndexFunc(view.Cluster.Topics, func(topic kafka.Topic) bool { return topic.Name == ledger.Topic })
	if view.LedgerExists = index >= 0; view.LedgerExists {
		view.LedgerErr = o.Ledger.Sync(ctx, view.Cluster.ID, view.Cluster.Topics[index].ID)
	} else if view.LedgerErr = o.checkVisible(ctx, view, ledger.Topic); view.LedgerErr == nil {
		// Only if it is gone, not hidden: what Reset sets aside is written back later, even a pin that has ended.
		o.Ledger.Reset()
	}
	o.copyLedger(view)
}

func (o *Observer) copyLedger(view *View) {
	view.Intents = intentsByTopic(o.Ledger.Intents(), view.Cluster.Topics)
	view.Agents, view.Pins, view.Freezes = o.Ledger.Reports(), o.Ledger.Pins(), o.Ledger.Freezes()
	view.SharedLosses = o.Ledger.Losses()
	o.noteLedgerHealth(view)
}

// intentsByTopic prefers, for a topic that was created again, the intent with its present id.
func intentsByTopic(intents []model.Intent, topics []kafka.Topic) map[string]model.Intent {
	current := map[string]bool{}
	for _, topic := range topics {
		current[topic.ID] = topic.ID != ""
	}
	byTopic := make(map[string]model.Intent, len(intents))
	for _, intent := range intents {
		if current[intent.TopicID] || !current[byTopic[intent.Topic].TopicID] {
			byTopic[intent.Topic] = intent
		}
	}
	return byTopic
}

// distrustFreshIntents keeps a write that landed after the settings were read from looking reverted.
func distrustFreshIntents(view *View, before map[string]model.Intent) {
	for topic, intent := range view.Intents {
		if earlier := before[topic]; earlier.Generation != intent.Generation || earlier.ConfirmedAt.IsZero() {
			intent.ConfirmedAt = time.Time{}
			view.Intents[topic] = intent
		}
	}
}

// positions lists the offsets that a look must place: where each reader would go on.
func positions(snapshot model.Snapshot, expectedPartitions int) map[model.TopicPartition][]int64 {
	offsets := make(map[model.TopicPartition][]int64, expectedPartitions)
	groups := slices.Clone(snapshot.Groups)
	for _, pin := range snapshot.Pins {
		pinned := model.Group{Commits: map[model.TopicPartition]int64{}}
		for partition, offset := range pin.From {
			pinned.Commits[model.TopicPartition{Topic: pin.Topic, Partition: partition}] = offset
		}
		groups = append(groups, pinned)
	}
	for _, group := range groups {
		read := map[string]bool{}
		for partition := range group.Commits {
			read[partition.Topic] = true
		}
		for name := range read {
			for _, partition := range snapshot.Topics[name].Partitions {
				if key := (model.TopicPartition{Topic: name, Partition: partition.ID}); partition.IsJudged() {
					offsets[key] = append(offsets[key], max(group.Commits[key], partition.StartOffset))
				}
			}
		}
	}
	return offsets
}
