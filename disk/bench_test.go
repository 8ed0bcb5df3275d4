package disk

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/model"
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
		equal(b, "segments", segmentsIn(scanner.Scan(b.Context(), nil)[0]), partitions*segments)
	}

	// Each scan takes turns with du, so that a change in the machine's load falls on both.
	besideDu := func(b *testing.B, prepare func(round int) *Scanner) {
		var ratios []float64
		for round := 0; b.Loop(); round++ {
			b.StopTimer()
			scanner, started := prepare(round), time.Now()
			check(b, exec.CommandContext(b.Context(), "du", "-s", f.root).Run())
			du := time.Since(started)
			b.StartTimer()
			started = time.Now()
			scan(b, scanner)
			ratios = append(ratios, float64(time.Since(started))/float64(du))
		}
		slices.Sort(ratios)
		b.ReportMetric(ratios[len(ratios)/2], "x-du")
	}

	b.Run("first", func(b *testing.B) {
		besideDu(b, func(int) *Scanner { return NewScanner([]string{f.root}, 0) })
	})
	b.Run("later", func(b *testing.B) {
		scanner, emptyBytes := NewScanner([]string{f.root}, 0), heapBytes()
		scan(b, scanner)
		keptBytes := heapBytes() - emptyBytes
		// A daemon's scans also list the partitions whose lease has run out, and no early one does.
		for range 3 * leaseScans {
			scan(b, scanner)
		}
		besideDu(b, func(round int) *Scanner {
			log, _, _ := encode(segments-1, run(segments-1, rising(100, round+2)...), false)
			for _, path := range activeLogs[:partitions/20] {
				f.write(path, log, 0)
			}
			return scanner
		})
		b.ReportMetric(keptBytes/(1<<20), "MiB-kept")
	})
}

// segmentsIn tells a scan from one that failed quickly: an unreadable replica is listed too.
func segmentsIn(dir model.LogDir) (count int) {
	for at := range dir.Replicas {
		count += len(dir.Replicas[at].Segments)
	}
	return count
}

func heapBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
