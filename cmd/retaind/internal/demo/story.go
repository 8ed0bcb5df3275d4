// Package demo drives Kafka clients through a stall beside a running daemon, and tells what the daemon does.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/cmd/retaind/internal/render"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// The story's clock is the daemon's cycle, with one batch of records in each,
// and the topics are limited by size. So a busy machine slows all of it alike,
// and the daemon always has eight cycles between its cue and the first deletion.
const (
	RetentionBytes = 1 << 20
	RecordBytes    = 1 << 10
	BatchRecords   = 32
	warmUpBatches  = 8
	// StallBatches is half as much again as a topic keeps.
	StallBatches = 3 * RetentionBytes / (2 * BatchRecords * RecordBytes)
	// encoreStallBatches leaves time to click through the page.
	encoreStallBatches = 3 * StallBatches

	// needsBytes is about twice the most that the demo keeps.
	needsBytes = 16 << 20
	DirAdvice  = "set TMPDIR to a writable directory with room"

	pollInterval = 10 * time.Millisecond
	// patience and patienceCycles end a wait for something that is broken, not slow.
	patience       = time.Minute
	patienceCycles = 120
)

// ErrFailed means that the outcome was not the one that retaind promises.
var ErrFailed = errors.New("the demo failed")

// Story drives the clients. It never tells the daemon or the log what to do.
type Story struct {
	narrator
	rules              string
	guarded, unguarded stream
	// Stay goes on after the verdict, and Concluded is true once that was good.
	Stay, Concluded bool

	daemon *agent.Agent
	// report is the daemon's latest, and cycles counts those in which it saw everything.
	report report.Report
	cycles int64
}

// NewStory takes the rules that the daemon runs with, to show them.
func NewStory(out io.Writer, options render.Options, rules string) *Story {
	return &Story{
		narrator: narrator{out: out, page: render.Page{Options: options}}, rules: rules,
		guarded: stream{topic: "guarded", group: "billing"}, unguarded: stream{topic: "unguarded", group: "shipping"},
	}
}

func (s *Story) twins() []*stream { return []*stream{&s.guarded, &s.unguarded} }

// Play creates the two topics, and takes their consumers through the stall.
func (s *Story) Play(ctx context.Context, daemon *agent.Agent, config *agent.Config) (err error) {
	s.daemon = daemon
	s.follow(config.StateDir)
	if err := s.checkRoom(ctx); err != nil {
		return err
	}
	for _, twin := range s.twins() {
		if err := twin.Open(config.Bootstrap[0]); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, twin.Close()) }()
	}
	s.page.DemoOpening(render.DemoStage{
		Guarded: s.side(&s.guarded), Unguarded: s.side(&s.unguarded), RetentionBytes: RetentionBytes,
		Rules: s.rules, KafkaAddress: config.Bootstrap[0], HTTPAddress: config.Listen,
	})
	s.flush()
	if err := s.warmUp(ctx); err != nil {
		return err
	}
	if err := s.stallAndRecover(ctx, StallBatches); err != nil || !s.Stay {
		return err
	}
	return s.encore(ctx, config.Listen)
}

// encore gives the verdict, and then keeps the page worth watching until ctx ends.
func (s *Story) encore(ctx context.Context, httpAddress string) error {
	if err := s.Conclude(); err != nil {
		return err
	}
	s.Concluded = true
	s.page.DemoStaying(httpAddress)
	s.flush()
	if s.printErr != nil {
		return s.printErr
	}
	s.silent = true
	for {
		if err := s.stallAndRecover(ctx, encoreStallBatches); err != nil {
			return err
		}
	}
}

func (s *Story) checkRoom(ctx context.Context) error {
	if err := s.nextCycle(ctx); err != nil {
		return err
	}
	for _, disk := range s.report.Disks {
		if freeBytes := disk.FreeBytes.Or(needsBytes); freeBytes < needsBytes {
			return fmt.Errorf("the demo needs %s of disk, and only %s is free: %s",
				units.FormatBytes(needsBytes), units.FormatBytes(freeBytes), DirAdvice)
		}
	}
	return nil
}

