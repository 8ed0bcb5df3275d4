package exporter

import (
	"net/http"

	"github.com/retaind/retaind/policy/report"
)

// saver is a Source that knows what a shorter retention would save.
type saver interface {
	// Savings answers from the last cycle.
	Savings() (report.Savings, error)
	// RecentSavings may be a few cycles old, and is cheap enough for every scrape.
	RecentSavings() (report.Savings, error)
}

var (
	savingsNeeds       = family{"savings_needs_seconds", "Greatest age of a reader's oldest unread record in 35 days; absent if a reader is lost or unknown."}
	savingsWatched     = family{"savings_watched_seconds", "For how much of those 35 days every reader of the topic was seen."}
	savingsSuggested   = family{"savings_suggested_seconds", "The shorter retention that would do; absent with no suggestion."}
	savingsBytes       = family{"savings_bytes", "What the suggestion would delete now, over all replicas of the partitions that this agent sees."}
	savingsProvisional = family{"savings_provisional", "1 while the suggestion rests on under a week of watching, or groups may be hidden."}
)

func savingsRoute(source saver) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		savings, err := source.Savings()
		if err != nil {
			writeError(w, http.StatusServiceUnavailable, err)
			return
		}
		writeJSON(w, http.StatusOK, savings)
	}
}

// recentSavings is empty if there is no answer. The report's own metrics then say why.
func recentSavings(source Source) report.Savings {
	if source, ok := source.(saver); ok {
		if savings, err := source.RecentSavings(); err == nil {
			return savings
		}
	}
	return report.Savings{}
}

func savingSamples(topic report.TopicSaving) samples {
	if topic.State == report.SavingNoReader {
		return nil
	}
	var s samples
	name := label{"topic", topic.Topic}
	addQuantity(&s, savingsNeeds, topic.NeedsSeconds, name)
	s.add(savingsWatched, topic.WatchedSeconds, name)
	if topic.State == report.SavingShorter {
		addQuantity(&s, savingsSuggested, topic.SuggestedSeconds, name)
		s.add(savingsBytes, float64(topic.SavesBytes), name)
		s.addFlag(savingsProvisional, topic.Provisional, name)
	}
	return s
}
