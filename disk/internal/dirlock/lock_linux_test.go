package dirlock

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLockAgainstJavasKind(t *testing.T) {
	dir := t.TempDir()
	lockAsJava := func() (*os.File, error) {
		file, err := os.OpenFile(filepath.Join(dir, FileName), os.O_RDWR, 0)
		if err != nil {
			t.Fatal(err)
		}
		return file, unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	}
	lock, err := Acquire(dir)
	if err != nil {
		t.Fatal(err)
	}
	// Twice: closing another descriptor must not drop the lock.
	for range 2 {
		file, err := lockAsJava()
		if file.Close(); !errors.Is(err, unix.EAGAIN) {
			t.Fatalf("a broker's lock gave %v", err)
		}
	}
	lock.Close()
	file, err := lockAsJava()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := Acquire(dir); !errors.Is(err, ErrHeld) {
		t.Fatalf("beside a broker we got %v", err)
	}
}
