package group

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestNewcomerStartsARebalance(t *testing.T) {
	inWorld(t, func(w *world) {
		leader, newcomer := w.consumer(), w.consumer()
		w.settle(leader)
		newcomer.startJoin()
		leader.heartbeat(kerr.RebalanceInProgress)
		leader.commit("a", 5, nil)
		led, followed := leader.startJoin().joined(nil), newcomer.joined(nil)
		if len(led.Members) != 2 || len(followed.Members) != 0 || followed.LeaderID != led.MemberID || led.Generation != 2 {
			t.Fatalf("the leader got %+v, the other %+v", led, followed)
		}
		leader.commit("a", 6, kerr.RebalanceInProgress)

		waiting := make(chan *kmsg.SyncGroupResponse, 1)
		go func() { waiting <- newcomer.sync() }()
		w.wantState(completing, 2)
		leader.sync(leader, newcomer)
		if got := string((<-waiting).MemberAssignment); got != followed.MemberID {
			t.Errorf("the newcomer was assigned %q", got)
		}
		leader.generation--
		leader.heartbeat(kerr.IllegalGeneration)
		leader.commit("a", 7, kerr.IllegalGeneration)
		w.wantCommit("a", 5)
	})
}

func TestRejoinRebalancesOnlyForNewsOrTheLeader(t *testing.T) {
	inWorld(t, func(w *world) {
		leader, other := w.consumer(), w.consumer()
		w.settle(leader, other)
		other.startJoin().joined(nil)
		w.wantState(stable, 2)
		// This is how a cooperative member says that it has given partitions up.
		other.request.Protocols[0].Metadata = subscription("a", "b")
		other.startJoin()
		w.wantState(preparing, 2)
		leader.startJoin().joined(nil)
		leader.sync()
		leader.startJoin()
		w.wantState(preparing, 2)
	})
}

func TestSilentMemberIsRemoved(t *testing.T) {
	inWorld(t, func(w *world) {
		silent, alive := w.consumer(), w.consumer()
		w.settle(silent, alive)
		w.pass(sessionTimeout - time.Second)
		alive.heartbeat(nil)
		w.pass(time.Second)
		alive.heartbeat(kerr.RebalanceInProgress)
		if got := alive.startJoin().joined(nil); got.LeaderID != got.MemberID {
			t.Errorf("the leader is %s", got.LeaderID)
		}
		silent.heartbeat(kerr.UnknownMemberID)
		alive.leave()
		w.wantState(empty, 0)
	})
}

func TestHeartbeatsAloneDoNotBlockAGroup(t *testing.T) {
	beatUntilTimeout := func(c *consumer, want *kerr.Error) {
		for range rebalanceTimeout / time.Second {
			c.heartbeat(want)
			c.pass(time.Second)
		}
		c.heartbeat(kerr.UnknownMemberID)
	}
	inWorld(t, func(w *world) {
		neverJoins, neverAssigns, patient := w.consumer(), w.consumer(), w.consumer()
		w.settle(neverJoins)
		neverAssigns.startJoin()
		patient.startJoin()
		beatUntilTimeout(neverJoins, kerr.RebalanceInProgress)

		neverAssigns.joined(nil)
		patient.joined(nil)
		waiting := make(chan *kmsg.SyncGroupResponse, 1)
		go func() { waiting <- patient.sync() }()
		beatUntilTimeout(neverAssigns, nil)
		w.wantCode((<-waiting).ErrorCode, kerr.RebalanceInProgress)
		w.wantState(preparing, 1)
	})
}

func TestInvitationsLapse(t *testing.T) {
	inWorld(t, func(w *world) {
		comes, lost := w.consumer(), w.consumer()
		comes.request.Version, lost.request.Version = 5, 5
		lost.startJoin().joined(kerr.MemberIDRequired)
		comes.startJoin().joined(kerr.MemberIDRequired)
		comes.startJoin()
		w.wantState(preparing, 1)
		w.pass(sessionTimeout)
		comes.joined(nil)
		lost.startJoin().joined(kerr.UnknownMemberID)
	})
}

