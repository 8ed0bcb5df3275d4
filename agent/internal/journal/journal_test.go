package journal

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

var now = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Journal {
	t.Helper()
	journal, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, journal.Close()) })
	return journal
}

func reasons(t *testing.T, dir string) []string {
	t.Helper()
	entries, err := Read(dir)
	must(t, err)
	var reasons []string
	for _, entry := range entries {
		reasons = append(reasons, entry.Reason)
	}
	return reasons
}

func withLoss(evidence model.LossEvidence, toOffset int64) policy.Memory {
	return policy.Memory{Losses: []model.Loss{{Name: "etl", FromOffset: 40, ToOffset: toOffset, Evidence: evidence, At: now, Reason: "lost"}}}
}

func TestFormatVersion1OpensWhole(t *testing.T) {
	const fixture = "testdata/v1"
	entries, err := Read(fixture)
	must(t, err)
	memory, err := Recall(fixture, "c1")
	must(t, err)
	if len(memory.Memory.Losses) != 1 || memory.Memory.Losses[0].ToOffset != 90 || len(memory.Memory.OpenIncidents()) != 1 {
		t.Errorf("recalled %+v", memory)
	}

	// Whatever reading had dropped would be missing from the copy.
	dir := t.TempDir()
	journal := open(t, dir)
	must(t, journal.Append(entries...))
	must(t, journal.Save(memory))
	if copied, err := Read(dir); err != nil || !reflect.DeepEqual(copied, entries) {
		t.Errorf("the copy has %+v, %v", copied, err)
	}
	for name, fixture := range map[string]string{journalFile: "testdata/v2", memoryFile: fixture} {
		want, err := os.ReadFile(filepath.Join(fixture, name))
		must(t, err)
		got, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		// The fixture's incident has no severity.
		if strings.TrimSpace(strings.Replace(string(got), `,"severity":""`, "", 1)) != strings.TrimSpace(string(want)) {
			t.Errorf("%s came out as\n%s", name, got)
		}
	}

	if other, err := Recall(fixture, "another-cluster"); err != nil || len(other.Memory.Losses)+len(other.Memory.OpenIncidents()) > 0 {
		t.Errorf("another cluster recalls %+v, %v", other, err)
	}
}

func TestGrowingLossIsOneEntry(t *testing.T) {
	dir := t.TempDir()
	journal := open(t, dir)
	must(t, journal.Append(Differences(policy.Memory{}, withLoss(model.LossSeen, 50), now)...))
	must(t, journal.Append(Entry{Kind: "hold", Reason: "held"}))
	must(t, journal.Append(Differences(withLoss(model.LossSeen, 50), withLoss(model.LossSeen, 90), now)...))
	memory, err := Recall(dir, "")
	must(t, err)
	if got := reasons(t, dir); !slices.Equal(got, []string{"lost", "held"}) || memory.Memory.Losses[0].ToOffset != 90 {
		t.Errorf("entries %q, losses %+v", got, memory.Memory.Losses)
	}
	if again := Differences(withLoss(model.LossOld, 50), withLoss(model.LossOld, 90), now); len(again) > 0 {
		t.Errorf("an abandoned group was reported again: %+v", again)
	}
}

func TestTornLineCostsOnlyItself(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, journalFile), []byte(`{"version":1,"reason":"first"}`+"\n"+`{"version":1,"rea`), 0o644))
	must(t, open(t, dir).Append(Entry{Reason: "second"}))
	if got := reasons(t, dir); !slices.Equal(got, []string{"first", "second"}) {
		t.Errorf("got %q", got)
	}
}

func TestEntriesWaitWhileTheFileCannotBeWritten(t *testing.T) {
	dir := t.TempDir()
	journal, path := open(t, dir), filepath.Join(dir, journalFile)
	must(t, os.Remove(path))
	must(t, os.Mkdir(path, 0o755))
	if journal.Append(Entry{Reason: "waited"}) == nil {
		t.Fatal("the append did not fail")
	}
	must(t, os.Remove(path))
	must(t, journal.Append())
	if got := reasons(t, dir); !slices.Equal(got, []string{"waited"}) {
		t.Errorf("got %q", got)
	}
}

