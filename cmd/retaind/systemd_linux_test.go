package main

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// standInForSystemd returns a function that reads notifications up to one with the given text.
func standInForSystemd(t *testing.T) (await func(text string)) {
	socket, err := net.ListenPacket("unixgram", filepath.Join(t.TempDir(), "n"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	if err := socket.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("NOTIFY_SOCKET", socket.LocalAddr().String())
	t.Setenv("WATCHDOG_USEC", "4000000")
	t.Setenv("WATCHDOG_PID", "")
	return func(text string) {
		t.Helper()
		for buffer := make([]byte, 4096); ; {
			size, _, err := socket.ReadFrom(buffer)
			if err != nil {
				t.Fatalf("no notification had %q: %v", text, err)
			}
			if strings.Contains(string(buffer[:size]), text) {
				return
			}
		}
	}
}

func TestDaemonNotifiesSystemd(t *testing.T) {
	await := standInForSystemd(t)
	dir := t.TempDir()
	config := writeFile(t, filepath.Join(dir, "retaind.yaml"), "interval: 1h\n")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	status := make(chan int, 1)
	go func() {
		status <- execute(ctx, standaloneArgs(filepath.Join(dir, "data"), "--config", config), io.Discard, io.Discard)
	}()
	await("READY=1")
	await("WATCHDOG=1")

	writeFile(t, config, "web_config: web.yaml\n")
	if err := syscall.Kill(os.Getpid(), syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	await("RELOADING=1\nMONOTONIC_USEC=")
	await("READY=1")
	await("reload refused: a change to web_config needs a restart")

	stop()
	await("STOPPING=1")
	if got := <-status; got != exitOK {
		t.Errorf("exit status %d", got)
	}
}

func TestSystemdLearnsWhyTheDaemonDidNotStart(t *testing.T) {
	await := standInForSystemd(t)
	retaind(t, runArgs(t, listenOnLoopback(t).Addr().String())...).want(t, exitFailed)
	await("is in use")
}
