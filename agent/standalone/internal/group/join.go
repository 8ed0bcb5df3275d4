package group

import (
	"bytes"
	"context"
	"crypto/rand"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	firstJoinWithInvitation     = 4 // KIP-394
	firstJoinWithSkipAssignment = 9 // KIP-814
	maxIDPrefixBytes            = 255
	maxProtocols                = 64
)

type joinResult struct {
	err                    *kerr.Error
	memberID, leaderID     string
	generation             int32
	protocolType, protocol string
	// members goes to the leader only.
	members        []kmsg.JoinGroupResponseMember
	skipAssignment bool
}

// Join answers JoinGroup, which may wait for the other members.
func (c *Coordinator) Join(ctx context.Context, client Client, request *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	answer := make(chan joinResult, 1)
	c.join(client, request, answer)
	result := joinResult{err: kerr.NotCoordinator, memberID: request.MemberID}
	select {
	case result = <-answer:
	case <-ctx.Done():
	}
	response := kmsg.NewPtrJoinGroupResponse()
	response.ErrorCode, response.MemberID = code(result.err), result.memberID
	if result.err == nil {
		response.Generation, response.ProtocolType, response.Protocol = result.generation, &result.protocolType, &result.protocol
		response.LeaderID, response.Members, response.SkipAssignment = result.leaderID, result.members, result.skipAssignment
	}
	return response
}

func (c *Coordinator) join(client Client, request *kmsg.JoinGroupRequest, answer chan joinResult) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.groups[request.Group]
	if g == nil {
		g = newGroup(request.Group)
	}
	m, err := c.admit(g, request)
	if err != nil {
		answer <- joinResult{err: err, memberID: request.MemberID}
		return
	}
	c.groups[g.id] = g

	switch {
	case m != nil && request.MemberID == "":
		c.replaceStatic(g, m, client, request, answer)
	case m != nil:
		c.rejoin(g, m, client, request, answer)
	case request.MemberID != "":
		g.uninvite(request.MemberID)
		c.add(g, request.MemberID, client, request, answer)
	case request.InstanceID == nil && request.Version >= firstJoinWithInvitation:
		answer <- joinResult{err: kerr.MemberIDRequired, memberID: c.invite(g, client, request)}
	default:
		c.add(g, newMemberID(client, request), client, request, answer)
	}
}

// admit checks a request, and returns its member if the group already has one.
func (c *Coordinator) admit(g *group, request *kmsg.JoinGroupRequest) (m *member, err *kerr.Error) {
	session := millis(request.SessionTimeoutMillis)
	switch {
	case !isValidID(request.Group):
		return nil, kerr.InvalidGroupID
	case session < c.settings.MinSessionTimeout || session > c.settings.MaxSessionTimeout:
		return nil, kerr.InvalidSessionTimeout
	case request.InstanceID != nil && !isStorable(*request.InstanceID), !isStorable(request.ProtocolType), len(request.Protocols) > maxProtocols,
		slices.ContainsFunc(request.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return !isStorable(p.Name) }):
		return nil, kerr.InvalidRequest
	case request.MemberID == "" && request.InstanceID != nil:
		m = g.static(*request.InstanceID)
	case request.MemberID != "" && (g.invited[request.MemberID] == nil || request.InstanceID != nil):
		if m, err = g.identify(request.MemberID, request.InstanceID); err != nil {
			return nil, err
		}
	}
	if request.ProtocolType == "" || !g.accepts(request, m) {
		return nil, kerr.InconsistentGroupProtocol
	}
	return m, nil
}

// newMemberID starts with the instance id, by which assignors sort static members.
func newMemberID(client Client, request *kmsg.JoinGroupRequest) string {
	prefix := client.ID
	if request.InstanceID != nil {
		prefix = *request.InstanceID
	}
	if len(prefix) > maxIDPrefixBytes {
		prefix = "member"
	}
	return prefix + "-" + rand.Text()
}

// invite hands out an id first, so that a client which retries its join adds one member, not many.
func (c *Coordinator) invite(g *group, client Client, request *kmsg.JoinGroupRequest) (memberID string) {
	memberID = newMemberID(client, request)
	g.invited[memberID] = new(alarm)
	c.set(g.invited[memberID], millis(request.SessionTimeoutMillis), func() {
		g.uninvite(memberID)
		c.endJoinIfAllCame(g)
	})
	return memberID
}

func (g *group) uninvite(memberID string) {
	g.invited[memberID].stop()
	delete(g.invited, memberID)
}

func (c *Coordinator) add(g *group, memberID string, client Client, request *kmsg.JoinGroupRequest, answer chan joinResult) {
	m := &member{id: memberID, instanceID: request.InstanceID}
	m.update(client, request)
	g.protocolType, g.members = request.ProtocolType, append(g.members, m)
	if !g.gatherUntil.IsZero() {
		c.gather(g)
	}
	c.awaitJoin(g, m, answer)
}

func (c *Coordinator) rejoin(g *group, m *member, client Client, request *kmsg.JoinGroupRequest, answer chan joinResult) {
	// The member missed its answer. But a settled group's leader rejoins to have the partitions dealt again.
	if m.offersSame(request) && (g.state == completing || g.state == stable && m != g.leader) {
		c.keepAlive(g, m)
		answer <- g.joined(m)
		return
	}
	m.update(client, request)
	c.awaitJoin(g, m, answer)
}

// replaceStatic gives a restarted instance its predecessor's place, without a rebalance if it can.
func (c *Coordinator) replaceStatic(g *group, m *member, client Client, request *kmsg.JoinGroupRequest, answer chan joinResult) {
	m.dismiss(kerr.FencedInstanceID)
	oldID := m.id
	topicsBefore, _ := g.subscribed()
	m.id = newMemberID(client, request)
	m.update(client, request)
	topics, _ := g.subscribed()
	if g.state != stable || g.electProtocol() != g.protocol || !maps.Equal(topics, topicsBefore) {
		c.awaitJoin(g, m, answer)
		return
	}
	c.saveMembers(g)
	c.keepAlive(g, m)
	result := g.joined(m)
	if m == g.leader {
		// The assignment stands. An old client refrains from making one only if it thinks that another leads.
		if result.skipAssignment = request.Version >= firstJoinWithSkipAssignment; !result.skipAssignment {
			result.leaderID, result.members = oldID, nil
		}
	}
	answer <- result
}

func (m *member) update(client Client, request *kmsg.JoinGroupRequest) {
	m.client, m.sessionTimeout, m.rebalanceTimeout = client, millis(request.SessionTimeoutMillis), millis(request.RebalanceTimeoutMillis)
	if m.rebalanceTimeout <= 0 {
		m.rebalanceTimeout = m.sessionTimeout
	}
	m.protocols = nil
	for _, offered := range request.Protocols {
		m.protocols = append(m.protocols, protocol{offered.Name, bytes.Clone(offered.Metadata)})
	}
}

func (c *Coordinator) awaitJoin(g *group, m *member, answer chan joinResult) {
	m.dismiss(kerr.RebalanceInProgress)
	m.joining = answer
	c.rebalance(g)
}

func (g *group) joined(m *member) joinResult {
	result := joinResult{memberID: m.id, leaderID: g.leader.id, generation: g.generation, protocolType: g.protocolType, protocol: g.protocol}
	if m == g.leader {
		for _, each := range g.members {
			metadata, _ := each.metadata(g.protocol)
			result.members = append(result.members, kmsg.JoinGroupResponseMember{MemberID: each.id, InstanceID: each.instanceID, ProtocolMetadata: metadata})
		}
	}
	return result
}
