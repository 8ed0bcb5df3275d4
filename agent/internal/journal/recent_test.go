package journal

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
)

func recent(t *testing.T, journal *Journal) []Entry {
	t.Helper()
	entries, err := journal.Recent()
	must(t, err)
	return entries
}

func TestRecentReadsOnlyWhatIsNew(t *testing.T) {
	dir := t.TempDir()
	journal := open(t, dir)
	must(t, journal.Append(Entry{Kind: KindPin, Reason: "first"}))
	recent(t, journal)

	// A second reading of the first line would find it damaged.
	file, err := os.OpenFile(filepath.Join(dir, journalFile), os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	_, err = file.WriteString("damage")
	must(t, err)
	info, err := file.Stat()
	must(t, err)
	const half, rest = `{"version":1,"kind":"pin",`, `"reason":"second"}` + "\n"
	_, err = file.WriteAt([]byte(half), info.Size())
	must(t, err)
	if entries := recent(t, journal); len(entries) != 1 {
		t.Errorf("with half a line: %+v", entries)
	}
	_, err = file.WriteAt([]byte(rest), info.Size()+int64(len(half)))
	must(t, err)
	if entries := recent(t, journal); len(entries) != 2 || entries[0].Reason != "first" || entries[1].Reason != "second" {
		t.Errorf("got %+v", entries)
	}
}

func TestRecentKeepsChangesThroughAFlood(t *testing.T) {
	journal := open(t, t.TempDir())
	entries := []Entry{{Kind: KindPin, At: now}}
	const flood = 5 * recentPerWorth
	for i := range flood {
		entries = append(entries, Entry{Kind: KindIncidentOpened, At: now, Reason: strconv.Itoa(i)})
		entries = append(entries, Differences(policy.Memory{}, withLoss(model.LossSeen, int64(100+i)), now)...)
	}
	must(t, journal.Append(entries...))
	got := recent(t, journal)
	loss := slices.IndexFunc(got, func(entry Entry) bool { return entry.Loss != nil })
	if len(got) != recentPerWorth+2 || got[0].Kind != KindPin || got[1].Reason != strconv.Itoa(flood-recentPerWorth) || got[loss].Loss.ToOffset != 99+flood {
		t.Errorf("%d entries, from %+v, with %+v", len(got), got[:2], got[loss].Loss)
	}
}

func TestRecentFollowsAJournalThatIsCutBack(t *testing.T) {
	dir := t.TempDir()
	journal := open(t, dir)
	journal.maxBytes = 1 << 10
	var readers sync.WaitGroup
	for i := range 40 {
		must(t, journal.Append(Entry{Kind: KindPin, At: now, Reason: strconv.Itoa(i)}))
		readers.Go(func() {
			if _, err := journal.Recent(); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
	want, err := Read(dir)
	must(t, err)
	if got := recent(t, journal); len(want) == 40 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
