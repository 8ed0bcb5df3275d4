package journal

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// The kinds of Entry, besides those of policy.Action.
const (
	KindPin            = "pin"
	KindThaw           = "thaw"
	KindWriteFailed    = "write_failed"
	KindLoss           = "loss"
	KindSkip           = "skip"
	KindIncidentOpened = "incident_opened"
	KindIncidentClosed = "incident_closed"
)

// Entry is one event in the journal.
type Entry = report.Event

// Change returns the entry for an action that who has just carried out.
func Change(action model.Action, who, clusterID string, bootstrap []string, now time.Time) Entry {
	entry := Entry{
		ID: rand.Text(), At: now, Kind: string(action.Kind), ClusterID: clusterID, Topic: action.Topic, Who: who,
		Reason: action.Reason, Changes: action.Changes, Trims: action.Trims, Undo: UndoCommand(bootstrap, action.Topic, action.Changes),
	}
	switch action.Kind {
	case model.ActionFreeze:
		entry.Undo = Command("thaw", action.Topic, "")
	case KindThaw:
		entry.Undo = Command("freeze", action.Topic, "")
	case model.ActionHold:
		if action.ForPin {
			entry.Undo = Command("unpin", action.Topic, "")
		}
	case model.ActionUnpin:
		entry.Undo = pinCommands(action.EndsPins, now)
	default:
	}
	return withSafeUndo(entry)
}

// withSafeUndo replaces a kafka-configs.sh line for a step of a hold. The agents
// would take that for a revert or a stranger's value, and it checks no reader.
func withSafeUndo(entry Entry) Entry {
	if !isKafkaCommand(entry.Undo) {
		return entry
	}
	switch model.ActionKind(entry.Kind) {
	case model.ActionHold:
		entry.Undo = Command("release", entry.Topic, "")
	case model.ActionRelease, model.ActionTighten, model.ActionShed:
		entry.Undo = Command("pin", entry.Topic, "--for 1d")
	default:
	}
	return entry
}

func isKafkaCommand(command string) bool { return strings.HasPrefix(command, "kafka-configs.sh ") }

// Command is a retaind command on a topic, or with none on the cluster.
func Command(verb, topic, flags string) string {
	words := []string{"retaind", verb, topic, flags}
	if strings.HasPrefix(topic, "-") { // or it would be taken for a flag
		words = []string{"retaind", verb, flags, "--", topic}
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

// pinCommands returns what sets the pins again for the time they had left.
func pinCommands(pins []model.Pin, now time.Time) string {
	var commands []string
	for _, pin := range pins {
		if !pin.Until.After(now) {
			continue
		}
		flags := fmt.Sprintf("--name %s --for %s", pin.Name, units.ExactDuration(pin.Until.Sub(now).Truncate(time.Minute)+time.Minute))
		if !pin.Earliest {
			var offsets []string
			for _, partition := range slices.Sorted(maps.Keys(pin.From)) {
				offsets = append(offsets, fmt.Sprintf("%d:%d", partition, pin.From[partition]))
			}
			flags += " --from " + strings.Join(offsets, ",")
		}
		if pin.MaxTimeMs > 0 {
			flags += " --max-time " + units.ExactDuration(time.Duration(pin.MaxTimeMs)*time.Millisecond)
		}
		if pin.MaxPartitionBytes > 0 {
			flags += " --max-partition-bytes " + units.ExactBytes(pin.MaxPartitionBytes)
		}
		if pin.UntilGroup != "" {
			flags += " --until-group " + units.ShellWord(pin.UntilGroup)
		}
		commands = append(commands, Command("pin", pin.Topic, flags))
	}
	return strings.Join(commands, " && ")
}

// Merge adds the changes that are not yet among the entries, and sorts by time.
func Merge(entries, changes []Entry) []Entry {
	known := make(map[string]bool, len(entries))
	merged := slices.DeleteFunc(slices.Concat(entries, changes), func(entry Entry) bool {
		repeated := known[entry.ID]
		known[entry.ID] = entry.ID != ""
		return repeated
	})
	slices.SortStableFunc(merged, func(a, b Entry) int { return a.At.Compare(b.At) })
	return append([]Entry{}, merged...)
}

// UndoCommand returns the command that reverses changes to a topic.
func UndoCommand(bootstrap []string, topic string, changes []model.Change) string {
	if len(changes) == 0 {
		return ""
	}
	var added, deleted []string
	for _, change := range changes {
		if change.From.Override {
			added = append(added, fmt.Sprintf("%s=%d", change.Key, change.From.Value))
		} else {
			deleted = append(deleted, change.Key)
		}
	}
	command := fmt.Sprintf("kafka-configs.sh --bootstrap-server %s --alter --entity-type topics --entity-name %s",
		units.ShellWord(strings.Join(bootstrap, ",")), units.ShellWord(topic))
	if len(added) > 0 {
		command += " --add-config " + strings.Join(added, ",")
	}
	if len(deleted) > 0 {
		command += " --delete-config " + strings.Join(deleted, ",")
	}
	return command
}

// ForDisplay makes the entries' undo commands fit to run, in place. Stored ones may be unsafe, and
// lack the client.properties, since other hosts and users read them too.
func ForDisplay(entries []Entry, clientProperties string) []Entry {
	for at := range entries {
		entries[at] = withSafeUndo(entries[at])
		if clientProperties != "" && isKafkaCommand(entries[at].Undo) {
			entries[at].Undo += " --command-config " + units.ShellWord(clientProperties)
		}
	}
	return entries
}

// Differences returns the entries for what changed from one evaluation to the next.
func Differences(before, after policy.Memory, now time.Time) []Entry {
	entries := changedLosses(before.Losses, after.Losses)
	onlyIn := func(kind string, incidents, others []report.Incident) {
		subjects := make(map[report.Subject]bool, len(others))
		for _, other := range others {
			subjects[other.Subject()] = true
		}
		for _, incident := range incidents {
			if !subjects[incident.Subject()] {
				entries = append(entries, Entry{At: now, Kind: kind, Topic: incident.Topic, Group: incident.Group, Reason: incident.Message, Incident: incident.Kind})
			}
		}
	}
	onlyIn(KindIncidentClosed, before.OpenIncidents(), after.OpenIncidents())
	onlyIn(KindIncidentOpened, after.OpenIncidents(), before.OpenIncidents())
	return entries
}
