package page

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const maxFilterRunes = 256

// query is all of the page's state, so that a link shows another person the same.
type query struct {
	// Text has words that must each be part of a group's or a topic's name, or name a partition.
	Text  string
	State report.State
	// Topic and Partition choose the picture. Without a partition it is the worst one.
	Topic     string
	Partition units.Quantity[int64]
	// Page counts the pages of readers from 0.
	Page int
	// More names the list that is unfolded.
	More string
}

// parseQuery passes over parameters that it does not know, which chat programs add to links.
func parseQuery(rawQuery string) (query, error) {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return query{}, fmt.Errorf("the address is malformed: %w", err)
	}
	q := query{Text: values.Get("q"), State: report.State(values.Get("state")), Topic: values.Get("topic"), More: values.Get("more")}
	for _, name := range []string{"q", "state", "topic", "partition", "page", "more"} {
		if utf8.RuneCountInString(values.Get(name)) > maxFilterRunes {
			return query{}, fmt.Errorf("%s has more than %d characters: give a part of it", name, maxFilterRunes)
		}
	}
	if q.State != "" && !slices.Contains(report.ReaderStates, q.State) {
		return query{}, fmt.Errorf("state %q is none of %v", q.State, report.ReaderStates)
	}
	if text := values.Get("partition"); text != "" {
		partition, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return query{}, fmt.Errorf("partition %q is not a number from 0 up", text)
		}
		q.Partition = units.Known(int64(partition))
	}
	if text := values.Get("page"); text != "" {
		page, err := strconv.ParseUint(text, 10, 31)
		if err != nil || page == 0 {
			return query{}, fmt.Errorf("page %q is not a number from 1 up", text)
		}
		q.Page = int(page) - 1
	}
	return q, nil
}

func (q query) link() string {
	values := url.Values{}
	for name, value := range map[string]string{"q": q.Text, "state": string(q.State), "topic": q.Topic, "more": q.More} {
		if value != "" {
			values.Set(name, value)
		}
	}
	if partition, ok := q.Partition.Get(); ok {
		values.Set("partition", strconv.FormatInt(partition, 10))
	}
	if q.Page > 0 {
		values.Set("page", strconv.Itoa(q.Page+1))
	}
	return "?" + values.Encode()
}

// Overview links to the whole broker, with the filter kept.
func (q query) Overview() string { return query{Text: q.Text}.link() }

// ToTopic links to a topic's worst partition.
func (q query) ToTopic(topic string) string { return query{Text: q.Text, Topic: topic}.link() }

// ToPartition links to a partition's picture.
func (q query) ToPartition(topic string, partition int32) string {
	return query{Text: q.Text, Topic: topic, Partition: units.Known(int64(partition))}.link()
}

// ToGroup links to all that concerns a group in a topic.
func (q query) ToGroup(group, topic string) string {
	if utf8.RuneCountInString(group) > maxFilterRunes {
		group = string([]rune(group)[:maxFilterRunes])
	}
	return query{Text: group, Topic: topic}.link()
}

// Toggle links to the readers in a state, or back to all if those are shown.
func (q query) Toggle(state report.State) string {
	if q.State == state {
		state = ""
	}
	return query{Text: q.Text, State: state}.link()
}

func (q query) toPage(page int) string {
	q.Page = page
	return q.link() + "#readers"
}

func (q query) unfolding(list string) string {
	q.More = list
	return q.link() + "#" + list
}
