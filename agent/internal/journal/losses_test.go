package journal

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
)

func lossOf(evidence model.LossEvidence, partition int32, fromOffset, toOffset int64) model.Loss {
	return model.Loss{
		Name: "etl", TopicPartition: model.TopicPartition{Topic: "clicks", Partition: partition}, TopicID: "id-1",
		FromOffset: fromOffset, ToOffset: toOffset, Evidence: evidence, At: now, UpdatedAt: now, Reason: string(evidence),
	}
}

func differences(before, after []model.Loss) []Entry {
	return Differences(policy.Memory{Losses: before}, policy.Memory{Losses: after}, now)
}

func wantRecalled(t *testing.T, dir string, want ...model.Loss) {
	t.Helper()
	recalled, err := Recall(dir, "")
	must(t, err)
	if got := recalled.Memory.Losses; !slices.Equal(got, want) {
		t.Errorf("recalled %d losses, want %d: %.2000s", len(got), len(want), fmt.Sprintf("%#v", got))
	}
}

func TestSkipsAreAKindOfTheirOwn(t *testing.T) {
	dir := t.TempDir()
	losses := []model.Loss{lossOf(model.LossSeen, 0, 40, 50), lossOf(model.LossSkipped, 0, 50, 90)}
	must(t, open(t, dir).Append(differences(nil, losses)...))
	entries, err := Read(dir)
	must(t, err)
	if len(entries) != 2 || entries[0].Kind != KindLoss || entries[1].Kind != KindSkip {
		t.Errorf("got %+v", entries)
	}
	wantRecalled(t, dir, losses...)
}

func TestOnlyNewsIsJournalled(t *testing.T) {
	for name, test := range map[string]struct {
		before, after model.Loss
		isNews        bool
	}{
		"the same":                     {lossOf(model.LossSeen, 0, 40, 50), lossOf(model.LossSeen, 0, 40, 50), false},
		"it began earlier":             {lossOf(model.LossSeen, 0, 40, 50), lossOf(model.LossSeen, 0, 30, 50), true},
		"another agent saw it happen":  {lossOf(model.LossOld, 0, 40, 50), lossOf(model.LossSeen, 0, 40, 50), true},
		"a loss takes from a skip":     {lossOf(model.LossSkipped, 0, 40, 50), lossOf(model.LossSkipped, 0, 45, 50), false},
		"what was skipped is now lost": {lossOf(model.LossSkipped, 0, 40, 50), lossOf(model.LossSeen, 0, 40, 50), true},
	} {
		if entries := differences([]model.Loss{test.before}, []model.Loss{test.after}); (len(entries) == 1) != test.isNews {
			t.Errorf("%s: %+v", name, entries)
		}
	}
}

func TestOverlappingRangesAreReadAsOne(t *testing.T) {
	dir := t.TempDir()
	journal := open(t, dir)
	apart := lossOf(model.LossSeen, 0, 90, 95)
	for _, loss := range []model.Loss{lossOf(model.LossSeen, 0, 70, 90), apart, lossOf(model.LossInferred, 0, 40, 50), lossOf(model.LossSeen, 0, 30, 80)} {
		must(t, journal.Append(differences(nil, []model.Loss{loss})...))
	}
	wantRecalled(t, dir, lossOf(model.LossSeen, 0, 30, 90), apart)
}

func TestHistoryJoinsTheLedgersLossesWithTheJournals(t *testing.T) {
	own := differences(nil, []model.Loss{lossOf(model.LossOld, 0, 0, 60)})
	shared := []model.Loss{lossOf(model.LossSeen, 0, 0, 44), lossOf(model.LossSeen, 1, 0, 5)}
	got := WithLosses(own, shared, "c1")
	if len(got) != 2 || *got[0].Loss != lossOf(model.LossSeen, 0, 0, 60) || *got[1].Loss != shared[1] || got[1].ClusterID != "c1" {
		t.Errorf("got %s", fmt.Sprint(got))
	}
}

func TestPackedReasonsComeBackAsTheyWere(t *testing.T) {
	var skips []model.Loss
	for partition := range int32(50) {
		skip := lossOf(model.LossSkipped, partition, 1000+int64(partition), 2000)
		skip.Reason = fmt.Sprintf("--group '{from} {brace} 007 {' --topic clicks:%d --to-offset %d", partition, skip.FromOffset)
		skips = append(skips, skip)
	}
	if packed := Pack(skips); len(packed.Causes) != 1 || !reflect.DeepEqual(packed.Unpack("etl", "clicks"), skips) {
		t.Errorf("got %+v", packed)
	}
}

func TestPackedLineThatPointsNowhereIsDamaged(t *testing.T) {
	stored, err := os.ReadFile("testdata/v2/" + journalFile)
	must(t, err)
	for ranges, wantDamaged := range map[string]int{
		"[1,40,90,0,0,1]": 0, "": 1, "[1,40,90,1,0,1]": 1, "[1,40,90,0,-1,1]": 1, "[1,40,90,0,0,2]": 1, "[1,90,40,0,0,1]": 1, "[-1,40,90,0,0,1]": 1,
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, journalFile), bytes.Replace(stored, []byte("[1,40,90,0,0,1]"), []byte(ranges), 1), 0o644))
		if entries, damaged, err := read(dir); err != nil || damaged != wantDamaged || len(entries) != 3-wantDamaged {
			t.Errorf("%s: %d entries and %d damaged lines, %v", ranges, len(entries), damaged, err)
		}
	}
}

// Partitions seldom expire in the same cycle, so each range first has a line to itself.
func TestCuttingBackPutsScatteredLossesTogether(t *testing.T) {
	dir := t.TempDir()
	journal := open(t, dir)
	journal.maxBytes = 8 << 10
	var losses []model.Loss
	for partition := range int32(50) {
		loss := lossOf(model.LossSeen, partition, 40, 50)
		loss.At = now.Add(time.Duration(partition) * time.Minute)
		losses = append(losses, loss)
		must(t, journal.Append(append(differences(nil, []model.Loss{loss}), Entry{Kind: KindIncidentOpened})...))
	}
	wantRecalled(t, dir, losses...)
}
