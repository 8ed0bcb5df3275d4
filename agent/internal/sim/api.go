package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

var (
	errBrokerDown  = errors.New("the broker is down")
	errNoLeader    = errors.New("the partition has no leader")
	errCoordinator = errors.New("a group coordinator is not available")
)

// write sends a request that changes something. One that gets no answer may have been applied.
func (p *process) write(name string, important bool, apply func() error) error {
	switch err := p.request(name, important); {
	case err == nil:
		return apply()
	case errors.Is(err, errNoAnswer):
		if p.world.count(countUnknown); p.random.chance(0.5) {
			_ = apply()
		}
		return fmt.Errorf("%w: %w", kafka.ErrOutcomeUnknown, err)
	default:
		return err
	}
}

func (p *process) ask(name string, brokerID int32) error {
	if err := p.request(name, false); err != nil || !p.world.brokers[brokerID].down {
		return err
	}
	return errBrokerDown
}

func (p *process) Metadata(context.Context) (kafka.Cluster, error) {
	w := p.world
	if err := p.request("Metadata", false); err != nil {
		return kafka.Cluster{}, err
	}
	p.metadataAt = w.now
	cluster := kafka.Cluster{ID: clusterID}
	for _, b := range w.brokers {
		if !b.down {
			cluster.Brokers = append(cluster.Brokers, b.id)
		}
	}
	if len(cluster.Brokers) == 0 {
		return kafka.Cluster{}, errBrokerDown
	}
	if w.ledger.exists {
		cluster.Topics = append(cluster.Topics, kafka.Topic{Name: ledger.Topic, ID: "ledger" + strconv.Itoa(w.ledger.incarnation)})
	}
	for _, t := range w.topics {
		described := kafka.Topic{Name: t.name, ID: t.id()}
		for _, part := range t.partitions {
			listed := kafka.Partition{ID: part.id, Leader: -1}
			if part.leader != nil {
				listed.Leader = part.leader.broker.id
			}
			for _, r := range part.replicas {
				listed.Replicas = append(listed.Replicas, r.broker.id)
			}
			described.Partitions = append(described.Partitions, listed)
		}
		cluster.Topics = append(cluster.Topics, described)
	}
	return cluster, nil
}

func (t *topic) id() string { return "id-" + t.name }

type offsetResults = map[model.TopicPartition]kafka.OffsetResult

func (p *process) offsets(keys []model.TopicPartition, of func(*partition) int64) offsetResults {
	if len(keys) == 0 {
		return nil
	}
	err := p.request("ListOffsets", false)
	results := make(offsetResults, len(keys))
	for _, key := range keys {
		switch t := p.world.topicNamed(key.Topic); {
		case err != nil:
			results[key] = kafka.OffsetResult{Err: err}
		case t == nil:
			results[key] = kafka.OffsetResult{} // the ledger is compacted, so it starts at 0
		case t.partitions[key.Partition].leader == nil:
			results[key] = kafka.OffsetResult{Err: errNoLeader}
		default:
			results[key] = kafka.OffsetResult{Offset: of(t.partitions[key.Partition])}
		}
	}
	return results
}

func (p *process) StartOffsets(_ context.Context, keys []model.TopicPartition) offsetResults {
	return p.offsets(keys, func(part *partition) int64 { return part.leader.start })
}

func (p *process) LocalStartOffsets(ctx context.Context, keys []model.TopicPartition) offsetResults {
	return p.StartOffsets(ctx, keys) // nothing is tiered here
}

func (p *process) HighWatermarks(_ context.Context, keys []model.TopicPartition) offsetResults {
	return p.offsets(keys, (*partition).end)
}

func (p *process) OffsetsAt(_ context.Context, timestampsMs map[model.TopicPartition]int64) offsetResults {
	results := p.offsets(slices.Collect(maps.Keys(timestampsMs)), func(part *partition) int64 {
		for offset := part.leader.start; offset < part.end(); offset++ {
			if part.records[offset].timestampMs >= timestampsMs[part.key()] {
				return offset
			}
		}
		return -1
	})
	for key, result := range results {
		if t := p.world.topicNamed(key.Topic); t != nil && result.Err == nil && result.Offset >= 0 {
			result.TimestampMs = t.partitions[key.Partition].records[result.Offset].timestampMs
			results[key] = result
		}
	}
	return results
}

