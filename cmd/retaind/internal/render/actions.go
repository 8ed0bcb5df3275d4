package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// commandFor is a retaind command on a topic, or with none on the cluster.
func commandFor(verb, topic string) string {
	switch {
	case topic == "":
		return "retaind " + verb
	case strings.HasPrefix(topic, "-"):
		verb += " --"
	}
	return "retaind " + verb + " " + units.ShellWord(topic)
}

// scope names what a freeze covers.
func scope(topic string) string {
	if topic == "" {
		return "the whole cluster"
	}
	return units.Text(topic)
}

func actionTone(kind model.ActionKind) tone {
	switch kind {
	case model.ActionShed, model.ActionReclaim, model.ActionExpire:
		return red
	case model.ActionTighten, model.ActionFreeze:
		return yellow
	default:
		return cyan
	}
}

func (p *Page) action(action model.Action) {
	p.heading(actionTone(action.Kind), fmt.Sprintf("%s %s", action.Kind, scope(action.Topic)))
	for _, change := range action.Changes {
		p.detail("", change.String())
	}
	if len(action.Changes)+len(action.Trims) == 0 && action.Kind != model.ActionFreeze && action.Kind != model.ActionUnpin {
		p.detail("", "the settings stay as they are; only the ledger changes")
	}
	p.trims(action.Trims)
	for _, pin := range action.EndsPins {
		p.detail("ends the pin ", units.Text(pin.Name))
	}
	p.detail("why: ", action.Reason)
}

// trims lists what DeleteRecords takes. A partition in which somebody loses data is never folded away.
func (p *Page) trims(trims []model.Trim) {
	var rows []row
	shown := p.shown(len(trims), mostListed)
	for index, trim := range trims {
		if index >= shown && len(trim.Losses) == 0 {
			continue
		}
		losses := each(trim.Losses, func(loss model.PreviewLoss) string {
			return units.Text(loss.Name) + " loses " + units.CountedOffsets(loss.FromOffset, loss.ToOffset)
		})
		size := "-" // only whole segments count, and only with a disk
		if trim.Bytes > 0 {
			size = units.FormatBytes(trim.Bytes)
		}
		rows = append(rows, red.when(len(losses) > 0).row(
			units.Text(trim.String()), size, "offsets "+units.Offsets(trim.FromOffset, trim.ToOffset),
			cmp.Or(strings.Join(losses, "; "), "no known reader loses data")))
	}
	p.table("  ", nil, rows)
	p.more(len(trims) - len(rows))
}
