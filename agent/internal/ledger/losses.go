package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

const (
	// lossesLast is how long after its last growth a loss stays in the ledger.
	lossesLast = 30 * 24 * time.Hour
	// maxLossAppendBytes is what one call writes, so that it fits Kafka's limit of 1 MiB and keeps no cycle long.
	maxLossAppendBytes = 512 << 10
)

type lossLimits struct{ records, ranges, rangesPerRecord int }

// defaultLossLimits leave room for 50,000 readers, should each of three replicas'
// agents write them, and keep a record under maxLossAppendBytes.
var defaultLossLimits = lossLimits{records: 10_000, ranges: 200_000, rangesPerRecord: 4000}

// lossKey is "loss/CLUSTER_ID/BROKER_ID/TOPIC/GROUP". Each agent has keys of its own, so none
// overwrites another's. With the cluster in them, no mirrored record can shadow one.
type lossKey struct {
	clusterID, brokerID string
	groupOnTopic
}

type groupOnTopic struct{ topic, group string }

func (k lossKey) String() string {
	return strings.Join([]string{kindLoss, k.clusterID, k.brokerID, k.topic, k.group}, "/")
}

func parseLossKey(text string) (key lossKey, isLossKey bool) {
	parts := strings.SplitN(text, "/", 5)
	if len(parts) < 5 || parts[0] != kindLoss {
		return lossKey{}, false
	}
	return lossKey{parts[1], parts[2], groupOnTopic{parts[3], parts[4]}}, true
}

type storedLosses struct {
	key    lossKey
	packed journal.PackedLosses
	// updatedAt is when the latest of them grew.
	updatedAt time.Time
}

func (s storedLosses) unpack() []model.Loss { return s.packed.Unpack(s.key.group, s.key.topic) }

// lossShelf is the ledger's records of losses.
type lossShelf struct {
	limits  lossLimits
	records map[string]storedLosses
	// merged is what they add up to, if isMerged.
	merged   []model.Loss
	isMerged bool
	// offers are what this agent has written, or found there.
	offers map[groupOnTopic]offer
}

func newLossShelf() *lossShelf {
	return &lossShelf{limits: defaultLossLimits, records: map[string]storedLosses{}}
}

func (s *lossShelf) remove(name string) {
	if _, isThere := s.records[name]; isThere {
		delete(s.records, name)
		s.isMerged = false
	}
}

// store passes over a record that it cannot read.
func (s *lossShelf) store(record kafka.Record) {
	key, isLossKey := parseLossKey(string(record.Key))
	packed, isDecoded := decode[journal.PackedLosses](record.Value)
	if isLossKey && isDecoded && packed.IsWhole() {
		s.records[string(record.Key)] = storedLosses{key: key, packed: packed, updatedAt: slices.MaxFunc(packed.Times, time.Time.Compare)}
		s.isMerged = false
	}
}

// union goes by the order of the keys, so that it is the same for every agent.
func (s *lossShelf) union(isWanted func(groupOnTopic) bool) *journal.LossSet {
	var all journal.LossSet
	for _, name := range slices.Sorted(maps.Keys(s.records)) {
		if stored := s.records[name]; isWanted(stored.key.groupOnTopic) {
			for _, loss := range stored.unpack() {
				all.Add(loss)
			}
		}
	}
	return &all
}

// Losses returns all agents' losses and skips, oldest first, with each offset once. The caller must not change them.
func (l *Ledger) Losses() []model.Loss {
	shelf := l.state.losses
	if !shelf.isMerged {
		shelf.merged, shelf.isMerged = shelf.union(func(groupOnTopic) bool { return true }).OldestFirst(), true
	}
	return shelf.merged
}

// ForgetOldLosses erases the records that have had their time, and the oldest beyond the limits.
func (l *Ledger) ForgetOldLosses(ctx context.Context) error {
	newestFirst := slices.SortedFunc(maps.Values(l.state.losses.records), func(a, b storedLosses) int {
		return cmp.Or(b.updatedAt.Compare(a.updatedAt), a.key.compare(b.key.groupOnTopic), cmp.Compare(a.key.brokerID, b.key.brokerID))
	})
	var tombstones batch
	now, limits, ranges := l.clock.Now(), l.state.losses.limits, 0
	for index, stored := range newestFirst {
		ranges += len(stored.packed.Ranges)
		isKept := index < limits.records && ranges <= limits.ranges && now.Sub(stored.updatedAt) <= lossesLast
		if !isKept && !tombstones.add(kafka.Record{Key: []byte(stored.key.String())}) {
			break
		}
	}
	return l.append(ctx, tombstones.records)
}

func (g groupOnTopic) compare(other groupOnTopic) int {
	return cmp.Or(cmp.Compare(g.topic, other.topic), cmp.Compare(g.group, other.group))
}

// batch is one append.
type batch struct {
	records   []kafka.Record
	sizeBytes int
}

// add always takes the first record.
func (b *batch) add(record kafka.Record) (fits bool) {
	const framingBytes = 64 // mostly the header
	b.sizeBytes += len(record.Key) + len(record.Value) + framingBytes
	if b.sizeBytes > maxLossAppendBytes && len(b.records) > 0 {
		return false
	}
	b.records = append(b.records, record)
	return true
}
