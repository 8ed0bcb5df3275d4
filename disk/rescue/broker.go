package rescue

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retaind/retaind/disk/internal/dirlock"
	"github.com/retaind/retaind/disk/internal/vfs"
	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/disk/segment"
)

const (
	metaFile = "meta.properties"
	stopIt   = "stop the broker, and keep systemd or Kubernetes from restarting it, then run this again"
)

// broker is whose directory is being rescued.
type broker struct {
	dir string
	// otherDirs are its other log directories, and that of its metadata log.
	otherDirs []string
	// unseenDirs are those of them that are not here, as in a container that mounts only one.
	unseenDirs []string
	// allDirsKnown is false when nothing lists the broker's directories.
	allDirsKnown bool
	meta         properties.Meta
	owner        owner
}

func identify(request Request) (*broker, error) {
	b := &broker{dir: request.LogDir}
	info, err := os.Stat(b.dir)
	if err != nil {
		return nil, fmt.Errorf("%w; name one of the broker's log.dirs", err)
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory; name one of the broker's log.dirs", b.dir)
	}
	if b.meta, err = properties.LoadMeta(b.dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	b.owner = brokersUser(b.dir, ownerOf(info))
	dirs := slices.Clone(request.BrokerDirs)
	if server := request.Server; server != nil {
		if b.allDirsKnown = len(server.LogDirs) > 0; b.allDirsKnown && !slices.ContainsFunc(server.LogDirs, func(dir string) bool { return isSameDir(dir, b.dir) }) {
			return nil, fmt.Errorf("%s is not in the log.dirs of that server.properties (%s): give this broker's own file, or none", b.dir, strings.Join(server.LogDirs, ", "))
		}
		dirs = append(append(dirs, server.LogDirs...), server.MetadataLogDir)
		if b.meta.BrokerID.IsUnknown() {
			b.meta.BrokerID = server.BrokerID
		}
	}
	for _, dir := range dirs {
		if dir != "" && !slices.ContainsFunc(b.dirs(), func(seen string) bool { return isSameDir(seen, dir) }) {
			b.otherDirs = append(b.otherDirs, dir)
			if entries, err := os.ReadDir(dir); errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
				b.unseenDirs = append(b.unseenDirs, dir)
			}
		}
	}
	return b, nil
}

// brokersUser trusts a file that the broker keeps replacing over the directory, which may be root's or an administrator's.
func brokersUser(dir string, dirOwner owner) owner {
	if info, err := os.Lstat(filepath.Join(dir, segment.HighWatermarkFile)); err == nil && ownerOf(info).uid != 0 {
		return ownerOf(info)
	}
	if dirOwner.uid != 0 {
		return dirOwner
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && ownerOf(info).uid != 0 && (entry.IsDir() || entry.Name() == metaFile) {
			return ownerOf(info)
		}
	}
	return dirOwner
}

func (b *broker) dirs() []string { return append([]string{b.dir}, b.otherDirs...) }

func isSameDir(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// checkStopped takes no lock, which would abort a broker that is starting. It
// looks at every directory, because a broker unlocks one that has failed and runs on.
func (b *broker) checkStopped() error {
	switch held, err := dirlock.Held(b.dir); {
	case err != nil:
		return fmt.Errorf("cannot tell whether the broker runs: %w", err)
	case held:
		return b.inUse()
	}
	return b.checkOtherDirs()
}

func (b *broker) inUse() error {
	return fmt.Errorf("%s is in use: %w; %s", b.dir, dirlock.ErrHeld, stopIt)
}

func (b *broker) checkOtherDirs() error {
	stillRuns := func(dir string) error {
		return fmt.Errorf("the broker is still running: it has let go of %s, but holds the lock of its directory %s; %s", b.dir, dir, stopIt)
	}
	for _, dir := range b.otherDirs {
		switch held, err := dirlock.Held(dir); {
		case err != nil:
			return fmt.Errorf("cannot tell whether the broker runs: %w; run this as the broker's user or as root", err)
		case held:
			return stillRuns(dir)
		}
	}
	if b.allDirsKnown && len(b.unseenDirs) == 0 || b.meta.BrokerID.IsUnknown() {
		return nil
	}
	var siblings []dirlock.Holding
	for _, holding := range dirlock.Holdings() {
		meta, err := properties.LoadMeta(holding.Reach)
		if err != nil || meta.ClusterID != b.meta.ClusterID || meta.BrokerID != b.meta.BrokerID || isSameDir(holding.Reach, b.dir) {
			continue
		}
		if meta.DirectoryID != "" && meta.DirectoryID == b.meta.DirectoryID {
			return nil // ours is a copy of that one
		}
		siblings = append(siblings, holding)
	}
	if len(siblings) > 0 {
		return stillRuns(siblings[0].Dir)
	}
	return nil
}

// guard holds Kafka's lock on the directory.
type guard struct {
	broker *broker
	sys    system
	lock   io.Closer
	// locked is the file that lock is on.
	locked  fs.FileInfo
	created bool
}

func (g *guard) path() string { return filepath.Join(g.broker.dir, dirlock.FileName) }

// isIntact is false once somebody has removed the file, as a broker then locks a new one.
func (g *guard) isIntact() bool {
	now, err := os.Lstat(g.path())
	return err == nil && os.SameFile(now, g.locked)
}

// hold is called before every step. A disk too full for an empty .lock keeps a
// broker out too, so then the lock is taken as soon as a step has made room.
func (g *guard) hold() error {
	if g.lock != nil {
		if g.isIntact() {
			return nil
		}
		g.lock.Close()
		g.lock = nil
	}
	found, statErr := os.Lstat(g.path())
	if statErr == nil && !found.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file, so it is not Kafka's: see that the broker is stopped, and remove it", g.path())
	}
	err := g.sys.change("lock", g.path(), func(string) (err error) {
		if g.lock, err = dirlock.Acquire(g.broker.dir); err == nil {
			g.locked, err = os.Lstat(g.path())
		}
		return err
	})
	switch {
	case errors.Is(err, dirlock.ErrHeld):
		return g.broker.inUse()
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; run this as the broker's user or as root", err)
	case err != nil && (statErr == nil || !vfs.IsFull(err)):
		return fmt.Errorf("lock the log dir: %w", err)
	case err == nil:
		g.created = statErr != nil
		// Also for a file that was there: a run that was killed just here may have left it.
		if err := g.sys.change("chown", g.path(), g.broker.owner.give); err != nil {
			return fmt.Errorf("give the lock file to the broker's user: %w", err)
		}
	}
	return g.broker.checkOtherDirs()
}

// release removes a file of our making while it is still locked, as a broker does.
func (g *guard) release() {
	if g.lock == nil {
		return
	}
	if g.created && g.isIntact() {
		_ = g.sys.change("remove", g.path(), os.Remove) // a broker reuses it
	}
	g.lock.Close()
}
