package page

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/retaind/retaind/policy"
)

const (
	// foldedItems and unfoldedItems bound each list, and so the size of the page.
	foldedItems   = 5
	unfoldedItems = 200
	foldedEvents  = 10

	minRefresh = time.Second
	maxRefresh = 10 * time.Second

	// fillsSoon is the threshold of the alert RetaindDiskLow.
	fillsSoon = 24 * time.Hour
)

// view is what the templates get.
type view struct {
	status int
	Query  query
	// Problem says what is wrong with the address.
	Problem   string
	RefreshMs int64
	Verdict   policy.Headline
	// Report is nil until the first cycle has finished.
	Report *policy.Report
	// Now is what ages count from.
	Now time.Time

	Tallies  []policy.Tally
	Readers  readerPage
	Pictures []picture
	// Topic is nil on the overview.
	Topic *topicDetail

	Incidents list[policy.Incident]
	Losses    list[policy.Loss]
	Holds     list[policy.Hold]
	Pins      list[policy.Pin]
	Freezes   list[policy.Freeze]
	Topics    list[policy.TopicReport]
	Unknown   list[string]
	Disks     []disk
	Agents    agents

	History        list[policy.Event]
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
	report, ok := source.Report()
	if !ok {
		v.Verdict = policy.Headline{Word: "Starting", Text: "the daemon has not finished its first look.", Detail: "Nothing is known yet."}
		return v
	}
	v.Report, v.Now = &report, report.At
	refresh := maxRefresh
	if agent := report.Agent; agent != nil {
		refresh = min(max(time.Duration(agent.IntervalSeconds*float64(time.Second)), minRefresh), maxRefresh)
		if agent.Stale {
			v.Now = time.Now()
		}
	}
	v.RefreshMs = refresh.Milliseconds()

	rows, filter := policy.RollUp(report.Readers), newFilter(v.Query)
	v.Verdict, v.Tallies = report.Headline(v.Now), policy.Tallies(rows)
	rows = slices.DeleteFunc(rows, func(row policy.Rollup) bool {
		return !filter.keeps(row.Topic, row.Name) || (v.Query.State != "" && row.State != v.Query.State)
	})
	for _, row := range rows {
		filter.readTopics[row.Topic] = true
	}
	v.Readers = paginate(v.Query, rows, report.Advice)
	v.foldLists(filter)
	v.recall(source, filter)
	v.Disks, v.Agents = disksOf(report), agentsOf(v.Query, report)
	if v.Query.Topic == "" {
		v.Pictures = worstPictures(source, v.Readers.Rows, filter)
	} else {
		v.Topic, v.status = detail(source, report, v.Query, filter)
	}
	return v
}

func (v *view) foldLists(f filter) {
	q, report := v.Query, v.Report
	v.Incidents = fold(q, "incidents", foldedItems, report.Incidents, func(x policy.Incident) bool { return f.keeps(x.Topic, x.Group) })
	v.Losses = fold(q, "losses", foldedItems, report.Losses, func(x policy.Loss) bool { return f.keeps(x.Topic, x.Name) })
	v.Holds = fold(q, "holds", foldedItems, report.Holds, func(x policy.Hold) bool { return f.keeps(x.Topic, "") })
	v.Pins = fold(q, "pins", foldedItems, report.Pins, func(x policy.Pin) bool { return f.keeps(x.Topic, "") })
	v.Unknown = fold(q, "unknown", foldedItems, report.Unknown, all)

	// The cluster's freeze has no topic, so it comes first and is never folded away.
	freezes := slices.SortedFunc(slices.Values(report.Freezes), func(a, b policy.Freeze) int { return cmp.Compare(a.Topic, b.Topic) })
	v.Freezes = fold(q, "freezes", foldedItems, freezes, func(x policy.Freeze) bool { return f.keeps(x.Topic, "") })
	topics := slices.Clone(report.Topics)
	slices.SortStableFunc(topics, func(a, b policy.TopicReport) int { return cmp.Compare(b.Bytes, a.Bytes) })
	v.Topics = fold(q, "topics", foldedItems, topics, func(x policy.TopicReport) bool { return f.keeps(x.Topic, "") })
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
	v.History = fold(v.Query, "history", foldedEvents, events, func(x policy.Event) bool { return f.keeps(x.Topic, x.Group) })
}

// agents sums up the cluster's enforcing agents.
type agents struct {
	Total       int
	Writer      *policy.AgentStatus
	RulesDiffer bool
	// Troubled are those whose report does not count, or not wholly.
	Troubled list[policy.AgentStatus]
}

func agentsOf(q query, report policy.Report) agents {
	summary := agents{Total: len(report.Agents), RulesDiffer: report.RulesDiffer()}
	for _, status := range report.Agents {
		if status.Writer {
			summary.Writer = &status
		}
	}
	summary.Troubled = fold(q, "agents", foldedItems, report.Agents, func(x policy.AgentStatus) bool { return x.State != policy.AgentFresh })
	return summary
}

// disk is a filesystem with its bar, whose parts are in percent.
type disk struct {
	policy.Disk
	Tone                       tone
	Kafka, Held, Used, Reserve percent
}

func disksOf(report policy.Report) []disk {
	var disks []disk
	for _, one := range report.Disks {
		shown := disk{Disk: one}
		if total := float64(one.TotalBytes.Or(0)); total > 0 {
			share := func(bytes int64) percent { return percent(min(max(100*float64(bytes)/total, 0), 100)) }
			shown.Used, shown.Reserve = 100-share(one.FreeBytes.Or(0)), 100-share(one.ReserveBytes.Or(0))
			shown.Kafka, shown.Held = min(share(one.KafkaBytes), shown.Used), min(share(one.HeldBytes), shown.Used)
		}
		isFilling := func(x policy.Incident) bool { return x.Kind == policy.IncidentDiskFilling && x.Path == one.Path }
		switch fullInSeconds, fills := one.FullInSeconds.Get(); {
		case one.InReserve, slices.ContainsFunc(report.Incidents, isFilling):
			shown.Tone = toneBad
		case one.FreeBytes.IsUnknown(), one.InflowBytesPerSecond.IsUnknown(), fills && fullInSeconds < fillsSoon.Seconds():
			shown.Tone = toneWarn
		case one.FullInSeconds.IsNever():
			shown.Tone = toneGood
		}
		disks = append(disks, shown)
	}
	return disks
}