func (s *Story) warmUp(ctx context.Context) error {
	if err := s.onBoth((*stream).StartConsumer); err != nil {
		return err
	}
	s.announce("START", "Records flow into both topics, and both consumers read them.")
	for range warmUpBatches {
		if err := s.writeAndRead(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *Story) stallAndRecover(ctx context.Context, batches int) error {
	if err := s.onBoth((*stream).StopConsumer); err != nil {
		return err
	}
	s.announce("STALL", "Both consumers stop, as after a bad deploy. Writes go on.")
	for range batches {
		if err := s.onBoth((*stream).Produce); err != nil {
			return err
		}
		if err := s.watch(ctx); err != nil {
			return err
		}
	}
	if err := s.resume(ctx); err != nil {
		return err
	}
	return repeat(ctx, "the hold to be released", s.writeAndRead, func() bool { return len(s.report.Holds) == 0 })
}

// resume holds the producers back. A deletion between the daemon's last look
// and a consumer's return would make their two counts of the loss differ.
func (s *Story) resume(ctx context.Context) error {
	if err := s.settle(ctx); err != nil {
		return err
	}
	if err := s.onBoth((*stream).StartConsumer); err != nil {
		return err
	}
	s.announce("RESUME", "Both consumers come back, and read all that is left.")
	return s.catchUp(ctx)
}

// writeAndRead keeps a busy machine from adding a stall of its own.
func (s *Story) writeAndRead(ctx context.Context) error {
	if err := s.onBoth((*stream).Produce); err != nil {
		return err
	}
	return s.catchUp(ctx)
}

// catchUp waits until the consumers have read everything, and the daemon has seen their commits.
func (s *Story) catchUp(ctx context.Context) error {
	return repeat(ctx, "the consumers to catch up", s.watch, func() bool {
		return !slices.ContainsFunc(s.twins(), func(twin *stream) bool {
			tally := twin.Tally()
			return tally.Waiting() > 0 || s.reader(twin).Offset.Or(-1) < tally.Written
		})
	})
}

// settle waits until the log has deleted what is due, and the daemon has had a whole look since.
func (s *Story) settle(ctx context.Context) error {
	quietCycles := 0
	return repeat(ctx, "the log's retention check", s.watch, func() bool {
		quietCycles++
		if slices.ContainsFunc(s.report.Disks, func(disk report.Disk) bool { return disk.DeletableBytes > 0 }) {
			quietCycles = 0
		}
		return quietCycles >= 2
	})
}

func repeat(ctx context.Context, waitingFor string, step func(context.Context) error, done func() bool) error {
	for range patienceCycles {
		err := step(ctx)
		if err != nil || done() {
			return err
		}
	}
	return fmt.Errorf("the demo waited %d cycles for %s", patienceCycles, waitingFor)
}

// watch tells what the daemon's next cycle finds.
func (s *Story) watch(ctx context.Context) error {
	if err := s.nextCycle(ctx); err != nil {
		return err
	}
	return s.narrate(ctx, s.reader(&s.guarded), s.reader(&s.unguarded))
}

func (s *Story) nextCycle(ctx context.Context) error {
	deadline := time.After(patience)
	for {
		report, ok := s.daemon.Report()
		if ok && report.Complete {
			if cycles := report.Agent.Cycles - report.Agent.IncompleteCycles; cycles > s.cycles {
				s.report, s.cycles = report, cycles
				return nil
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			return fmt.Errorf("the daemon has had no complete look for %s: %s",
				units.FormatDuration(patience), cmp.Or(strings.Join(report.Unknown, "; "), "it does not answer"))
		case <-time.After(pollInterval):
		}
	}
}

func (s *Story) onBoth(do func(*stream) error) error {
	if err := do(&s.guarded); err != nil {
		return err
	}
	return do(&s.unguarded)
}

// reader is unknown until the group's first commit.
func (s *Story) reader(twin *stream) report.Reader {
	for _, reader := range s.report.Readers {
		if reader.Name == twin.group && reader.Topic == twin.topic {
			return reader
		}
	}
	return report.Reader{Name: twin.group, State: report.StateUnknown}
}

func (s *Story) side(twin *stream) render.DemoSide {
	tally := twin.Tally()
	side := render.DemoSide{Topic: twin.topic, Group: twin.group, Written: tally.Written, Read: tally.Read, Lost: tally.Lost}
	for _, loss := range s.report.Losses {
		if loss.Name == twin.group && loss.Topic == twin.topic {
			side.ReportedLost += loss.ToOffset - loss.FromOffset
		}
	}
	return side
}

// Conclude prints the verdict.
func (s *Story) Conclude() error {
	guarded, unguarded := s.side(&s.guarded), s.side(&s.unguarded)
	failures := brokenPromises(guarded, unguarded)
	s.page.DemoClosing(guarded, unguarded, failures)
	s.flush()
	if s.printErr == nil && len(failures) > 0 {
		return ErrFailed
	}
	return s.printErr
}

// brokenPromises says where the outcome is not the one that retaind promises.
func brokenPromises(guarded, unguarded render.DemoSide) (failures []string) {
	if guarded.Lost > 0 {
		failures = append(failures, fmt.Sprintf("%s was to be protected, and lost %d of its records.", guarded.Group, guarded.Lost))
	}
	if unguarded.Lost == 0 {
		failures = append(failures, unguarded.Group+" lost nothing without a rule, so this run proves nothing.")
	}
	for _, side := range []render.DemoSide{guarded, unguarded} {
		if side.Lost != side.ReportedLost {
			failures = append(failures, fmt.Sprintf("%s counted %d lost, but retaind reported %d.", side.Group, side.Lost, side.ReportedLost))
		}
	}
	return failures
}
