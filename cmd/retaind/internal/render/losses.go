package render

import (
	"fmt"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

func (p *Page) losses(status report.Report) {
	section(p, red, "Losses", p.rolledLosses(status.Losses), mostListed, func(loss report.LossRollup) {
		p.loss(status.At, "lost", loss)
		if p.All {
			p.detail("  ", loss.Reason)
		}
	})
	section(p, yellow, "May have been skipped", p.rolledLosses(status.Skips), mostListed, func(skip report.LossRollup) {
		p.loss(status.At, "may have skipped", skip)
		if skip.Ranges == 1 {
			p.detail("  ", skip.Reason)
		} else {
			p.detail("  ", "--all gives the command that rewinds each partition")
		}
	})
}

// rolledLosses has a row for each group and topic, or with --all for each range.
func (p *Page) rolledLosses(losses []model.Loss) []report.LossRollup {
	if !p.All {
		return report.RollUpLosses(losses)
	}
	var rows []report.LossRollup
	for index := range losses {
		rows = append(rows, report.RollUpLosses(losses[index:index+1])...)
	}
	return rows
}

func (p *Page) loss(now time.Time, verb string, loss report.LossRollup) {
	when := loss.When() + " (" + ago(now, loss.UpdatedAt) + ")"
	switch {
	case loss.Evidence == model.LossOld:
		when = "before retaind first looked"
	case loss.Evidence == model.LossInferred && loss.Ranges == 1:
		when += ", inferred from a jump in its commit"
	}
	p.detail("", fmt.Sprintf("%s %s %s of %s%s, %s", units.Text(loss.Name), verb, loss.Amount(), units.Text(loss.String()), loss.Elsewhere(), when))
}
