package inspect

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retaind/retaind/disk/segment"
)

func TestVerifyReportsWhatIsProvedMissing(t *testing.T) {
	reached := func(offset int) string { return fmt.Sprintf("0\n1\norders 0 %d\n", offset) }
	const noEntries = "0\n0\n"
	type checkpoints = map[string]string
	everything := []string{"0.log", "0.index", "0.timeindex", "10.log", "10.index", "10.timeindex"}
	// Nothing of the second segment is left, and an empty third one follows it.
	withGap := func(files verifyFiles) { files["20.log"] = nil }
	for name, test := range map[string]struct {
		remove          []string
		change          func(verifyFiles)
		checkpoints     checkpoints
		damage, warning string
	}{
		"sound":           {checkpoints: checkpoints{segment.HighWatermarkFile: reached(20), "recovery-point-offset-checkpoint": reached(20)}},
		"every log":       {remove: []string{"0.log", "10.log"}, checkpoints: checkpoints{segment.HighWatermarkFile: reached(20)}, damage: "reached offset 20"},
		"only indexes":    {remove: []string{"0.log", "10.log"}, damage: "their indexes are there"},
		"every file":      {remove: everything, checkpoints: checkpoints{segment.HighWatermarkFile: reached(20)}, damage: "every .log file is missing"},
		"the last log":    {remove: []string{"10.log"}, checkpoints: checkpoints{segment.HighWatermarkFile: reached(20)}, damage: "10.log: it is missing"},
		"the last whole":  {remove: everything[3:], checkpoints: checkpoints{segment.HighWatermarkFile: reached(20)}, damage: "offsets 10 to 19"},
		"by a snapshot":   {remove: everything[3:], change: func(f verifyFiles) { f["20.snapshot"] = segment.FormatSnapshot(nil) }, damage: "20.snapshot shows"},
		"the middle":      {remove: everything[3:], change: withGap, checkpoints: checkpoints{segment.CleanerOffsetFile: noEntries}, damage: "offsets 10 to 19"},
		"maybe compacted": {remove: everything[3:], change: withGap, warning: "unless the topic is compacted"},
		"compacted":       {remove: everything[3:], change: withGap, checkpoints: checkpoints{segment.CleanerOffsetFile: reached(20)}},
		"retention":       {remove: everything[:3], checkpoints: checkpoints{segment.StartOffsetFile: reached(5)}},
		"half deleted":    {remove: []string{"0.log"}, warning: "only its index is left"},
		"a partition": {damage: "clicks-0: the whole directory is missing", checkpoints: checkpoints{
			segment.HighWatermarkFile: "0\n1\nclicks 0 7\n", "recovery-point-offset-checkpoint": "0\n1\nclicks 0 0\n",
		}},
		"a deleted partition": {checkpoints: checkpoints{segment.HighWatermarkFile: "0\n1\nclicks 0 7\n", "recovery-point-offset-checkpoint": noEntries}},
	} {
		t.Run(name, func(t *testing.T) {
			files := soundVerifyFiles(t)
			for _, name := range test.remove {
				delete(files, name)
			}
			if test.change != nil {
				test.change(files)
			}
			logDir := files.write(t)
			err := os.WriteFile(filepath.Join(logDir, "meta.properties"), nil, 0o644)
			for name, text := range test.checkpoints {
				if err == nil {
					err = os.WriteFile(filepath.Join(logDir, name), []byte(text), 0o644)
				}
			}
			if err != nil {
				t.Fatal(err)
			}
			report, err := Verify(t.Context(), []string{logDir}, VerifyOptions{})
			if err != nil {
				t.Fatal(err)
			}
			wantOneFinding(t, "damage", report.Damage, test.damage)
			wantOneFinding(t, "warnings", report.Warnings, test.warning)
		})
	}
}

// wantOneFinding wants none for no phrase.
func wantOneFinding(t *testing.T, what string, findings []Finding, phrase string) {
	t.Helper()
	if phrase == "" && len(findings) == 0 {
		return
	}
	if phrase == "" || len(findings) != 1 || !strings.Contains(findings[0].File+": "+findings[0].Problem, phrase) {
		t.Errorf("%s: %+v, want %q", what, findings, phrase)
	}
}
