package render

import (
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// History shows events in the order given, each change with the command that undoes it.
func (p *Page) History(events []report.Event) {
	for _, event := range events {
		p.line(eventTone(event), units.Moment(event.At)+"  "+eventTitle(event))
		p.detail("", changes(event.Changes))
		p.trims(event.Trims)
		if event.Who == "" {
			p.detail("", event.Reason)
			continue
		}
		p.detail("why: ", event.Reason)
		if event.Kind == string(model.ActionReclaim) || event.Kind == string(model.ActionExpire) {
			event.Undo = "none; deleted records cannot be brought back"
		}
		p.detail("undo: ", event.Undo)
	}
}

func eventTitle(event report.Event) string {
	title := spaced(event.Kind)
	if loss := event.Loss; loss != nil {
		verb := " lost "
		if loss.Evidence == model.LossSkipped {
			verb = " may have skipped "
		}
		return title + ": " + units.Text(loss.Name) + verb + units.CountedOffsets(loss.FromOffset, loss.ToOffset) + " of " + units.Text(loss.String())
	}
	if event.Incident != "" {
		title += " (" + spaced(event.Incident) + ")"
	}
	switch {
	case event.Group != "" && event.Topic != "":
		title += ": " + units.Text(event.Group) + " on " + units.Text(event.Topic)
	case event.Group != "" || event.Topic != "":
		title += ": " + units.Text(event.Group+event.Topic)
	case event.Who != "":
		title += ": " + scope("")
	}
	if event.Who != "" {
		title += ", by " + units.Text(event.Who)
	}
	return title
}

func eventTone(event report.Event) tone {
	switch event.Kind {
	case "loss", "write_failed":
		return red
	case "incident_opened", "skip":
		return yellow
	case "incident_closed", "thaw":
		return green
	default:
		return actionTone(model.ActionKind(event.Kind))
	}
}
