package disk

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// BenchmarkScan builds 100,000 segments, which take about 800 MiB; -short builds a tenth.
func BenchmarkScan(b *testing.B) {
	const segments = 25
	partitions := 4000
	if testing.Short() {
		partitions /= 10
	}
	f := &fixture{t: b, root: b.TempDir(), clock: time.Now().AddDate(-1, 0, 0)}
	checkpoint := fmt.Appendf(nil, "0\n%d\n", partitions)
	var activeLogs []string
	for partition := range partitions {
		f.dir = filepath.Join(f.root, fmt.Sprintf("topic%d-%d", partition/20, partition%20))
		check(b, os.Mkdir(f.dir, 0o755))
		for offset := range int64(segments - 1) {
			f.closed(offset, run(offset, 100))
		}
		f.active(segments-1, run(segments-1, 100))
		activeLogs = append(activeLogs, f.path(segments-1, ".log"))
		checkpoint = fmt.Appendf(checkpoint, "topic%d %d %d\n", partition/20, partition%20, segments)
	}
	f.write(filepath.Join(f.root, "replication-offset-checkpoint"), checkpoint, 0)
	scan := func(b *testing.B, scanner *Scanner) {
		equal(b, "replicas", len(scanner.Scan(b.Context(), nil)[0].Replicas), partitions)
	}

	b.Run("du", func(b *testing.B) {
		if _, err := exec.LookPath("du"); err != nil {
			b.Skip(err)
		}
		for b.Loop() {
			check(b, exec.CommandContext(b.Context(), "du", "-s", f.root).Run())
		}
	})
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			scan(b, NewScanner([]string{f.root}, 0))
		}
	})
	b.Run("later", func(b *testing.B) {
		scanner, emptyBytes := NewScanner([]string{f.root}, 0), heapBytes()
		scan(b, scanner)
		keptBytes := heapBytes() - emptyBytes
		for round := 2; b.Loop(); round++ {
			b.StopTimer()
			log, _, _ := encode(segments-1, run(segments-1, rising(100, round)...), false)
			for _, path := range activeLogs[:partitions/20] {
				f.write(path, log, 0)
			}
			b.StartTimer()
			scan(b, scanner)
		}
		b.ReportMetric(keptBytes/(1<<20), "MiB-kept")
	})
}

func heapBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
