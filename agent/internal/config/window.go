package config

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a container image may have no zone files

	"github.com/robfig/cron/v3"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

const cronExample = `as in "0 2 * * *" for 02:00 every day`

// schedule is a cron expression that has been parsed.
type schedule struct {
	// expression is without its TZ= prefix; zone is that prefix's, or nil.
	expression string
	zone       *time.Location
	spec       *cron.SpecSchedule
}

func readWindow(v value) *model.Window {
	var (
		opens  schedule
		length time.Duration
		zone   *time.Location
	)
	problems := len(v.found.problems)
	given := v.mapping(
		field{"cron", scalar(&opens, "a cron expression, "+cronExample, parseSchedule)},
		field{"for", duration(&length, time.Second)},
		field{"timezone", scalar(&zone, "a time zone such as UTC or Europe/Berlin", parseZone)},
	)
	switch {
	case len(v.found.problems) > problems:
		return nil
	case opens.spec == nil || length == 0:
		v.fail(`a window needs its opening and its length, as in {cron: "0 2 * * *", for: 3h}`)
		return nil
	case zone != nil && opens.zone != nil && zone.String() != opens.zone.String():
		v.found.fail(given["cron"], "its prefix says %s, but timezone says %s: remove the prefix", opens.zone, zone)
		return nil
	}
	opens.spec.Location = cmp.Or(zone, opens.zone, time.UTC)
	if opens.spec.Next(time.Now()).IsZero() {
		v.found.fail(given["cron"], "%q never comes, so nothing would ever be lowered: check its day and month", opens.expression)
		return nil
	}
	return &model.Window{
		Schedule: fmt.Sprintf("%q in %s", opens.expression, opens.spec.Location), For: length,
		Cron: opens.expression, Zone: opens.spec.Location.String(), Next: opens.spec.Next,
	}
}

func parseSchedule(text string) (parsed schedule, err error) {
	// The parser is known to panic on some malformed input.
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("%q is not a cron expression: write five fields, %s", text, cronExample)
		}
	}()
	fields := strings.Fields(text)
	if key, name, _ := strings.Cut(fields[0], "="); key == "TZ" || key == "CRON_TZ" {
		if parsed.zone, err = parseZone(name); err != nil {
			return parsed, err
		}
		fields = fields[1:]
	}
	parsed.expression = strings.Join(fields, " ")
	spec, err := cron.ParseStandard(parsed.expression)
	parsed.spec, _ = spec.(*cron.SpecSchedule)
	switch {
	case strings.Contains(parsed.expression, "@every"):
		return parsed, fmt.Errorf("@every names no time of day, and counts from each start: write five fields, %s", cronExample)
	case strings.Contains(parsed.expression, "TZ="):
		return parsed, fmt.Errorf("%q has a misplaced time zone: name it with the timezone key", text)
	case err != nil:
		return parsed, fmt.Errorf("%q is not a cron expression (%s): write minute, hour, day, month and weekday (0-6), %s", text, units.Text(err.Error()), cronExample)
	}
	return parsed, nil
}

func parseZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "local") {
		return nil, fmt.Errorf("%s could differ from broker to broker: name the zone, as in UTC or Europe/Berlin", name)
	}
	if strings.EqualFold(name, "utc") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" {
		return nil, fmt.Errorf("%q is not a time zone: write its IANA name, as in UTC or Europe/Berlin", name)
	}
	return zone, nil
}
