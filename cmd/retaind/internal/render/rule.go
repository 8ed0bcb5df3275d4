package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

type understoodRule struct {
	Topics    []string             `json:"topics"`
	Priority  int                  `json:"priority"`
	Hold      *understoodHold      `json:"hold"`
	Reclaim   *understoodReclaim   `json:"reclaim"`
	Retention *understoodRetention `json:"retention"`
	// WarnBeforeSeconds is null unless the rule has its own.
	WarnBeforeSeconds units.Quantity[float64] `json:"warn_before_seconds"`
	DeleteBySeconds   units.Quantity[float64] `json:"delete_by_seconds,omitzero"`
	IgnoreGroups      []string                `json:"ignore_groups,omitempty"`
	Labels            model.Labels            `json:"labels,omitempty"`
}

type understoodHold struct {
	Groups             []string                `json:"groups"`
	MaxTimeSeconds     units.Quantity[float64] `json:"max_time_seconds"`
	MaxPartitionBytes  units.Quantity[int64]   `json:"max_partition_bytes"`
	GiveUpAfterSeconds float64                 `json:"give_up_after_seconds"`
}

type understoodReclaim struct {
	MinAgeSeconds float64 `json:"min_age_seconds"`
	DeleteUnread  bool    `json:"delete_unread"`
}

// understoodRetention has null for a limit that is not declared, and -1 for unlimited.
type understoodRetention struct {
	TimeSeconds    units.Quantity[float64] `json:"time_seconds"`
	PartitionBytes units.Quantity[int64]   `json:"partition_bytes"`
	TopicBytes     units.Quantity[int64]   `json:"topic_bytes"`
	LoweringWindow *understoodWindow       `json:"lowering_window"`
}

type understoodWindow struct {
	Schedule    string    `json:"schedule"`
	ForSeconds  float64   `json:"for_seconds"`
	NextOpening time.Time `json:"next_opening"`
}

func understandRule(rule model.TopicRule, now time.Time) understoodRule {
	understood := understoodRule{Topics: rule.Topics, Priority: rule.Priority, IgnoreGroups: rule.IgnoreGroups, Labels: rule.Labels}
	understood.WarnBeforeSeconds = ifSet(rule.WarnBefore.Seconds())
	understood.DeleteBySeconds = ifSet(rule.DeleteBy.Seconds())
	if hold := rule.Hold; hold != nil {
		understood.Hold = &understoodHold{hold.Groups, ifSet(hold.MaxTime.Seconds()), ifSet(hold.MaxPartitionBytes), hold.Patience().Seconds()}
	}
	if reclaim := rule.Reclaim; reclaim != nil {
		understood.Reclaim = &understoodReclaim{reclaim.MinAge.Seconds(), reclaim.DeleteUnread}
	}
	if declared := rule.Retention; declared != nil {
		understood.Retention = &understoodRetention{ifSet(declared.Time.Seconds()), ifSet(declared.PartitionBytes), ifSet(declared.TopicBytes), nil}
		if window := declared.Window; window != nil {
			understood.Retention.LoweringWindow = &understoodWindow{window.Schedule, window.For.Seconds(), window.Next(now).UTC()}
		}
	}
	return understood
}

func ifSet[T int64 | float64](limit T) units.Quantity[T] {
	switch {
	case limit == 0:
		return units.Quantity[T]{}
	case limit < 0:
		return units.Known[T](-1)
	}
	return units.Known(limit)
}

func (p *Page) rule(index int, rule model.TopicRule, now time.Time) {
	title := fmt.Sprintf("rules[%d] %s", index, names(rule.Topics))
	if rule.Hold == nil && rule.Reclaim == nil && rule.Retention == nil && rule.DeleteBy == 0 {
		p.detail("", title+": observed, and changed only for a pin")
	} else {
		p.detail("", fmt.Sprintf("%s, priority %d", title, rule.Priority))
	}
	if rule.WarnBefore > 0 {
		p.detail("  warns: ", units.ExactDuration(rule.WarnBefore)+" before a loss")
	}
	if len(rule.IgnoreGroups) > 0 {
		p.detail("  ignores: ", names(rule.IgnoreGroups))
	}
	for _, name := range slices.Sorted(maps.Keys(rule.Labels)) {
		p.detail("  label: ", name+"="+units.Text(rule.Labels[name]))
	}
	if hold := rule.Hold; hold != nil {
		age, bytes := "is never raised", "is never raised"
		if hold.MaxTime > 0 {
			age = "goes up to " + units.ExactDuration(hold.MaxTime)
		}
		if hold.MaxPartitionBytes > 0 {
			bytes = "goes up to " + units.ExactBytes(hold.MaxPartitionBytes)
		}
		givesUp := "gives up after " + units.ExactDuration(hold.Patience()) + " without progress"
		if hold.GiveUpAfter == 0 {
			givesUp = "never gives up before the ceiling"
		}
		p.detail("  hold: ", "for "+names(hold.Groups)+"; "+givesUp)
		p.detail("    ", fmt.Sprintf("retention.ms %s, retention.bytes %s", age, bytes))
	}
	if rule.DeleteBy > 0 {
		p.detail("  delete_by: ", "every record is deleted before it is "+units.ExactDuration(rule.DeleteBy)+" old, read or UNREAD, whatever holds or pins it")
	}
	if rule.Reclaim != nil {
		p.detail("  reclaim: ", reclaimTerms(*rule.Reclaim))
	}
	if declared := rule.Retention; declared != nil {
		p.detail("  retention: ", declaredTerms(*declared))
		if window := declared.Window; window != nil {
			p.detail("    ", fmt.Sprintf("lowered only for %s from %s; next %s", units.ExactDuration(window.For), window.Schedule, units.Moment(window.Next(now))))
		}
	}
}

func reclaimTerms(reclaim model.ReclaimRule) string {
	terms := "under disk pressure, what every reader has passed"
	if reclaim.DeleteUnread {
		terms += ", and UNREAD data rather than let the disk fill"
	}
	if reclaim.MinAge == 0 {
		return terms + "; however young"
	}
	return terms + "; nothing younger than " + units.ExactDuration(reclaim.MinAge)
}

func declaredTerms(declared model.DeclaredRetention) string {
	var terms []string
	switch {
	case declared.Time < 0:
		terms = append(terms, "retention.ms is unlimited")
	case declared.Time > 0:
		terms = append(terms, "retention.ms is "+units.ExactDuration(declared.Time))
	}
	switch {
	case declared.PartitionBytes < 0 || declared.TopicBytes < 0:
		terms = append(terms, "retention.bytes is unlimited")
	case declared.PartitionBytes > 0:
		terms = append(terms, "retention.bytes is "+units.ExactBytes(declared.PartitionBytes))
	case declared.TopicBytes > 0:
		terms = append(terms, "retention.bytes is "+units.ExactBytes(declared.TopicBytes)+" divided over the partitions")
	}
	return strings.Join(terms, ", ")
}
