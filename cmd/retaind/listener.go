package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/exporter-toolkit/web"
)

const (
	requestTimeout = 10 * time.Second
	// responseTimeout frees the place of a scraper that has stopped reading.
	responseTimeout = 30 * time.Second
	idleTimeout     = 2 * time.Minute
	shutdownTimeout = 2 * time.Second
	maxHeaderBytes  = 64 << 10
)

// quotedYAMLValue is how the parser shows a value in the wrong place, which may be a secret.
var quotedYAMLValue = regexp.MustCompile("(?s) `.*?` into ")

func listen(address string) (net.Listener, error) {
	const fix = "choose another address with listen in the config, or --listen"
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use, perhaps by another retaind: stop that, or %s", address, fix)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, fix)
	}
	return listener, nil
}

// checkWebConfig reads the listener's TLS and password settings, and the files they name. An empty path is valid.
func checkWebConfig(path string) error {
	switch err := web.Validate(path); {
	case err == nil:
		return nil
	case strings.HasPrefix(err.Error(), "crypto/bcrypt"), strings.HasPrefix(err.Error(), "strconv."):
		return fmt.Errorf("web_config %s: a password under basic_auth_users is not a bcrypt hash: make one with `htpasswd -nBC 10 USER`", path)
	default:
		return fmt.Errorf("web_config %s: %s", path, quotedYAMLValue.ReplaceAllString(err.Error(), " into "))
	}
}

// guardedServer serves with the TLS and the passwords of the file webConfig, if there is one.
type guardedServer struct {
	*http.Server
	webConfig string
	log       *slog.Logger
}

func (s guardedServer) Serve(listener net.Listener) error {
	if s.webConfig == "" {
		return s.Server.Serve(listener)
	}
	return web.Serve(listener, s.Server, &web.FlagConfig{WebConfigFile: &s.webConfig}, s.log)
}

func newHTTPServer(handler http.Handler, webConfig string, log *slog.Logger) guardedServer {
	server := &http.Server{
		Handler:        handler,
		ReadTimeout:    requestTimeout,
		WriteTimeout:   responseTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	return guardedServer{server, webConfig, log}
}

// serveWhile serves HTTP for as long as loop runs. If the server fails, so
// does the loop: an agent that nobody can see must not pass for a working one.
func serveWhile(ctx context.Context, server guardedServer, listener net.Listener, loop func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		cancel()
	}()
	loopErr := loop(ctx)

	grace, endGrace := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer endGrace()
	if server.Shutdown(grace) != nil {
		server.Close()
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return errors.Join(loopErr, fmt.Errorf("serve HTTP: %w", err))
	}
	return loopErr
}