func TestSizeIsBoundedAndLossesGoLast(t *testing.T) {
	dir := t.TempDir()
	journal := open(t, dir)
	journal.maxBytes = 4096
	must(t, journal.Append(Differences(policy.Memory{}, withLoss(model.LossSeen, 50), now)...))
	for range 20 {
		must(t, journal.Append(slices.Repeat([]Entry{{Kind: KindIncidentOpened, Reason: "noise"}}, 10)...))
	}
	info, err := os.Stat(filepath.Join(dir, journalFile))
	must(t, err)
	if got := reasons(t, dir); info.Size() > journal.maxBytes || got[0] != "lost" || got[1] != "noise" {
		t.Errorf("%d bytes: %q", info.Size(), got)
	}
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "in use by another retaind") {
		t.Errorf("a second daemon got %v", err)
	}
	must(t, os.WriteFile(filepath.Join(dir, journalFile), []byte(`{"version":3}`), 0o644))
	if _, err := Read(dir); err == nil || !strings.Contains(err.Error(), "later retaind") {
		t.Errorf("a later format got %v", err)
	}
}

func TestUndoCommand(t *testing.T) {
	got := UndoCommand([]string{"[::1]:9092"}, "orders", []model.Change{
		{Key: "retention.ms", From: retention.Limit{Value: 5}}, {Key: "retention.bytes", From: retention.Limit{Value: 7, Override: true}},
	})
	if want := "kafka-configs.sh --bootstrap-server '[::1]:9092' --alter --entity-type topics --entity-name orders --add-config retention.bytes=7 --delete-config retention.ms"; got != want {
		t.Errorf("got %s", got)
	}
}

// Earlier versions stored a kafka-configs.sh line for each of these.
func TestStepsOfAHoldAreUndoneByRetaindsOwnCommands(t *testing.T) {
	changes := []model.Change{{Key: "retention.ms", From: retention.Limit{Value: 5}, To: retention.Limit{Value: 9, Override: true}}}
	bootstrap := []string{"a:1"}
	for kind, want := range map[model.ActionKind]string{
		model.ActionHold:    "retaind release orders",
		model.ActionRelease: "retaind pin orders --for 1d",
		model.ActionTighten: "retaind pin orders --for 1d",
		model.ActionShed:    "retaind pin orders --for 1d",
	} {
		fresh := Change(model.Action{Kind: kind, Topic: "orders", Changes: changes}, "broker-1", "c1", bootstrap, now)
		stored := Entry{Kind: string(kind), Topic: "orders", Undo: UndoCommand(bootstrap, "orders", changes)}
		if shown := ForDisplay([]Entry{stored}, "client.properties")[0]; fresh.Undo != want || shown.Undo != want {
			t.Errorf("%s: %q when new and %q when stored, want %q", kind, fresh.Undo, shown.Undo, want)
		}
	}
	pinned := model.Action{Kind: model.ActionHold, Topic: "orders", Changes: changes, ForPin: true}
	if got := Change(pinned, "ops", "c1", bootstrap, now).Undo; got != "retaind unpin orders" {
		t.Errorf("a pin's hold: %q", got)
	}
}

func TestUnpinIsUndoneBySettingWhatWasLeft(t *testing.T) {
	pins := []model.Pin{
		{Topic: "orders", Name: "expired", Until: now},
		{Topic: "orders", Name: "replay", Until: now.Add(90 * time.Second), From: map[int32]int64{1: 7, 0: 5}, MaxTimeMs: -1, MaxPartitionBytes: 1 << 30, UntilGroup: "a b"},
	}
	got := Change(model.Action{Kind: model.ActionUnpin, Topic: "orders", EndsPins: pins}, "ops", "c1", nil, now).Undo
	if want := "retaind pin orders --name replay --for 2m --from 0:5,1:7 --max-partition-bytes 1GiB --until-group 'a b'"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestUndoKeepsATopicFromPassingForAFlag(t *testing.T) {
	pins := []model.Pin{{Topic: "-x", Name: "replay", Until: now.Add(time.Second), Earliest: true}}
	for want, action := range map[string]model.Action{
		"retaind thaw":                             {Kind: model.ActionFreeze},
		"retaind thaw -- -x":                       {Kind: model.ActionFreeze, Topic: "-x"},
		"retaind freeze -- -x":                     {Kind: KindThaw, Topic: "-x"},
		"retaind pin --name replay --for 1m -- -x": {Kind: model.ActionUnpin, Topic: "-x", EndsPins: pins},
	} {
		if got := Change(action, "ops", "c1", nil, now).Undo; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
