package doctor

import (
	"math"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
)

// usage is what this broker's disks and policy's reports say about one topic.
type usage struct {
	replicas []*model.Replica
	// present is at the rates just measured, and past at those by the segments' timestamps.
	present, past report.TopicReport
	// aged is true if the log is an hour old, from when policy trusts its history.
	aged bool
}

func (s scope) usage() usage { return s.facts.usages()[s.Name] }

// usages are by topic. Ask only once the facts are gathered.
func (f *Facts) usages() map[string]usage {
	if f.measured != nil {
		return f.measured
	}
	usages := map[string]usage{}
	hourAgoMs := f.Now.UnixMilli() - hourMs
	for _, dir := range f.LogDirs {
		for index := range dir.Replicas {
			replica := &dir.Replicas[index]
			if replica.Future || len(replica.Segments) == 0 {
				continue
			}
			use := usages[replica.Topic]
			use.replicas = append(use.replicas, replica)
			use.aged = use.aged || replica.Segments[0].SizeBytes > 0 && replica.Segments[0].ModifiedMs < hourAgoMs ||
				len(replica.Segments) == 1 && replica.ActiveFirstTimestampMs.Or(math.MaxInt64) < hourAgoMs
			usages[replica.Topic] = use
		}
	}
	for _, report := range f.Report.Topics {
		use := usages[report.Topic]
		use.present = report
		usages[report.Topic] = use
	}
	for _, report := range f.History.Topics {
		use := usages[report.Topic]
		use.past = report
		usages[report.Topic] = use
	}
	f.measured = usages
	return usages
}

// lasting is the report that a burst does not move, where the log is old enough to give one.
func (u usage) lasting() report.TopicReport {
	if u.aged {
		return u.past
	}
	return u.present
}

// trusted is the daemon's report, which spans minutes, or else the lasting one.
func (u usage) trusted(rates RateSource) report.TopicReport {
	if rates == RatesFromDaemon {
		return u.present
	}
	return u.lasting()
}

// keptBySize is how long the size limit keeps a record in the busiest partition, if that limit comes first.
func keptBySize(report report.TopicReport) float64 {
	if report.Rule != retention.RuleSize {
		return math.Inf(1)
	}
	return report.KeepsSeconds.Or(math.Inf(1))
}

// turnover is a replica that has filled its size limit within the last hour,
// too short a history for policy to take a rate from.
type turnover struct {
	replica *model.Replica
	// sinceMs is when its oldest segment closed, and bytes what it has taken since.
	sinceMs, bytes int64
	keptSeconds    float64
}

// fastestTurnover returns the replica that keeps least. Without one, keptSeconds is infinite.
func (u usage) fastestTurnover(limitBytes, nowMs int64) turnover {
	fastest := turnover{keptSeconds: math.Inf(1)}
	for _, replica := range u.replicas {
		oldest := replica.Segments[0]
		next := turnover{replica: replica, sinceMs: min(oldest.LargestTimestampMs, oldest.ModifiedMs), bytes: bytesIn(replica.Segments[1:])}
		// With less than half the limit after the oldest segment, this would be a guess.
		if limitBytes <= 0 || next.sinceMs < nowMs-hourMs || next.sinceMs > nowMs || next.bytes+oldest.SizeBytes < limitBytes || next.bytes <= limitBytes/2 {
			continue
		}
		next.keptSeconds = float64(nowMs-next.sinceMs) / 1000 * float64(limitBytes) / float64(next.bytes)
		if next.keptSeconds < fastest.keptSeconds {
			fastest = next
		}
	}
	return fastest
}

func bytesIn(segments []retention.Segment) (total int64) {
	for _, segment := range segments {
		total += segment.SizeBytes
	}
	return total
}

// unlinkSeconds is the longest from a segment's becoming deletable to its space coming back.
func (s scope) unlinkSeconds() float64 {
	const defaultCheckMs = 300_000
	checkMs, _, ok := s.facts.Broker.Int("log.retention.check.interval.ms", defaultCheckMs)
	if !ok {
		checkMs = defaultCheckMs
	}
	return (float64(checkMs) + float64(s.Settings.DeleteDelayMs)) / 1000
}
