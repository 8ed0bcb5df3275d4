package doctor

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/disk/properties"
)

var testNow = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

// silent is the want of a case in which the check runs and finds nothing.
const silent Severity = ""

// checkCase runs one check on some facts.
type checkCase struct {
	check, name string
	facts       *Facts
	// want is the severity of the worst finding.
	want Severity
	// mentions must each be somewhere in that finding.
	mentions []string
}

// fileFacts are those of a server.properties alone. Server stays nil.
func fileFacts(t *testing.T, lines ...string) *Facts {
	t.Helper()
	file, err := properties.Parse([]byte(strings.Join(lines, "\n")))
	if err != nil {
		t.Fatal(err)
	}
	const path = "server.properties"
	return &Facts{Now: testNow, ServerProperties: path, File: file, Broker: FileSettings(path, file)}
}

func allCases(t *testing.T) []checkCase {
	return slices.Concat(rateCases(t), limitCases(t), topicCases(t), timestampCases(t), mythCases(t),
		replicationCases(t), partitionCases(t), logDirCases(t), serviceCases(t), restartCases(t), compactionCases(t), localCases(t), mirrorCases())
}

func TestChecks(t *testing.T) {
	for _, test := range allCases(t) {
		t.Run(test.check+"/"+test.name, func(t *testing.T) {
			checks, err := Select([]string{test.check}, nil)
			if err != nil {
				t.Fatal(err)
			}
			diagnosis := Run(checks, test.facts)
			if len(diagnosis.Skipped) > 0 {
				t.Fatalf("skipped: %s", diagnosis.Skipped[0].Reason)
			}
			var worst Finding
			for _, finding := range slices.Backward(diagnosis.Findings) {
				if worst = finding; !slices.Contains(checks[0].Severities, finding.Severity) {
					t.Errorf("the check does not declare the severity of %+v", finding)
				}
				if slices.Contains([]string{finding.Subject, finding.Message, finding.Fix, finding.Value, finding.Where, finding.Why}, "") {
					t.Errorf("a part is missing from %+v", finding)
				}
			}
			if worst.Severity != test.want {
				t.Fatalf("want %q, got %+v", test.want, diagnosis.Findings)
			}
			text := strings.Join([]string{worst.Subject, worst.Message, worst.Value, worst.Where, worst.Why, worst.Fix, worst.Command}, "\n")
			for _, mention := range test.mentions {
				if !strings.Contains(text, mention) {
					t.Errorf("no %q in:\n%s", mention, text)
				}
			}
		})
	}
}

func TestEveryCheckHasACaseThatFiresAndOneThatIsSilent(t *testing.T) {
	cases := allCases(t)
	for _, check := range Checks() {
		for _, want := range append([]Severity{silent}, check.Severities...) {
			if !slices.ContainsFunc(cases, func(test checkCase) bool { return test.check == check.ID && test.want == want }) {
				t.Errorf("%s has no case that wants %q", check.ID, want)
			}
		}
	}
}

func TestChecksAreWellFormed(t *testing.T) {
	seen, form := map[string]bool{}, regexp.MustCompile(`^[a-z]+\.[a-z0-9]+(-[a-z0-9]+)*$`)
	for _, check := range Checks() {
		if seen[check.ID] || !form.MatchString(check.ID) || !slices.Contains(families, FamilyOf(check.ID)) {
			t.Errorf("%q is not a new id of the form family.some-name", check.ID)
		}
		seen[check.ID] = true
		if check.Summary == "" || strings.ContainsAny(check.Summary, "|\n") || len(check.Severities) == 0 {
			t.Errorf("%s needs severities, and a summary that fits in a table's cell", check.ID)
		}
	}
}

func TestChecksRunOrSkipWithNoFacts(t *testing.T) {
	if diagnosis := Run(Checks(), &Facts{Now: testNow}); len(diagnosis.Findings) > 0 {
		t.Errorf("findings from no evidence: %+v", diagnosis.Findings)
	}
}
