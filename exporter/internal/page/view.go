package page

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

const (
	// foldedItems and unfoldedItems bound each list, and so the size of the page.
	foldedItems   = 5
	unfoldedItems = 200
	foldedEvents  = 10
	foldedRecent  = 3

	minRefresh = time.Second
	maxRefresh = 10 * time.Second

	// recentFor is how long a loss stays on the first screen.
	recentFor = 7 * 24 * time.Hour
)

// view is what the templates get.
type view struct {
	status int
	Query  query
	// Problem says what is wrong with the address.
	Problem   string
	RefreshMs int64
	Verdict   report.Headline
	// Report is nil until the first cycle has finished.
	Report *report.Report
	// Now is what ages count from.
	Now time.Time

	Tallies  []report.Tally
	Readers  readerPage
	Pictures []picture
	// Topic is nil on the overview.
	Topic *topicDetail

	Recent    list[report.LossRollup]
	Incidents list[incident]
	Losses    list[model.Loss]
	Skips     list[model.Loss]
	Holds     list[report.Hold]
	Pins      list[model.Pin]
	Freezes   list[model.Freeze]
	Topics    list[report.TopicReport]
	Unknown   list[string]
	Disks     []disk
	Agents    agents
	// Savings is nil if there is nothing to say.
	Savings *savings

	History        list[report.Event]
	HistoryProblem string
}

// list is the first few of the items that pass the filter.
type list[T any] struct {
	Items         []T
	Total, Hidden int
	// Filtered counts the items that did not pass.
	Filtered int
	// Link shows more, and is empty when no more can be shown.
	Link string
}

func fold[T any](q query, name string, most int, items []T, keeps func(T) bool) list[T] {
	var folded list[T]
	if q.More == name {
		most = unfoldedItems
	}
	for _, item := range items {
		if !keeps(item) {
			folded.Filtered++
			continue
		}
		folded.Total++
		if folded.Total <= most {
			folded.Items = append(folded.Items, item)
		}
	}
	folded.Hidden = folded.Total - len(folded.Items)
	if folded.Hidden > 0 && q.More != name {
		folded.Link = q.unfolding(name)
	}
	return folded
}

func all[T any](T) bool { return true }

func newView(source Source, rawQuery string) *view {
	v := &view{status: http.StatusOK, RefreshMs: minRefresh.Milliseconds()}
	var err error
	v.Query, err = parseQuery(rawQuery)
	if err != nil {
		v.status, v.Problem = http.StatusBadRequest, err.Error()
	}
	outcome, ok := source.Report()
	if !ok {
		v.Verdict = report.Headline{Word: "Starting", Text: "the daemon has not finished its first look.", Detail: "Nothing is known yet."}
		return v
	}
	v.Report, v.Now = &outcome, outcome.At
	refresh := maxRefresh
	if agent := outcome.Agent; agent != nil {
		refresh = min(max(time.Duration(agent.IntervalSeconds*float64(time.Second)), minRefresh), maxRefresh)
		if agent.Stale {
			v.Now = time.Now()
		}
	}
	v.RefreshMs = refresh.Milliseconds()

	rows, filter := report.RollUp(outcome.Readers), newFilter(v.Query)
	v.Verdict, v.Tallies = outcome.Headline(v.Now), report.Tallies(rows)
	rows = slices.DeleteFunc(filter.narrow(rows), func(row report.Rollup) bool { return v.Query.State != "" && row.State != v.Query.State })
	for _, row := range rows {
		filter.readTopics[row.Topic] = true
	}
	v.Readers = paginate(v.Query, rows, outcome.Advice)
	v.foldLists(filter)
	v.recall(source, filter)
	v.Savings = savingsOf(source, v.Query, filter)
	v.Disks, v.Agents = disksOf(v.Query, outcome), agentsOf(v.Query, outcome)
	if v.Query.Topic == "" {
		v.Pictures = worstPictures(source, v.Readers.Rows, filter)
	} else {
		v.Topic, v.status = detail(source, outcome, v.Query, filter)
	}
	return v
}

func (v *view) foldLists(f filter) {
	q, status := v.Query, v.Report
	v.Incidents = incidentsOf(q, status, f)
	v.Recent = fold(q, "recent", foldedRecent, recentLosses(status), func(x report.LossRollup) bool { return f.keeps(x.Topic, x.Name) })
	keepsLoss := func(x model.Loss) bool { return f.keepsPartition(x.TopicPartition, x.Name) }
	v.Losses = fold(q, "losses", foldedItems, status.Losses, keepsLoss)
	v.Skips = fold(q, "skips", foldedItems, status.Skips, keepsLoss)
	v.Holds = fold(q, "holds", foldedItems, status.Holds, func(x report.Hold) bool { return f.keeps(x.Topic, "") })
	v.Pins = fold(q, "pins", foldedItems, status.Pins, func(x model.Pin) bool { return f.keeps(x.Topic, "") })
	v.Unknown = fold(q, "unknown", foldedItems, status.Unknown, all)

	// The cluster's freeze has no topic, so it comes first and is never folded away.
	freezes := slices.SortedFunc(slices.Values(status.Freezes), func(a, b model.Freeze) int { return cmp.Compare(a.Topic, b.Topic) })
	v.Freezes = fold(q, "freezes", foldedItems, freezes, func(x model.Freeze) bool { return f.keeps(x.Topic, "") })
	topics := slices.Clone(status.Topics)
	slices.SortStableFunc(topics, func(a, b report.TopicReport) int { return cmp.Compare(b.Bytes, a.Bytes) })
	v.Topics = fold(q, "topics", foldedItems, topics, func(x report.TopicReport) bool { return f.keeps(x.Topic, "") })
}

// recentLosses has the skips last, since they are not certain.
func recentLosses(status *report.Report) []report.LossRollup {
	since := status.At.Add(-recentFor)
	return append(report.RollUpLosses(report.LossesAfter(status.Losses, since)), report.RollUpLosses(report.LossesAfter(status.Skips, since))...)
}

// LostPin is the pin's reader, if that has lost data.
func (v *view) LostPin(pin model.Pin) *report.Rollup {
	for _, lost := range v.Report.LostPins(pin.Topic) {
		if lost.Name == pin.ReaderName() {
			return &lost
		}
	}
	return nil
}

func (v *view) recall(source Source, f filter) {
	historian, ok := source.(historian)
	if !ok {
		v.HistoryProblem = "this server keeps none"
		return
	}
	events, err := historian.RecentHistory()
	if err != nil {
		v.HistoryProblem = err.Error()
		return
	}
	events = slices.Clone(events)
	slices.Reverse(events)
	v.History = fold(v.Query, "history", foldedEvents, events, func(x report.Event) bool { return f.keeps(x.Topic, x.Group) })
}

// agents sums up the cluster's enforcing agents.
type agents struct {
	Total       int
	Counted     string
	Writer      *report.AgentStatus
	RulesDiffer bool
	// Troubled are those whose report does not count, or not wholly.
	Troubled list[report.AgentStatus]
}

func agentsOf(q query, outcome report.Report) agents {
	summary := agents{Total: len(outcome.Agents), Counted: report.CountAgents(outcome.Agents), RulesDiffer: outcome.RulesDiffer()}
	for _, status := range outcome.Agents {
		if status.Writer {
			summary.Writer = &status
		}
	}
	summary.Troubled = fold(q, "agents", foldedItems, outcome.Agents, func(x report.AgentStatus) bool { return x.State != report.AgentFresh })
	return summary
}
