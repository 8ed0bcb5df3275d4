package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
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
func (f Filter) Apply(r report.Report) report.Report {
	r.Readers = keep(r.Readers, func(x report.Reader) bool { return f.keeps(x.Topic, x.Name) })
	r.Losses = keep(r.Losses, func(x report.Loss) bool { return f.keeps(x.Topic, x.Name) })
	r.Advice = keep(r.Advice, func(x report.Advice) bool { return f.keeps(x.Topic, x.Name) })
	r.Incidents = keep(r.Incidents, func(x report.Incident) bool { return f.keeps(x.Topic, x.Group) })
	r.Holds = keep(r.Holds, func(x report.Hold) bool { return f.keeps(x.Topic, "") })
	r.Topics = keep(r.Topics, func(x report.TopicReport) bool { return f.keeps(x.Topic, "") })
	r.Plan.Actions = keep(r.Plan.Actions, func(x model.Action) bool { return f.keeps(x.Topic, "") })
	r.Plan.Topics = keep(r.Plan.Topics, func(x report.PlannedTopic) bool { return f.keeps(x.Topic, "") })
	r.Pins = keep(r.Pins, func(x model.Pin) bool { return f.keeps(x.Topic, "") })
	r.Freezes = keep(r.Freezes, func(x model.Freeze) bool { return f.keeps(x.Topic, "") })
	return r
}

// Status is one screen, worst first. The filter narrows the lists, never the verdict.
func (p *Page) Status(whole report.Report, filter Filter) {
	p.line(verdict(whole))
	p.source(whole)

	status := filter.Apply(whole)
	rolled := report.RollUp(status.Readers)
	p.gap()
	switch {
	case len(rolled) == 0 && len(whole.Readers) > 0:
		p.line(yellow, "No reader matches --topic and --group, which take whole names.")
	case len(rolled) == 0:
		p.line(plain, "No consumer group was seen to read this broker's partitions.")
	case p.All:
		p.eachReader("", status.Readers)
	default:
		p.rolledReaders(rolled)
	}
	p.troubles(rolled, status.Advice)
	p.freezes(status)
	p.losses(status)
	p.holds(status)
	p.pins(status)
	p.incidents(status)
	p.agents(status)
	if len(status.Disks) > 0 {
		p.gap()
		p.diskTable(status.Disks)
	}
	p.unknowns(status.Unknown)
	p.bullets(faint, "Never visible to retaind", status.BlindSpots, mostExplained)
}

var levelTones = map[report.Level]tone{
	report.LevelAlarm: red, report.LevelUnknown: yellow, report.LevelNotice: yellow, report.LevelClear: green,
}

// verdict is the headline, and how many readers are in each state.
func verdict(status report.Report) (tone, string) {
	headline := status.Headline(time.Now())
	word, text := headline.Word, headline.Text
	if !headline.IsOK() {
		word = strings.ToUpper(word)
	}
	if headline.Subject != "" {
		text = units.Text(headline.Subject) + " " + text
	}
	var counts []string
	for _, tally := range report.Tallies(report.RollUp(status.Readers)) {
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
func (p *Page) troubles(rolled []report.Rollup, advice []report.Advice) {
	adviceFor := map[[2]string]report.Advice{}
	for _, one := range advice {
		adviceFor[[2]string{one.Name, one.Topic}] = one
	}
	// An outage gives every reader the same reason.
	told := map[string]bool{}
	var troubled []report.Rollup
	for _, worst := range rolled {
		_, advised := adviceFor[[2]string{worst.Name, worst.Topic}]
		isNewlyUnknown := worst.State == report.StateUnknown && !told[worst.Reason]
		if advised || worst.State.WorseThan(report.StateUnknown) || isNewlyUnknown {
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

func (p *Page) advice(advice report.Advice) {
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

func (p *Page) losses(status report.Report) {
	section(p, red, "Losses", status.Losses, mostListed, func(loss report.Loss) {
		when := ago(status.At, loss.UpdatedAt)
		switch loss.Evidence {
		case report.LossOld:
			when = "before retaind first looked"
		case report.LossInferred:
			when += ", inferred from a jump in its commit"
		}
		p.detail("", fmt.Sprintf("%s lost %s of %s, %s", units.Text(loss.Name), units.CountedOffsets(loss.FromOffset, loss.ToOffset), units.Text(loss.String()), when))
		if p.All {
			p.detail("  ", loss.Reason)
		}
	})
}

func (p *Page) incidents(status report.Report) {
	section(p, yellow, "Open incidents", status.Incidents, mostListed, func(incident report.Incident) {
		p.detail("", fmt.Sprintf("%s, opened %s: %s", spaced(incident.Kind), ago(status.At, incident.Since), incident.Message))
	})
}

func (p *Page) unknowns(unknown []string) { p.bullets(yellow, "Not seen", unknown, mostListed) }
