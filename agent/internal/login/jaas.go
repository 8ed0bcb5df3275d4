package login

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const keyJAAS = "sasl.jaas.config"

// The lexical rules are those of Java's StreamTokenizer, as Kafka sets it up.
var (
	jaasGap    = regexp.MustCompile(`^(?:[\x00- ]+|//[^\n]*|/\*(?s:.*?)\*/)*`)
	jaasToken  = regexp.MustCompile(`^(?:[\w$.\x{a0}-\x{10ffff}-]+|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[=;])`)
	jaasEscape = regexp.MustCompile(`\\(?:[0-3][0-7]{0,2}|[4-7][0-7]?|.)`)
)

// readJAAS returns the options of the one login module, whose class must end in module.
func readJAAS(s *settings, mechanism, module string) *settings {
	options := &settings{findings: s.findings, path: s.path, within: keyJAAS, entries: map[string]setting{}}
	text := s.require(keyJAAS, "put the login module's entry here; retaind reads no separate JAAS file")
	tokens, err := splitJAAS(text)
	if err == nil {
		err = options.takeOptions(tokens, s.entries[keyJAAS].line)
	}
	if err != nil {
		s.fail(keyJAAS, `%w: write CLASS required name="value" ...;`, err)
	} else if fits := strings.HasSuffix(tokens[0], "."+module); !fits && !s.has(keyMechanism) {
		s.fail(keyJAAS, "%s is missing, and its default, %s, does not go with this class: set it, as in %[1]s=%[3]s", keyMechanism, mechanism, mechanismSCRAM512)
	} else if !fits {
		s.fail(keyJAAS, "%s is %s, which needs the class %s: change one of the two", keyMechanism, mechanism, module)
	}
	return options
}

func splitJAAS(text string) ([]string, error) {
	var tokens []string
	for {
		if text = text[len(jaasGap.FindString(text)):]; text == "" {
			return tokens, nil
		}
		token := jaasToken.FindString(text)
		if token == "" {
			return nil, errors.New("a quote is not closed, or a value lacks its quotes")
		}
		tokens, text = append(tokens, token), text[len(token):]
	}
}

func (s *settings) takeOptions(tokens []string, line int) error {
	switch end := slices.Index(tokens, ";"); {
	case end < 0:
		return errors.New("it does not end in a semicolon; a line that goes on must end in a backslash")
	case end != len(tokens)-1:
		return errors.New("something follows the first semicolon, and only one login module is allowed")
	case end < 2 || !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(tokens[1])):
		return errors.New("the class is not followed by a flag such as required")
	}
	for option := range slices.Chunk(tokens[2:len(tokens)-1], 3) {
		if len(option) < 3 || option[1] != "=" || option[0] == "=" || option[2] == "=" {
			return fmt.Errorf("option %d is not a name, = and a value", len(s.entries)+1)
		}
		s.entries[unquoteJAAS(option[0])] = setting{hide(unquoteJAAS(option[2])), line}
	}
	return nil
}

func unquoteJAAS(token string) string {
	if token[0] != '"' && token[0] != '\'' {
		return token
	}
	return jaasEscape.ReplaceAllStringFunc(token[1:len(token)-1], func(escape string) string {
		if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
			return string(rune(code))
		}
		if at := strings.Index("abfnrtv", escape[1:]); at >= 0 {
			return "\a\b\f\n\r\t\v"[at : at+1]
		}
		return escape[1:]
	})
}
