package login

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/retaind/retaind/disk/properties"
)

const providerPackage = "org.apache.kafka.common.config.provider."

// placeholder is ${provider:name} or ${provider:path:name}.
var placeholder = regexp.MustCompile(`\$\{([^}:]*):(?:([^}:]*):)?([^}]*)\}`)

// fillIn replaces the placeholders in the value of key. Kafka leaves one that
// it cannot resolve as it stands, and would send that as the password.
func (s *settings) fillIn(key, value string) string {
	return placeholder.ReplaceAllStringFunc(value, func(text string) string {
		parts := placeholder.FindStringSubmatch(text)
		provided, err := s.provide(parts[1], parts[2], parts[3])
		if err != nil {
			s.fail(key, "cannot fill in its ${...}: %w", err)
		}
		return provided
	})
}

func (s *settings) provide(provider, path, name string) (string, error) {
	if !slices.Contains(splitList(s.raw("config.providers")), provider) {
		return "", errors.New("config.providers does not list that provider: add it, and config.providers.NAME.class")
	}
	prefix := "config.providers." + provider + "."
	allowedPaths := s.raw(prefix + "param.allowed.paths")
	switch s.raw(prefix + "class") {
	case providerPackage + "FileConfigProvider":
		data, err := readAllowed(path, allowedPaths)
		if err != nil {
			return "", err
		}
		return lookUpUTF8(data, name)
	case providerPackage + "DirectoryConfigProvider":
		if name != filepath.Base(name) {
			return "", errors.New("write ${provider:DIRECTORY:FILE}, with no directory in FILE")
		}
		data, err := readAllowed(filepath.Join(path, name), allowedPaths)
		return strings.TrimRight(string(data), "\r\n"), err
	case providerPackage + "EnvVarConfigProvider":
		return lookUpVariable(name, s.raw(prefix+"param.allowlist.pattern"))
	}
	return "", errors.New("that provider's class is missing or not supported: use FileConfigProvider, DirectoryConfigProvider or EnvVarConfigProvider, each from " +
		strings.TrimSuffix(providerPackage, "."))
}

func readAllowed(path, allowedPaths string) ([]byte, error) {
	if allowedPaths != "" && !slices.ContainsFunc(strings.Split(allowedPaths, ","), func(allowed string) bool {
		relative, err := filepath.Rel(trim(allowed), path)
		return err == nil && filepath.IsLocal(relative)
	}) {
		return nil, errors.New("the file is outside that provider's allowed.paths")
	}
	return readFile(path)
}

// lookUpUTF8 is for the file provider, whose files, unlike client.properties, are UTF-8.
func lookUpUTF8(data []byte, key string) (string, error) {
	var ascii []byte
	for _, unit := range utf16.Encode([]rune(string(data))) {
		if unit < utf8.RuneSelf {
			ascii = append(ascii, byte(unit))
		} else {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	file, err := properties.Parse(ascii)
	if err != nil {
		return "", fmt.Errorf("the file that it names: %w", err)
	}
	entry, ok := file.Get(key)
	if !ok {
		return "", errors.New("the file that it names has no such key")
	}
	return entry.Value, nil
}

func lookUpVariable(name, allowlist string) (string, error) {
	if allowlist != "" {
		if allowed, err := regexp.MatchString("^(?:"+allowlist+")$", name); err != nil || !allowed {
			return "", errors.New("that provider's allowlist.pattern does not match the variable")
		}
	}
	value, ok := os.LookupEnv(name)
	if !ok {
		return "", errors.New("the variable is not set in retaind's environment")
	}
	return value, nil
}
