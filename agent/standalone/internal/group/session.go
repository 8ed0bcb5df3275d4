package group

import (
	"bytes"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const firstLeaveWithMembers = 3

func refusedSync(err *kerr.Error) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ErrorCode: err.Code}
}

// Sync answers SyncGroup, which waits for the leader's assignment.
func (c *Coordinator) Sync(ctx context.Context, request *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	answer := make(chan *kmsg.SyncGroupResponse, 1)
	if err := c.sync(request, answer); err != nil {
		return refusedSync(err)
	}
	select {
	case response := <-answer:
		return response
	case <-ctx.Done():
		return refusedSync(kerr.NotCoordinator)
	}
}

func (c *Coordinator) sync(request *kmsg.SyncGroupRequest, answer chan *kmsg.SyncGroupResponse) *kerr.Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.groups[request.Group]
	m, err := g.current(request.MemberID, request.InstanceID, request.Generation)
	switch {
	case err != nil:
		return err
	case request.ProtocolType != nil && *request.ProtocolType != g.protocolType, request.Protocol != nil && *request.Protocol != g.protocol:
		return kerr.InconsistentGroupProtocol
	case g.state == preparing:
		return kerr.RebalanceInProgress
	}
	m.dismiss(kerr.RebalanceInProgress)
	m.syncing, m.owesSync = answer, false
	if g.state == completing && m == g.leader {
		g.assign(request.GroupAssignment)
		g.become(stable)
		c.saveMembers(g)
	}
	if g.state == stable {
		for _, each := range g.members {
			if each.syncing != nil {
				each.answerSync(&kmsg.SyncGroupResponse{ProtocolType: new(g.protocolType), Protocol: new(g.protocol), MemberAssignment: each.assignment})
				c.keepAlive(g, each)
			}
		}
	}
	return nil
}

func (g *group) assign(assignments []kmsg.SyncGroupRequestGroupAssignment) {
	byMember := make(map[string][]byte, len(assignments))
	for _, assignment := range assignments {
		byMember[assignment.MemberID] = assignment.MemberAssignment
	}
	for _, m := range g.members {
		m.assignment = bytes.Clone(byMember[m.id])
	}
}

// Heartbeat answers Heartbeat, which is how a member learns of a rebalance.
func (c *Coordinator) Heartbeat(request *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.groups[request.Group]
	m, err := g.current(request.MemberID, request.InstanceID, request.Generation)
	if err == nil {
		c.keepAlive(g, m)
		if g.state == preparing {
			err = kerr.RebalanceInProgress
		}
	}
	return &kmsg.HeartbeatResponse{ErrorCode: code(err)}
}

// Leave answers LeaveGroup.
func (c *Coordinator) Leave(request *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, response := c.groups[request.Group], kmsg.NewPtrLeaveGroupResponse()
	if request.Version < firstLeaveWithMembers {
		response.ErrorCode = code(c.leave(g, request.MemberID, nil))
	}
	for _, leaving := range request.Members {
		response.Members = append(response.Members, kmsg.LeaveGroupResponseMember{
			MemberID: leaving.MemberID, InstanceID: leaving.InstanceID, ErrorCode: code(c.leave(g, leaving.MemberID, leaving.InstanceID)),
		})
	}
	return response
}

func (c *Coordinator) leave(g *group, memberID string, instanceID *string) *kerr.Error {
	if g != nil && g.invited[memberID] != nil {
		g.uninvite(memberID)
		c.endJoinIfAllCame(g)
		return nil
	}
	// An operator removes a static member by its instance id alone.
	if g != nil && memberID == "" && instanceID != nil {
		if m := g.static(*instanceID); m != nil {
			memberID = m.id
		}
	}
	m, err := g.identify(memberID, instanceID)
	if err == nil {
		g.remove(m)
		c.rebalance(g)
	}
	return err
}
