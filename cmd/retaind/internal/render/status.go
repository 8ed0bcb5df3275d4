package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// How much of each list fits on one screen.
const (
	mostExplained = 3
	mostListed    = 5
)

// Status is one screen, worst first.
func (p *Page) Status(whole report.Report, scope report.Scope) {
	status := scope.Apply(whole)
	rolled := report.RollUp(status.Readers)
	p.line(verdict(scope.Headline(whole, time.Now()), rolled))
	p.source(whole)

	p.gap()
	switch {
	case len(rolled) == 0 && len(whole.Readers) > 0:
		p.line(yellow, "No reader matches --topic and --group, which take whole names.")
	case len(rolled) == 0:
		p.line(plain, "No consumer group was seen to read "+whole.Scope()+"'s partitions.")
	case p.All:
		p.eachReader("", status.Readers)
	default:
		p.rolledReaders(rolled)
	}
	p.troubles(rolled, status.Advice)
	p.freezes(status)
	p.losses(status)
	p.holds(status, whole.LostPins)
	p.pins(status, whole.LostPins)
	p.incidents(status)
	p.agents(status)
	if len(status.Disks) > 0 {
		p.gap()
		p.diskTable(status)
	}
	p.unknowns(status.Unknown)
	p.bullets(faint, "Never visible to retaind", status.BlindSpots, mostExplained)
}

var levelTones = map[report.Level]tone{
	report.LevelAlarm: red, report.LevelUnknown: yellow, report.LevelNotice: yellow, report.LevelClear: green,
}

// verdict is the headline, and how many readers are in each state.
func verdict(headline report.Headline, rolled []report.Rollup) (tone, string) {
	word, text := headline.Word, headline.Text
	if !headline.IsOK() {
		word = strings.ToUpper(word)
	}
	if headline.Subject != "" {
		text = units.Text(headline.Subject) + " " + text
	}
	var counts []string
	for _, tally := range report.Tallies(rolled) {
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

func (p *Page) incidents(status report.Report) {
	incidents := slices.SortedStableFunc(slices.Values(status.Incidents), report.CompareUrgency)
	section(p, yellow, "Open incidents", incidents, mostListed, func(incident report.Incident) {
		p.detail("", fmt.Sprintf("%s (%s), opened %s: %s", spaced(incident.Kind), incident.Severity, ago(status.At, incident.Since), incident.Message))
	})
}

func (p *Page) unknowns(unknown []string) { p.bullets(yellow, "Not seen", unknown, mostListed) }
