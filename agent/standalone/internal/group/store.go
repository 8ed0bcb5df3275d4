package group

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/disk/engine"
)

// Store is __consumer_offsets, a compacted log. It reports its own failures to the operator.
type Store interface {
	Append(records []engine.KeyValue) error
	// Flush makes the records so far outlive lost power.
	Flush() error
	// Replay visits every record, oldest first. Their bytes last only for the call.
	Replay(visit func(engine.KeyValue) error) error
}

// A key's version is really its type.
const (
	commitKeyVersion = 1
	groupKeyVersion  = 2
	// valueVersion has no topic id, so commits stay good when a topic moves to another cluster.
	valueVersion           = 3
	valueVersionWithExpiry = 1
)

// write gives an error that clients retry.
func (c *Coordinator) write(records []engine.KeyValue) *kerr.Error {
	if len(c.owed) > 0 {
		records = append(c.owed[:len(c.owed):len(c.owed)], records...)
	}
	if len(records) > 0 && c.store.Append(records) != nil {
		return kerr.CoordinatorNotAvailable
	}
	c.owed = nil
	return nil
}

func commitKey(groupID string, at partitionKey) []byte {
	key := kmsg.OffsetCommitKey{Version: commitKeyVersion, Group: groupID, Topic: at.topic, Partition: at.partition}
	return key.AppendTo(nil)
}

func groupKey(groupID string) []byte {
	key := kmsg.GroupMetadataKey{Version: groupKeyVersion, Group: groupID}
	return key.AppendTo(nil)
}

// saveMembers lets a generation outlast a restart. If it fails, a restart costs
// a rebalance, which is no reason to keep consumers from a full disk.
func (c *Coordinator) saveMembers(g *group) {
	value := kmsg.GroupMetadataValue{Version: valueVersion, ProtocolType: g.protocolType, Generation: g.generation, CurrentStateTimestamp: g.since.UnixMilli()}
	if g.leader != nil {
		value.Protocol, value.Leader = &g.protocol, &g.leader.id
	}
	for _, m := range g.members {
		subscription, _ := m.metadata(g.protocol)
		value.Members = append(value.Members, kmsg.GroupMetadataValueMember{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.client.ID, ClientHost: m.client.Host,
			RebalanceTimeoutMillis: int32(m.rebalanceTimeout.Milliseconds()), SessionTimeoutMillis: int32(m.sessionTimeout.Milliseconds()),
			Subscription: subscription, Assignment: m.assignment,
		})
	}
	_ = c.write([]engine.KeyValue{{Key: groupKey(g.id), Value: value.AppendTo(nil)}})
}

// restore skips the record types of newer group protocols, as Kafka skips those it does not know.
func (c *Coordinator) restore(record engine.KeyValue) (err error) {
	switch {
	case len(record.Key) < 2:
		err = errors.New("its key is too short")
	case binary.BigEndian.Uint16(record.Key) <= commitKeyVersion:
		err = c.restoreCommit(record)
	case binary.BigEndian.Uint16(record.Key) == groupKeyVersion:
		err = c.restoreMembers(record)
	}
	if err != nil {
		return fmt.Errorf("the record with key %q is not in Kafka's format: %w", record.Key, err)
	}
	return nil
}

func (c *Coordinator) restored(groupID string) *group {
	if c.groups[groupID] == nil {
		c.groups[groupID] = newGroup(groupID)
	}
	return c.groups[groupID]
}

func (c *Coordinator) restoreCommit(record engine.KeyValue) error {
	var key kmsg.OffsetCommitKey
	if err := key.ReadFrom(record.Key); err != nil {
		return err
	}
	g, at := c.restored(key.Group), partitionKey{key.Topic, key.Partition}
	if record.Value == nil {
		delete(g.commits, at)
		return nil
	}
	var value commit
	if err := value.ReadFrom(record.Value); err != nil {
		return err
	}
	if value.Version < valueVersion {
		value.LeaderEpoch = -1
	}
	g.commits[at] = value
	return nil
}

func (c *Coordinator) restoreMembers(record engine.KeyValue) error {
	var key kmsg.GroupMetadataKey
	if err := key.ReadFrom(record.Key); err != nil {
		return err
	}
	g := newGroup(key.Group)
	g.commits, c.groups[g.id] = c.restored(g.id).commits, g
	if record.Value == nil {
		return nil
	}
	var value kmsg.GroupMetadataValue
	if err := value.ReadFrom(bytes.Clone(record.Value)); err != nil {
		return err
	}
	g.protocolType, g.generation, g.since = value.ProtocolType, value.Generation, time.UnixMilli(value.CurrentStateTimestamp)
	if value.Protocol == nil || value.Leader == nil {
		return nil
	}
	for _, stored := range value.Members {
		g.members = append(g.members, &member{
			id: stored.MemberID, instanceID: stored.InstanceID, client: Client{stored.ClientID, stored.ClientHost},
			sessionTimeout: millis(stored.SessionTimeoutMillis), rebalanceTimeout: millis(stored.RebalanceTimeoutMillis),
			protocols: []kmsg.JoinGroupRequestProtocol{{Name: *value.Protocol, Metadata: stored.Subscription}}, assignment: stored.Assignment,
		})
	}
	if g.leader, _ = g.identify(*value.Leader, nil); g.leader == nil {
		return errors.New("its leader is not a member")
	}
	g.state, g.protocol = stable, *value.Protocol
	return nil
}
