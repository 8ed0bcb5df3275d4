package config

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

const defaultDoctorSchedule = "17 * * * *"

// Doctor says when the daemon checks retention settings.
type Doctor struct {
	// Schedule is a cron expression, or empty for never.
	Schedule string
}

func (d *Doctor) read(v value) {
	v.mapping(field{"schedule", scalar(&d.Schedule, "a cron expression or off", parseDoctorSchedule)})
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
