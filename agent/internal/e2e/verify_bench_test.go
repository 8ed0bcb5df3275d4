//go:build realkafka

package e2e

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/disk/segment"
)

var verifyBenchMiB = flag.Int("verify-bench-mib", 0, "time verify beside cat on directories of this size")

const verifyBenchSegments = 8

func TestVerifyBesideCat(t *testing.T) {
	if *verifyBenchMiB == 0 {
		t.Skip("run by make bench-verify")
	}
	// 16 KiB is a producer's default batch.size.
	for _, batchKiB := range []int{16, 1} {
		dir := t.TempDir()
		files := writeVerifyBenchLog(t, filepath.Join(dir, "bench-0"), batchKiB)
		var cats, verifies []time.Duration
		for range 7 {
			cats, verifies = append(cats, timeQuietly(t, "cat", files...)), append(verifies, timeQuietly(t, retaindPath(t), "verify", dir))
		}
		slices.Sort(cats)
		slices.Sort(verifies)
		cat, verify := cats[len(cats)/2], verifies[len(verifies)/2]
		t.Logf("%d MiB cached, batches of %d KiB, %d cores, median of %d: cat %s, verify %s, ratio %.2f", *verifyBenchMiB, batchKiB, runtime.NumCPU(), len(cats),
			cat.Round(time.Millisecond), verify.Round(time.Millisecond), verify.Seconds()/cat.Seconds())
		os.RemoveAll(dir)
	}
}

// timeQuietly sends the output to the null device.
func timeQuietly(t *testing.T, name string, arguments ...string) time.Duration {
	began := time.Now()
	if err := exec.CommandContext(t.Context(), name, arguments...).Run(); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return time.Since(began)
}

// writeVerifyBenchLog indexes as a broker does, every 4 KiB.
func writeVerifyBenchLog(t *testing.T, dir string, batchKiB int) (files []string) {
	var builder segment.Builder
	builder.Start(segment.CodecNone, 1<<20)
	for at := range int64(batchKiB) {
		builder.Add(&segment.Record{Offset: at, Value: make([]byte, 1000)})
	}
	batch, err := builder.Finish()
	if err == nil {
		err = os.Mkdir(dir, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	offset, timestampMs := int64(0), time.Now().UnixMilli()
	var log, offsets, times []byte
	for range verifyBenchSegments {
		log, offsets, times = log[:0], offsets[:0], times[:0]
		baseOffset, indexedAt := offset, 0
		for segmentBytes := *verifyBenchMiB << 20 / verifyBenchSegments; len(log) < segmentBytes; {
			batch.Place(offset, 0)
			offset, timestampMs = offset+int64(batchKiB), timestampMs+1
			batch.SetMaxTimestamp(timestampMs, true)
			if len(log)-indexedAt > 4096 || len(log)+len(batch) >= segmentBytes {
				indexedAt = len(log)
				offsets = segment.OffsetEntry{Offset: offset - 1, Position: int64(len(log))}.AppendTo(offsets, baseOffset)
				times = segment.TimeEntry{TimestampMs: timestampMs, Offset: offset - 1}.AppendTo(times, baseOffset)
			}
			log = append(log, batch...)
		}
		for ext, data := range map[string][]byte{segment.LogExt: log, segment.OffsetIndexExt: offsets, segment.TimeIndexExt: times} {
			files = append(files, filepath.Join(dir, segment.Name{BaseOffset: baseOffset, Ext: ext}.String()))
			if err := os.WriteFile(files[len(files)-1], data, 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	return files
}
