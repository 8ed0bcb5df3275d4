package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/control"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const unchanged = "Nothing was changed."

// Control is how an operator's control ended.
type Control struct {
	control.Outcome
	// Err is why it stopped short, if it did.
	Err    error
	Config *agent.Config
}

// Pin says whether the topic is protected, and until when.
func (p *Page) Pin(ended Control) {
	pin := ended.Pin
	if pin == nil {
		p.line(plain, unchanged)
		return
	}
	if ended.Err == nil {
		p.line(green, fmt.Sprintf("%s is pinned until %s.", units.Text(pin.Topic), units.Moment(pin.Until)))
	} else {
		p.line(red, units.Text(pin.Topic)+" is NOT protected, though the pin is in the ledger.")
	}
	p.detail("", fmt.Sprintf("pin %s: %s", units.Text(pin.Name), pinTerms(*pin)))
	for _, action := range ended.Actions {
		if action.Kind == model.ActionHold {
			p.detail("", cmp.Or(changes(action.Changes), "the topic's settings keep this much already"))
		}
	}
	if pin.MaxTimeMs >= 0 || pin.MaxPartitionBytes >= 0 {
		p.detail("", "Past its ceiling, the pin keeps nothing: Kafka deletes as usual.")
	}
	p.detail("undo: ", commandFor("unpin --name "+units.ShellWord(pin.Name), pin.Topic))
}

func pinTerms(pin model.Pin) string {
	terms := []string{"from " + pinPosition(pin)}
	if pin.MaxTimeMs >= 0 {
		terms = append(terms, "up to an age of "+units.ExactDuration(time.Duration(pin.MaxTimeMs)*time.Millisecond))
	}
	if pin.MaxPartitionBytes >= 0 {
		terms = append(terms, "up to "+units.FormatBytes(pin.MaxPartitionBytes)+" a partition")
	}
	if len(terms) == 1 {
		terms = append(terms, "with no ceiling")
	}
	if pin.UntilGroup != "" {
		terms = append(terms, "ends once "+units.Text(pin.UntilGroup)+" has caught up")
	}
	return strings.Join(terms, ", ")
}

func pinPosition(pin model.Pin) string {
	const mostOffsets = 8
	switch {
	case pin.Earliest:
		return "earliest"
	case len(pin.From) > mostOffsets:
		return "given offsets in " + units.Plural(len(pin.From), "partition")
	}
	pair := func(partition int32) string { return fmt.Sprintf("%d:%d", partition, pin.From[partition]) }
	return strings.Join(each(slices.Sorted(maps.Keys(pin.From)), pair), ",")
}

// Unpin names the pins that were ended.
func (p *Page) Unpin(ended Control) {
	for _, action := range p.done(ended) {
		for _, pin := range action.EndsPins {
			p.line(green, fmt.Sprintf("The pin %s on %s is ended.", units.Text(pin.Name), units.Text(pin.Topic)))
		}
		p.detail("", "The settings stay raised until an agent finds the release safe.")
	}
}

// Freeze says what is frozen, and how to end that.
func (p *Page) Freeze(ended Control) {
	for _, action := range p.done(ended) {
		p.line(yellow, "Frozen: "+scope(action.Topic)+".")
		p.detail("", "Holds stay in place. Until the thaw, no agent protects a further reader there or frees disk space.")
		p.detail("undo: ", commandFor("thaw", action.Topic))
	}
}

// Thaw says what is no longer frozen.
func (p *Page) Thaw(ended Control) {
	for _, action := range p.done(ended) {
		p.line(green, "Thawed: "+scope(action.Topic)+".")
		p.detail("undo: ", commandFor("freeze", action.Topic))
	}
}

// done returns the control's actions, and says so if there are none.
func (p *Page) done(ended Control) []model.Action {
	if len(ended.Actions) == 0 {
		p.line(plain, unchanged)
	}
	return ended.Actions
}

// Release shows the plan or what was done, and whom it endangers.
func (p *Page) Release(ended Control) {
	released := len(keep(ended.Actions, func(action model.Action) bool { return action.Kind == model.ActionRelease }))
	topics, refused := units.Plural(released, "topic"), errors.Is(ended.Err, control.ErrWouldLose)
	switch {
	case ended.Applied && ended.Err != nil:
		p.line(red, "The release stopped part of the way, after "+topics+". This much was done:")
	case ended.Applied && released == 0:
		p.line(yellow, "There was nothing to release.")
	case ended.Applied:
		p.line(green, "Released "+topics+".")
	case released == 0:
		p.line(plain, "There is nothing to release. "+unchanged)
	case refused:
		p.line(red, "Refused: releasing "+topics+" could delete unread data. "+unchanged)
	default:
		p.line(bold, "This would release "+topics+". "+unchanged)
	}
	for _, action := range ended.Actions {
		p.action(action)
	}
	p.endangered(ended.Endangered)
	switch {
	case ended.Applied:
		for _, action := range ended.Actions {
			if action.Kind == model.ActionFreeze {
				p.heading(yellow, fmt.Sprintf("Frozen now: %s. No agent protects readers there until `%s`.", scope(action.Topic), commandFor("thaw", action.Topic)))
			}
		}
	case refused:
		p.heading(plain, "To release all the same, run this again with "+applyFlags(ended.Config, ended.ClusterID, "--accept-loss --apply"))
	case len(ended.Actions) > 0:
		p.heading(plain, "To do it, run this again with "+applyFlags(ended.Config, ended.ClusterID, "--apply"))
	}
}

// endangered has a row for each reader and topic, and folds none away.
func (p *Page) endangered(readers []report.Endangered) {
	if len(readers) == 0 {
		return
	}
	groups := groupBy(readers, func(reader report.Endangered) [2]string { return [2]string{reader.Name, reader.Topic} })
	p.heading(red, "Readers that could lose data on the baseline")
	p.table("  ", []string{"READER", "TOPIC", "PARTITIONS", "UNREAD OFFSETS", "RULE"}, each(groups, endangeredRow))
}

func endangeredRow(partitions []report.Endangered) row {
	var unreadOffsets int64
	var rules []string
	for _, partition := range partitions {
		unreadOffsets += partition.UnreadOffsets
		if !slices.Contains(rules, spaced(partition.Rule)) {
			rules = append(rules, spaced(partition.Rule))
		}
	}
	return plain.row(units.Text(partitions[0].Name), units.Text(partitions[0].Topic),
		strconv.Itoa(len(partitions)), strconv.FormatInt(unreadOffsets, 10), strings.Join(rules, ", "))
}

// applyFlags adds what else a change will ask for.
func applyFlags(config *agent.Config, clusterID, flags string) string {
	if config.ClusterID == "" {
		flags += " --cluster-id " + units.ShellWord(cmp.Or(config.DiskClusterID, clusterID, "ID"))
	}
	return flags
}
