//go:build realkafka && linux

package e2e

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/disk/segment"
)

var dumpBenchMiB = flag.Int("dump-bench-mib", 0, "run the dump benchmark on a log of this size")

// writeBenchLog writes uncompressed 1 KiB text records, in batches of a producer's default 16 KiB.
func writeBenchLog(t *testing.T, sizeBytes, batchRecords int) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "00000000000000000000.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	random, letters := rand.New(rand.NewPCG(7, 8)), make([]byte, 1<<20)
	for i := range letters {
		letters[i] = 'A' + byte(random.IntN(26))
	}
	out := bufio.NewWriterSize(file, 1<<20)
	var builder segment.Builder
	for offset := int64(0); sizeBytes > 0; offset += int64(batchRecords) {
		builder.Start(segment.CodecNone, 1<<20)
		for i := range int64(batchRecords) {
			builder.Add(&segment.Record{Offset: i, TimestampMs: 1772334000000 + offset, Value: letters[random.IntN(len(letters)-1024):][:1024]})
		}
		batch, err := builder.Finish()
		if err != nil {
			t.Fatal(err)
		}
		batch.Place(offset, 0)
		_, _ = out.Write(batch) // Flush reports it
		sizeBytes -= len(batch)
	}
	if err := out.Flush(); err != nil {
		t.Fatal(err)
	}
	// Or else the write-back competes with the first runs.
	if err := file.Sync(); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

func timeRun(t *testing.T, command *exec.Cmd) time.Duration {
	t.Helper()
	start := time.Now()
	if err := command.Run(); err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	return time.Since(start)
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMiB watches /proc, because the rusage of a child counts the memory of its parent too.
func peakMiB(t *testing.T, command *exec.Cmd) (peak float64) {
	t.Helper()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	for ; ; time.Sleep(500 * time.Microsecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
		match := peakResident.FindSubmatch(status)
		if match == nil {
			break
		}
		_, _ = fmt.Sscan(string(match[1]), &peak) // the pattern admits only digits
	}
	if err := command.Wait(); err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	return peak / 1024
}

func TestDumpBesideKafka(t *testing.T) {
	if *dumpBenchMiB == 0 {
		t.Skip("a benchmark: run `make bench-dump`")
	}
	small, large := writeBenchLog(t, 1, 1), writeBenchLog(t, *dumpBenchMiB<<20, 15)
	largeName := fmt.Sprintf("%d MiB", *dumpBenchMiB)
	fmt.Printf("Medians of alternating runs on cached files, with output to %s.\n", os.DevNull)
	fmt.Printf("%-28s %10s %10s %8s %13s %11s\n", "", "retaind", "Kafka", "ratio", "retaind peak", "Kafka peak")
	for _, work := range []struct {
		name, flags, file string
		rounds            int
	}{
		{"1 KiB", "--print-data-log", small, 11},
		{largeName, "", large, 3},
		{largeName, "--print-data-log", large, 3},
	} {
		arguments := append(strings.Fields(work.flags), "--files", work.file)
		ours := func() *exec.Cmd {
			return exec.CommandContext(t.Context(), retaindPath(t), append([]string{"dump"}, arguments...)...)
		}
		theirs := func() *exec.Cmd {
			// These are the heap and collector that kafka-run-class.sh gives a tool.
			return kafkaDumpCommand(t.Context(), t, kafkatest.Kafka4, []string{"-Xmx256M", "-server", "-XX:+UseG1GC"}, arguments)
		}
		ourPeak, theirPeak := peakMiB(t, ours()), peakMiB(t, theirs())
		var ourTimes, theirTimes []time.Duration
		for range work.rounds {
			ourTimes, theirTimes = append(ourTimes, timeRun(t, ours())), append(theirTimes, timeRun(t, theirs()))
		}
		slices.Sort(ourTimes)
		slices.Sort(theirTimes)
		ourTime, theirTime := ourTimes[work.rounds/2].Seconds(), theirTimes[work.rounds/2].Seconds()
		fmt.Printf("%-28s %8.4f s %8.4f s %7.1fx %9.1f MiB %7.0f MiB\n", work.name+" "+work.flags, ourTime, theirTime, theirTime/ourTime, ourPeak, theirPeak)
	}
}
