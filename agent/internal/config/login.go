package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/retaind/retaind/agent/internal/login"
	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/units"
)

// readLogin keeps a failure for CheckLive: a user who may not read the secrets can still ask the daemon, or read files.
func (d *draft) readLogin() {
	if d.ClientProperties == "" {
		return
	}
	if d.source.Standalone {
		d.ClientProperties = ""
		d.found.warn(place{file: d.File, key: "kafka.client_properties"}, "has no effect, because standalone has no TLS or SASL")
		return
	}
	d.login, d.loginErr = login.Load(d.ClientProperties)
	d.found.warnings = append(d.found.warnings, d.login.Warnings()...)
}

// LoginOf returns how a client logs in, which is nil for plaintext. It is no method, so that it stays out of the public API.
func LoginOf(c *Config) *login.Login {
	if c.loginErr != nil {
		return login.Unusable(c.loginErr)
	}
	return c.login
}

// LoginSummary says how retaind logs in, or why client_properties cannot be used.
func (c *Config) LoginSummary() (login.Summary, error) { return c.login.Summary(), c.loginErr }

// ListenerFor picks the first of a broker's listeners that takes a client's protocol, and if possible its mechanism.
func ListenerFor(server *properties.Server, client login.Summary) (properties.Listener, bool) {
	fitting := slices.DeleteFunc(slices.Clone(server.Listeners), func(listener properties.Listener) bool { return listener.Protocol != client.Protocol })
	if len(fitting) == 0 {
		return properties.Listener{}, false
	}
	return fitting[max(0, slices.IndexFunc(fitting, func(listener properties.Listener) bool {
		enabled, ok := server.Lookup("listener.name." + strings.ToLower(listener.Name) + ".sasl.enabled.mechanisms")
		if !ok {
			enabled, _ = server.Lookup("sasl.enabled.mechanisms")
		}
		return strings.Contains(enabled, client.Mechanism)
	}))], true
}

// CheckLive reports what keeps the daemon and the live commands from reaching the cluster.
func (c *Config) CheckLive() error {
	const fix = "set kafka.bootstrap, or give --bootstrap HOST:PORT"
	switch {
	case c.loginErr != nil:
		return c.loginErr
	case len(c.Bootstrap) > 0:
		return nil
	case c.Server == nil:
		return errors.New("no broker to connect to: " + fix + " or --server-properties FILE")
	case len(c.Server.Listeners) == 0:
		return fmt.Errorf("%s names no listener for clients: %s", units.Text(c.ServerProperties), fix)
	}
	var listeners []string
	for _, listener := range c.Server.Listeners {
		listeners = append(listeners, units.Text(listener.Name)+" is "+listener.Protocol)
	}
	lacks := fmt.Sprintf("%s has no %s listener (%s)", units.Text(c.ServerProperties), c.login.Summary().Protocol, strings.Join(listeners, ", "))
	if c.ClientProperties == "" {
		return errors.New(lacks + ": set kafka.client_properties, or give --client-properties FILE, with the TLS and SASL settings that Kafka's own tools use")
	}
	return fmt.Errorf("%s: change security.protocol in %s, or %s", lacks, units.Text(c.ClientProperties), fix)
}

// checkSameLogin refuses what a running client cannot follow. It follows the files' contents by itself.
func (c *Config) checkSameLogin(next *Config) error {
	switch {
	case next.loginErr != nil:
		return next.loginErr
	case next.ClientProperties != c.ClientProperties:
		return errors.New("a change to kafka.client_properties needs a restart; a change inside that file does not")
	case next.login.Summary().Protocol != c.login.Summary().Protocol:
		return errors.New("a change to security.protocol needs a restart")
	}
	return nil
}
