package describe

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/internal/demand"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// Gap says what evidence lacks, and is empty if it is complete.
func Gap(t *demand.Topic, evidence hold.Evidence) string {
	if evidence.IsComplete() {
		return ""
	}
	gap := evidence.Gap()
	group := units.Text(gap.Group)
	switch gap.Kind {
	case hold.SettingsUnknown, hold.LoweringBarred:
		return gap.Quote
	case hold.BaselineUnsure:
		return "what the topic would inherit is not known from every replica's broker"
	case hold.GroupsUnlisted:
		return "not every consumer group could be listed"
	case hold.CommitsUnknown:
		return fmt.Sprintf("the commits of %s are not known: %s", group, gap.Quote)
	case hold.AssignmentUnknown:
		return fmt.Sprintf("what the members of %s read is not known: %s", group, gap.Quote)
	case hold.GroupMoving:
		return group + " has only just disappeared, and may be moving to another coordinator"
	case hold.SourceUnknown:
		return fmt.Sprintf("the position of %s is not known: %s", group, gap.Quote)
	case hold.NamedGroupMissing:
		return fmt.Sprintf("its rule names %s, which has no commit on it", group)
	case hold.RulesDiffer:
		return agentName(gap.Agent) + " runs with other rules"
	case hold.ReplicaUnread:
		return fmt.Sprintf("partition %d is in none of the log dirs that could be read", gap.Partition)
	case hold.InflowUnmeasured:
		return "the inflow has not been measured yet"
	case hold.ReaderInDoubt:
		return who(gap.Group, gap.Partition) + " is unknown: " + doubt(t.Topic, t.Readers.InDoubt(gap))
	case hold.GroupWentBack:
		return group + " is new or has gone back since another agent's report"
	case hold.VerdictMissing:
		return fmt.Sprintf("%s has not reported on partition %d yet", agentName(gap.Agent), gap.Partition)
	case hold.NoAgent:
		return fmt.Sprintf("no agent sees partition %d", gap.Partition)
	case hold.PartitionUnseen:
		return fmt.Sprintf("partition %d: %s", gap.Partition, cmp.Or(gap.Quote, "its leader did not answer"))
	case hold.PeerLacks:
		return quoted(gap.Agent, gap.Quote)
	case hold.NotAssessed:
	}
	return "its readers have not been assessed"
}

// cause is empty for nil.
func cause(c *hold.Cause) string {
	if c == nil {
		return ""
	}
	switch c.Kind {
	case hold.Pinned:
		pinned := fmt.Sprintf("pinned by %s until %s", units.Text(c.Pin.Who), c.Pin.Until.UTC().Format(time.RFC3339))
		if c.Pin.Reason != "" {
			pinned += ": " + units.Text(c.Pin.Reason)
		}
		return pinned
	case hold.ShortMargin:
		return fmt.Sprintf("%s could lose data %s by %s", who(c.Group, c.Partition), inWords(c.Fate.Seconds), by(c.Fate.Rule, c.Limit))
	case hold.NearSizeLimit:
		return who(c.Group, c.Partition) + " is within a quarter of " + by(c.Fate.Rule, c.Limit)
	case hold.MayBeNearSizeLimit:
		return who(c.Group, c.Partition) + " lags by an amount that is not measured, so it may be near " + by(c.Fate.Rule, c.Limit)
	case hold.Backfill:
		return fmt.Sprintf("partition %d is still being written with timestamps that the baseline would delete", c.Partition)
	case hold.Skipped:
		return who(c.Group, c.Partition) + " may have skipped records, which stay for warn_before so that it can be rewound"
	case hold.Dependent:
		return who(c.Group, c.Partition)
	case hold.Reported:
	}
	return c.Quote
}

func withBroker(c *hold.Cause) string {
	if c != nil && c.Kind == hold.Reported {
		return quoted(c.Agent, c.Quote)
	}
	return cause(c)
}

func wanted(t *demand.Topic) string { return withBroker(t.All.Wants) }

// verdict is this agent's judgement as the ledger carries it.
func verdict(t *demand.Topic) model.Verdict {
	need := func(n hold.Need) model.Need {
		return model.Need{Unknown: Gap(t, n.Evidence), AgeMs: n.AgeMs, Bytes: n.Bytes, BytesPerSecond: n.BytesPerSecond, Floors: n.Floors}
	}
	own := t.Own
	v := model.Verdict{
		Topic: t.Name, TopicID: t.ID, Generation: t.Intent.Generation, Raised: t.IsRaised(), Rule: *cmp.Or(t.Rule, &model.HoldRule{}),
		Wants: cause(own.Wants), Lingers: cause(own.Lingers), Bystander: cause(own.Bystander), Unwarned: own.Unwarned,
		Nearing: own.Nearing, BackDated: own.BackDated, LeadSeconds: own.LeadSeconds, Room: t.OwnRoom, PinsUsed: t.PinMemory.Used,
		Protected: need(own.Protected), All: need(own.Everyone), Excused: own.Excused,
	}
	v.Room.Unknown = unbounded(t.Unbounded)
	// An open hold's intent has its claims, and reports must stay small.
	if len(t.Reverted) > 0 || slices.ContainsFunc(own.Claims, t.IsNewClaim) {
		v.Claims = own.Claims
	}
	return v
}

const onlyTheCeiling = ", so only the ceiling bounds the hold there"

func unbounded(u hold.Unbounded) string {
	switch {
	case !u.Broker.IsUnknown():
		return fmt.Sprintf("broker %d has no agent and does not tell its capacity%s", u.Broker.Or(0), onlyTheCeiling)
	case u.Disk != "":
		return "the capacity of " + u.Disk + " is not known" + onlyTheCeiling
	}
	return ""
}

// sizedBy says what, besides the ceiling, bears on the limits of a hold.
func sizedBy(t *demand.Topic, bound hold.Bound) string {
	switch {
	case bound == hold.BoundByNeed:
		return fmt.Sprintf("it keeps only what its readers need, as the disk of broker %d has not been measured yet", t.Awaited.Or(0))
	case bound == hold.BoundByDisk:
		return "it stays below its ceiling, which " + t.Room.Disk + " has no room for"
	case !t.Down.IsUnknown():
		return fmt.Sprintf("broker %d is down%s", t.Down.Or(0), onlyTheCeiling)
	}
	return cmp.Or(unbounded(t.Unbounded), t.Room.Unknown)
}

func agentName(id model.AgentID) string {
	if id.CoversCluster() {
		return "the agent " + id.String()
	}
	return fmt.Sprintf("the agent of broker %d", id)
}

func quoted(id model.AgentID, quote string) string {
	if id.CoversCluster() {
		return quote
	}
	return fmt.Sprintf("on broker %d, %s", id, quote)
}
