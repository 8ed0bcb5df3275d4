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

// joinCall is a JoinGroup that has yet to be answered.
type joinCall struct {
	*kmsg.JoinGroupRequest
	client Client
	answer chan *kmsg.JoinGroupResponse
}

func refusedJoin(err *kerr.Error, memberID string) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{ErrorCode: err.Code, Generation: -1, MemberID: memberID}
}

// Join answers JoinGroup, which may wait for the other members.
func (c *Coordinator) Join(ctx context.Context, client Client, request *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	call := joinCall{request, client, make(chan *kmsg.JoinGroupResponse, 1)}
	c.join(call)
	select {
	case response := <-call.answer:
		return response
	case <-ctx.Done():
		return refusedJoin(kerr.NotCoordinator, request.MemberID)
	}
}

func (c *Coordinator) join(call joinCall) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.groups[call.Group]
	if g == nil {
		g = newGroup(call.Group)
	}
	m, err := c.admit(g, call)
	if err != nil {
		call.answer <- refusedJoin(err, call.MemberID)
		return
	}
	c.groups[g.id] = g

	switch {
	case m != nil && call.MemberID == "":
		c.replaceStatic(g, m, call)
	case m != nil:
		c.rejoin(g, m, call)
	case call.MemberID != "":
		g.uninvite(call.MemberID)
		c.add(g, call.MemberID, call)
	case call.InstanceID == nil && call.Version >= firstJoinWithInvitation:
		call.answer <- refusedJoin(kerr.MemberIDRequired, c.invite(g, call))
	default:
		c.add(g, newMemberID(call), call)
	}
}

// admit checks a request, and returns its member if the group already has one.
func (c *Coordinator) admit(g *group, call joinCall) (m *member, err *kerr.Error) {
	session := millis(call.SessionTimeoutMillis)
	switch {
	case !isValidID(call.Group):
		return nil, kerr.InvalidGroupID
	case session < c.settings.MinSessionTimeout || session > c.settings.MaxSessionTimeout:
		return nil, kerr.InvalidSessionTimeout
	case call.InstanceID != nil && !isStorable(*call.InstanceID), !isStorable(call.ProtocolType), len(call.Protocols) > maxProtocols,
		slices.ContainsFunc(call.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return !isStorable(p.Name) }):
		return nil, kerr.InvalidRequest
	case call.MemberID == "" && call.InstanceID != nil:
		m = g.static(*call.InstanceID)
	case call.MemberID != "" && (g.invited[call.MemberID] == nil || call.InstanceID != nil):
		if m, err = g.identify(call.MemberID, call.InstanceID); err != nil {
			return nil, err
		}
	}
	if call.ProtocolType == "" || !g.accepts(call, m) {
		return nil, kerr.InconsistentGroupProtocol
	}
	return m, nil
}

// newMemberID starts with the instance id, by which assignors sort static members.
func newMemberID(call joinCall) string {
	prefix := call.client.ID
	if call.InstanceID != nil {
		prefix = *call.InstanceID
	}
	if len(prefix) > maxIDPrefixBytes {
		prefix = "member"
	}
	return prefix + "-" + rand.Text()
}

// invite hands out an id first, so that a client which retries its join adds one member, not many.
func (c *Coordinator) invite(g *group, call joinCall) (memberID string) {
	memberID = newMemberID(call)
	g.invited[memberID] = new(alarm)
	c.set(g.invited[memberID], millis(call.SessionTimeoutMillis), func() {
		g.uninvite(memberID)
		c.endJoinIfAllCame(g)
	})
	return memberID
}

func (g *group) uninvite(memberID string) {
	g.invited[memberID].stop()
	delete(g.invited, memberID)
}

func (c *Coordinator) add(g *group, memberID string, call joinCall) {
	m := &member{id: memberID, instanceID: call.InstanceID}
	m.update(call)
	g.protocolType, g.members = call.ProtocolType, append(g.members, m)
	if !g.gatherUntil.IsZero() {
		c.gather(g)
	}
	c.awaitJoin(g, m, call)
}

func (c *Coordinator) rejoin(g *group, m *member, call joinCall) {
	// The member missed its answer. But a settled group's leader rejoins to have the partitions dealt again.
	if m.offersSame(call) && (g.state == completing || g.state == stable && m != g.leader) {
		c.keepAlive(g, m)
		call.answer <- g.joined(m)
		return
	}
	m.update(call)
	c.awaitJoin(g, m, call)
}

// replaceStatic gives a restarted instance its predecessor's place, without a rebalance if it can.
func (c *Coordinator) replaceStatic(g *group, m *member, call joinCall) {
	m.dismiss(kerr.FencedInstanceID)
	oldID := m.id
	topicsBefore, _ := g.subscribed()
	m.id = newMemberID(call)
	m.update(call)
	topics, _ := g.subscribed()
	if g.state != stable || g.electProtocol() != g.protocol || !maps.Equal(topics, topicsBefore) {
		c.awaitJoin(g, m, call)
		return
	}
	c.saveMembers(g)
	c.keepAlive(g, m)
	result := g.joined(m)
	if m == g.leader {
		// The assignment stands. An old client refrains from making one only if it thinks that another leads.
		result.SkipAssignment = call.Version >= firstJoinWithSkipAssignment
		if !result.SkipAssignment {
			result.LeaderID, result.Members = oldID, nil
		}
	}
	call.answer <- result
}

func (m *member) update(call joinCall) {
	m.client, m.sessionTimeout, m.rebalanceTimeout = call.client, millis(call.SessionTimeoutMillis), millis(call.RebalanceTimeoutMillis)
	if m.rebalanceTimeout <= 0 {
		m.rebalanceTimeout = m.sessionTimeout
	}
	m.protocols = nil
	for _, offered := range call.Protocols {
		m.protocols = append(m.protocols, kmsg.JoinGroupRequestProtocol{Name: offered.Name, Metadata: bytes.Clone(offered.Metadata)})
	}
}

func (c *Coordinator) awaitJoin(g *group, m *member, call joinCall) {
	m.dismiss(kerr.RebalanceInProgress)
	m.joining = call.answer
	c.rebalance(g)
}

func (g *group) joined(m *member) *kmsg.JoinGroupResponse {
	response := &kmsg.JoinGroupResponse{
		MemberID: m.id, LeaderID: g.leader.id, Generation: g.generation, ProtocolType: new(g.protocolType), Protocol: new(g.protocol),
	}
	if m == g.leader {
		for _, each := range g.members {
			metadata, _ := each.metadata(g.protocol)
			response.Members = append(response.Members, kmsg.JoinGroupResponseMember{MemberID: each.id, InstanceID: each.instanceID, ProtocolMetadata: metadata})
		}
	}
	return response
}
