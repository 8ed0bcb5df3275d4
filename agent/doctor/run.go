package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
)

// Diagnosis is the outcome of a run: the body of `retaind doctor -o json`. Its lists are never null.
type Diagnosis struct {
	At time.Time `json:"at"`
	// Findings are worst first, with those of one check and severity together.
	Findings []Finding `json:"findings"`
	// Silenced are the findings that the config's doctor.silence keeps out of Findings.
	Silenced []Finding `json:"silenced"`
	// Ran has the ids of the checks that ran.
	Ran     []string  `json:"ran"`
	Skipped []Skipped `json:"skipped"`
	// Sources name what was read, and Unknown what the checks that ran could not see.
	Sources []string `json:"sources"`
	Unknown []string `json:"unknown"`
}

// Skipped is a check that could not run.
type Skipped struct {
	Check  string `json:"check"`
	Reason string `json:"reason"`
}

// Healthy reports whether nothing worse than advice was found.
func (d Diagnosis) Healthy() bool {
	return !slices.ContainsFunc(d.Findings, func(finding Finding) bool { return finding.Severity != Info })
}

// Run asks each check whose needs the facts meet.
func Run(checks []Check, facts *Facts) Diagnosis {
	diagnosis := Diagnosis{
		At: facts.Now, Findings: []Finding{}, Silenced: []Finding{}, Ran: []string{}, Skipped: []Skipped{},
		Sources: append([]string{}, facts.Sources...), Unknown: append([]string{}, facts.Unknown...),
	}
	for _, check := range checks {
		if reason := check.whySkipped(facts); reason != "" {
			diagnosis.Skipped = append(diagnosis.Skipped, Skipped{Check: check.ID, Reason: reason})
			continue
		}
		diagnosis.Ran = append(diagnosis.Ran, check.ID)
		for _, finding := range check.Run(facts) {
			finding.Check, finding.Why = check.ID, cmp.Or(finding.Why, check.Why)
			finding.Severity = cmp.Or(finding.Severity, check.Severities[0])
			if strings.Contains(finding.Where, dynamically) {
				finding.Fix += " What is set dynamically is changed with kafka-configs.sh, not in server.properties."
			}
			if finding.Topic != "" && facts.Silences.Cover(finding.Topic, check.ID, FamilyOf(check.ID)) {
				diagnosis.Silenced = append(diagnosis.Silenced, finding)
			} else {
				diagnosis.Findings = append(diagnosis.Findings, finding)
			}
		}
	}
	diagnosis.Findings = onceForRefusals(diagnosis.Findings)
	slices.SortStableFunc(diagnosis.Findings, compareSeverity)
	return diagnosis
}

// onceForRefusals leaves one finding about a line that Kafka refuses: whatever else
// follows from that value never comes about. A file check goes first, as it names the cause.
func onceForRefusals(findings []Finding) []Finding {
	refusals := map[string]Finding{}
	for _, finding := range findings {
		namesCause := strings.HasPrefix(finding.Check, "file.") && finding.Severity == Critical
		if earlier, ok := refusals[finding.Where]; finding.Check == refusedSettingCheck || namesCause && (!ok || earlier.Check == refusedSettingCheck) {
			refusals[finding.Where] = finding
		}
	}
	return slices.DeleteFunc(findings, func(finding Finding) bool {
		for where, refusal := range refusals {
			if finding != refusal && strings.Contains(", "+finding.Where+", ", ", "+where+", ") {
				return true
			}
		}
		return false
	})
}

// compareSeverity puts the worse finding first.
func compareSeverity(a, b Finding) int {
	return slices.Index(severities, a.Severity) - slices.Index(severities, b.Severity)
}

func (c Check) whySkipped(facts *Facts) string {
	for _, need := range c.Needs {
		if reason := need(facts); reason != "" {
			return reason
		}
	}
	return ""
}

// Select returns the checks that only names, or all if it is empty, less those
// that skip names. A name is an id or a family.
func Select(only, skip []string) ([]Check, error) {
	checks := Checks()
	wanted, onlyErr := named(checks, "--only", only)
	unwanted, skipErr := named(checks, "--skip", skip)
	if err := errors.Join(onlyErr, skipErr); err != nil {
		return nil, err
	}
	checks = slices.DeleteFunc(checks, func(check Check) bool { return unwanted[check.ID] || len(only) > 0 && !wanted[check.ID] })
	if len(checks) == 0 {
		return nil, errors.New("--only and --skip leave no check to run")
	}
	return checks, nil
}

// Names returns every family and id.
func Names() []string { return slices.Concat(families, idsOf(Checks())) }

func idsOf(checks []Check) (ids []string) {
	for _, check := range checks {
		ids = append(ids, check.ID)
	}
	return ids
}

func named(checks []Check, flag string, names []string) (ids map[string]bool, err error) {
	ids = map[string]bool{}
	for _, typed := range names {
		name := strings.ToLower(strings.TrimSpace(typed))
		known := slices.Contains(families, name)
		for _, check := range checks {
			if name == check.ID || name == FamilyOf(check.ID) {
				ids[check.ID], known = true, true
			}
		}
		if !known {
			err = errors.Join(err, fmt.Errorf("%s: no check or family is called %q%s; `retaind doctor --list` names them", flag, typed, nearest(checks, name)))
		}
	}
	return ids, err
}

// nearest suggests an id for a near miss, also of one typed without its family.
func nearest(checks []Check, typed string) string {
	if family := config.Suggest(typed, families); family != "" && !strings.ContainsAny(typed, ".-_") {
		return family
	}
	ids := idsOf(checks)
	suggestion := config.Suggest(typed, ids)
	for _, family := range families {
		suggestion = cmp.Or(suggestion, config.Suggest(family+"."+typed[strings.IndexByte(typed, '.')+1:], ids))
	}
	return suggestion
}
