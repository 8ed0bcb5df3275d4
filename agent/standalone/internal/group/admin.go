package group

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/standalone/internal/wire"
	"github.com/retaind/retaind/disk/engine"
)

const (
	classicType                    = "classic"
	firstDescribeWithGroupNotFound = 6 // KIP-1043
)

// List answers ListGroups.
func (c *Coordinator) List(request *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	passes := func(filter []string, value string) bool {
		return len(filter) == 0 || slices.ContainsFunc(filter, func(wanted string) bool { return strings.EqualFold(wanted, value) })
	}
	response := kmsg.NewPtrListGroupsResponse()
	for _, id := range slices.Sorted(maps.Keys(c.groups)) {
		if g := c.groups[id]; passes(request.StatesFilter, string(g.state)) && passes(request.TypesFilter, classicType) {
			response.Groups = append(response.Groups, kmsg.ListGroupsResponseGroup{
				Group: id, ProtocolType: g.protocolType, GroupState: string(g.state), GroupType: classicType,
			})
		}
	}
	return response
}

// Describe answers DescribeGroups.
func (c *Coordinator) Describe(request *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	response := kmsg.NewPtrDescribeGroupsResponse()
	for _, id := range wire.Distinct(request.Groups, func(id string) string { return id }) {
		described := kmsg.NewDescribeGroupsResponseGroup()
		described.Group, described.State = id, string(dead)
		if g := c.groups[id]; g != nil {
			g.describe(&described)
		} else if request.Version >= firstDescribeWithGroupNotFound {
			described.ErrorCode, described.ErrorMessage = kerr.GroupIDNotFound.Code, new("Group "+id+" not found.")
		}
		response.Groups = append(response.Groups, described)
	}
	return response
}

func (g *group) describe(described *kmsg.DescribeGroupsResponseGroup) {
	described.State, described.ProtocolType = string(g.state), g.protocolType
	for _, m := range g.members {
		entry := kmsg.DescribeGroupsResponseGroupMember{MemberID: m.id, InstanceID: m.instanceID, ClientID: m.client.ID, ClientHost: m.client.Host}
		if g.state == stable {
			described.Protocol, entry.MemberAssignment = g.protocol, m.assignment
			entry.ProtocolMetadata, _ = m.metadata(g.protocol)
		}
		described.Members = append(described.Members, entry)
	}
}

// Delete answers DeleteGroups.
func (c *Coordinator) Delete(request *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	response := kmsg.NewPtrDeleteGroupsResponse()
	for _, id := range wire.Distinct(request.Groups, func(id string) string { return id }) {
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: code(c.delete(c.groups[id]))})
	}
	return response
}

func (c *Coordinator) delete(g *group) *kerr.Error {
	switch {
	case g == nil:
		return kerr.GroupIDNotFound
	case g.state != empty:
		return kerr.NonEmptyGroup
	}
	var tombstones []engine.KeyValue
	for at := range g.commits {
		tombstones = append(tombstones, engine.KeyValue{Key: commitKey(g.id, at)})
	}
	if err := c.write(append(tombstones, engine.KeyValue{Key: groupKey(g.id)})); err != nil {
		return err
	}
	g.stopAlarms()
	delete(c.groups, g.id)
	return nil
}

// DeleteCommits answers OffsetDelete, which spares the topics that members read.
func (c *Coordinator) DeleteCommits(request *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.groups[request.Group]
	if g == nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: kerr.GroupIDNotFound.Code}
	}
	subscribed, known := g.subscribed()
	if !known {
		return &kmsg.OffsetDeleteResponse{ErrorCode: kerr.NonEmptyGroup.Code}
	}
	response := kmsg.NewPtrOffsetDeleteResponse()
	going := map[partitionKey]bool{}
	var tombstones []engine.KeyValue
	for _, topic := range request.Topics {
		answered := kmsg.OffsetDeleteResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			var err *kerr.Error
			at := partitionKey{topic.Topic, partition.Partition}
			switch _, committed := g.commits[at]; {
			case !c.exists(at.topic, at.partition):
				err = kerr.UnknownTopicOrPartition
			case subscribed[at.topic]:
				err = kerr.GroupSubscribedToTopic
			case committed && !going[at]:
				going[at], tombstones = true, append(tombstones, engine.KeyValue{Key: commitKey(g.id, at)})
			}
			answered.Partitions = append(answered.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: at.partition, ErrorCode: code(err)})
		}
		response.Topics = append(response.Topics, answered)
	}
	if err := c.write(tombstones); err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: err.Code}
	}
	maps.DeleteFunc(g.commits, func(at partitionKey, _ commit) bool { return going[at] })
	return response
}
