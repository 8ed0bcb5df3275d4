package main

import (
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/agent/query"
)

// serveCommands lets commands past web_config, whose hashes and certificates they cannot log in
// with: a socket in state_dir serves the same routes, to the daemon's own user and group. The caller
// must hold state_dir's lock. Without the socket, commands only have to look for themselves.
func serveCommands(config *agent.Config, handler http.Handler, log *slog.Logger) (stop func()) {
	if config.WebConfig == "" {
		return func() {}
	}
	listener, err := listenOnSocket(query.SocketPath(config))
	if err != nil {
		log.Warn("commands cannot ask this daemon, and will look for themselves", "error", err)
		return func() {}
	}
	server := newHTTPServer(handler, "", log)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Warn("commands can no longer ask this daemon", "error", err)
		}
	}()
	return func() {
		server.Close()
		listener.Close()
	}
}

func listenOnSocket(path string) (net.Listener, error) {
	// A daemon that was killed leaves its socket behind.
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o660); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}
