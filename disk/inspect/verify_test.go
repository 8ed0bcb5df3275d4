package inspect

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/disk/internal/dirlock"
	"github.com/retaind/retaind/disk/segment"
)

const verifyBatchBytes = 100

// verifyFiles are a partition's files by short name, such as "10.index".
type verifyFiles map[string][]byte

// soundVerifyFiles has two segments of ten batches, each with one record, and an index entry for every other.
func soundVerifyFiles(t testing.TB) verifyFiles {
	files := verifyFiles{}
	var builder segment.Builder
	for offset := range int64(20) {
		builder.Start(segment.CodecNone, 1000)
		builder.Add(&segment.Record{TimestampMs: 1000 + offset, Value: bytes.Repeat([]byte{'v'}, 32)})
		batch, err := builder.Finish()
		if err != nil || len(batch) != verifyBatchBytes {
			t.Fatalf("a batch has %d bytes: %v", len(batch), err)
		}
		batch.Place(offset, 0)
		base := offset / 10 * 10
		log, index, times := fmt.Sprint(base, ".log"), fmt.Sprint(base, ".index"), fmt.Sprint(base, ".timeindex")
		if offset%2 == 1 {
			files[index] = segment.OffsetEntry{Offset: offset, Position: int64(len(files[log]))}.AppendTo(files[index], base)
			files[times] = segment.TimeEntry{TimestampMs: 1000 + offset, Offset: offset}.AppendTo(files[times], base)
		}
		files[log] = append(files[log], batch...)
	}
	return files
}

func (f verifyFiles) write(t testing.TB) (logDir string) {
	logDir = t.TempDir()
	err := os.Mkdir(filepath.Join(logDir, "orders-0"), 0o755)
	for name, data := range f {
		ext := filepath.Ext(name)
		if err == nil {
			err = os.WriteFile(filepath.Join(logDir, "orders-0", fmt.Sprintf("%020s%s", name[:len(name)-len(ext)], ext)), data, 0o644)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return logDir
}

func verifyPlaces(t testing.TB, logDir string) (places []string) {
	report, err := Verify(context.Background(), []string{logDir}, VerifyOptions{})
	if err != nil || len(report.Unchecked) > 0 {
		t.Fatalf("%v %+v", err, report)
	}
	for _, finding := range report.Damage {
		name, _ := segment.ParseName(filepath.Base(finding.File))
		places = append(places, fmt.Sprintf("%d%s@%d", name.BaseOffset, name.Ext, finding.Position.Or(-1)))
	}
	return places
}

func verifyV0Message(offset int64) []byte {
	body := []byte{0, 0, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 1, 'v'}
	message := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, uint64(offset)), uint32(4+len(body)))
	return append(binary.BigEndian.AppendUint32(message, crc32.ChecksumIEEE(body)), body...)
}

