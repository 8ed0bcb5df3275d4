package render

import (
	"fmt"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/units"
)

// Plan shows what enforce mode would write now. Nothing in it is folded.
func Plan(report policy.Report, options Options) string {
	options.All = true
	p := &page{Options: options}
	switch actions := len(report.Plan.Actions); {
	case actions > 0:
		p.line(bold, "Enforce mode would make "+counted(actions, "write")+" now. This command changes nothing.")
	case report.Complete:
		p.line(green, "Enforce mode would change nothing now.")
	default:
		p.line(yellow, "Enforce mode would change nothing now, but not everything could be seen.")
	}
	p.source(report)
	for _, action := range report.Plan.Actions {
		p.heading(cyan, fmt.Sprintf("%s %s", action.Kind, units.Text(action.Topic)))
		for _, change := range action.Changes {
			p.detail("", change.String())
		}
		if len(action.Changes) == 0 {
			p.detail("", "the settings are in place, and only have to be confirmed")
		}
		p.detail("why: ", action.Reason)
	}
	p.holds(report)
	p.unknowns(report.Unknown)
	return p.String()
}
