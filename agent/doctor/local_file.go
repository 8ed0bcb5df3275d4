package doctor

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/retaind/retaind/policy/units"
)

var (
	// keyShape tells a setting from the rest of another's value, which may be a secret.
	keyShape      = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*([._][\w-]+)+$`)
	inlineComment = regexp.MustCompile(`(^|\s)(#|//\s)`)
	// \u00e2\u0080 starts a typographic quote in UTF-8.
	quoted       = regexp.MustCompile("^(\".*\"|'.*'|\u00e2\u0080[\u0098-\u009e].*)$")
	template     = regexp.MustCompile(`\$\{[^}]*\}|\{\{.*\}\}|\{%.*%\}|<%.*%>|(^|[/:,"])<[A-Za-z][\w .-]*>|^(\$[A-Z_]{2,}|%[A-Z_]+%|@[A-Z_]+@|__[A-Z_]+__)$`)
	providerCall = regexp.MustCompile(`\$\{([^}:]*):[^}]*\}`)
	beyondASCII  = regexp.MustCompile(`[^[:ascii:]]`)
	escape       = regexp.MustCompile(`\\.`)
	windowsPath  = regexp.MustCompile(`[=:,\s][A-Za-z]\\?:\\[^\\]`)
	settingLine  = regexp.MustCompile(`^\s*([\w.-]+)\s*=`)
)

var fileChecks = []Check{{
	ID: "file.encoding", Severities: criticalOrWarning, Needs: onFiles, Run: eachFile(encoding),
	Summary: "A file is UTF-16 (critical), or a setting has a character outside ASCII, such as a no-break space.",
	Why:     "Kafka reads each byte of a properties file as one ISO 8859-1 character.",
}, {
	ID: "file.byte-order-mark", Severities: warningOrInfo, Needs: onFiles, Run: eachFile(byteOrderMark),
	Summary: "A file starts with a byte order mark. A warning if that hides a setting.",
	Why:     "Java takes the mark, which editors do not show, for the start of the first key.",
}, {
	ID: "file.inline-comment", Severities: criticalOrWarning, Needs: onFiles, Run: eachEntry(commentInValue),
	Summary: "A `# comment` follows a value. Critical if Kafka then refuses the value.",
	Why:     "Java knows comments only on lines of their own.",
}, {
	ID: "file.quotes", Severities: criticalOrWarning, Needs: onFiles, Run: eachEntry(quotesInValue),
	Summary: "A value is in quotes. Critical if Kafka then refuses it.",
	Why:     "Quotes mean nothing in a properties file, so they become part of the value.",
}, {
	ID: "file.template", Severities: criticalOrWarning, Needs: onFiles, Run: eachEntry(unfilledTemplate),
	Summary: "A value has a placeholder, such as `${ID}` or `{{ id }}`, that no config provider fills in. Critical if Kafka refuses it.",
	Why:     "Kafka expands no variables. It fills in only ${provider:...}, for the providers in config.providers.",
}, {
	ID: "file.bad-value", Severities: criticalOrWarning, Needs: onFiles, Run: eachEntry(badValue),
	Summary: "A value is out of range, or in a form that Kafka refuses, such as `1e+09`, `7d`, `2 GB`, `yes` or `acks=ALL`. A warning if only newer versions refuse it.",
	Why:     "Kafka takes a number in plain digits and within the key's range, true or false for a flag, and most words in one letter case only.",
}, {
	ID: "file.backslash", Severities: criticalOrWarning, Needs: onFiles, Run: eachFile(backslashes),
	Summary: "A value loses a backslash, as `C:\\kafka\\logs` does. Critical if Java cannot load the file, as with `C:\\users`.",
	Why:     `A backslash starts an escape: \t is a tab, \u wants four hex digits, and before most other characters it is dropped.`,
}, {
	ID: "file.continuation", Severities: onlyWarning, Needs: onFiles, Run: eachFile(continuations),
	Summary: "A value of several lines lacks a backslash, has a space after one, or runs on into a comment or the next setting.",
	Why:     "A value goes on in the next line, whatever that holds, if and only if a backslash is the last character of this one.",
}, {
	ID: "file.duplicate-key", Severities: warningOrInfo, Needs: onFiles, Run: eachFile(duplicateKeys),
	Summary: "A key is set twice. A warning if the values differ.",
	Why:     "Java keeps the last value without a word, so a change to the earlier line does nothing.",
}, {
	ID: "file.near-miss", Severities: onlyWarning, Needs: onFiles, Run: eachFile(nearMiss),
	Summary: "A key is unknown to Kafka but close to a real one: a slip, another case or unit, or a topic's key in the broker's file.",
	Why:     "Kafka starts in spite of a key that it does not know, and the one that was meant keeps its default.",
}}

// eachFile judges every file. One that serves both clients is reported once.
func eachFile(judge func(savedFile) []Finding) func(*Facts) []Finding {
	return func(f *Facts) (findings []Finding) {
		reported := map[string]bool{}
		for _, file := range f.files {
			for _, finding := range judge(file) {
				if !reported[finding.Where] {
					findings, reported[finding.Where] = append(findings, finding), true
				}
			}
		}
		return findings
	}
}

// eachEntry judges the settings in force.
func eachEntry(judge func(savedFile, savedEntry) []Finding) func(*Facts) []Finding {
	return eachFile(func(file savedFile) (findings []Finding) {
		for _, entry := range file.entries {
			if !entry.replaced && entry.isSetting() {
				findings = append(findings, judge(file, entry)...)
			}
		}
		return findings
	})
}

func (e savedEntry) isSetting() bool { return e.kind != "" || keyShape.MatchString(e.Key) }

func (e savedEntry) typed() string { return strings.Join(e.lines, "") }

// mayBeSecret is true also for a value that has run on into other lines, whatever they hold.
func (e savedEntry) mayBeSecret() bool {
	return e.kind == "" || e.kind == "password" || len(e.lines) > 1
}

func (e savedEntry) found(severity Severity, message, fix string) []Finding {
	finding := e.finding(severity, message, fix)
	if finding.Value = e.Key + "=" + units.Text(e.Value); e.mayBeSecret() {
		finding.Value = e.Key + "=(not shown)"
	}
	return []Finding{finding}
}

// misread is critical if Kafka refuses what Java has read.
func (e savedEntry) misread(file savedFile, message, fix string) []Finding {
	if e.expected != "" {
		return e.found(Critical, message+", so the "+string(file.role)+" refuses to start", fix)
	}
	return e.found(Warning, message, fix)
}

func (s savedFile) found(severity Severity, value, message, fix string) []Finding {
	return []Finding{{Severity: severity, Subject: s.path, Value: value, Where: s.path, Message: message, Fix: fix}}
}

func encoding(file savedFile) (findings []Finding) {
	if file.parsed.IsWide() {
		return file.found(Critical, "UTF-16 or UTF-32", "the "+string(file.role)+" finds no setting in this file", "Save it as ASCII, or as UTF-8 without a byte order mark.")
	}
	_, marked := file.parsed.MarkedKey()
	for at, entry := range file.entries {
		// The lines tell a typed character from a \u escape, which is read as meant.
		if entry.replaced || !beyondASCII.MatchString(entry.typed()) || at == 0 && marked || quoted.MatchString(entry.Value) || hasComment(entry) {
			continue
		}
		switch key := beyondASCII.ReplaceAllString(entry.Key, ""); {
		case key != entry.Key && file.role.kindOf(key) != "":
			entry.Key = key
			findings = append(findings, entry.found(Warning, "the key has a character outside ASCII, perhaps an invisible one, so it is ignored", "Type the line again.")...)
		case entry.isSetting() && (entry.expected != "" || utf8.ValidString(entry.typed()) || strings.ContainsRune(entry.Value, '\u00a0')):
			findings = append(findings, entry.misread(file, "the value has a character outside ASCII, which is not read as it looks",
				`Type the line again in ASCII, with an escape such as \u00e9 for any other character.`)...)
		}
	}
	return findings
}

func byteOrderMark(file savedFile) []Finding {
	const value, fix = "the bytes EF BB BF", "Save the file without a byte order mark."
	key, marked := file.parsed.MarkedKey()
	if !marked {
		return nil
	}
	if isSetting := file.role.kindOf(key) != "" || keyShape.MatchString(key); isSetting && !file.settings[key].Set {
		return file.found(Warning, value, "a byte order mark hides "+key+" on line 1 from the "+string(file.role), fix)
	}
	return file.found(Info, value, "a byte order mark would hide a setting that is moved to line 1", fix)
}

func hasComment(entry savedEntry) bool {
	switch {
	case len(entry.lines) > 1:
		return inlineComment.MatchString(strings.TrimSpace(entry.lines[len(entry.lines)-1])) && swallowed(entry) == 0
	case entry.mayBeSecret():
		// A password may well start with #.
		return strings.Contains(entry.Value, " # ")
	}
	return inlineComment.MatchString(entry.Value) || entry.expected != "" && strings.Contains(entry.Value, "#")
}

func commentInValue(file savedFile, entry savedEntry) []Finding {
	if !hasComment(entry) {
		return nil
	}
	return entry.misread(file, "the comment is part of the value", "Move the comment to a line of its own.")
}

func quotesInValue(file savedFile, entry savedEntry) []Finding {
	if !quoted.MatchString(entry.Value) {
		return nil
	}
	return entry.misread(file, "the quotes are part of the value", "Remove the quotes.")
}

func unfilledTemplate(file savedFile, entry savedEntry) []Finding {
	unfilled := providerCall.ReplaceAllStringFunc(entry.Value, func(call string) string {
		if slices.Contains(file.settings["config.providers"].members(), providerCall.FindStringSubmatch(call)[1]) {
			return ""
		}
		return call
	})
	if !template.MatchString(unfilled) {
		return nil
	}
	return entry.misread(file, "the placeholder is read as it stands", "Fill it in. If a script does that at the start, give doctor the file that the script writes.")
}

func badValue(file savedFile, entry savedEntry) []Finding {
	expected := entry.expected
	if expected == "" {
		return refusedByNewer(file, entry)
	}
	// These causes have checks of their own.
	if hasComment(entry) || quoted.MatchString(entry.Value) || template.MatchString(entry.Value) || beyondASCII.MatchString(entry.typed()) {
		return nil
	}
	fix := "Write " + expected + ", or remove the line."
	if plain := plainNumber(entry.Key, entry.Value); plain != "" && !entry.mayBeSecret() && file.role.expects(entry.Key, plain) == "" {
		fix = "Write " + entry.Key + "=" + plain + "."
	}
	for _, word := range choices[file.role][entry.Key] {
		if strings.EqualFold(word, entry.Value) {
			return entry.misread(file, "the letter case is wrong", "Write "+entry.Key+"="+word+".")
		}
	}
	return entry.misread(file, "the value is not "+expected, fix)
}

// refusedByNewer covers the ranges that Kafka has narrowed. A file does not tell its version, unless it names ZooKeeper.
func refusedByNewer(file savedFile, entry savedEntry) []Finding {
	expected := file.role.definitionOf(entry.Key).newest.expects(entry.Value)
	if expected == "" || file.settings["zookeeper.connect"].Set {
		return nil
	}
	message := fmt.Sprintf("the value is not %s, so a %s of a recent Kafka version refuses to start", expected, file.role)
	return entry.found(Warning, message, "Write "+expected+", or remove the line.")
}

// plainNumber turns 1e+09, 7d or 2 GB into the digits that the key wants, or "" if it cannot.
func plainNumber(key, value string) string {
	// 1.000 is a thousand in much of the world.
	if number, err := strconv.ParseFloat(value, 64); err == nil && number == math.Trunc(number) && math.Abs(number) < 1<<53 && !strings.HasSuffix(value, ".000") {
		return strconv.FormatFloat(number, 'f', 0, 64)
	}
	unit := map[string]time.Duration{".ms": time.Millisecond, ".seconds": time.Second, ".minutes": time.Minute, ".hours": time.Hour}[unitSuffix.FindString(key)]
	if span, err := units.ParseDuration(value); err == nil && unit > 0 && span%unit == 0 {
		return strconv.FormatInt(int64(span/unit), 10)
	}
	if bytes, err := units.ParseBytes(value); err == nil && (isSize(key) || strings.HasSuffix(key, ".memory")) {
		return strconv.FormatInt(bytes, 10)
	}
	return ""
}

func backslashes(file savedFile) (findings []Finding) {
	const fix = `Write each backslash twice. In a path, / works on Windows too.`
	if file.refusal != "" {
		return file.found(Critical, `a \u that is no escape`, "Java cannot load the file: "+file.refusal, fix)
	}
	for _, entry := range file.entries {
		loses := func(line string) bool {
			// Backslashes before these are needed, harmless, or written by Java itself.
			dropped := func(pair string) bool { return !strings.ContainsAny(pair[1:], "tnrfu\\:=#!\"', \t") }
			return windowsPath.MatchString(line) || slices.ContainsFunc(escape.FindAllString(line, -1), dropped)
		}
		if !entry.replaced && entry.isSetting() && slices.ContainsFunc(entry.lines, loses) {
			findings = append(findings, entry.found(Warning, "the value is read without its backslashes", fix)...)
		}
	}
	return findings
}

// swallowed returns the number of a comment's or setting's line that has become part of the entry, or 0.
func swallowed(entry savedEntry) int {
	for at, line := range entry.lines[1:] {
		start := settingLine.FindStringSubmatch(line)
		if strings.HasPrefix(strings.TrimSpace(line), "#") || start != nil && slices.ContainsFunc(roles, func(r role) bool { return r.kindOf(start[1]) != "" }) {
			return entry.line + 1 + at
		}
	}
	return 0
}

func continuations(file savedFile) (findings []Finding) {
	for at, entry := range file.entries {
		if entry.replaced || !entry.isSetting() {
			continue
		}
		lastLine, last := entry.line+len(entry.lines)-1, entry.lines[len(entry.lines)-1]
		switch trimmed := strings.TrimRight(last, " \t"); {
		case swallowed(entry) > 0:
			findings = append(findings, entry.found(Warning, fmt.Sprintf("line %d has become part of the value", swallowed(entry)),
				fmt.Sprintf("Remove the backslash that ends line %d, or move the next line out of the value.", swallowed(entry)-1))...)
		case trimmed != last && continues(trimmed):
			findings = append(findings, entry.found(Warning, fmt.Sprintf("the value ends on line %d, where a space follows the backslash", lastLine), "Remove that space.")...)
		case at+1 < len(file.entries) && file.entries[at+1].line == lastLine+1 && isRestOf(entry, file.entries[at+1]):
			findings = append(findings, entry.found(Warning, fmt.Sprintf("the value ends on line %d, and line %d is read as a key of its own", lastLine, lastLine+1),
				fmt.Sprintf("End line %d with a backslash, and so each line of the value but its last.", lastLine))...)
		}
	}
	return findings
}

// isRestOf reports whether the entry on the next line was meant as more of the value.
func isRestOf(entry, next savedEntry) bool {
	// A host and its port, as in a.example.com:9092, look like a key and its value.
	isSetting := next.kind != "" || next.isSetting() && settingLine.MatchString(next.lines[0])
	isOpen := entry.Value == "" || strings.HasSuffix(entry.Value, ",") || strings.HasSuffix(entry.Value, "-----") ||
		strings.HasSuffix(entry.Key, "sasl.jaas.config") && !strings.HasSuffix(entry.Value, ";") && !template.MatchString(entry.Value)
	return !isSetting && (isOpen || strings.HasPrefix(next.Key, ",")) ||
		isOpen && next.kind == "" && strings.HasSuffix(entry.Key, "sasl.jaas.config") && entry.Value != ""
}

func duplicateKeys(file savedFile) (findings []Finding) {
	for _, entry := range file.entries {
		switch winner := file.settings[entry.Key]; {
		case !entry.replaced || !entry.isSetting():
		case winner.Value == entry.Value:
			findings = append(findings, entry.found(Info, winner.Where+" sets the same value again", "Remove one of the two lines.")...)
		default:
			findings = append(findings, entry.found(Warning, "this line has no effect: "+winner.Where+" sets another value", "Remove the line that is wrong.")...)
		}
	}
	return findings
}

func nearMiss(file savedFile) (findings []Finding) {
	// Each comparison with all of Kafka's keys takes a millisecond, and the wrong file has thousands of lines.
	const mostCompared = 500
	compared := 0
	for _, entry := range file.entries {
		if entry.replaced || entry.kind != "" || beyondASCII.MatchString(entry.Key) {
			continue
		}
		if compared++; compared > mostCompared {
			break
		}
		meant := file.role.meant(entry.Key)
		if meant == "" {
			continue
		}
		fix := "Write " + meant + ", with a value in its unit."
		if !unitSuffix.MatchString(meant) || strings.HasSuffix(strings.ToLower(entry.Key), unitSuffix.FindString(meant)[1:]) {
			fix = "Write " + meant + "."
		}
		if other := file.settings[meant]; other.Set {
			fix = "Remove the line, and check " + meant + " at " + other.Where + "."
		}
		entry.kind = file.role.kindOf(meant)
		findings = append(findings, entry.found(Warning, "the "+string(file.role)+" ignores this key; the nearest real one is "+meant, fix)...)
	}
	return findings
}