func (p *process) LogDirsOf(_ context.Context, brokerIDs []int32, _ []model.TopicPartition) map[int32]kafka.Disks {
	all := map[int32]kafka.Disks{}
	for _, id := range brokerIDs {
		dirs, err := p.logDirs(id)
		all[id] = kafka.Disks{Dirs: dirs, Err: err}
	}
	return all
}

func (p *process) logDirs(brokerID int32) (dirs []model.RemoteDir, err error) {
	if err := p.ask("DescribeLogDirs", brokerID); err != nil {
		return nil, err
	}
	for _, dir := range p.world.brokers[brokerID].dirs {
		described := model.RemoteDir{
			Path: dir.path, SizeBytes: map[model.TopicPartition]int64{},
			TotalBytes: units.Known(dir.disk.capacityBytes), FreeBytes: units.Known(dir.disk.freeBytes()),
		}
		for r := range p.world.replicas {
			if r.dir == dir {
				described.SizeBytes[r.partition.key()] = r.sizeBytes()
			}
		}
		dirs = append(dirs, described)
	}
	return dirs, nil
}

func (p *process) DeleteRecords(_ context.Context, startOffsets map[model.TopicPartition]int64) map[model.TopicPartition]error {
	w, results := p.world, map[model.TopicPartition]error{}
	err := p.write("DeleteRecords", true, func() error {
		for _, t := range w.topics {
			for _, part := range t.partitions {
				switch offset, asked := startOffsets[part.key()]; {
				case !asked:
				case part.leader == nil:
					results[part.key()] = errNoLeader
				case offset > part.end():
					results[part.key()] = kafka.ErrOutOfRange
				case offset > part.leader.start && p.isExpiring(part, offset):
					w.checkExpiry(p, part, offset)
					part.leader.start = offset
					w.replicate(part)
				case offset > part.leader.start:
					w.checkReclaim(p, part, offset)
					part.leader.start = offset
					w.replicate(part)
				}
			}
		}
		return nil
	})
	for key := range startOffsets {
		if err != nil || results[key] == nil {
			results[key] = err
		}
	}
	return results
}

func number(value int64, source kafka.Source) kafka.ConfigValue {
	return kafka.ConfigValue{Value: strconv.FormatInt(value, 10), Source: source}
}

func (p *process) TopicConfigs(_ context.Context, brokerID int32, names, _ []string) map[string]kafka.Config {
	w, err := p.world, p.ask("DescribeConfigs", brokerID)
	b, configs := w.brokers[brokerID], make(map[string]kafka.Config, len(names))
	for _, name := range names {
		t := w.topicNamed(name)
		switch {
		case err != nil:
			configs[name] = kafka.Config{Err: err}
		case t == nil:
			configs[name] = kafka.Config{Values: map[string]kafka.ConfigValue{
				limitKeys[byTime]: number(-1, kafka.SourceDefault), "cleanup.policy": {Value: "compact", Source: kafka.SourceTopic},
			}}
		default:
			p.settingsSeen[t] = t.changesOn(b, w.now)
			values := map[string]kafka.ConfigValue{
				"segment.bytes":        number(t.segmentBytes, kafka.SourceTopic),
				"file.delete.delay.ms": number(t.deleteDelay.Milliseconds(), kafka.SourceTopic),
			}
			for key, value := range t.overridesOn(b, w.now) {
				if values[limitKeys[key]] = number(value, kafka.SourceTopic); value == 0 {
					values[limitKeys[key]] = number(b.defaults[key], kafka.SourceBroker)
				}
			}
			configs[name] = kafka.Config{Values: values}
		}
	}
	return configs
}

