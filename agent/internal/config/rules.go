package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

var (
	regexSyntax = regexp.MustCompile(`\.[*+]|^\^|\$$|\\[dw.]|\[.+\]|\(.*\)|\{.*\}|\|`)
	topicGlob   = regexp.MustCompile(`^[\w.*?-]+$`)
)

// glob remembers its place, for warnings that compare rules.
type glob struct {
	text string
	at   place
}

func readRules(list value) []model.TopicRule {
	var rules []model.TopicRule
	var earlier []glob
	for _, item := range list.items() {
		var rule model.TopicRule
		var topics []glob
		problems := len(item.found.problems)
		given := item.mapping(
			field{"topics", func(v value) { topics = readGlobs(v, topicGlobProblem) }},
			field{"priority", integer(&rule.Priority)},
			field{"warn_before", duration(&rule.WarnBefore, time.Millisecond)},
			field{"ignore_groups", func(v value) { rule.IgnoreGroups = globsOf(readGlobs(v, groupGlobProblem)) }},
			field{"labels", func(v value) { rule.Labels = readLabels(v) }},
			field{"delete_by", duration(&rule.DeleteBy, time.Second)},
			field{"hold", func(v value) { rule.Hold = readHold(v) }},
			field{"reclaim", func(v value) { rule.Reclaim = readReclaim(v) }},
			field{"retention", func(v value) { rule.Retention = readRetention(v) }},
		)
		if len(topics) == 0 && len(item.found.problems) == problems {
			item.fail(`a rule needs topics, as in topics: ["orders-*"]`)
		}
		checkDeadline(item.found, given["delete_by"], rule)
		warnLowCeilings(item.found, given["hold"], rule)
		warnShadowed(item.found, earlier, topics)
		earlier = append(earlier, topics...)
		rule.Topics = globsOf(topics)
		rules = append(rules, rule)
	}
	return rules
}

func readHold(v value) *model.HoldRule {
	var hold model.HoldRule
	problems := len(v.found.problems)
	v.mapping(
		field{"groups", func(v value) { hold.Groups = globsOf(readGlobs(v, groupGlobProblem)) }},
		field{"max_time", scalar(&hold.MaxTime, "a duration such as 14d", ceiling(durationFrom(time.Millisecond)))},
		field{"max_partition_bytes", scalar(&hold.MaxPartitionBytes, "a size such as 200GiB", ceiling(units.ParseBytes))},
		field{"give_up_after", duration(&hold.GiveUpAfter, time.Millisecond)},
	)
	// A key that was misspelt or misread is not also missing.
	if len(v.found.problems) > problems {
		return &hold
	}
	if len(hold.Groups) == 0 {
		v.fail(`a hold needs groups, as in groups: [billing], or ["*"] for all`)
	}
	if hold.MaxTime == 0 && hold.MaxPartitionBytes == 0 {
		v.fail("a hold needs a ceiling, so that it cannot fill the disk: set max_time, max_partition_bytes or both")
	}
	return &hold
}

func readReclaim(v value) *model.ReclaimRule {
	// A key whose lines were commented out must not allow deletion.
	if isNull(v.node) {
		v.fail("is empty, yet would allow deleting data: write what you mean, as in reclaim: {min_age: 6h}, or remove it")
	}
	var reclaim model.ReclaimRule
	v.mapping(
		field{"min_age", duration(&reclaim.MinAge, 0)},
		field{"delete_unread", boolean(&reclaim.DeleteUnread)},
	)
	return &reclaim
}

func ceiling[T ~int64](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		if meansUnlimited(text) || strings.EqualFold(text, "none") {
			return 0, errors.New(text + " is not a ceiling: give the most that the disk can take, or leave the key out to never raise this setting")
		}
		parsed, err := parse(text)
		if err == nil && parsed == 0 {
			return 0, errors.New("a ceiling must be above 0: leave the key out to never raise this setting")
		}
		return parsed, err
	}
}

func readGlobs(list value, problemOf func(string) string) []glob {
	var globs []glob
	for _, item := range list.items() {
		text, ok := item.text("a name or a glob")
		if !ok {
			continue
		}
		if problem := problemOf(text); problem != "" {
			item.warn("%q %s", text, problem)
		}
		globs = append(globs, glob{text, item.at})
	}
	return globs
}

func globsOf(globs []glob) []string {
	var texts []string
	for _, glob := range globs {
		texts = append(texts, glob.text)
	}
	return texts
}

func groupGlobProblem(text string) string {
	switch {
	case regexSyntax.MatchString(text):
		return "looks like a regular expression, but only * and ? are special: every other character, a dot too, stands for itself"
	case strings.ContainsAny(text, ",;"):
		return "is read as one name: for several, write a list, as in [a, b]"
	}
	return ""
}

func topicGlobProblem(text string) string {
	if problem := groupGlobProblem(text); problem != "" || topicGlob.MatchString(text) {
		return problem
	}
	return "can match no topic: their names have only letters, digits, '.', '_' and '-'"
}

func warnShadowed(found *findings, earlier, topics []glob) {
	// Comparing every pair is only worth it for a file that a person wrote.
	const maxCompared = 1000
	if len(earlier)+len(topics) > maxCompared {
		return
	}
	for _, topic := range topics {
		if i := slices.IndexFunc(earlier, func(wide glob) bool { return covers(wide.text, topic.text) }); i >= 0 {
			found.warn(topic.at, "%q never applies, since %q on line %d matches first: put the narrower rule above the wider",
				topic.text, earlier[i].text, earlier[i].at.line)
		}
	}
}

// covers reports whether wide matches every name that narrow does. It reads
// narrow as a name in which only a * can stand in for a *.
func covers(wide, narrow string) bool {
	const maxTopicBytes = 249
	if len(wide) > maxTopicBytes || len(narrow) > maxTopicBytes {
		return wide == narrow
	}
	// reached[i] is true when the part of wide read so far covers narrow[:i].
	reached := make([]bool, len(narrow)+1)
	reached[0] = true
	for _, symbol := range []byte(wide) {
		if symbol == '*' {
			for i := range len(narrow) {
				reached[i+1] = reached[i+1] || reached[i]
			}
			continue
		}
		for i := len(narrow) - 1; i >= 0; i-- {
			reached[i+1] = reached[i] && (symbol == narrow[i] || symbol == '?' && narrow[i] != '*')
		}
		reached[0] = false
	}
	return reached[len(narrow)]
}
