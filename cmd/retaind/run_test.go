package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"time"
)

func listenOnLoopback(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// runArgs point the daemon at a broker that never answers.
func runArgs(t *testing.T, listen string) []string {
	return []string{
		"run", "--listen", listen, "--bootstrap", listenOnLoopback(t).Addr().String(),
		"--log-dir", t.TempDir(), "--state-dir", t.TempDir(), "--log-format", "json",
	}
}

func TestRunServesUntilItIsStopped(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	defer stop()
	logs, stderr := io.Pipe()
	status, args := make(chan int, 1), runArgs(t, "127.0.0.1:0")
	go func() {
		status <- execute(ctx, args, io.Discard, stderr)
		stderr.Close()
	}()

	var entry struct{ Msg, Address string }
	for lines := bufio.NewScanner(logs); entry.Msg != "listening"; {
		if !lines.Scan() || json.Unmarshal(lines.Bytes(), &entry) != nil {
			t.Fatalf("the log has %q before any address", lines.Text())
		}
	}
	logs.Close()
	client := http.Client{Timeout: 10 * time.Second}
	for route, want := range map[string]int{"/-/healthy": 200, "/-/ready": 503, "/metrics": 200} {
		response, err := client.Get("http://" + entry.Address + route)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s gave %d, want %d", route, response.StatusCode, want)
		}
	}
	stop()
	if got := <-status; got != exitOK {
		t.Errorf("exit status %d", got)
	}
}

func TestRunNamesABusyPort(t *testing.T) {
	busy := listenOnLoopback(t).Addr().String()
	retaind(t, runArgs(t, busy)...).want(t, exitFailed, busy+" is in use", "--listen")
}

func TestLoopAndServerEndTogether(t *testing.T) {
	refusal := errors.New("wrong cluster")
	if err := serveWhile(t.Context(), guardedServer{Server: &http.Server{}}, listenOnLoopback(t), func(context.Context) error { return refusal }); !errors.Is(err, refusal) {
		t.Errorf("a refusal gave %v", err)
	}
	listener := listenOnLoopback(t)
	err := serveWhile(t.Context(), guardedServer{Server: &http.Server{}}, listener, func(ctx context.Context) error {
		listener.Close()
		<-ctx.Done()
		return nil
	})
	if !errors.Is(err, net.ErrClosed) {
		t.Errorf("a lost listener gave %v", err)
	}
}
