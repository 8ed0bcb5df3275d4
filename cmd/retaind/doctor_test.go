package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

// soundFile is from another host, so doctor asks no broker.
const soundFile = `node.id=1
log.dirs=/no/such/kafka/data
listeners=SASL_SSL://127.0.0.1:1
default.replication.factor=3
min.insync.replicas=2
`

func doctorOn(t *testing.T, text string, flags ...string) result {
	t.Helper()
	path := writeFile(t, filepath.Join(t.TempDir(), "server.properties"), text)
	return retaind(t, append([]string{"doctor", "--no-daemon", "--server-properties", path}, flags...)...)
}

func TestDoctorOnAFileAlone(t *testing.T) {
	sound := doctorOn(t, soundFile)
	sound.want(t, exitOK, "OK: no warning", "Skipped", "no log dir can be read here", "--all shows it")
	if strings.Contains(sound.stdout, "INFO") || sound.stderr != "" || strings.Count(sound.stdout, "\n") > 15 {
		t.Errorf("want a short answer, got:\n%s%s", sound.stdout, sound.stderr)
	}
	doctorOn(t, soundFile, "--all").want(t, exitOK, "INFO broker.auto-create-topics", "broker.few-brokers")
	doctorOn(t, soundFile, "--only", "broker.single-log-dir").want(t, exitOK, "INFO broker.single-log-dir")

	unlimited := soundFile + "log.retention.hours=-1\n"
	doctorOn(t, unlimited).want(t, exitUnhealthy, "WARNING retention.no-limit", "server.properties:6", "Why: ", "Fix: ")
	doctorOn(t, unlimited, "--skip", "myths,retention.no-limit").want(t, exitOK)
	doctorOn(t, soundFile+"log.retention.hours=7d\n").want(t, exitUnhealthy, "CRITICAL", "log.retention.hours")
	doctorOn(t, strings.Replace(soundFile, "SASL_SSL", "PLAINTEXT", 1)).want(t, exitOK, "its listener was not asked")
	doctorOn(t, strings.Replace(soundFile, "/no/such/", "", 1)).want(t, exitOK, "give --log-dir DIR")
}

func TestDoctorJSON(t *testing.T) {
	var body struct{ Findings, Skipped []map[string]string }
	if err := json.Unmarshal([]byte(doctorOn(t, soundFile+"log.retention.hours=-1\n", "-o", "json").stdout), &body); err != nil {
		t.Fatal(err)
	}
	if len(body.Findings) < 2 || body.Findings[0]["severity"] != "warning" || body.Skipped[0]["reason"] == "" {
		t.Fatalf("want a warning, advice and skipped checks, got %+v", body)
	}
	for _, field := range []string{"check", "subject", "message", "fix", "value", "where", "why"} {
		if body.Findings[0][field] == "" {
			t.Errorf("no %s in %v", field, body.Findings[0])
		}
	}
	doctorOn(t, soundFile, "--only", "myths", "-o", "json").want(t, exitOK, `"findings": []`, `"skipped": []`, `"unknown": []`)
}

func TestDoctorOnLogDirsAlone(t *testing.T) {
	logDir := t.TempDir()
	writeFile(t, filepath.Join(logDir, "old \x1b[2Jcopy", "notes"), "")
	retaind(t, "doctor", "--offline", "--log-dir", logDir, "--only", "broker").want(t, exitUnhealthy, "CRITICAL broker.foreign-directory", `old \x1b[2Jcopy`, "--offline")
}

func TestDoctorCannotRun(t *testing.T) {
	retaind(t, "doctor").want(t, exitFailed, "give --server-properties FILE")
	retaind(t, "doctor", "--server-properties", filepath.Join(t.TempDir(), "absent")).want(t, exitFailed, "absent", "no such file")
	doctorOn(t, soundFile, "--only", "myth").want(t, exitFailed, "did you mean myths?")
	doctorOn(t, soundFile, "--only", "broker.few-brokers").want(t, exitFailed, "every check was skipped")
	retaind(t, "doctor", "--list", "--only", "myths").want(t, exitOK, "myths.bytes-as-broker-total")
}
