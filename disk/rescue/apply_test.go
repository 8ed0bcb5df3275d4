//go:build linux || darwin

package rescue

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/retaind/retaind/disk/internal/dirlock"
)

// busyRig has something of every kind, and a request that stops short of all that could go.
func busyRig(t *testing.T, move bool) (*rig, Request) {
	r := ordersRig(t)
	r.commit("billing", "orders", 50, 0)
	r.write(fileName("orders-0", 0, ".log.deleted"), []byte("x"))
	for _, mark := range []string{"-delete", "-stray"} {
		r.write(fileName("gone-0."+hexID+mark, 0, ".log"), []byte("x"))
		r.write("gone-0."+hexID+mark+"/partition.metadata", []byte("x"))
	}
	request := Request{FreeBytes: everything, Topics: orders, Strays: true}
	all, err := r.run(request, nil)
	r.must(err)
	request.FreeBytes, request.Apply = all.FreedBytes-all.Removals[len(all.Removals)-1].Bytes/3, true
	if move {
		request.MoveTo = r.kept
	}
	return r, request
}

// wantLoadable checks what a broker relies on: no gap, and no .log without its indexes.
func (r *rig) wantLoadable(original map[string]string, move bool) {
	r.t.Helper()
	files, _ := r.tree(r.dir)
	kept, _ := r.tree(r.kept)
	started := false
	for base := int64(0); base <= 40; base += recordsPerSegment {
		_, hasLog := files[fileName("orders-0", base, ".log")]
		started = started || hasLog || base == 40
		for _, ext := range []string{".log", ".index", ".timeindex"} {
			name, where := fileName("orders-0", base, ext), map[bool]map[string]string{true: files, false: kept}[started]
			if data, ok := where[name]; (started || move) && (!ok || data != original[name]) {
				r.t.Fatalf("%s is lost", name)
			}
		}
	}
}

func TestEveryStepMayFailOrBeTheLast(t *testing.T) {
	for name, test := range map[string]struct{ move, killed bool }{
		"delete fails": {false, false}, "delete is killed": {false, true}, "move fails": {true, false}, "move is killed": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			whole, request := busyRig(t, test.move)
			steps := 0
			_, err := whole.run(request, func(string, string) error { steps++; return nil })
			whole.must(err)
			wantFiles, _ := whole.tree(whole.dir)
			wantKept, _ := whole.tree(whole.kept)
			if _, ok := wantFiles[fileName("orders-0", 30, ".log")]; !ok || steps < 20 {
				t.Fatalf("%d steps leave %v", steps, maps.Keys(wantFiles))
			}
			for stop := range steps {
				r, request := busyRig(t, test.move)
				original, _ := r.tree(r.dir)
				step := -1
				// A killed process does nothing more, not even its clean-up.
				_, err := r.run(request, func(action, path string) error {
					if step++; step == stop && action == "copy" {
						r.must(os.WriteFile(path, []byte("half"), 0o644))
					}
					if step == stop || step > stop && test.killed {
						return syscall.EIO
					}
					return nil
				})
				if !errors.Is(err, syscall.EIO) && stop < steps-1 {
					t.Fatalf("step %d failed, and the rescue gave %v", stop, err)
				}
				r.wantLoadable(original, test.move)
				report, err := r.run(request, nil)
				files, _ := r.tree(r.dir)
				kept, _ := r.tree(r.kept)
				if err != nil || report.ShortfallBytes > 0 || !maps.Equal(files, wantFiles) || !maps.Equal(kept, wantKept) {
					t.Fatalf("after a stop at step %d a second run ends otherwise: %v\n%+v", stop, err, report)
				}
			}
		})
	}
}

func TestTheLockIsHeldThroughoutAndRespected(t *testing.T) {
	r, request := busyRig(t, false)
	original, _ := r.tree(r.dir)
	other := t.TempDir()
	for dir, want := range map[string]string{r.dir: "is in use", other: "still running"} {
		lock, err := dirlock.Acquire(dir)
		r.must(err)
		request.BrokerDirs = []string{other}
		_, err = r.run(request, nil)
		wantText(t, err, want)
		lock.Close()
	}
	r.must(os.Remove(filepath.Join(r.dir, ".lock")))
	plan := request
	plan.Apply = false
	_, err := r.run(plan, func(action, path string) error { return errors.New("a plan did " + action + " " + path) })
	if files, _ := r.tree(r.dir); err != nil || !maps.Equal(files, original) {
		t.Fatalf("files changed without a lock: %v", err)
	}
	_, err = r.run(request, func(action, path string) error {
		if held, _ := dirlock.Held(r.dir); !held && action != "lock" {
			t.Errorf("%s %s without the lock", action, path)
		}
		return nil
	})
	if _, statErr := os.Stat(filepath.Join(r.dir, ".lock")); err != nil || statErr == nil {
		t.Errorf("the lock file stays, or: %v", err)
	}
}

