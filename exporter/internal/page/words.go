package page

import (
	"fmt"
	"hash/fnv"
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/units"
)

// A group id can have 32,767 bytes, and sentences and commands quote it.
const (
	maxNameRunes     = 260
	maxSentenceRunes = 1200
	maxCommandBytes  = 4 << 10
)

// tone is a class in the style sheet.
type tone string

const (
	toneBad  tone = "bad"
	toneWarn tone = "warn"
	toneHeld tone = "hold"
	toneGood tone = "good"
)

var words = template.FuncMap{
	"name": name, "sentence": sentence, "copyable": copyable, "key": key,
	"spaced": func(constant any) string { return strings.ReplaceAll(fmt.Sprint(constant), "_", " ") },
	"timeTo": timeTo, "goes": goes, "moment": moment, "ago": ago, "within": within,
	"size": size, "bytes": units.FormatBytes, "inflow": inflow, "offsets": offsets, "lostRange": lostRange,
	"plural":    func(count int, noun string) string { return counted(int64(count), noun) },
	"change":    func(change policy.Change) string { return strings.Replace(change.String(), " -> ", " → ", 1) },
	"isPin":     func(reader string) bool { return strings.HasPrefix(reader, "pin:") },
	"stateTone": stateTone, "incidentTone": incidentTone, "eventTone": eventTone, "eventTitle": eventTitle,
}

// name shows a group id or a path as the commands do: quoted if any of it would not show, or would reorder its neighbours.
func name(text string) string { return units.Text(elide(text, maxNameRunes)) }

// sentence spells out whatever is not printable, since it may quote anybody.
func sentence(text string) string {
	pieces := strings.Split(text, " ")
	for i, piece := range pieces {
		pieces[i] = elide(piece, maxNameRunes)
	}
	var shown strings.Builder
	for _, r := range elide(strings.Join(pieces, " "), maxSentenceRunes) {
		if strconv.IsPrint(r) || r == '\n' {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return shown.String()
}

// elide keeps both ends, where long names differ.
func elide(text string, mostRunes int) string {
	if utf8.RuneCountInString(text) <= mostRunes {
		return text
	}
	runes, kept := []rune(text), mostRunes/4
	return fmt.Sprintf("%s…[%d more]…%s", string(runes[:kept]), len(runes)-2*kept, string(runes[len(runes)-kept:]))
}

// copyable is true if a command or a rule can be shown exactly as it is. A changed one would be a trap.
func copyable(text string) bool {
	return len(text) <= maxCommandBytes && utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) && r != '\n' })
}

// key is an element's id, by which the script finds it again when a list changes order.
func key(parts ...any) string {
	hash := fnv.New64a()
	for _, part := range parts {
		_, _ = fmt.Fprint(hash, part, "\x00") // a hash takes all it is given
	}
	return "k" + strconv.FormatUint(hash.Sum64(), 36)
}

func timeTo(seconds policy.Quantity[float64]) string {
	switch value, ok := seconds.Get(); {
	case ok && value <= 0:
		return "now"
	case ok:
		return units.FormatSeconds(value)
	case seconds.IsNever():
		return "never"
	}
	return "unknown"
}

func goes(segment policy.SegmentExplanation) string {
	switch {
	case segment.DeletableNow:
		return "now"
	case segment.DeletableInSeconds.Or(0) > 0:
		return "in " + timeTo(segment.DeletableInSeconds)
	}
	return timeTo(segment.DeletableInSeconds)
}

// moment is in UTC, as an incident's timeline is.
func moment(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05Z") }

func ago(now, then time.Time) string {
	if now.Sub(then) < time.Second {
		return "just now"
	}
	return units.FormatDuration(now.Sub(then).Round(time.Second)) + " ago"
}

func within(now, at time.Time) string {
	if !at.After(now) {
		return "now"
	}
	return "in " + units.FormatDuration(at.Sub(now).Round(time.Second))
}

// age works in floats, since a producer's timestamp can be further off than a Duration holds.
func age(now time.Time, timestampMs int64) string {
	switch seconds := math.Round((float64(now.UnixMilli()) - float64(timestampMs)) / 1000); {
	case seconds < 0:
		return units.FormatSeconds(-seconds) + " ahead"
	case seconds > 0:
		return units.FormatSeconds(seconds) + " ago"
	}
	return "now"
}

func size(bytes policy.Quantity[int64]) string {
	if value, ok := bytes.Get(); ok {
		return units.FormatBytes(value)
	}
	return "unknown"
}

func inflow(bytesPerSecond policy.Quantity[float64]) string {
	if value, ok := bytesPerSecond.Get(); ok {
		return units.FormatBytes(int64(math.Round(value))) + "/s"
	}
	return "unknown"
}

// offsets words a half-open range with its last offset, as people read ranges.
func offsets(from, toExclusive int64) string {
	if toExclusive <= from {
		return fmt.Sprintf("%d (empty)", from)
	}
	return fmt.Sprintf("%d–%d", from, toExclusive-1)
}

func lostRange(loss policy.Loss) string {
	return counted(loss.ToOffset-loss.FromOffset, "offset") + " (" + offsets(loss.FromOffset, loss.ToOffset) + ")"
}

func counted(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.FormatInt(count, 10) + " " + noun
}

func stateTone(state policy.State) tone {
	switch state {
	case policy.StateLost, policy.StateAtRisk:
		return toneBad
	case policy.StateHeld:
		return toneHeld
	case policy.StateSafe:
		return toneGood
	default:
		return toneWarn
	}
}

func incidentTone(kind policy.IncidentKind) tone {
	switch kind {
	case policy.IncidentLoss, policy.IncidentAtRisk, policy.IncidentShed, policy.IncidentDiskFilling, policy.IncidentDiskReserve, policy.IncidentCannotAct:
		return toneBad
	default:
		return toneWarn
	}
}

// eventTone gives none to a closed incident: a warning also closes by coming true.
func eventTone(event policy.Event) tone {
	switch event.Kind {
	case "loss", "write_failed", string(policy.ActionShed), string(policy.ActionReclaim):
		return toneBad
	case "incident_opened", string(policy.ActionTighten), string(policy.ActionFreeze):
		return toneWarn
	case "pin", string(policy.ActionHold):
		return toneHeld
	case "thaw", string(policy.ActionRelease):
		return toneGood
	}
	return ""
}

func eventTitle(event policy.Event) string {
	title := event.Kind
	if change, ok := strings.CutPrefix(event.Kind, "incident_"); ok {
		title = change + ": " + string(event.Incident)
	}
	return strings.ReplaceAll(title, "_", " ")
}
