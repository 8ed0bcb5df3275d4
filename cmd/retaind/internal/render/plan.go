package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const mostPlannedTopics = 20

// Plan shows what enforce mode would do now, and what the rules mean for each topic. No action is folded away.
func (p *Page) Plan(report report.Report) {
	switch actions := len(report.Plan.Actions); {
	case actions > 0:
		p.line(bold, "Enforce mode would take "+units.Plural(actions, "action")+" now. This command changes nothing.")
	case !report.Complete:
		p.line(yellow, "Enforce mode would change nothing now, but not everything could be seen.")
	case report.IsClusterFrozen():
		p.line(yellow, "Enforce mode would change nothing now: the cluster is frozen.")
	default:
		p.line(green, "Enforce mode would change nothing now.")
	}
	p.source(report)
	p.freezes(report)
	for _, action := range report.Plan.Actions {
		p.action(action)
	}
	p.plannedTopics(report.Plan.Topics)
	p.holds(report, report.LostPins)
	p.unknowns(report.Unknown)
}

// concern ranks a topic: a hold that might not fit, then a note, then the rest.
func concern(topic report.PlannedTopic) int {
	switch {
	case slices.ContainsFunc(topic.WorstCase, func(worst report.DiskBytes) bool { return !worst.Fits }):
		return 2
	case topic.Note != "":
		return 1
	}
	return 0
}

func (p *Page) plannedTopics(topics []report.PlannedTopic) {
	if len(topics) == 0 {
		p.heading(plain, "No rule matches a topic that was seen.")
		return
	}
	topics = slices.SortedStableFunc(slices.Values(topics), func(a, b report.PlannedTopic) int { return cmp.Compare(concern(b), concern(a)) })
	shown := p.shown(len(topics), mostPlannedTopics)
	var rows []row
	for _, topic := range topics[:shown] {
		cells := []string{units.Text(topic.Topic), fmt.Sprintf("rules[%d] %s", topic.Rule, names(topic.Globs)), strconv.Itoa(topic.Priority)}
		if len(topic.WorstCase) == 0 {
			rows = append(rows, row{plain, append(cells, "-")})
		}
		for _, worst := range topic.WorstCase {
			tone, text := worstCase(worst)
			rows, cells = append(rows, row{tone, append(cells, text)}), []string{"", "", ""}
		}
		if topic.Note != "" {
			rows = append(rows, yellow.row("  "+topic.Note))
		}
	}
	p.heading(bold, "Topics that a rule matches")
	p.table("  ", []string{"TOPIC", "RULE", "PRIORITY", "WORST CASE OF A HOLD"}, rows)
	p.more(len(topics) - shown)
}

func worstCase(worst report.DiskBytes) (tone, string) {
	where := " on " + units.Text(worst.Path)
	switch {
	case worst.Bytes.IsUnknown():
		return yellow, unknownWord + where + ": there is no limit, or the inflow is not yet measured"
	case worst.Fits:
		return plain, report.FormatSize(worst.Bytes) + where + ", fits"
	}
	return red, report.FormatSize(worst.Bytes) + where + ", does NOT fit outside the reserve, so the hold would stop short"
}
