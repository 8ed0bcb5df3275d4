package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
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
	for _, want := range []report.FindingCount{{Check: "retention.no-limit", Severity: "warning", Count: 1}, {Check: "retention.no-limit", Severity: "info"}} {
		if !slices.Contains(counts, want) {
			t.Errorf("no %v in %v", want, counts)
		}
	}
	if slices.ContainsFunc(counts, func(count report.FindingCount) bool { return count.Check == "retention.size-bites-first" }) {
		t.Errorf("a skipped check has a count: %v", counts)
	}
}

func TestRefusedBrokerSettingsFallBackToTheFile(t *testing.T) {
	diagnosis := Run(Scheduled(), world{file: []string{"log.retention.hours=-1"}, brokerErr: errors.New("not authorized")}.facts(t))
	if diagnosis.Healthy() || !slices.Contains(diagnosis.Unknown, "the running broker's settings: not authorized") {
		t.Errorf("got %+v", diagnosis)
	}
}

// The daemon runs these checks, so no setting or timestamp may make one panic.
func TestExtremeFactsGiveOrdinaryFindings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...int64) int64 { return values[random.IntN(len(values))] }
	limit := func() int64 { return pick(-1, 0, 1, 60_000, gib, centuryMs-1, math.MaxInt64-1, math.MaxInt64) }
	nowMs := testNow.UnixMilli()
	for range 300 {
		topic := testTopic{name: "orders", config: fmt.Sprintf("retention.ms=%d retention.bytes=%d segment.ms=%d segment.bytes=%d",
			limit(), limit(), max(1, limit()), pick(mib, math.MaxInt32))}
		for range 1 + random.IntN(3) {
			var log []retention.Segment
			for base := range int64(1 + random.IntN(3)) {
				log = append(log, retention.Segment{
					BaseOffset: base, SizeBytes: pick(0, 100, gib), ModifiedMs: nowMs - pick(0, 1000, dayMs),
					LargestTimestampMs: pick(0, nowMs/1000, nowMs-dayMs, nowMs-1000, nowMs, nowMs+1, math.MaxInt64),
				})
			}
			topic.logs = append(topic.logs, log)
		}
		diagnosis := Run(Scheduled(), world{topics: []testTopic{topic}, freeBytes: pick(1, tib)}.facts(t))
		text, err := json.Marshal(diagnosis)
		if err != nil || nonsense.Match(text) {
			t.Fatalf("%+v gives %v: %+v", topic, err, diagnosis.Findings)
		}
	}
}

var nonsense = regexp.MustCompile(`NaN|Inf|%!| -\d+[^. ]*[A-Za-z]|=-\d\d`)

func TestShellWordKeepsTextOneArgument(t *testing.T) {
	for text, want := range map[string]string{"orders-1": "orders-1", "a b": "'a b'", "it's $HOME": `'it'\''s $HOME'`, "": "''"} {
		if got := units.ShellWord(text); got != want {
			t.Errorf("units.ShellWord(%q) = %s, want %s", text, got, want)
		}
	}
}
