package engine

import (
	"fmt"
	"maps"
	"syscall"
	"testing"

	"github.com/retaind/retaind/disk/internal/faultfs"
)

var losses = []faultfs.Loss{faultfs.LoseNothing, faultfs.LoseAll, faultfs.LoseSome}

// runWorkload retries a step that fails, after a restart if need be. failed runs after each failure.
func runWorkload(r *rig, all promises, failed func()) {
	if r.tryStart() != nil {
		r.start()
	}
	for _, step := range workload() {
		step.before(all)
		for attempt := 0; ; attempt++ {
			err := step.run(r, all)
			if err == nil {
				break
			}
			if attempt == 2 {
				r.t.Fatalf("%s keeps failing: %v", step.name, err)
			}
			failed()
			if r.Store == nil || attempt == 1 {
				if r.Store != nil {
					_ = r.Close() // it repeats a failed sync's error
				}
				r.start()
			} else if r.closed.Load() {
				r.start()
			}
		}
		step.after(all)
	}
}

// image is what a crash has left, and what was promised at the time.
type image struct {
	disk     *faultfs.FS
	loss     faultfs.Loss
	promises promises
	story    string
}

func (i image) check(t *testing.T) {
	t.Helper()
	r := unopened(t, i.disk)
	err := r.tryStart()
	i.disk.Before = nil
	if err == nil {
		err = i.promises.check(r, i.loss)
	}
	if err != nil {
		t.Fatalf("%s: %v\n%s", i.story, err, &r.logged)
	}
}

// crashes takes an image for each kind of loss before every change to the disk.
func (i image) crashes(kinds []faultfs.Loss, seed *uint64, take func(image)) func(faultfs.Op) error {
	return func(op faultfs.Op) error {
		for _, loss := range kinds {
			if *seed++; op.Changes {
				story := fmt.Sprintf("%s%s before %s %s (seed %d); ", i.story, loss, op.Name, op.Path, *seed)
				take(image{i.disk.Crash(loss, *seed), max(loss, i.loss), maps.Clone(i.promises), story})
			}
		}
		return nil
	}
}

func TestCrashAtEachOperation(t *testing.T) {
	t.Parallel()
	r, seed := unopened(t, faultfs.New()), uint64(0)
	var images []image
	live := image{disk: r.disk, promises: promises{}}
	r.disk.Before = live.crashes(losses, &seed, func(i image) { images = append(images, i) })
	runWorkload(r, live.promises, func() { t.Fatal("a step failed with no fault") })
	if records, _ := readAll(r.Topics()[0].Partitions()[0]); len(records) > 10 || records[0].key != "kept" {
		t.Fatalf("the workload did not compact: %v", records)
	}

	// Recovery is crashed too, at each of its changes, with one kind of loss per image.
	var again int
	for at, first := range images {
		var seconds []image
		first.disk.Before = first.crashes(losses[at/len(losses)%len(losses):][:1], &seed, func(i image) { seconds = append(seconds, i) })
		first.check(t)
		for _, second := range seconds {
			second.check(t)
		}
		again += len(seconds)
	}
	t.Logf("%d crashes, and %d more during their recovery", len(images), again)
}

// failOnce fails the operation with the given number, and describes it.
func failOnce(number int, story *string) func(faultfs.Op) error {
	return func(op faultfs.Op) error {
		if number--; number != -1 {
			return nil
		}
		*story = fmt.Sprintf("failed %s %s", op.Name, op.Path)
		// A full disk takes paths of its own, through the reserve.
		if op.Name == "write" && len(op.Path)%2 == 0 {
			return syscall.ENOSPC
		}
		return syscall.EIO
	}
}

func TestFailureOfEachOperation(t *testing.T) {
	t.Parallel()
	for number := 0; ; number++ {
		r, all, story := unopened(t, faultfs.New()), promises{}, ""
		r.disk.Before = failOnce(number, &story)
		crashNow := func() {
			for _, loss := range losses {
				image{r.disk.Crash(loss, uint64(number)), loss, all, fmt.Sprintf("%s (number %d), then %s", story, number, loss)}.check(t)
			}
		}
		runWorkload(r, all, crashNow)
		if story == "" {
			t.Logf("%d operations", number)
			return
		}
		image{r.disk.Crash(faultfs.LoseAll, 0), faultfs.LoseAll, all, story + ", then power loss at the end"}.check(t)
		if err := all.check(r, faultfs.LoseNothing); err != nil {
			t.Fatalf("%s (number %d): %v", story, number, err)
		}
		must(t, r.Close())
		if open := r.disk.Usage().OpenFiles; open != 0 {
			t.Fatalf("%s (number %d): %d files are still open", story, number, open)
		}
	}
}

func TestFailureOfEachOperationInRecovery(t *testing.T) {
	t.Parallel()
	r, seed := unopened(t, faultfs.New()), uint64(0)
	var images []image
	live := image{disk: r.disk, promises: promises{}}
	r.disk.Before = live.crashes([]faultfs.Loss{faultfs.LoseSome}, &seed, func(i image) { images = append(images, i) })
	runWorkload(r, live.promises, func() {})
	const stride = 17 // every image would take minutes
	for at := 0; at < len(images); at += stride {
		for number := 0; ; number++ {
			attempt, story := images[at], ""
			attempt.disk = attempt.disk.Crash(faultfs.LoseNothing, 0)
			attempt.disk.Before = failOnce(number, &story)
			_ = unopened(t, attempt.disk).tryStart() // whichever way it ends, the next start must work
			if attempt.disk.Before = nil; story == "" {
				break
			}
			attempt.story += story
			attempt.check(t)
		}
	}
}
