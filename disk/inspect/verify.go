package inspect

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/retaind/retaind/disk/internal/parallel"
	"github.com/retaind/retaind/policy/units"
)

const (
	verifyProgressEvery = 100 * time.Millisecond
	// verifyPause lets a broker finish what it was doing to a segment before that is read again.
	verifyPause  = 250 * time.Millisecond
	verifyPasses = 4
)

// VerifyOptions say how hard to read. The zero value uses every core and sets no limit.
type VerifyOptions struct {
	Workers        int
	BytesPerSecond int64
	// Progress, unless nil, is called several times a second, never concurrently and never after Verify returns.
	Progress func(doneBytes, totalBytes int64)
}

// VerifyReport is what was checked and found. Its lists are in the order of files and positions.
type VerifyReport struct {
	Partitions int   `json:"partitions"`
	Segments   int   `json:"segments"`
	Batches    int64 `json:"batches"`
	Bytes      int64 `json:"bytes"`
	// Damage is bytes that are wrong, or that other files show to be missing.
	Damage []Finding `json:"damage"`
	// Warnings are oddities that cost no data.
	Warnings []Finding `json:"warnings"`
	// Unchecked is what could not be read.
	Unchecked []Finding `json:"unchecked"`
}

// Finding is something about a file.
type Finding struct {
	File string `json:"file"`
	// Position is in bytes, and unknown for a finding about the whole file.
	Position units.Quantity[int64] `json:"position"`
	Problem  string                `json:"problem"`
}

func (r *VerifyReport) add(other VerifyReport) {
	r.Segments, r.Batches, r.Bytes = r.Segments+other.Segments, r.Batches+other.Batches, r.Bytes+other.Bytes
	r.Damage, r.Warnings, r.Unchecked = append(r.Damage, other.Damage...), append(r.Warnings, other.Warnings...), append(r.Unchecked, other.Unchecked...)
}

func (r *VerifyReport) warn(path, problem string) {
	r.Warnings = append(r.Warnings, Finding{File: path, Problem: problem})
}

func (r *VerifyReport) isClean() bool { return len(r.Damage)+len(r.Warnings)+len(r.Unchecked) == 0 }

// Verify checks the checksums, the order of offsets and the indexes in log
// directories or partition directories. It only reads, and a broker may be
// running. An error means that it did not start, or was cancelled.
func Verify(ctx context.Context, dirs []string, options VerifyOptions) (VerifyReport, error) {
	report := VerifyReport{Damage: []Finding{}, Warnings: []Finding{}, Unchecked: []Finding{}}
	census := &verifyCensus{partitions: map[string][]string{}, spans: map[string]verifySpan{}}
	jobs, err := findVerifyJobs(dirs, &report, census)
	if err != nil {
		return VerifyReport{}, err
	}
	// The largest go first, so that no core is left alone with one at the end.
	slices.SortStableFunc(jobs, func(a, b verifyJob) int { return cmp.Compare(b.sizeBytes, a.sizeBytes) })
	pace := &verifyPace{}
	if limit := options.BytesPerSecond; limit > 0 {
		// 20 ms of credit make up for sleeping too long; more would become a burst after a stall.
		pace.limiter = rate.NewLimiter(rate.Limit(limit), int(limit/50)+1)
	}
	defer showVerifyProgress(options.Progress, pace, jobs)()

	workers := cmp.Or(max(0, options.Workers), runtime.GOMAXPROCS(0))
	for pass := 1; len(jobs) > 0; pass++ {
		results := make([]verifyResult, len(jobs))
		parallel.Each(len(jobs), workers, func(at int) {
			if ctx.Err() == nil {
				results[at] = (&verifyWorker{ctx: ctx, pace: pace, job: jobs[at]}).check()
			}
		})
		if ctx.Err() != nil {
			return VerifyReport{}, ctx.Err()
		}
		var again []verifyJob
		for at, job := range jobs {
			result := results[at]
			switch {
			case result.isClean() || !job.live && !result.moved || job.confirms(result):
				report.add(result.VerifyReport)
				if result.span != nil {
					census.spans[job.path()] = *result.span
				}
			case pass == verifyPasses:
				report.Unchecked = append(report.Unchecked, Finding{File: job.path(), Problem: "it changed each time it was read: run this again"})
			default:
				job.earlier = &result
				again = append(again, job)
			}
		}
		if jobs = again; len(jobs) > 0 {
			sleepUnlessDone(ctx, verifyPause)
			jobs = relistVerifyJobs(jobs)
		}
	}
	report.add(census.take(ctx))
	if ctx.Err() != nil {
		return VerifyReport{}, ctx.Err()
	}
	for _, findings := range [][]Finding{report.Damage, report.Warnings, report.Unchecked} {
		slices.SortStableFunc(findings, func(a, b Finding) int {
			return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Position.Or(-1), b.Position.Or(-1)))
		})
	}
	return report, nil
}

// confirms reports whether a second reading found the same. Damage stays where it is; a race with the broker does not.
func (j verifyJob) confirms(result verifyResult) bool {
	if j.earlier == nil {
		return false
	}
	samePlace := func(a, b Finding) bool { return a.File == b.File && a.Position == b.Position }
	return slices.EqualFunc(j.earlier.Damage, result.Damage, samePlace) &&
		slices.EqualFunc(j.earlier.Warnings, result.Warnings, samePlace) && slices.EqualFunc(j.earlier.Unchecked, result.Unchecked, samePlace)
}

func showVerifyProgress(show func(doneBytes, totalBytes int64), pace *verifyPace, jobs []verifyJob) (stop func()) {
	if show == nil {
		return func() {}
	}
	var totalBytes int64
	for _, job := range jobs {
		totalBytes += job.sizeBytes
	}
	done := make(chan struct{})
	go func() {
		for ticks := time.Tick(verifyProgressEvery); ; {
			select {
			case <-ticks:
				show(min(pace.readBytes.Load(), totalBytes), totalBytes)
			case <-done:
				return
			}
		}
	}()
	// The send waits for a call in progress.
	return func() { done <- struct{}{} }
}

// verifyPace counts the bytes that all workers read, and holds them to a rate.
type verifyPace struct {
	readBytes atomic.Int64
	// limiter is nil if there is no rate.
	limiter *rate.Limiter
}

func (p *verifyPace) spend(ctx context.Context, bytes int) {
	p.readBytes.Add(int64(bytes))
	for ; p.limiter != nil && bytes > 0 && ctx.Err() == nil; bytes -= p.limiter.Burst() {
		sleepUnlessDone(ctx, p.limiter.ReserveN(time.Now(), min(bytes, p.limiter.Burst())).Delay())
	}
}

func sleepUnlessDone(ctx context.Context, wait time.Duration) {
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
