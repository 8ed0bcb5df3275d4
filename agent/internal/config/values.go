package config

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

var (
	wholeNumber = regexp.MustCompile(`^(0|[1-9]\d*)$`)
	percentage  = regexp.MustCompile(`^(\d{1,2}(?:\.\d+)?)[\s\p{Zs}]*%$`)
	shellSyntax = regexp.MustCompile("^~|`.*`|" + `\$[({]?[A-Za-z_]\w*[)}]?|%[A-Za-z_]\w{2,}%`)
	hostName    = regexp.MustCompile(`^[\w.:%-]*$`)
)

// scalar makes a field's reader from a parser. Expected finishes the phrase "expected ...".
func scalar[T any](target *T, expected string, parse func(string) (T, error)) func(value) {
	return func(v value) {
		text, ok := v.text(expected)
		if !ok {
			return
		}
		parsed, err := parse(text)
		if err != nil {
			v.fail("%w", err)
			return
		}
		*target = parsed
	}
}

// commaList reads a list whose items may also be joined by commas, as in Kafka's own files.
func commaList(target *[]string, expected string, parse func(string) (string, error)) func(value) {
	return func(v value) {
		for _, item := range v.items() {
			var parts []string
			scalar(&parts, expected, func(text string) ([]string, error) { return parseEach([]string{text}, parse) })(item)
			*target = append(*target, parts...)
		}
	}
}

func parseEach(texts []string, parse func(string) (string, error)) ([]string, error) {
	var all []string
	for text := range strings.SplitSeq(strings.Join(texts, ","), ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		parsed, err := parse(text)
		if err != nil {
			return nil, err
		}
		all = append(all, parsed)
	}
	return all, nil
}

// optional lets a key be left blank.
func optional(read func(value)) func(value) {
	return func(v value) {
		if !isNull(v.node) && (v.node.Kind != yaml.ScalarNode || v.node.Value != "") {
			read(v)
		}
	}
}

func duration(target *time.Duration, least time.Duration) func(value) {
	return scalar(target, "a duration such as 30s, 1h or 7d", durationFrom(least))
}

func durationFrom(least time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		parsed, err := units.ParseDuration(text)
		if err == nil && parsed < least {
			return 0, fmt.Errorf("%s is too short: the least is %s", text, units.ExactDuration(least))
		}
		return parsed, err
	}
}

func boolean(target *bool) func(value) {
	return scalar(target, "true or false", func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			return true, nil
		case "false", "no", "off":
			return false, nil
		}
		return false, fmt.Errorf("%q is neither true nor false", text)
	})
}

func count(target *int, least int) func(value) {
	return scalar(target, "a whole number", func(text string) (int, error) {
		parsed, err := strconv.Atoi(text)
		if err != nil || !wholeNumber.MatchString(text) || parsed < least {
			return 0, fmt.Errorf("%q is not allowed: write a whole number from %d up, in plain digits without leading zeros", text, least)
		}
		return parsed, nil
	})
}

func integer(target *int) func(value) {
	return scalar(target, "a whole number", func(text string) (int, error) {
		parsed, err := strconv.ParseInt(text, 10, 32)
		if err != nil || !wholeNumber.MatchString(strings.TrimPrefix(text, "-")) {
			return 0, fmt.Errorf("%q is not allowed: write a whole number such as 10 or -5, in up to nine plain digits without leading zeros", text)
		}
		return int(parsed), nil
	})
}

func parseMode(text string) (enforce bool, err error) {
	modes := []string{"observe", "enforce"}
	if !slices.Contains(modes, strings.ToLower(text)) {
		return false, fmt.Errorf("%q is not a mode%s; allowed: observe, enforce", text, suggest(text, modes))
	}
	return strings.EqualFold(text, "enforce"), nil
}

func parseReserve(text string) (model.Reserve, error) {
	if match := percentage.FindStringSubmatch(text); match != nil {
		percent, err := strconv.ParseFloat(match[1], 64)
		return model.Reserve{Fraction: percent / 100}, err
	}
	if strings.Contains(text, "%") {
		return model.Reserve{}, fmt.Errorf("%q is not a share of a disk: write 0%% up to below 100%%, as in 15%% or 7.5%%", text)
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil && number > 0 && number <= 100 {
		return model.Reserve{}, fmt.Errorf("%s could be a share or a size: write it as in 15%% or 50GiB", text)
	}
	bytes, err := units.ParseBytes(text)
	return model.Reserve{Bytes: bytes}, err
}

// pathFrom resolves relative paths against dir, or against the working directory if dir is empty.
func pathFrom(dir string) func(string) (string, error) {
	return func(text string) (string, error) {
		path := text
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if unexpanded := shellSyntax.FindString(text); unexpanded != "" {
			// A path that is there under that very name has one reading.
			if _, err := os.Lstat(path); err != nil {
				return "", fmt.Errorf("%q has %s, which only a shell expands: write the full path", text, unexpanded)
			}
		}
		return filepath.Abs(path)
	}
}

func parseBroker(text string) (string, error) {
	if loginInURL.MatchString(text) {
		return "", errors.New("a broker's address has no login: write only host:port, and put the login in client_properties")
	}
	// Kafka's own clients accept a listener's name in front.
	if name, address, ok := strings.Cut(text, "://"); ok {
		if !strings.EqualFold(name, "PLAINTEXT") {
			return "", fmt.Errorf("%q has a scheme: write only host:port, and set the protocol in kafka.client_properties", text)
		}
		text = address
	}
	if host, port, err := splitAddress(text); err != nil || host == "" || port == 0 {
		return "", fmt.Errorf("%q is not a broker's address: write host:port, as in broker1:9092 or \"[::1]:9092\"", text)
	}
	return text, nil
}

func parseListen(text string) (string, error) {
	if _, _, err := splitAddress(text); err != nil {
		return "", fmt.Errorf("%q is not an address to listen on: write host:port, as in %s, or :9793 for every interface", text, defaultListen)
	}
	return text, nil
}

func splitAddress(address string) (host string, port uint64, err error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	if !hostName.MatchString(host) {
		return "", 0, errors.New("not a host name")
	}
	port, err = strconv.ParseUint(portText, 10, 16)
	return host, port, err
}

func verbatim(text string) (string, error) { return text, nil }
