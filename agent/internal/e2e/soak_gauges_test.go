//go:build realkafka && linux

package e2e

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	// soakWarmUpRounds bring each fault once, and are not judged.
	soakWarmUpRounds = 4
	// soakLeastRounds leaves room for a leak at just one kind of fault to show.
	soakLeastRounds = 5 * soakWarmUpRounds
)

// soakGauge is something that must stay flat.
type soakGauge struct {
	name string
	read func(t *testing.T, scrape string) float64
	// slack is the share by which it may end above its early peak.
	slack float64
	// perBaseline is added for each deleted topic's baseline, which is kept for an hour.
	perBaseline float64
}

func metricIn(name string, unit float64) func(*testing.T, string) float64 {
	line := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`)
	return func(t *testing.T, scrape string) float64 { return math.Round(numberIn(t, line, scrape) / unit) }
}

var soakGauges = []soakGauge{
	{"goroutines", metricIn("go_goroutines", 1), 0, 0},
	{"descriptors", metricIn("process_open_fds", 1), 0, 0},
	// The collector sets its goal a fixed share above what it found alive.
	{"heap goal KiB", metricIn("go_memstats_next_gc_bytes", 1024), 0.05, 2},
	{"resident KiB", metricIn("process_resident_memory_bytes", 1024), 0.15, 2},
	{"series", func(_ *testing.T, scrape string) float64 { return float64(strings.Count(scrape, "\nretaind_")) }, 0, 0},
}

// soakSample follows soakGauges.
type soakSample []float64

// sampleAtRest takes the least of several scrapes, which leaves out what a cycle under way is using.
func sampleAtRest(d *daemon) soakSample {
	const cycles = 12
	sample := slices.Repeat(soakSample{math.Inf(1)}, len(soakGauges))
	for range cycles {
		d.afterCycles(1)
		_, scrape := d.get("/metrics")
		for index, gauge := range soakGauges {
			sample[index] = min(sample[index], gauge.read(d.t, scrape))
		}
	}
	return sample
}

func (s soakSample) String() string {
	var parts []string
	for index, gauge := range soakGauges {
		parts = append(parts, fmt.Sprintf("%s %.0f", gauge.name, s[index]))
	}
	return strings.Join(parts, ", ")
}

// judgeGrowth compares the last turn of the faults with the first after the warm-up.
func judgeGrowth(samples []soakSample, took time.Duration) (rows, grown []string) {
	baselines := float64(soakHolds*(len(samples)-soakWarmUpRounds-len(soakFaults))) * min(1, 1/took.Hours())
	rows = []string{"\tearly peak\tlate median\tallowed"}
	for index, gauge := range soakGauges {
		var values []float64
		for _, sample := range samples[soakWarmUpRounds:] {
			values = append(values, sample[index])
		}
		// The lower median, since a goroutine that is just ending shows in a round now and then.
		early, late := slices.Max(values[:len(soakFaults)]), slices.Sorted(slices.Values(values[len(values)-len(soakFaults):]))[1]
		allowed := early*(1+gauge.slack) + baselines*gauge.perBaseline
		if late > allowed {
			grown = append(grown, fmt.Sprintf("%s: grew from %.0f to %.0f, by round %v", gauge.name, early, late, values))
		}
		rows = append(rows, fmt.Sprintf("%s\t%.0f\t%.0f\t%.0f", gauge.name, early, late, allowed))
	}
	return rows, grown
}

func TestShortestSoakWouldFindASlowLeak(t *testing.T) {
	flat, leakPerTurn := soakSample{14, 14, 3500, 32000, 116}, soakSample{1, 1, 300, 4000, 1}
	for leaking, gauge := range soakGauges {
		var samples []soakSample
		for round := range soakLeastRounds {
			samples = append(samples, slices.Clone(flat))
			samples[round][leaking] += leakPerTurn[leaking] * float64((round+1)/len(soakFaults))
		}
		if _, grown := judgeGrowth(samples, 10*time.Minute); len(grown) != 1 || !strings.HasPrefix(grown[0], gauge.name) {
			t.Errorf("a leak of %s is judged as %q", gauge.name, grown)
		}
	}
}
