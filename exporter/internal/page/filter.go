package page

import (
	"slices"
	"strconv"
	"strings"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// anyPartition stands in for the partition of what concerns a whole topic.
const anyPartition = -1

// filter narrows the lists, never the verdict.
type filter struct {
	words []word
	topic string
	// readTopics have a reader that matches, so that a group's name finds the holds on its topics.
	readTopics map[string]bool
}

// word is in lower case. One like "clicks-2" may also name a partition, of a topic that ends in "clicks".
type word struct {
	text, topicEnd string
	partition      int32
}

func newFilter(q query) filter {
	f := filter{topic: q.Topic, readTopics: map[string]bool{}}
	for text := range strings.FieldsSeq(strings.ToLower(q.Text)) {
		f.words = append(f.words, parseWord(text))
	}
	return f
}

func parseWord(text string) word {
	dash := strings.LastIndexByte(text, '-')
	partition, err := strconv.ParseUint(text[dash+1:], 10, 31)
	if dash <= 0 || err != nil {
		return word{text: text}
	}
	return word{text, text[:dash], int32(partition)}
}

func (w word) matches(topic string, partition int32, group string) bool {
	isPartition := w.topicEnd != "" && strings.HasSuffix(topic, w.topicEnd) && (partition == anyPartition || partition == w.partition)
	return isPartition || strings.Contains(topic, w.text) || strings.Contains(group, w.text)
}

// keeps is true for what concerns no particular topic or group.
func (f filter) keeps(topic, group string) bool {
	return f.keepsPartition(model.TopicPartition{Topic: topic, Partition: anyPartition}, group)
}

func (f filter) keepsPartition(of model.TopicPartition, group string) bool {
	switch {
	case of.Topic == "" && group == "":
		return true
	case f.topic != "" && of.Topic != "" && of.Topic != f.topic:
		return false
	case len(f.words) == 0, group == "" && f.readTopics[of.Topic]:
		return true
	}
	topic, group := strings.ToLower(of.Topic), strings.ToLower(group)
	return !slices.ContainsFunc(f.words, func(w word) bool { return !w.matches(topic, of.Partition, group) })
}

// narrow leaves each row the partitions that match, so that the one that was asked for stands for it.
func (f filter) narrow(rows []report.Rollup) []report.Rollup {
	if len(f.words) == 0 && f.topic == "" {
		return rows
	}
	var kept []report.Reader
	for _, row := range rows {
		if !f.keeps(row.Topic, row.Name) {
			continue
		}
		for _, part := range row.Parts {
			if f.keepsPartition(part.TopicPartition, part.Name) {
				kept = append(kept, *part)
			}
		}
	}
	return report.RollUp(kept)
}
