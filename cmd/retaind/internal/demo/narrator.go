package demo

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/policy/report"
)

// pulseInterval is the longest that the demo goes without a line.
const pulseInterval = 1400 * time.Millisecond

// narrator prints the daemon's journal as it grows, and its verdicts in between.
type narrator struct {
	out io.Writer
	// page has what is yet to be printed.
	page render.Page
	// journal names no broker, so History reads only state_dir.
	journal              *agent.Config
	told                 map[eventKey]bool
	startedAt, printedAt time.Time
	printErr             error
	// silent leaves the telling to the page.
	silent bool
}

// eventKey stays the same while a loss grows.
type eventKey struct {
	atNanos            int64
	kind, topic, group string
	incident           report.IncidentKind
}

func (n *narrator) follow(stateDir string) {
	n.journal, n.told, n.startedAt = &agent.Config{StateDir: stateDir}, map[eventKey]bool{}, time.Now()
}

// announce tells of something that the demo itself does.
func (n *narrator) announce(label, text string) {
	n.page.DemoAct(time.Since(n.startedAt), label, text)
	n.flush()
}

func (n *narrator) narrate(ctx context.Context, readers ...report.Reader) error {
	if n.silent {
		return nil
	}
	events, _, err := agent.History(ctx, n.journal)
	if err != nil {
		return err
	}
	for _, event := range events {
		key := eventKey{event.At.UnixNano(), event.Kind, event.Topic, event.Group, event.Incident}
		if !n.told[key] && !endsInLoss(event, events) {
			n.told[key] = true
			n.page.DemoEvent(event.At.Sub(n.startedAt), event)
			n.flush()
		}
	}
	if time.Since(n.printedAt) >= pulseInterval {
		n.page.DemoPulse(time.Since(n.startedAt), readers)
		n.flush()
	}
	return n.printErr
}

// endsInLoss is true of a warning that closes because it has come true, which is no all-clear.
func endsInLoss(event report.Event, events []report.Event) bool {
	return event.Incident == report.IncidentAtRisk && slices.ContainsFunc(events, func(other report.Event) bool {
		return other.Loss != nil && other.Group == event.Group && other.At.Equal(event.At)
	})
}

func (n *narrator) flush() {
	text := n.page.String()
	n.page = render.Page{Options: n.page.Options}
	if text == "" || n.silent || n.printErr != nil {
		return
	}
	n.printedAt = time.Now()
	if _, err := io.WriteString(n.out, text); err != nil {
		n.printErr = fmt.Errorf("write the output: %w", err)
	}
}
