package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/retaind/retaind/policy/units"
)

// checkConfigTarget fails if path may not be written.
func checkConfigTarget(path string, replace bool) error {
	if _, err := os.Lstat(path); err != nil {
		return nil //nolint:nilerr // writing reports any other cause
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: name one with --config FILE", units.Text(path))
	}
	if !replace {
		return fmt.Errorf("%s exists: give --force to replace it, --config FILE to write elsewhere, or --dry-run to only look", units.Text(path))
	}
	return nil
}

// saveConfig returns where it has kept a file that it replaced.
func saveConfig(path, text string, replace bool) (backup string, err error) {
	if err := checkConfigTarget(path, replace); err != nil {
		return "", err
	}
	backup, err = writeKeepingOld(path, text, replace)
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w: run this as root, or choose another place with --config FILE", err)
	}
	return backup, err
}

func writeKeepingOld(path, text string, replace bool) (backup string, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	if err := createNew(path, []byte(text), 0o644); !replace || !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	old, err := os.ReadFile(path)
	if err != nil || string(old) == text {
		return "", err
	}
	// No earlier copy is lost either. A config may hold a webhook's secret.
	for number := 1; ; number++ {
		backup = fmt.Sprintf("%s.old%d", path, number)
		if err := createNew(backup, old, 0o600); err == nil {
			break
		} else if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	// In place, so that the owner and mode that the package gave it stay.
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		return backup, fmt.Errorf("%w; the old config is in %s", err, units.Text(backup))
	}
	return backup, nil
}

func createNew(path string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		os.Remove(path)
	}
	return err
}
