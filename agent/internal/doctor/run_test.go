package doctor

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/policy"
)

func TestSelect(t *testing.T) {
	checks, err := Select([]string{" Myths", "broker.threads"}, []string{"myths.backoff-as-delete-delay"})
	var ids []string
	for _, check := range checks {
		ids = append(ids, check.ID)
	}
	if want := []string{"myths.bytes-as-broker-total", "myths.log-dirs-as-redundancy", "broker.threads"}; err != nil || !slices.Equal(ids, want) {
		t.Errorf("got %v, %v", ids, err)
	}
	for typed, want := range map[string]string{
		"retension": "did you mean retention?", "no-limit": "did you mean retention.no-limit?", "broker.thread": "did you mean broker.threads?", "": "--list",
	} {
		if _, err := Select(nil, []string{typed}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("--skip %q: got %v, want %s", typed, err, want)
		}
	}
	if _, err := Select([]string{"myths"}, []string{"myths"}); err == nil {
		t.Error("a run of no checks would pass for healthy")
	}
}

func TestFindingsAreWorstFirst(t *testing.T) {
	var got []Severity
	for _, finding := range Run(Checks(), fileFacts(t, "log.retention.hours=720")).Findings {
		got = append(got, finding.Severity)
	}
	if got = slices.Compact(got); !slices.Equal(got, severities) {
		t.Errorf("got %v", got)
	}
}

func TestCheckupCountsOnlyChecksThatRan(t *testing.T) {
	counts := Run(Scheduled(), fileFacts(t, "log.retention.hours=-1")).Checkup(Scheduled()).Counts
	for _, want := range []policy.FindingCount{{Check: "retention.no-limit", Severity: "warning", Count: 1}, {Check: "retention.no-limit", Severity: "info"}} {
		if !slices.Contains(counts, want) {
			t.Errorf("no %v in %v", want, counts)
		}
	}
	if slices.ContainsFunc(counts, func(count policy.FindingCount) bool { return count.Check == "retention.size-bites-first" }) {
		t.Errorf("a skipped check has a count: %v", counts)
	}
}

func TestRefusedBrokerSettingsFallBackToTheFile(t *testing.T) {
	diagnosis := Run(Scheduled(), world{file: []string{"log.retention.hours=-1"}, brokerErr: errors.New("not authorized")}.facts(t))
	if diagnosis.Healthy() || !slices.Contains(diagnosis.Unknown, "the running broker's settings: not authorized") {
		t.Errorf("got %+v", diagnosis)
	}
}

func TestShellWordKeepsTextOneArgument(t *testing.T) {
	for text, want := range map[string]string{"orders-1": "orders-1", "a b": "'a b'", "it's $HOME": `'it'\''s $HOME'`, "": "''"} {
		if got := shellWord(text); got != want {
			t.Errorf("shellWord(%q) = %s, want %s", text, got, want)
		}
	}
}
