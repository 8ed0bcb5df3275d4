package main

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
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/units"
)

// The story's clock is the daemon's cycle, with one batch of records in each,
// and the topics are limited by size. So a busy machine slows all of it alike,
// and the daemon always has eight cycles between its cue and the first deletion.
const (
	demoRetentionBytes = 1 << 20
	demoRecordBytes    = 1 << 10
	demoBatchRecords   = 32
	demoWarmUpBatches  = 8
	// demoStallBatches is half as much again as a topic keeps.
	demoStallBatches = 3 * demoRetentionBytes / (2 * demoBatchRecords * demoRecordBytes)
	// demoEncoreStallBatches leaves time to click through the page.
	demoEncoreStallBatches = 3 * demoStallBatches

	// demoNeedsBytes is about twice the most that the demo keeps.
	demoNeedsBytes = 16 << 20
	demoDirAdvice  = "set TMPDIR to a writable directory with room"

	demoPollInterval = 10 * time.Millisecond
	// demoPatience and demoPatienceCycles end a wait for something that is broken, not slow.
	demoPatience       = time.Minute
	demoPatienceCycles = 120
)

// demoTwin is one of the two topics, with its clients.
type demoTwin struct {
	topic, group string
	stream       *agent.DemoStream
}

// demoStory drives the clients. It never tells the daemon or the log what to do.
type demoStory struct {
	demoNarrator
	rules              string
	guarded, unguarded demoTwin
	// stay goes on after the verdict, and concluded is true once that was good.
	stay, concluded bool

	daemon *agent.Agent
	// report is the daemon's latest, and cycles counts those in which it saw everything.
	report policy.Report
	cycles int64
}

func newDemoStory(out io.Writer, layout render.Demo, rules string) *demoStory {
	return &demoStory{
		demoNarrator: demoNarrator{out: out, layout: layout}, rules: rules,
		guarded: demoTwin{topic: "guarded", group: "billing"}, unguarded: demoTwin{topic: "unguarded", group: "shipping"},
	}
}

func (s *demoStory) twins() []*demoTwin { return []*demoTwin{&s.guarded, &s.unguarded} }

func (s *demoStory) play(ctx context.Context, daemon *agent.Agent, config *agent.Config) (err error) {
	s.daemon = daemon
	s.follow(config.StateDir)
	if err := s.checkRoom(ctx); err != nil {
		return err
	}
	for _, twin := range s.twins() {
		twin.stream, err = agent.OpenDemoStream(agent.DemoOptions{
			Bootstrap: config.Bootstrap[0], Topic: twin.topic, Group: twin.group, RetentionBytes: demoRetentionBytes, RecordBytes: demoRecordBytes,
		})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, twin.stream.Close()) }()
	}
	s.print(s.layout.Opening(render.DemoStage{
		Guarded: s.side(&s.guarded), Unguarded: s.side(&s.unguarded), RetentionBytes: demoRetentionBytes,
		Rules: s.rules, KafkaAddress: config.Bootstrap[0], HTTPAddress: config.Listen,
	}))
	for _, act := range []func(context.Context) error{s.warmUp, s.stall, s.resume, s.windDown} {
		if err := act(ctx); err != nil {
			return err
		}
	}
	if s.stay {
		return s.encore(ctx, config.Listen)
	}
	return nil
}

// encore gives the verdict, and then keeps the page worth watching until ctx ends.
func (s *demoStory) encore(ctx context.Context, httpAddress string) error {
	if err := s.conclude(); err != nil {
		return err
	}
	s.concluded = true
	if s.print(s.layout.Staying(httpAddress)); s.printErr != nil {
		return s.printErr
	}
	s.silent = true
	stall := func(ctx context.Context) error { return s.stallFor(ctx, demoEncoreStallBatches) }
	for {
		for _, act := range []func(context.Context) error{stall, s.resume, s.windDown} {
			if err := act(ctx); err != nil {
				return err
			}
		}
	}
}

func (s *demoStory) checkRoom(ctx context.Context) error {
	if err := s.nextCycle(ctx); err != nil {
		return err
	}
	for _, disk := range s.report.Disks {
		if freeBytes := disk.FreeBytes.Or(demoNeedsBytes); freeBytes < demoNeedsBytes {
			return fmt.Errorf("the demo needs %s of disk, and only %s is free: %s", units.FormatBytes(demoNeedsBytes), units.FormatBytes(freeBytes), demoDirAdvice)
		}
	}
	return nil
}

