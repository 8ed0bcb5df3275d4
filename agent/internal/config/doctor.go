package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/model"
)

const defaultDoctorSchedule = "17 * * * *"

// Doctor says when the daemon checks retention settings, and which findings nobody wants.
type Doctor struct {
	// Schedule is a cron expression, or empty for never.
	Schedule string
	Silences Silences
}

// Silence hides doctor's findings about some topics.
type Silence struct {
	// Topics are globs.
	Topics []string `json:"topics"`
	// Checks are ids and families. None stands for all.
	Checks []string `json:"checks"`
}

// Silences are the entries of doctor.silence.
type Silences []Silence

// Cover reports whether a check's findings about a topic are hidden.
func (s Silences) Cover(topic, check, family string) bool {
	return slices.ContainsFunc(s, func(silence Silence) bool {
		named := len(silence.Checks) == 0 || slices.Contains(silence.Checks, check) || slices.Contains(silence.Checks, family)
		return named && model.MatchesAny(silence.Topics, topic)
	})
}

// WithCheckNames gives a source the names that doctor.silence may use. Doctor has them, and imports this package.
func WithCheckNames(source Source, names []string) Source {
	source.checkNames = names
	return source
}

func (d *draft) readDoctor(v value) {
	v.mapping(
		field{"schedule", scalar(&d.Doctor.Schedule, "a cron expression or off", parseDoctorSchedule)},
		field{"silence", func(v value) {
			for _, item := range v.items() {
				d.Doctor.Silences = append(d.Doctor.Silences, d.readSilence(item))
			}
		}},
	)
}

func (d *draft) readSilence(v value) Silence {
	silence := Silence{Checks: []string{}}
	problems := len(v.found.problems)
	given := v.mapping(
		field{"topics", func(v value) { silence.Topics = globsOf(readGlobs(v, topicGlobProblem)) }},
		field{"checks", commaList(&silence.Checks, "a check or a family", d.parseCheckName)},
	)
	switch _, hasChecks := given["checks"]; {
	case len(v.found.problems) > problems:
	case len(silence.Topics) == 0:
		v.fail(`it needs topics, as in {topics: ["logs-*"], checks: [retention.size-bites-first]}`)
	case hasChecks && len(silence.Checks) == 0:
		v.fail("checks is empty: name some, or remove the key to silence them all")
	}
	return silence
}

func (d *draft) parseCheckName(text string) (string, error) {
	name := strings.ToLower(text)
	if !slices.Contains(d.source.checkNames, name) {
		return "", fmt.Errorf("no check or family is called %q%s; `retaind doctor --list` names them", text, suggest(name, d.source.checkNames))
	}
	return name, nil
}

func parseDoctorSchedule(text string) (string, error) {
	if strings.EqualFold(text, "off") {
		return "", nil
	}
	if _, err := parseSchedule(text); err != nil {
		return "", err
	}
	if (Doctor{Schedule: text}).Next(time.Now()).IsZero() {
		return "", fmt.Errorf("%q never comes: check its day and month, or write off", text)
	}
	return text, nil
}

// Next returns the first run after a time, or the zero time if there is none.
func (d Doctor) Next(after time.Time) time.Time {
	if d.Schedule == "" {
		return time.Time{}
	}
	parsed, err := parseSchedule(d.Schedule)
	if err != nil {
		return time.Time{}
	}
	parsed.spec.Location = cmp.Or(parsed.zone, time.UTC)
	return parsed.spec.Next(after)
}

// Suggest returns " (did you mean x?)" for a near miss of an allowed word, and else "".
func Suggest(typed string, allowed []string) string { return suggest(typed, allowed) }
