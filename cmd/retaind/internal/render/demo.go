package render

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const (
	demoColumns = 79
	// demoGutterColumns hold a line's time and label.
	demoGutterColumns = 16
)

// DemoSide is one of the demo's topics, with its counts of records.
type DemoSide struct {
	Topic, Group string
	// Written, Read and Lost are the clients' own counts, and ReportedLost is the daemon's.
	Written, Read, Lost, ReportedLost int64
}

// DemoStage is what the demo has set up.
type DemoStage struct {
	Guarded, Unguarded DemoSide
	RetentionBytes     int64
	// Rules is YAML from the daemon's config.
	Rules                     string
	KafkaAddress, HTTPAddress string
}

// DemoOpening says what is about to happen, and where. The demo only ever adds lines, so a pipe gets what a terminal does.
func (p *Page) DemoOpening(stage DemoStage) {
	p.line(bold, "Kafka deletes old records whether or not they were read. retaind steps in.")
	p.gap()
	p.wrapped(plain, "", fmt.Sprintf("Two topics get the same records, and each keeps %s. The group %s reads %q, and %s reads %q. retaind enforces one rule:",
		units.FormatBytes(stage.RetentionBytes), stage.Guarded.Group, stage.Guarded.Topic, stage.Unguarded.Group, stage.Unguarded.Topic))
	p.gap()
	for line := range strings.SplitSeq(strings.TrimSpace(stage.Rules), "\n") {
		p.line(cyan, "  "+line)
	}
	p.heading(plain, "A group that a rule covers counts as safe for as long as a hold can save it.")
	p.line(plain, "All that follows is live, and takes about 20 seconds:")
	p.table("  ", nil, []row{
		plain.row("status page", "http://"+stage.HTTPAddress+"/"),
		plain.row("Kafka listener", stage.KafkaAddress),
		plain.row("metrics", "http://"+stage.HTTPAddress+"/metrics"),
	})
}

// DemoAct is something that the demo does to the clients. It starts a paragraph.
func (p *Page) DemoAct(elapsed time.Duration, label, text string) {
	p.Say("")
	p.wrapped(bold, demoGutter(elapsed, label), text)
}

// DemoEvent is an entry of the journal in the daemon's own words, or nothing if it repeats another.
func (p *Page) DemoEvent(elapsed time.Duration, event report.Event) {
	tone, label, title := eventTone(event), "NOTE", eventTitle(event)
	switch {
	case event.Incident == report.IncidentLoss:
		return
	case event.Kind == "incident_closed":
		label, event.Reason = "CLEAR", ""
	case event.Incident == report.IncidentAtRisk:
		label, title = "FORECAST", "retaind warns that "+event.Group+" is going to lose data"
	case event.Loss != nil && event.Loss.Evidence == model.LossSkipped:
		label, title = "NOTE", event.Group+" catches up so fast that it might have skipped records"
	case event.Loss != nil:
		label, title = "LOSS", "retention deletes records that "+event.Group+" has not read"
	case event.Kind == string(model.ActionHold):
		label, title = "HOLD", "retaind raises "+event.Topic+": "+changes(event.Changes)
	case event.Kind == string(model.ActionRelease):
		label, title = "RELEASE", "retaind restores "+event.Topic+": "+changes(event.Changes)
	}
	p.wrapped(tone, demoGutter(elapsed, label), title)
	if event.Reason != "" {
		p.wrapped(plain, strings.Repeat(" ", demoGutterColumns), event.Reason)
	}
}

// DemoPulse is the daemon's verdicts on the readers, side by side.
func (p *Page) DemoPulse(elapsed time.Duration, readers []report.Reader) {
	text := demoGutter(elapsed, "")
	for _, reader := range readers {
		text += fmt.Sprintf("%-29s  ", reader.Name+": "+demoStanding(reader))
	}
	p.line(faint, text)
}

func demoStanding(reader report.Reader) string {
	switch {
	case reader.State == report.StateAtRisk:
		return "at risk, loss in " + timeTo(reader.LossInSeconds, true)
	case reader.State == report.StateLost:
		return "losing data"
	case reader.State == report.StateUnknown:
		return unknownWord
	case reader.Pace == report.PaceCaughtUp, reader.Pace == report.PaceKeepingUp:
		return spaced(reader.State) + ", keeping up"
	}
	return spaced(reader.State) + ", " + report.FormatSize(reader.UnreadBytes) + " unread"
}

// DemoClosing sets the consumers' counts beside the daemon's, and gives the verdict.
func (p *Page) DemoClosing(guarded, unguarded DemoSide, failures []string) {
	p.Say("")
	p.line(plain, "Each record has a sequence number, so the consumers counted for themselves:")
	p.gap()
	var rows []row
	for _, side := range []DemoSide{guarded, unguarded} {
		tone, cells := green, []string{side.Topic, side.Group}
		if side.Lost > 0 {
			tone = red
		}
		for _, count := range []int64{side.Written, side.Read, side.Lost, side.ReportedLost} {
			cells = append(cells, strconv.FormatInt(count, 10))
		}
		rows = append(rows, row{tone, cells})
	}
	p.table("  ", []string{"TOPIC", "CONSUMER", "WRITTEN", "READ", "LOST", "LOSS REPORTED BY RETAIND"}, rows)
	p.gap()
	for _, failure := range failures {
		p.wrapped(red, "FAILED: ", failure)
	}
	if len(failures) == 0 {
		p.wrapped(bold, "", fmt.Sprintf("The same stall cost %s %s, and %s none.", unguarded.Group, units.Plural(unguarded.Lost, "record"), guarded.Group))
		p.heading(plain, "Try next, with `go run ./cmd/retaind` for `retaind` in a clone:")
		p.table("  ", nil, []row{
			plain.row("retaind demo --stay", "time to explore the status page"),
			plain.row("retaind status --server-properties FILE", "who is at risk on your broker"),
			plain.row("retaind standalone --data-dir ./data", "this log, for your own clients"),
			plain.row("docs/holds.md", "when retaind holds and releases"),
		})
	}
}

// DemoStaying says where to look while the demo goes on.
func (p *Page) DemoStaying(httpAddress string) {
	p.Say("")
	p.line(plain, "The consumers now stall and come back, again and again. Ctrl-C ends it.")
	p.line(bold, "Watch them on the status page: http://"+httpAddress+"/")
}

func demoGutter(elapsed time.Duration, label string) string {
	return fmt.Sprintf("%-*s", demoGutterColumns, fmt.Sprintf("%4.1fs %s", elapsed.Seconds(), label))
}

// wrapped breaks text between words, and indents it as far as the lead of its first line.
func (p *Page) wrapped(tone tone, lead, text string) {
	line := lead
	for i, word := range strings.Fields(text) {
		if i > 0 && utf8.RuneCountInString(line+word) > demoColumns {
			p.line(tone, line)
			line = strings.Repeat(" ", len(lead))
		}
		line += word + " "
	}
	p.line(tone, line)
}