func (s *demoStory) warmUp(ctx context.Context) error {
	if err := s.onBoth((*agent.DemoStream).StartConsumer); err != nil {
		return err
	}
	s.announce("START", "Records flow into both topics, and both consumers read them.")
	for range demoWarmUpBatches {
		if err := s.writeAndRead(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *demoStory) stall(ctx context.Context) error { return s.stallFor(ctx, demoStallBatches) }

func (s *demoStory) stallFor(ctx context.Context, batches int) error {
	if err := s.onBoth((*agent.DemoStream).StopConsumer); err != nil {
		return err
	}
	s.announce("STALL", "Both consumers stop, as after a bad deploy. Writes go on.")
	for range batches {
		if err := s.write(); err != nil {
			return err
		}
		if err := s.watch(ctx); err != nil {
			return err
		}
	}
	return nil
}

// resume holds the producers back. A deletion between the daemon's last look
// and a consumer's return would make their two counts of the loss differ.
func (s *demoStory) resume(ctx context.Context) error {
	if err := s.settle(ctx); err != nil {
		return err
	}
	if err := s.onBoth((*agent.DemoStream).StartConsumer); err != nil {
		return err
	}
	s.announce("RESUME", "Both consumers come back, and read all that is left.")
	return s.catchUp(ctx)
}

func (s *demoStory) windDown(ctx context.Context) error {
	return demoRepeat(ctx, "the hold to be released", s.writeAndRead, func() bool { return len(s.report.Holds) == 0 })
}

func (s *demoStory) write() error {
	return s.onBoth(func(stream *agent.DemoStream) error { return stream.Produce(demoBatchRecords) })
}

// writeAndRead keeps a busy machine from adding a stall of its own.
func (s *demoStory) writeAndRead(ctx context.Context) error {
	if err := s.write(); err != nil {
		return err
	}
	return s.catchUp(ctx)
}

// catchUp waits until the consumers have read everything, and the daemon has seen their commits.
func (s *demoStory) catchUp(ctx context.Context) error {
	return demoRepeat(ctx, "the consumers to catch up", s.watch, func() bool {
		return !slices.ContainsFunc(s.twins(), func(twin *demoTwin) bool {
			tally := twin.stream.Tally()
			return tally.Waiting() > 0 || s.reader(twin).Offset.Or(-1) < tally.Written
		})
	})
}

// settle waits until the log has deleted what is due, and the daemon has had a whole look since.
func (s *demoStory) settle(ctx context.Context) error {
	quietCycles := 0
	return demoRepeat(ctx, "the log's retention check", s.watch, func() bool {
		if quietCycles++; slices.ContainsFunc(s.report.Disks, func(disk policy.Disk) bool { return disk.DeletableBytes > 0 }) {
			quietCycles = 0
		}
		return quietCycles >= 2
	})
}

func demoRepeat(ctx context.Context, waitingFor string, step func(context.Context) error, done func() bool) error {
	for range demoPatienceCycles {
		if err := step(ctx); err != nil || done() {
			return err
		}
	}
	return fmt.Errorf("the demo waited %d cycles for %s", demoPatienceCycles, waitingFor)
}

// watch tells what the daemon's next cycle finds.
func (s *demoStory) watch(ctx context.Context) error {
	if err := s.nextCycle(ctx); err != nil {
		return err
	}
	return s.narrate(ctx, s.reader(&s.guarded), s.reader(&s.unguarded))
}

func (s *demoStory) nextCycle(ctx context.Context) error {
	deadline := time.After(demoPatience)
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
				units.FormatDuration(demoPatience), cmp.Or(strings.Join(report.Unknown, "; "), "it does not answer"))
		case <-time.After(demoPollInterval):
		}
	}
}

func (s *demoStory) onBoth(do func(*agent.DemoStream) error) error {
	if err := do(s.guarded.stream); err != nil {
		return err
	}
	return do(s.unguarded.stream)
}

// reader is unknown until the group's first commit.
func (s *demoStory) reader(twin *demoTwin) policy.Reader {
	for _, reader := range s.report.Readers {
		if reader.Name == twin.group && reader.Topic == twin.topic {
			return reader
		}
	}
	return policy.Reader{Name: twin.group, State: policy.StateUnknown}
}

func (s *demoStory) side(twin *demoTwin) render.DemoSide {
	tally := twin.stream.Tally()
	side := render.DemoSide{Topic: twin.topic, Group: twin.group, Written: tally.Written, Read: tally.Read, Lost: tally.Lost}
	for _, loss := range s.report.Losses {
		if loss.Name == twin.group && loss.Topic == twin.topic {
			side.ReportedLost += loss.ToOffset - loss.FromOffset
		}
	}
	return side
}

func (s *demoStory) conclude() error {
	guarded, unguarded := s.side(&s.guarded), s.side(&s.unguarded)
	failures := demoFailures(guarded, unguarded)
	s.print(s.layout.Closing(guarded, unguarded, failures))
	if s.printErr == nil && len(failures) > 0 {
		return errUnhealthy
	}
	return s.printErr
}

// demoFailures says where the outcome is not the one that retaind promises.
func demoFailures(guarded, unguarded render.DemoSide) (failures []string) {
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