func TestADiskWithNoRoomForTheLockFile(t *testing.T) {
	for _, brokerWins := range []bool{false, true} {
		r, request := busyRig(t, false)
		removed := 0
		_, err := r.run(request, func(action, _ string) error {
			switch {
			case action == "lock" && removed == 0:
				return syscall.ENOSPC
			case action == "lock" && brokerWins:
				return dirlock.ErrHeld
			case action == "remove":
				removed++
			}
			return nil
		})
		if errors.Is(err, dirlock.ErrHeld) != brokerWins || (removed == 1) != brokerWins {
			t.Errorf("with a broker %v: %d files went, and: %v", brokerWins, removed, err)
		}
	}
}

func TestRootLeavesNothingOfItsOwn(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	r, request := busyRig(t, true)
	r.write(".lock", nil) // as a run that was killed at once leaves it
	r.must(os.Chown(filepath.Join(r.dir, "meta.properties"), 4242, 4242))
	_, err := r.run(request, nil)
	r.must(err)
	r.must(filepath.Walk(filepath.Dir(r.dir), func(path string, info fs.FileInfo, err error) error {
		if (strings.HasPrefix(path, r.kept+"/") || info.Name() == ".lock") && ownerOf(info) != (owner{4242, 4242}) {
			t.Errorf("%s belongs to %v", path, ownerOf(info))
		}
		return err
	}))
}

func TestBadDestinations(t *testing.T) {
	r, request := busyRig(t, true)
	r.write("../kept/"+fileName("orders-0", 0, ".log"), []byte("another broker's"))
	original, _ := r.tree(r.dir)
	for destination, want := range map[string]string{
		filepath.Join(r.kept, "absent"): "create it first", filepath.Join(r.dir, "orders-0"): "is in the log dir", t.TempDir(): "same filesystem", r.kept: "with other bytes",
	} {
		request.MoveTo = destination
		_, err := r.run(request, nil)
		wantText(t, err, want)
		r.wantLoadable(original, true)
	}
}

func TestALinkAtTheDestinationIsNoCopy(t *testing.T) {
	for name, link := range map[string]func(from, to string) error{"symbolic": os.Symlink, "same file": os.Link} {
		t.Run(name, func(t *testing.T) {
			r, request := busyRig(t, true)
			oldest := fileName("orders-0", 0, ".log")
			r.must(os.Mkdir(filepath.Join(r.kept, "orders-0"), 0o755))
			r.must(link(filepath.Join(r.dir, oldest), filepath.Join(r.kept, oldest)))
			_, err := r.run(request, nil)
			wantText(t, err, "is no copy")
			if _, err := os.Stat(filepath.Join(r.dir, oldest)); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestACopyThatIsThereIsSyncedBeforeTheOriginalGoes(t *testing.T) {
	r, request := busyRig(t, true)
	original, _ := r.tree(r.dir)
	oldest, synced := fileName("orders-0", 0, ".log"), false
	r.write("../kept/"+oldest, []byte(original[oldest]))
	_, err := r.run(request, func(action, path string) error {
		synced = synced || action == "sync" && path == filepath.Join(r.kept, oldest)
		if action == "remove" && path == filepath.Join(r.dir, oldest) && !synced {
			t.Error("the original goes while its copy may be only in the page cache")
		}
		return nil
	})
	r.must(err)
}

// "Remove the .lock" is the usual advice for a broker that cannot get it.
func TestALockFileThatSomebodyRemoves(t *testing.T) {
	for _, brokerStarts := range []bool{false, true} {
		r, request := busyRig(t, false)
		removed := 0
		_, err := r.run(request, func(action, _ string) error {
			if action != "remove" {
				return nil
			}
			if held, _ := dirlock.Held(r.dir); !held {
				t.Error("a file goes without the lock")
			}
			if removed++; removed == 1 {
				r.must(os.Remove(filepath.Join(r.dir, ".lock")))
				if brokerStarts {
					lock, err := dirlock.Acquire(r.dir)
					r.must(err)
					t.Cleanup(func() { lock.Close() })
				}
			}
			return nil
		})
		held, _ := dirlock.Held(r.dir)
		if errors.Is(err, dirlock.ErrHeld) != brokerStarts || (removed == 1) != brokerStarts || held != brokerStarts {
			t.Errorf("with a broker %v: %d files went, the lock is held %v, and: %v", brokerStarts, removed, held, err)
		}
	}
}

func TestALockFileThatIsALinkIsRefused(t *testing.T) {
	r, request := busyRig(t, false)
	target := filepath.Join(r.kept, "elsewhere")
	r.must(os.Symlink(target, filepath.Join(r.dir, ".lock")))
	_, err := r.run(request, nil)
	wantText(t, err, "not a plain file")
	if _, err := os.Stat(target); err == nil {
		t.Error("a file was made through the link")
	}
}

func TestTheBrokersUserIsWhoWroteItsCheckpoint(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	r := ordersRig(t)
	r.must(os.Chown(r.dir, 1000, 4242))
	r.must(os.Chown(filepath.Join(r.dir, "replication-offset-checkpoint"), 4242, 4242))
	broker, err := identify(Request{LogDir: r.dir})
	if r.must(err); broker.owner != (owner{4242, 4242}) {
		t.Errorf("the broker's user is %v", broker.owner)
	}
}
