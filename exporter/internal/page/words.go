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

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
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
	"name": name, "sentence": sentence, "copyable": copyable, "key": key, "capitalized": capitalized,
	"spaced":   func(constant any) string { return strings.ReplaceAll(fmt.Sprint(constant), "_", " ") },
	"timeLeft": report.FormatTimeLeft, "unread": report.FormatUnread,
	"timeTo": report.FormatTimeTo, "span": units.FormatSeconds, "goes": goes, "moment": units.Moment, "ago": ago, "within": within,
	"size": report.FormatSize, "bytes": units.FormatBytes, "inflow": report.FormatInflow, "offsets": offsets, "lostRange": lostRange,
	"dashed": dashed, "growth": growth, "thaw": func(topic string) string { return commandOn("thaw", topic) },
	"plural":    units.Plural[int],
	"change":    func(change model.Change) string { return strings.Replace(change.String(), " -> ", " → ", 1) },
	"isPin":     isPin,
	"levelTone": levelTone, "stateTone": stateTone, "severityTone": severityTone, "eventTone": eventTone, "eventTitle": eventTitle,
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

func isPin(reader string) bool { return strings.HasPrefix(reader, "pin:") }

func goes(segment report.SegmentExplanation) string {
	switch {
	case segment.DeletableNow:
		return "now"
	case segment.DeletableInSeconds.Or(0) > 0:
		return "in " + report.FormatTimeTo(segment.DeletableInSeconds)
	}
	return report.FormatTimeTo(segment.DeletableInSeconds)
}

func ago(now, then time.Time) string {
	if now.Sub(then) < time.Second {
		return "just now"
	}
	return units.Between(then, now) + " ago"
}

func within(now, at time.Time) string {
	if !at.After(now) {
		return "now"
	}
	return "in " + units.Between(now, at)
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

func offsets(from, toExclusive int64) string { return dashed(units.Offsets(from, toExclusive)) }

func lostRange(loss model.Loss) string {
	return dashed(units.CountedOffsets(loss.FromOffset, loss.ToOffset))
}

func dashed(span string) string { return strings.Replace(span, "-", "–", 1) }

func capitalized(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func levelTone(level report.Level) tone {
	switch level {
	case report.LevelAlarm:
		return toneBad
	case report.LevelClear:
		return toneGood
	default:
		return toneWarn
	}
}

func stateTone(state report.State) tone {
	switch state {
	case report.StateLost, report.StateAtRisk:
		return toneBad
	case report.StateHeld:
		return toneHeld
	case report.StateSafe:
		return toneGood
	default:
		return toneWarn
	}
}

func severityTone(severity report.Severity) tone {
	if severity == report.Critical {
		return toneBad
	}
	return toneWarn
}

// eventTone gives none to a closed incident: a warning also closes by coming true.
func eventTone(event report.Event) tone {
	switch event.Kind {
	case "loss", "write_failed", string(model.ActionShed), string(model.ActionReclaim), string(model.ActionExpire):
		return toneBad
	case "skip", "incident_opened", string(model.ActionTighten), string(model.ActionFreeze):
		return toneWarn
	case "pin", string(model.ActionHold):
		return toneHeld
	case "thaw", string(model.ActionRelease):
		return toneGood
	}
	return ""
}

func eventTitle(event report.Event) string {
	title := event.Kind
	if change, ok := strings.CutPrefix(event.Kind, "incident_"); ok {
		title = change + ": " + string(event.Incident)
	}
	return strings.ReplaceAll(title, "_", " ")
}