// BrokerConfig is called from several goroutines at once, so it neither gives way nor draws a fault.
func (p *process) BrokerConfig(_ context.Context, brokerID int32, _ []string) kafka.Config {
	b := p.world.brokers[brokerID]
	if b.down {
		return kafka.Config{Err: errBrokerDown}
	}
	p.defaultsSeen[brokerID] = b.defaults
	return kafka.Config{Values: map[string]kafka.ConfigValue{
		"log.retention.ms":                number(b.defaults[byTime], kafka.SourceBroker),
		"log.retention.bytes":             number(b.defaults[bySize], kafka.SourceBroker),
		"log.retention.check.interval.ms": number(b.checkEvery.Milliseconds(), kafka.SourceBroker),
	}}
}

func (p *process) CheckIncrementalAlter(context.Context) error { return nil }

// TryAlterTopics refuses nothing: the model has no ACLs.
func (p *process) TryAlterTopics(_ context.Context, changes map[string][]kafka.Alteration) map[string]error {
	answers := map[string]error{}
	for name := range changes {
		answers[name] = nil
	}
	return answers
}

func (p *process) AlterTopic(_ context.Context, name string, alterations []kafka.Alteration) error {
	return p.write("AlterConfigs", true, func() error {
		t := p.world.topicNamed(name)
		next := t.overrides()
		for _, alteration := range alterations {
			key := slices.Index(limitKeys[:], alteration.Key)
			value, err := strconv.ParseInt(alteration.Value, 10, 64)
			switch {
			case key >= 0 && alteration.Delete:
				next[key] = 0
			case key >= 0 && err == nil && value != 0:
				next[key] = value
			default:
				p.world.fail(NeverBelow, "%s sets %s=%s on %s", p.name, alteration.Key, alteration.Value, name)
			}
		}
		p.world.checkWrite(p, t, next)
		p.world.alter(t, next, p.lookedAt)
		return nil
	})
}

func (p *process) ListGroups(context.Context) (groups []kafka.Group, err error) {
	if err := p.request("ListGroups", false); err != nil {
		return nil, err
	}
	p.lookedAt, p.commitsAt = p.metadataAt, p.world.now
	for _, t := range p.world.topics {
		for _, g := range t.readers {
			if g.coordinatorDown {
				err = errCoordinator
			} else if !g.isPin() && !g.vanished {
				groups = append(groups, kafka.Group{Name: g.name, State: "Stable"})
			}
		}
	}
	slices.SortFunc(groups, func(a, b kafka.Group) int { return strings.Compare(a.Name, b.Name) })
	return groups, err
}

func (p *process) Commits(_ context.Context, groups []kafka.Group) map[string]kafka.Commits {
	err, commits := p.request("OffsetFetch", false), make(map[string]kafka.Commits, len(groups))
	asked := make(map[string]bool, len(groups))
	for _, group := range groups {
		asked[group.Name] = true
	}
	for _, t := range p.world.topics {
		for _, g := range t.readers {
			switch {
			case !asked[g.name]:
			case err != nil || g.coordinatorDown:
				commits[g.name] = kafka.Commits{Err: errCoordinator}
			case g.vanished || g.uncommitted:
				commits[g.name] = kafka.Commits{}
			default:
				offsets := make(map[model.TopicPartition]int64, len(t.partitions))
				for _, part := range t.partitions {
					offsets[part.key()] = g.positions[part.id]
				}
				commits[g.name] = kafka.Commits{Offsets: offsets}
			}
		}
	}
	return commits
}

// Members shares the request of Commits, and its faults.
func (p *process) Members(_ context.Context, groups []kafka.Group) map[string]kafka.Membership {
	members := make(map[string]kafka.Membership, len(groups))
	for _, group := range groups {
		members[group.Name] = kafka.Membership{Settled: true}
	}
	for _, t := range p.world.topics {
		for _, g := range t.readers {
			if membership, asked := members[g.name]; asked && !g.vanished {
				member := model.Member{ClientID: g.name}
				for _, part := range t.partitions {
					member.Assigned = append(member.Assigned, part.key())
				}
				membership.Roster = append(membership.Roster, member)
				members[g.name] = membership
			}
		}
	}
	return members
}

func (p *process) CheckClusterDescribe(_ context.Context, brokerID int32, _ ...string) error {
	return p.ask("DescribeLogDirs", brokerID)
}