func TestVerifyNamesFileAndPosition(t *testing.T) {
	pad := func(f verifyFiles, name string, count int) { f[name] = append(f[name], make([]byte, count)...) }
	for name, test := range map[string]struct {
		change func(verifyFiles)
		live   bool
		want   []string
	}{
		"sound":                 {func(verifyFiles) {}, false, nil},
		"two payloads":          {func(f verifyFiles) { f["0.log"][280]++; f["0.log"][780]++ }, false, []string{"0.log@200", "0.log@700"}},
		"huge length":           {func(f verifyFiles) { f["0.log"][308] = 0x7f }, false, []string{"0.log@300"}},
		"offset goes back":      {func(f verifyFiles) { f["10.log"][407] = 2 }, false, []string{"10.log@400"}},
		"offset of the next":    {func(f verifyFiles) { f["0.log"][907] = 10 }, false, []string{"0.log@900"}},
		"hole":                  {func(f verifyFiles) { clear(f["10.log"][200:400]) }, false, []string{"10.log@200"}},
		"foreign":               {func(f verifyFiles) { f["0.log"] = bytes.Repeat([]byte("text\n"), 50) }, false, []string{"0.log@0"}},
		"torn":                  {func(f verifyFiles) { f["10.log"] = f["10.log"][:950] }, false, []string{"10.log@900"}},
		"cut between batches":   {func(f verifyFiles) { f["0.log"] = f["0.log"][:800] }, false, []string{"0.index@32", "0.timeindex@48"}},
		"index position":        {func(f verifyFiles) { f["0.index"][15]++ }, false, []string{"0.index@8"}},
		"index offset too low":  {func(f verifyFiles) { f["0.index"][11]-- }, false, []string{"0.index@8"}},
		"index offset too high": {func(f verifyFiles) { f["0.index"][11] = 7 }, false, []string{"0.index@8"}},
		"a follower's index":    {func(f verifyFiles) { f["0.index"][11]++ }, false, nil},
		"timestamp":             {func(f verifyFiles) { f["0.timeindex"][19]++ }, false, []string{"0.timeindex@12"}},
		"time index ends early": {func(f verifyFiles) { f["0.timeindex"] = f["0.timeindex"][:48] }, false, []string{"0.timeindex@48"}},
		"closed and padded":     {func(f verifyFiles) { pad(f, "0.timeindex", 120) }, false, []string{"0.timeindex@60"}},
		"active and padded":     {func(f verifyFiles) { pad(f, "10.timeindex", 120); pad(f, "10.index", 80); pad(f, "10.log", 999) }, false, nil},
		"abort that is none":    {func(f verifyFiles) { pad(f, "0.txnindex", 34) }, false, []string{"0.txnindex@0"}},
		"snapshot":              {func(f verifyFiles) { f["10.snapshot"] = []byte("0123456789") }, false, []string{"10.snapshot@0"}},
		"old format":            {func(f verifyFiles) { f["20.log"] = append(verifyV0Message(20), verifyV0Message(21)...) }, false, nil},
		"old format, damaged": {func(f verifyFiles) {
			f["20.log"] = append(verifyV0Message(20), verifyV0Message(21)...)
			f["20.log"][53]++
		}, false, []string{"20.log@27"}},
		"live, half a batch":     {func(f verifyFiles) { f["10.log"] = append(f["10.log"], f["10.log"][:70]...) }, true, nil},
		"live, half an entry":    {func(f verifyFiles) { f["10.index"] = append(f["10.index"], 0, 0, 0, 9, 0, 0, 0, 0) }, true, nil},
		"live, a length":         {func(f verifyFiles) { f["10.log"][309] = 1 }, true, []string{"10.log@300"}},
		"live, torn once closed": {func(f verifyFiles) { f["0.log"] = f["0.log"][:950] }, true, []string{"0.log@900"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := soundVerifyFiles(t)
			test.change(files)
			logDir := files.write(t)
			if test.live && runtime.GOOS == "windows" {
				t.Skip("a broker's lock cannot be taken here")
			} else if test.live {
				lock, err := dirlock.Acquire(logDir)
				if err != nil {
					t.Fatal(err)
				}
				defer lock.Close()
			}
			if got := verifyPlaces(t, logDir); !slices.Equal(got, test.want) {
				t.Errorf("damage at %q, want %q", got, test.want)
			}
		})
	}
}

func TestVerifyFindsAnyFlippedBitUnderAChecksum(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 2))
	for range 100 {
		files, batch, at := soundVerifyFiles(t), random.IntN(10), 16+random.IntN(verifyBatchBytes-16)
		files["0.log"][batch*verifyBatchBytes+at] ^= 1 << random.IntN(8)
		if got, want := verifyPlaces(t, files.write(t)), fmt.Sprint("0.log@", batch*verifyBatchBytes); !slices.Equal(got, []string{want}) {
			t.Fatalf("byte %d of a batch: damage at %q, want %s", at, got, want)
		}
	}
}

func TestVerifyKeepsToItsRateAndReportsProgress(t *testing.T) {
	began, calls := time.Now(), 0
	report, err := Verify(t.Context(), []string{soundVerifyFiles(t).write(t)}, VerifyOptions{BytesPerSecond: 5000, Progress: func(_, _ int64) { calls++ }})
	if took := time.Since(began); err != nil || report.Bytes != 2000 || report.Batches != 20 || took < 380*time.Millisecond || calls == 0 {
		t.Errorf("%+v in %s with %d calls: %v", report, took, calls, err)
	}
}

func TestVerifyDropsAPartitionThatIsDeletedMeanwhile(t *testing.T) {
	logDir := soundVerifyFiles(t).write(t)
	report, err := Verify(t.Context(), []string{logDir}, VerifyOptions{Workers: 1, BytesPerSecond: 2000, Progress: func(_, _ int64) { os.RemoveAll(logDir) }})
	if err != nil || !report.isClean() {
		t.Errorf("%+v: %v", report, err)
	}
}

func FuzzVerify(f *testing.F) {
	sound := soundVerifyFiles(f)
	f.Add(sound["0.log"], sound["0.index"], sound["0.timeindex"], make([]byte, segment.TxnEntryBytes))
	f.Fuzz(func(t *testing.T, log, index, times, aborted []byte) {
		verifyPlaces(t, verifyFiles{"0.log": log, "0.index": index, "0.timeindex": times, "0.txnindex": aborted, "10.log": nil}.write(t))
	})
}
