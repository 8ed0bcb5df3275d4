//go:build linux || darwin

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// stoppedLogDir has an empty partition with one file that Kafka has given up.
func stoppedLogDir(t *testing.T, partition string) (logDir, deleted string) {
	logDir = t.TempDir()
	if err := os.Mkdir(filepath.Join(logDir, partition), 0o755); err != nil {
		t.Fatal(err)
	}
	writeFile(t, filepath.Join(logDir, partition, "00000000000000000007.log"), "")
	return logDir, writeFile(t, filepath.Join(logDir, partition, "00000000000000000000.log.deleted"), "old")
}

func TestRescueRefusesBadArguments(t *testing.T) {
	dir, _ := stoppedLogDir(t, "orders-0")
	foreign := writeFile(t, filepath.Join(t.TempDir(), "server.properties"), "log.dirs="+t.TempDir())
	for want, args := range map[string][]string{
		"name the one log dir":     {"--free", "1GiB"},
		"has no partitions":        {t.TempDir(), "--free", "1GiB"},
		"give --free":              {dir},
		"--free:":                  {dir, "--free", "50G"},
		"more than 0":              {dir, "--free", "0"},
		"without a partition":      {dir, "--free", "1GiB", "--topic", "orders-0"},
		"name its parent":          {filepath.Join(dir, "orders-0"), "--free", "1GiB"},
		"one of the broker's":      {filepath.Join(dir, "absent"), "--free", "1GiB"},
		"is not in the log.dirs":   {dir, "--free", "1GiB", "--server-properties", foreign},
		"--move-to is empty":       {dir, "--free", "1GiB", "--move-to", ""},
		"on the same filesystem a": {dir, "--free", "1GiB", "--move-to", t.TempDir()},
	} {
		retaind(t, append([]string{"rescue"}, args...)...).want(t, exitFailed, want)
	}
}

func TestRescueNeedsApplyAndReportsAShortfall(t *testing.T) {
	dir, deleted := stoppedLogDir(t, "orders\x1b[2J-0")
	plan := retaind(t, "rescue", dir, "--free", "900TiB")
	plan.want(t, exitUnhealthy, "This would free", "short of the 900TiB", "again with --apply")
	if _, err := os.Stat(deleted); err != nil || strings.Contains(plan.stdout, "\x1b") {
		t.Errorf("%v in %q", err, plan.stdout)
	}
	retaind(t, "rescue", dir, "--free", "1", "--apply").want(t, exitOK, "already has")
	retaind(t, "rescue", dir, "--free", "900TiB", "-o", "json").want(t, exitUnhealthy, `"class": "marked_deleted"`, `"losses": []`)
}

func TestVerifyExitStatus(t *testing.T) {
	dir, _ := stoppedLogDir(t, "orders-0")
	retaind(t, "verify", dir, filepath.Join(dir, "orders-0"), "--rate", "1MiB/s").want(t, exitOK, "No damage", "1 segment of 1 partition")
	retaind(t, "verify", t.TempDir()).want(t, exitFailed, "holds no Kafka segments")
	retaind(t, "verify", dir, "--rate", "0").want(t, exitFailed, "--rate")
	if err := os.Mkdir(filepath.Join(dir, "orders-0", "00000000000000000007.index"), 0o755); err != nil {
		t.Fatal(err)
	}
	retaind(t, "verify", dir).want(t, exitFailed, "not everything could be checked")
	log := writeFile(t, filepath.Join(dir, "orders-0", "00000000000000000007.log"), "this is not a segment of Kafka's")
	retaind(t, "verify", dir).want(t, exitUnhealthy, log+", byte 0:")
	retaind(t, "verify", dir, "-o", "json").want(t, exitUnhealthy, `"position": 0`)
}
