package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/units"
)

const maxFileBytes = 1 << 20

var (
	syntaxLine  = regexp.MustCompile(`^line (\d+): `)
	bareStar    = regexp.MustCompile(`(^\s*-\s|[\[,]|:\s)\s*\*(\W|$)`)
	gluedColon  = regexp.MustCompile(`^\s*(- )?[a-z_]+[:=]\S`)
	oddSpace    = regexp.MustCompile(`^ *(-|(- )?[a-z_]+:?)?[\x{a0}\x{2000}-\x{200b}\x{202f}\x{3000}]`)
	lineEndings = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")
)

// readDocument returns the root of the file's one YAML document, or nil if it has none.
func readDocument(path string) (*yaml.Node, error) {
	data, err := readLimited(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, place{file: path}.errorf("%w: save the file as UTF-8", err)
	}
	// DOS tools end a file with Ctrl-Z.
	text := lineEndings.Replace(strings.TrimSuffix(strings.TrimLeft(string(data), "\ufeff"), "\x1a"))
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if problem := characterProblem(line); problem != "" {
			return nil, place{file: path, line: i + 1}.errorf("%s", problem)
		}
	}

	var root *yaml.Node
	for stream := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := stream.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explainSyntax(path, lines, err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, place{file: path, line: document.Line}.errorf("a second YAML document starts here: remove the --- line")
		default:
			root = document.Content[0]
		}
	}
}

func readLimited(path string) ([]byte, error) {
	data, err := properties.ReadPast(path, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config: %w", err)
	}
	if len(data) > maxFileBytes {
		return nil, place{file: path}.errorf("larger than %s, so hardly a config: check the path", units.FormatBytes(maxFileBytes))
	}
	return data, nil
}

// characterProblem covers what the YAML parser reports without a line, or not at all.
func characterProblem(line string) string {
	switch {
	case strings.ContainsRune(line, 0):
		return "has a zero byte, like UTF-32, or UTF-16 without a byte order mark: save the file as UTF-8"
	case !utf8.ValidString(line):
		return "not valid UTF-8: save the file as UTF-8"
	case strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
		return "has a control character: remove it, or check that this is the config file"
	case oddSpace.MatchString(line):
		return "has a no-break or other special space, as text pasted from a web page does: use plain spaces"
	case strings.HasPrefix(line, "```"):
		return "is a Markdown fence, pasted along with the config: remove it"
	}
	return ""
}

// explainSyntax looks for the usual causes, since the parser's line is often that of the enclosing block.
func explainSyntax(path string, lines []string, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	at := place{file: path}
	if match := syntaxLine.FindStringSubmatch(message); match != nil {
		at.line, _ = strconv.Atoi(match[1])
		message = message[len(match[0]):]
	}
	for i, line := range lines {
		here := place{file: path, line: i + 1}
		content := strings.TrimLeft(line, " \t")
		switch {
		case strings.Contains(line[:len(line)-len(content)], "\t") && i+1 >= at.line:
			return here.errorf("indented with a tab, which YAML forbids: use spaces")
		case strings.HasPrefix(content, "#"):
		case bareStar.MatchString(line), strings.HasPrefix(message, "unknown anchor") && usesAnchor(line, message):
			return here.errorf(`a bare * starts a YAML alias: put a glob in quotes, as in "*" or "*-events"`)
		case gluedColon.MatchString(line):
			return here.errorf("write a colon and a space between key and value, as in `mode: observe`")
		}
	}
	return at.errorf("not valid YAML (%s): check the indentation, quotes and brackets from here on", message)
}

func usesAnchor(line, message string) bool {
	parts := strings.Split(message, "'")
	return len(parts) == 3 && strings.Contains(line, "*"+parts[1])
}
