// Package disk scans a Kafka broker's log directories while the broker runs.
//
// It never writes, locks or maps anything there, and keeps no file open
// between scans: an open file would keep a deleted segment's space in use.
package disk

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retaind/retaind/policy/model"
)

// Scanner reads log directories, and remembers enough that a later scan reads
// only what has changed. It is safe for concurrent use.
type Scanner struct {
	dirs    []*guardedDir
	timeout time.Duration
}

// readerOffsets are ascending and distinct for each partition.
type readerOffsets map[model.TopicPartition][]int64

// guardedDir lets one scan at a time into a directory. No call into a hung
// disk can be cancelled, so more scans would only pile up threads.
type guardedDir struct {
	dir       *logDir
	busy      chan struct{}
	busySince atomic.Pointer[time.Time]
}

type scanResult struct {
	model.LogDir
	// identity tells whether two paths are one directory. It is nil with a Problem.
	identity fs.FileInfo
}

// NewScanner returns a scanner that waits for each directory no longer than
// timeout. With a timeout of 0 only the context ends the wait.
func NewScanner(logDirs []string, timeout time.Duration) *Scanner {
	scanner := &Scanner{timeout: timeout}
	for _, path := range logDirs {
		scanner.dirs = append(scanner.dirs, &guardedDir{dir: newLogDir(path), busy: make(chan struct{}, 1)})
	}
	return scanner
}

// Scan returns an entry for each log directory, in the order given, with its
// replicas sorted by topic and partition. A directory that is unreadable or
// too slow has only a Problem. One that was already named under another path
// has only its Filesystem and a warning, so that nothing counts twice.
//
// Each distinct offset in positions gets a Place in the partition's replicas,
// in ascending order, unless it cannot be read. An offset below the first
// segment is placed at that segment's start.
func (s *Scanner) Scan(ctx context.Context, positions map[model.TopicPartition][]int64) []model.LogDir {
	// A copy, also because the scan of a hung directory outlives this call.
	offsets := make(readerOffsets, len(positions))
	for partition, asked := range positions {
		sorted := slices.Clone(asked)
		slices.Sort(sorted)
		offsets[partition] = slices.Compact(sorted)
	}
	results := make([]scanResult, len(s.dirs))
	var scans sync.WaitGroup
	for at, dir := range s.dirs {
		scans.Go(func() { results[at] = dir.scan(ctx, s.timeout, offsets) })
	}
	scans.Wait()
	return countOnce(results)
}

func (g *guardedDir) scan(ctx context.Context, timeout time.Duration, offsets readerOffsets) scanResult {
	var expired <-chan time.Time
	if timeout > 0 {
		if since := g.busySince.Load(); since != nil && time.Since(*since) >= timeout {
			return g.overdue(time.Since(*since))
		}
		timer := time.NewTimer(timeout)
		defer timer.Stop()
		expired = timer.C
	}
	done := make(chan scanResult, 1)
	enter := g.busy
	for {
		select {
		case enter <- struct{}{}:
			enter = nil
			g.busySince.Store(new(time.Now()))
			// It runs on past the timeout, so that a slow first scan makes the next one quick.
			go func() {
				result := g.dir.scan(ctx, offsets)
				g.busySince.Store(nil)
				<-g.busy
				done <- result
			}()
		case result := <-done:
			return result
		case <-expired:
			return g.overdue(timeout)
		case <-ctx.Done():
			return g.dir.failed(describe(ctx.Err()))
		}
	}
}

func (g *guardedDir) overdue(waited time.Duration) scanResult {
	return g.dir.failed(fmt.Sprintf(
		"the scan has not finished after %s; if this lasts, check the disk and its mount, and the kernel log for I/O errors",
		waited.Round(time.Millisecond)))
}

func countOnce(results []scanResult) []model.LogDir {
	dirs := make([]model.LogDir, len(results))
	for at, result := range results {
		dirs[at] = result.LogDir
		first := slices.IndexFunc(results[:at], func(other scanResult) bool { return os.SameFile(other.identity, result.identity) })
		if first >= 0 {
			dirs[at] = model.LogDir{Path: result.Path, Filesystem: result.Filesystem, Warnings: []string{
				fmt.Sprintf("%s is the same directory as %s and counts once; name only one of them", result.Path, results[first].Path),
			}}
		}
	}
	return dirs
}
