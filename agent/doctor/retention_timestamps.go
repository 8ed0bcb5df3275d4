package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	dayMs = 24 * hourMs
	// A time in seconds from 2001 to 2286 lies between these, which as milliseconds are in 1970.
	leastSeconds, mostSeconds = 1_000_000_000, 9_999_999_999

	stampOnArrival = "or set message.timestamp.type=LogAppendTime on the topic, which replaces the producer's timestamps."
)

var timestampChecks = []Check{{
	ID: "retention.future-timestamps", Severities: warningOrInfo, Needs: onUsage, Run: eachTimedTopic(futureTimestamps),
	Summary: "A segment has a timestamp over an hour ahead. A warning if it is over a day ahead, or further than the time limit.",
	Why:     "One such record keeps its segment, and every later one, from the time limit.",
}, {
	ID: "retention.back-dated", Severities: severities, Needs: onUsage, Run: eachTimedTopic(backDated),
	Summary: "Records written in the last day came with a quarter of their time limit used up. A warning from half and critical from all of it, unless the files may be a copy.",
	Why:     "Retention counts from the producer's timestamp, not from when the record arrived.",
}, {
	ID: "retention.seconds-as-milliseconds", Severities: onlyCritical, Needs: onUsage, Run: eachTimedTopic(secondsAsMilliseconds),
	Summary: "A segment's timestamps are seconds, which Kafka reads as milliseconds.",
	Why:     "The broker dates such records to January 1970, and deletes them at its next check.",
}}

// eachTimedTopic judges the replicas of the topics that have a time limit, and reports each topic's worst.
func eachTimedTopic(judge func(scope, *model.Replica) *Finding) func(*Facts) []Finding {
	worstOf := func(topic scope) *Finding {
		if topic.diskLimits().Ms < 0 {
			return nil
		}
		found := judgeEach(topic.usage().replicas, func(replica *model.Replica) *Finding { return judge(topic, replica) })
		if len(found) == 0 {
			return nil
		}
		worst := slices.MinFunc(found, compareSeverity)
		worst.Subject, worst.Topic, worst.Command = topic.Name, topic.Name, explainCommand(topic.Name)
		if len(found) > 1 {
			worst.Message += "; likewise in " + units.Plural(len(found)-1, "more partition")
		}
		return &worst
	}
	return eachTopic(worstOf)
}

func stamped(severity Severity, replica *model.Replica, in retention.Segment) *Finding {
	return &Finding{
		Severity: severity, Value: "timestamp " + strconv.FormatInt(in.LargestTimestampMs, 10),
		Where: fmt.Sprintf("%s/%020d.log", replica, in.BaseOffset),
	}
}

func futureTimestamps(topic scope, replica *model.Replica) *Finding {
	nowMs := topic.facts.Now.UnixMilli()
	first := slices.IndexFunc(replica.Segments, func(segment retention.Segment) bool { return segment.LargestTimestampMs > nowMs+hourMs })
	if first < 0 {
		return nil
	}
	furthest := slices.MaxFunc(replica.Segments, func(a, b retention.Segment) int { return cmp.Compare(a.LargestTimestampMs, b.LargestTimestampMs) })
	aheadMs := furthest.LargestTimestampMs - nowMs
	finding := stamped(warningIf(aheadMs > min(dayMs, topic.diskLimits().Ms)), replica, furthest)
	finding.Message = fmt.Sprintf("partition %d has a timestamp %s ahead, which holds %s so far",
		replica.Partition, spanOfMs(aheadMs), units.FormatBytes(bytesIn(replica.Segments[first:])))
	switch seconds := furthest.LargestTimestampMs; {
	case isSeconds(seconds / 1e6):
		finding.Message += "; it looks like microseconds"
	case isSeconds(seconds / 1e9):
		finding.Message += "; it looks like nanoseconds"
	}
	finding.Fix = "Fix the producer's clock or unit, and refuse such records with message.timestamp.after.max.ms (Kafka 3.6 and later). retention.bytes or DeleteRecords frees the segment."
	return finding
}

func isSeconds(timestamp int64) bool { return timestamp >= leastSeconds && timestamp <= mostSeconds }

func secondsAsMilliseconds(_ scope, replica *model.Replica) *Finding {
	at := slices.IndexFunc(replica.Segments, func(segment retention.Segment) bool { return isSeconds(segment.LargestTimestampMs) })
	if at < 0 {
		return nil
	}
	finding := stamped(Critical, replica, replica.Segments[at])
	finding.Message = fmt.Sprintf("partition %d has timestamps in seconds, so its records expire as they arrive", replica.Partition)
	finding.Fix = "Have the producer send milliseconds, " + stampOnArrival
	return finding
}

func backDated(topic scope, replica *model.Replica) *Finding {
	newest := replica.Segments[len(replica.Segments)-1]
	if newest.SizeBytes == 0 && len(replica.Segments) > 1 {
		newest = replica.Segments[len(replica.Segments)-2]
	}
	limitMs, lateMs := topic.limits().Ms, newest.ModifiedMs-newest.LargestTimestampMs
	if limitMs < 0 || newest.SizeBytes == 0 || isSeconds(newest.LargestTimestampMs) ||
		newest.ModifiedMs < topic.facts.Now.UnixMilli()-dayMs || lateMs < max(limitMs/4, 60_000) {
		return nil
	}
	// A replica that was copied, by hand or from its leader, has young files too.
	written := false
	if at := slices.IndexFunc(topic.Partitions, func(p model.Partition) bool { return p.ID == replica.Partition }); at >= 0 && topic.facts.Cluster != nil {
		partition, use := topic.Partitions[at], topic.usage()
		if replica.EndOffset < partition.HighWatermark {
			return nil
		}
		written = len(partition.Replicas) == 1 || use.present.InflowBytesPerSecond.Or(0) > use.past.InflowBytesPerSecond.Or(0)
	}
	finding := stamped(warningIf(written && lateMs >= limitMs/2), replica, newest)
	if written && lateMs >= limitMs {
		finding.Severity = Critical
	}
	finding.KeptSeconds = rounded(float64(max(0, limitMs-lateMs)) / 1000)
	finding.Message = fmt.Sprintf("the newest records of partition %d were %s old when written, which leaves them %s of %s",
		replica.Partition, spanOfMs(lateMs), units.FormatSeconds(*finding.KeptSeconds), spanOfMs(limitMs))
	if !written {
		finding.Message += ", unless the replica was only copied then"
	}
	finding.Fix = "For a backfill, `retaind pin` the topic first. Otherwise fix the producer's clock, " + stampOnArrival
	return finding
}
