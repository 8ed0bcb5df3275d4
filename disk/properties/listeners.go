package properties

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	plaintext      = "PLAINTEXT"
	protocolMapKey = "listener.security.protocol.map"
	bootstrapFix   = "give the broker's address with kafka.bootstrap or --bootstrap"
)

var (
	protocols       = []string{plaintext, "SSL", "SASL_PLAINTEXT", "SASL_SSL"}
	endpointPattern = regexp.MustCompile(`^(.+)://\[?([\w.%:-]*)\]?:(\d+)$`)
)

// Listener is a way for a client on the broker's host to reach it.
type Listener struct {
	// Name is in upper case.
	Name string
	// Protocol is PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.
	Protocol string
	// Address is host:port, ready to dial.
	Address string
}

type endpoint struct {
	name, host string
	port       int64
}

func (r *serverReader) listeners() []Listener {
	key := r.firstSet("advertised.listeners", "listeners")
	for _, needed := range []string{key, protocolMapKey, "controller.listener.names"} {
		if r.hasPlaceholder(needed) {
			r.warn(needed, "the placeholder is filled in only when the broker starts; "+bootstrapFix)
			return nil
		}
	}
	endpoints, err := r.advertised(key)
	if err != nil {
		r.keep(err)
		return nil
	}
	var plain, secured []Listener
	for _, end := range endpoints {
		// Port 0 is chosen at random on each start.
		if end.port == 0 || r.isForControllers(end.name) {
			continue
		}
		protocol, err := r.protocol(key, end.name)
		if err != nil {
			r.keep(err)
			continue
		}
		address := net.JoinHostPort(dialHost(end.host, protocol), strconv.FormatInt(end.port, 10))
		if listener := (Listener{Name: end.name, Protocol: protocol, Address: address}); protocol == plaintext {
			plain = append(plain, listener)
		} else {
			secured = append(secured, listener)
		}
	}
	if len(plain)+len(secured) == 0 {
		r.warnings = append(r.warnings, r.path+" has no listener for clients on a fixed port; "+bootstrapFix)
	}
	return append(plain, secured...)
}

// advertised returns the endpoints under key, or those of the older keys if key is empty.
func (r *serverReader) advertised(key string) ([]endpoint, error) {
	if key == "" {
		return r.legacyEndpoint()
	}
	endpoints, err := r.endpoints(key)
	if err != nil || r.hasPlaceholder("listeners") {
		return endpoints, err
	}
	bound, err := r.endpoints("listeners")
	if err != nil {
		return nil, err
	}
	// With no host of its own, a listener is reached where it is bound.
	for at, end := range endpoints {
		if twin := slices.IndexFunc(bound, func(other endpoint) bool { return other.name == end.name }); twin >= 0 {
			endpoints[at].host = cmp.Or(end.host, bound[twin].host)
		}
	}
	return endpoints, nil
}

func (r *serverReader) endpoints(key string) ([]endpoint, error) {
	var endpoints []endpoint
	for _, item := range r.list(key) {
		parts := endpointPattern.FindStringSubmatch(item)
		if parts == nil {
			return nil, r.refuse(key, fmt.Sprintf("the broker cannot read %q; write NAME://host:port", item))
		}
		port, err := strconv.ParseUint(parts[3], 10, 16)
		if err != nil {
			return nil, r.refuse(key, "a port must be 65535 or less")
		}
		endpoints = append(endpoints, endpoint{name: strings.ToUpper(parts[1]), host: parts[2], port: int64(port)})
	}
	return endpoints, nil
}

// legacyEndpoint reads the keys that Kafka 3.0 removed. Without them it gives every version's default.
func (r *serverReader) legacyEndpoint() ([]endpoint, error) {
	end := endpoint{name: plaintext, port: 9092}
	if key := r.firstSet("advertised.host.name", "host.name"); key != "" {
		if r.hasPlaceholder(key) {
			return nil, nil
		}
		host, _ := r.value(key)
		end.host = strings.Trim(host, "[]")
	}
	if key := r.firstSet("advertised.port", "port"); key != "" {
		if r.fromProvider(key) {
			return nil, nil
		}
		var err error
		if end.port, err = r.integer(number{key: key, most: 65535}); err != nil {
			return nil, err
		}
	}
	return []endpoint{end}, nil
}

func (r *serverReader) isForControllers(name string) bool {
	names := append(r.list("controller.listener.names"), r.list("control.plane.listener.name")...)
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

func (r *serverReader) protocol(listenersKey, name string) (string, error) {
	for _, pair := range r.list(protocolMapKey) {
		mapped, protocol, _ := strings.Cut(strings.ToUpper(pair), ":")
		if strings.TrimSpace(mapped) != name {
			continue
		}
		protocol = standardProtocol(strings.TrimSpace(protocol))
		if !slices.Contains(protocols, protocol) {
			return "", r.refuse(protocolMapKey, "map "+name+" to one of "+strings.Join(protocols, ", "))
		}
		return protocol, nil
	}
	if protocol := standardProtocol(name); slices.Contains(protocols, protocol) {
		return protocol, nil
	}
	return "", r.refuse(listenersKey, "listener "+name+" has no protocol; add it to "+protocolMapKey)
}

// standardProtocol knows the name that Ambari writes for Hortonworks' brokers.
func standardProtocol(name string) string {
	if name == "PLAINTEXTSASL" {
		return "SASL_PLAINTEXT"
	}
	return name
}

// dialHost turns "every interface" into a host on this machine.
func dialHost(host, protocol string) string {
	address, err := netip.ParseAddr(host)
	if host != "" && (err != nil || !address.IsUnspecified()) {
		return host
	}
	// A certificate names the machine, and seldom its loopback address.
	if strings.HasSuffix(protocol, "SSL") {
		if name, err := os.Hostname(); err == nil {
			return name
		}
	}
	if address.Is6() {
		return "::1"
	}
	return "127.0.0.1"
}
