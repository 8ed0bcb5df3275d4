package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// lostPins finds them in the whole report, since --group leaves pins' readers out of the rest.
type lostPins func(topic string) []report.Rollup

func (p *Page) holds(status report.Report, lostIn lostPins) {
	section(p, cyan, "Holds", status.Holds, mostListed, func(hold report.Hold) {
		taken := ago(status.At, hold.Since)
		if hold.Owner != "" {
			taken += ", owner " + units.Text(hold.Owner)
		}
		p.detail("", fmt.Sprintf("%s, taken %s: %s", units.Text(hold.Topic), taken, changes(hold.Changes)))
		if hold.State != report.HoldHeld {
			p.detail("  state: ", string(hold.State))
		}
		p.detail("  why taken: ", hold.Reason)
		p.detail("  size: ", hold.SizedBy)
		switch lost := lostIn(hold.Topic); {
		case len(lost) > 0:
			for _, pin := range lost {
				p.detail("  NOT protected: ", units.Text(pin.Name)+" "+hasLost(pin))
			}
		case hold.EndUnknown:
			p.detail("  ", "how long it protects is unknown")
		case hold.ProtectedUntil == nil:
			p.detail("  ", "protected with no end in sight on "+status.Scope())
		default:
			p.detail("  ", fmt.Sprintf("protected until %s, limited by %s", deadline(status.At, *hold.ProtectedUntil), hold.LimitedBy))
		}
		if hold.Waiting != hold.Reason {
			p.detail("  waiting: ", hold.Waiting)
		}
	})
}

func hasLost(pin report.Rollup) string {
	return "has lost data in " + units.Text(pin.String()) + pin.Elsewhere()
}

func changes(list []model.Change) string { return strings.Join(each(list, model.Change.String), ", ") }

// deadline gives both the time and how far off it is.
func deadline(now, at time.Time) string {
	if !at.After(now) {
		return units.Moment(at) + " (now)"
	}
	return units.Moment(at) + " (in " + units.Between(now, at) + ")"
}

func (p *Page) pins(report report.Report, lostIn lostPins) {
	section(p, cyan, "Pins", report.Pins, mostListed, func(pin model.Pin) {
		p.detail("", fmt.Sprintf("%s, pin %s, set %s by %s, expires %s",
			units.Text(pin.Topic), units.Text(pin.Name), ago(report.At, pin.At), units.Text(pin.Who), deadline(report.At, pin.Until)))
		for _, lost := range lostIn(pin.Topic) {
			if lost.Name == pin.ReaderName() {
				p.detail("  LOST: it ", hasLost(lost))
			}
		}
		p.detail("  ", pinTerms(pin))
		p.detail("  why: ", pin.Reason)
	})
}

// freezes puts the cluster's first, so that it is never folded away.
func (p *Page) freezes(report report.Report) {
	cluster := keep(report.Freezes, func(freeze model.Freeze) bool { return freeze.Topic == "" })
	topics := keep(report.Freezes, func(freeze model.Freeze) bool { return freeze.Topic != "" })
	section(p, yellow, "Freezes: no agent changes these", append(cluster, topics...), mostListed, func(freeze model.Freeze) {
		p.detail("", fmt.Sprintf("%s, frozen %s by %s: %s", scope(freeze.Topic), ago(report.At, freeze.At), units.Text(freeze.Who), freeze.Reason))
		p.detail("  to end it: ", commandFor("thaw", freeze.Topic))
	})
}
