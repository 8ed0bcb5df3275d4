package group

import (
	"bytes"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type state string

// Kafka's names, which clients show and filter by.
const (
	empty      state = "Empty"
	preparing  state = "PreparingRebalance"
	completing state = "CompletingRebalance"
	stable     state = "Stable"
	dead       state = "Dead"
)

const consumerProtocolType = "consumer"

type partitionKey struct {
	topic     string
	partition int32
}

// commit is kept as it is stored. Its ExpireTimestamp is positive only if an old client chose its own retention.
type commit struct{ kmsg.OffsetCommitValue }

type member struct {
	id string
	// instanceID is nil unless the member is static.
	instanceID       *string
	client           Client
	sessionTimeout   time.Duration
	rebalanceTimeout time.Duration
	protocols        []kmsg.JoinGroupRequestProtocol
	assignment       []byte

	// joining and syncing are non-nil while a request waits. Each has room for its one answer.
	joining chan *kmsg.JoinGroupResponse
	syncing chan *kmsg.SyncGroupResponse
	// owesSync is true from the end of a join until the member's SyncGroup.
	owesSync bool
	session  alarm
}

type group struct {
	id    string
	state state
	// since is when the state last changed, or zero if that is not known.
	since        time.Time
	protocolType string
	protocol     string
	generation   int32
	leader       *member
	// members is in the order of arrival.
	members []*member
	// invited holds the ids handed to clients that have yet to join with them.
	invited map[string]*alarm
	// gatherUntil is non-zero while an empty group's first rebalance waits for more members.
	gatherUntil time.Time
	// phase ends the join or the sync that is under way.
	phase   alarm
	commits map[partitionKey]commit
}

func newGroup(id string) *group {
	return &group{id: id, state: empty, invited: map[string]*alarm{}, commits: map[partitionKey]commit{}}
}

func (g *group) become(next state) { g.state, g.since = next, time.Now() }

func (g *group) stopAlarms() {
	g.phase.stop()
	for _, m := range g.members {
		m.session.stop()
	}
	for _, invitation := range g.invited {
		invitation.stop()
	}
}

func (g *group) find(matches func(*member) bool) *member {
	if i := slices.IndexFunc(g.members, matches); i >= 0 {
		return g.members[i]
	}
	return nil
}

func (g *group) static(instanceID string) *member {
	return g.find(func(m *member) bool { return m.instanceID != nil && *m.instanceID == instanceID })
}

// identify returns the member that a request is from. g may be nil.
func (g *group) identify(memberID string, instanceID *string) (*member, *kerr.Error) {
	if g == nil {
		return nil, kerr.UnknownMemberID
	}
	var m *member
	if instanceID != nil {
		m = g.static(*instanceID)
	} else {
		m = g.find(func(m *member) bool { return m.id == memberID })
	}
	switch {
	case m == nil:
		return nil, kerr.UnknownMemberID
	case m.id != memberID:
		return nil, kerr.FencedInstanceID
	}
	return m, nil
}

// current is identify for requests that belong to a generation.
func (g *group) current(memberID string, instanceID *string, generation int32) (*member, *kerr.Error) {
	m, err := g.identify(memberID, instanceID)
	if err == nil && generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

func (g *group) rebalanceTimeout() (longest time.Duration) {
	for _, m := range g.members {
		longest = max(longest, m.rebalanceTimeout)
	}
	return longest
}

func (m *member) metadata(protocolName string) ([]byte, bool) {
	for _, offered := range m.protocols {
		if offered.Name == protocolName {
			return offered.Metadata, true
		}
	}
	return nil, false
}

func (g *group) allSupport(protocolName string, except *member) bool {
	return nil == g.find(func(m *member) bool {
		_, supports := m.metadata(protocolName)
		return !supports && m != except
	})
}

// accepts reports whether the group would still share a protocol. rejoining may be nil.
func (g *group) accepts(request joinCall, rejoining *member) bool {
	if len(g.members) > 0 && request.ProtocolType != g.protocolType {
		return false
	}
	return slices.ContainsFunc(request.Protocols, func(offered kmsg.JoinGroupRequestProtocol) bool {
		return g.allSupport(offered.Name, rejoining)
	})
}

// electProtocol gives each member one vote, for its favourite among those that all support.
func (g *group) electProtocol() (winner string) {
	votes := map[string]int{}
	for _, m := range g.members {
		if i := slices.IndexFunc(m.protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return g.allSupport(p.Name, nil) }); i >= 0 {
			name := m.protocols[i].Name
			if votes[name]++; votes[name] > votes[winner] {
				winner = name
			}
		}
	}
	return winner
}

func (m *member) offersSame(request joinCall) bool {
	return slices.EqualFunc(m.protocols, request.Protocols, func(had, has kmsg.JoinGroupRequestProtocol) bool {
		return had.Name == has.Name && bytes.Equal(had.Metadata, has.Metadata)
	})
}

// subscribed returns the topics that members read, or false if that cannot be told.
func (g *group) subscribed() (map[string]bool, bool) {
	topics := map[string]bool{}
	for _, m := range g.members {
		if g.protocolType != consumerProtocolType {
			return nil, false
		}
		for _, offered := range m.protocols {
			// Every version of a subscription starts with its version and its topics.
			reader := kbin.Reader{Src: offered.Metadata}
			reader.Int16()
			for range reader.ArrayLen() {
				topics[reader.String()] = true
			}
			if !reader.Ok() {
				return nil, false
			}
		}
	}
	return topics, true
}
