package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/units"
)

// How much of each list fits on one screen.
const (
	mostExplained = 3
	mostListed    = 5
)

// Filter narrows lists to one topic, one group or both. Empty matches all.
type Filter struct{ Topic, Group string }

// keeps is true for what concerns no particular topic or group.
func (f Filter) keeps(topic, group string) bool {
	return (f.Topic == "" || topic == "" || topic == f.Topic) && (f.Group == "" || group == "" || group == f.Group)
}

// Apply returns the report without what concerns other topics and groups.
func (f Filter) Apply(r policy.Report) policy.Report {
	r.Readers = keep(r.Readers, func(x policy.Reader) bool { return f.keeps(x.Topic, x.Name) })
	r.Losses = keep(r.Losses, func(x policy.Loss) bool { return f.keeps(x.Topic, x.Name) })
	r.Advice = keep(r.Advice, func(x policy.Advice) bool { return f.keeps(x.Topic, x.Name) })
	r.Incidents = keep(r.Incidents, func(x policy.Incident) bool { return f.keeps(x.Topic, x.Group) })
	r.Holds = keep(r.Holds, func(x policy.Hold) bool { return f.keeps(x.Topic, "") })
	r.Topics = keep(r.Topics, func(x policy.TopicReport) bool { return f.keeps(x.Topic, "") })
	r.Plan.Actions = keep(r.Plan.Actions, func(x policy.Action) bool { return f.keeps(x.Topic, "") })
	r.Plan.Topics = keep(r.Plan.Topics, func(x policy.PlannedTopic) bool { return f.keeps(x.Topic, "") })
	r.Pins = keep(r.Pins, func(x policy.Pin) bool { return f.keeps(x.Topic, "") })
	r.Freezes = keep(r.Freezes, func(x policy.Freeze) bool { return f.keeps(x.Topic, "") })
	return r
}

func keep[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(append([]T{}, items...), func(item T) bool { return !wanted(item) })
}

// Status is one screen, worst first. The filter narrows the lists, never the verdict.
func Status(whole policy.Report, filter Filter, options Options) string {
	p := &page{Options: options}
	p.line(verdict(whole))
	p.source(whole)

	report := filter.Apply(whole)
	rolled := policy.RollUp(report.Readers)
	p.gap()
	switch {
	case len(rolled) == 0 && len(whole.Readers) > 0:
		p.line(yellow, "No reader matches --topic and --group, which take whole names.")
	case len(rolled) == 0:
		p.line(plain, "No consumer group was seen to read this broker's partitions.")
	case p.All:
		p.eachReader("", report.Readers)
	default:
		p.rolledReaders(rolled)
	}
	p.troubles(rolled, report.Advice)
	p.freezes(report)
	p.losses(report)
	p.holds(report)
	p.pins(report)
	p.incidents(report)
	p.agents(report)
	if len(report.Disks) > 0 {
		p.gap()
		p.diskTable(report.Disks)
	}
	p.unknowns(report.Unknown)
	p.bullets(faint, "Never visible to retaind", report.BlindSpots, mostExplained)
	return p.String()
}

var levelTones = map[policy.Level]tone{
	policy.LevelAlarm: red, policy.LevelUnknown: yellow, policy.LevelNotice: yellow, policy.LevelClear: green,
}

// verdict is the headline, and how many readers are in each state.
func verdict(report policy.Report) (tone, string) {
	headline := report.Headline(time.Now())
	word, text := headline.Word, headline.Text
	if !headline.IsOK() {
		word = strings.ToUpper(word)
	}
	if headline.Subject != "" {
		text = units.Text(headline.Subject) + " " + text
	}
	var counts []string
	for _, tally := range policy.Tallies(policy.RollUp(report.Readers)) {
		if tally.Count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", tally.Count, spaced(tally.State)))
		}
	}
	if len(counts) > 0 {
		text += " (readers: " + strings.Join(counts, ", ") + ")"
	}
	return levelTones[headline.Level], word + ": " + text
}

// troubles gives the reason and the advice for the worst readers.
func (p *page) troubles(rolled []policy.Rollup, advice []policy.Advice) {
	adviceFor := map[[2]string]policy.Advice{}
	for _, one := range advice {
		adviceFor[[2]string{one.Name, one.Topic}] = one
	}
	// An outage gives every reader the same reason.
	told := map[string]bool{}
	var troubled []policy.Rollup
	for _, worst := range rolled {
		_, advised := adviceFor[[2]string{worst.Name, worst.Topic}]
		isNewlyUnknown := worst.State == policy.StateUnknown && !told[worst.Reason]
		if advised || worst.State.WorseThan(policy.StateUnknown) || isNewlyUnknown {
			troubled = append(troubled, worst)
			told[worst.Reason] = true
		}
	}
	shown := p.shown(len(troubled), mostExplained)
	for _, reader := range troubled[:shown] {
		p.heading(stateTone(reader.State), fmt.Sprintf("%s on %s is %s", units.Text(reader.Name), units.Text(reader.String()), spaced(reader.State)))
		p.detail("", reader.Reason)
		p.advice(adviceFor[[2]string{reader.Name, reader.Topic}])
	}
	if hidden := len(troubled) - shown; hidden > 0 {
		p.heading(faint, fmt.Sprintf("For the reasons of %d more, add --group, --topic or --all.", hidden))
	}
}

func (p *page) advice(advice policy.Advice) {
	for _, step := range advice.Steps {
		p.detail("- ", step)
	}
	if advice.RuleYAML == "" {
		return
	}
	p.gap()
	for line := range strings.SplitSeq(strings.TrimRight(advice.RuleYAML, "\n"), "\n") {
		p.detail("", line)
	}
}

func (p *page) losses(report policy.Report) {
	section(p, red, "Losses", report.Losses, mostListed, func(loss policy.Loss) {
		when := ago(report.At, loss.UpdatedAt)
		switch loss.Evidence {
		case policy.LossOld:
			when = "before retaind first looked"
		case policy.LossInferred:
			when += ", inferred from a jump in its commit"
		}
		p.detail("", fmt.Sprintf("%s lost %s of %s, %s", units.Text(loss.Name), units.CountedOffsets(loss.FromOffset, loss.ToOffset), units.Text(loss.String()), when))
		if p.All {
			p.detail("  ", loss.Reason)
		}
	})
}

func (p *page) incidents(report policy.Report) {
	section(p, yellow, "Open incidents", report.Incidents, mostListed, func(incident policy.Incident) {
		p.detail("", fmt.Sprintf("%s, opened %s: %s", spaced(incident.Kind), ago(report.At, incident.Since), incident.Message))
	})
}

func (p *page) unknowns(unknown []string) { p.bullets(yellow, "Not seen", unknown, mostListed) }