func TestFirstRebalanceGathersMembers(t *testing.T) {
	inWorld(t, func(w *world) {
		w.settings.InitialRebalanceDelay = 3 * time.Second
		first := w.consumer().startJoin()
		w.pass(2 * time.Second)
		w.consumer().startJoin()
		w.pass(2 * time.Second)
		w.wantState(preparing, 2)
		w.pass(time.Second)
		if got := first.joined(nil); got.Generation != 1 || len(got.Members) != 2 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestMembersVoteForAProtocolThatAllSupport(t *testing.T) {
	inWorld(t, func(w *world) {
		leader := w.consumer("range", "sticky")
		w.settle(leader, w.consumer("odd", "sticky", "range"), w.consumer("sticky", "range"))
		if got := *leader.sync().Protocol; got != "sticky" {
			t.Errorf("elected %s", got)
		}
	})
}

func TestJoinRefusals(t *testing.T) {
	inWorld(t, func(w *world) {
		w.settle(w.consumer())
		for _, test := range []struct {
			change func(*kmsg.JoinGroupRequest)
			want   *kerr.Error
		}{
			{func(r *kmsg.JoinGroupRequest) { r.Group = "" }, kerr.InvalidGroupID},
			{func(r *kmsg.JoinGroupRequest) { r.Group = strings.Repeat("g", 1<<15) }, kerr.InvalidGroupID},
			{func(r *kmsg.JoinGroupRequest) { r.InstanceID = new(strings.Repeat("i", 1<<15)) }, kerr.InvalidRequest},
			{func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 999 }, kerr.InvalidSessionTimeout},
			{func(r *kmsg.JoinGroupRequest) { r.MemberID = "stranger" }, kerr.UnknownMemberID},
			{func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }, kerr.InconsistentGroupProtocol},
			{func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "odd" }, kerr.InconsistentGroupProtocol},
		} {
			c := w.consumer()
			test.change(&c.request)
			c.startJoin().joined(test.want)
		}
		w.wantState(stable, 1)
	})
}

func TestStaticMemberRestartsWithoutARebalance(t *testing.T) {
	inWorld(t, func(w *world) {
		old, other := w.instance("one", 9), w.instance("two", 9)
		w.settle(old, other)
		assignment := old.request.MemberID
		for _, version := range []int16{5, 9} {
			next := w.instance("one", version)
			got := next.startJoin().joined(nil)
			if wouldAssign := got.LeaderID == got.MemberID && !got.SkipAssignment; wouldAssign || got.Generation != other.generation {
				t.Errorf("v%d: got %+v", version, got)
			}
			if got := string(next.sync().MemberAssignment); got != assignment {
				t.Errorf("v%d: assigned %q, want %q", version, got, assignment)
			}
			w.restart()
			old.heartbeat(kerr.FencedInstanceID)
			old.commit("a", 1, kerr.FencedInstanceID)
			next.heartbeat(nil)
			other.heartbeat(nil)
			old = next
		}
		changed := w.instance("one", 9)
		changed.request.Protocols[0].Metadata = subscription("b")
		changed.startJoin()
		other.heartbeat(kerr.RebalanceInProgress)
	})
}

func TestAbsentStaticMemberKeepsItsPlace(t *testing.T) {
	inWorld(t, func(w *world) {
		absent, present := w.instance("absent", 9), w.consumer()
		absent.request.SessionTimeoutMillis = int32(time.Hour.Milliseconds())
		w.settle(absent)
		present.startJoin()
		w.pass(rebalanceTimeout)
		if got := present.joined(nil); got.LeaderID != got.MemberID || len(got.Members) != 2 {
			t.Fatalf("got %+v", got)
		}
		present.sync()
		removal := &kmsg.LeaveGroupRequest{Version: 3, Group: "g", Members: []kmsg.LeaveGroupRequestMember{{InstanceID: new("absent")}}}
		w.wantCode(w.Leave(removal).Members[0].ErrorCode, nil)
		w.wantCode(w.Leave(removal).Members[0].ErrorCode, kerr.UnknownMemberID)
		w.wantState(preparing, 1)
	})
}

func TestGenerationOutlastsARestart(t *testing.T) {
	inWorld(t, func(w *world) {
		back, gone := w.consumer(), w.consumer()
		w.settle(back, gone)
		w.restart()
		w.pass(time.Second)
		back.commit("a", 3, nil)
		w.pass(sessionTimeout - time.Second)
		back.heartbeat(kerr.RebalanceInProgress)
		w.wantState(preparing, 1)
	})
}
