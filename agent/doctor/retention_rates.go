package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const (
	// A size limit is worth a warning, or is critical, when it leaves less than these shares of the time limit.
	bitesWarningShare  = 0.75
	bitesCriticalShare = 0.1
	// skewFactor is how many times longer the other partitions must keep.
	skewFactor = 3
	// rateHeadroom is added to a suggested size limit.
	rateHeadroom = 1.25
)

var rateChecks = []Check{{
	ID: "retention.size-bites-first", Severities: severities, Needs: onUsage, Run: leastKeptFirst(sizeBitesFirst),
	Summary: "Both limits are set, and at today's rate size comes first. A warning under 75% of the time limit, critical under 10%. Info for a cap: a size limit beside a time limit that is only inherited.",
	Why:     "Kafka deletes at whichever limit comes first, so a consumer that counts on the time limit loses data.",
}, {
	ID: "retention.both-limits", Severities: warningOrInfo, Needs: onLimits, Run: bothLimits,
	Summary: "Both limits are set, and no rate tells which comes first. A warning if doctor sees no rate at all, as with a file alone, unless the size is a cap.",
	Why:     "A backfill or a burst passes the size limit long before the time is up, and Kafka then deletes what consumers have not read.",
}, {
	ID: "retention.disk-worst-case", Severities: severities, Needs: onUsage, Run: diskWorstCase,
	Summary: "The local replicas can outgrow a disk, each with its limit, a segment, and the inflow over the check interval and delete delay. Critical at their usual rates, or within `warn_before` at the present one; a warning if their size limits allow it; else info.",
	Why:     "No Kafka setting limits a disk. When one fills, the broker takes the log dir offline or stops, and retention no longer runs there.",
}, {
	ID: "retention.hot-partition", Severities: onlyWarning, Needs: onUsage, Run: leastKeptFirst(hotPartition),
	Summary: "The size limit leaves one partition less than a third of the time that the topic's other local ones keep.",
	Why:     "retention.bytes counts per partition, so the busiest keys are the first to be lost.",
}}

// leastKeptFirst is eachTopic for findings that say how long a topic keeps.
func leastKeptFirst(judge func(scope) *Finding) func(*Facts) []Finding {
	return func(f *Facts) []Finding {
		findings := judgeEach(f.topicScopes(), judge)
		slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(*a.KeptSeconds, *b.KeptSeconds) })
		return findings
	}
}

func rounded(seconds float64) *float64 {
	seconds = math.Round(seconds*1000) / 1000
	return &seconds
}

func sizeBitesFirst(topic scope) *Finding {
	limits, use := topic.limits(), topic.usage()
	if limits.Ms < 0 || limits.Bytes <= 0 || topic.isHeld() {
		return nil
	}
	limitSeconds := float64(limits.Ms) / 1000
	turnover := use.fastestTurnover(limits.Bytes, topic.facts.Now.UnixMilli()).keptSeconds
	kept, sure := steadier(keptBySize(use.present), turnover), steadier(keptBySize(use.trusted(topic.facts.Rates)), turnover)
	if sure < bitesWarningShare*limitSeconds {
		kept = sure
	}
	if kept >= limitSeconds || kept <= 0 {
		return nil
	}
	finding := topic.finding(Info, keyRetentionBytes, keyRetentionMs)
	alternative := "Or lower retention.ms to what consumers can count on."
	switch {
	case topic.isCapped():
		alternative = "If the cap is meant, there is nothing to do."
	case sure < bitesCriticalShare*limitSeconds:
		finding.Severity = Critical
	case sure < bitesWarningShare*limitSeconds:
		finding.Severity = Warning
	}
	rate := float64(limits.Bytes) / kept
	finding.KeptSeconds = rounded(kept)
	finding.Message = fmt.Sprintf("really keeps %s, not %s: its busiest partition takes %s, and the size limit is %s",
		units.FormatSeconds(kept), spanOfMs(limits.Ms), rateOf(rate), units.FormatBytes(limits.Bytes))
	if kept < sure {
		finding.Message += "; that rate is of the last few seconds, and the log's history is slower"
	}
	needed := math.Ceil(rate*limitSeconds*rateHeadroom/(1<<20)) * (1 << 20)
	finding.Fix = fmt.Sprintf("To keep %s, raise retention.bytes to about %s a partition", spanOfMs(limits.Ms), sizeOf(needed))
	growsRemotely := topic.Settings.IsVendorTiered() || topic.Settings.DiskKey(keyRetentionBytes) != keyRetentionBytes
	if grown := (needed - float64(limits.Bytes)) * float64(len(use.replicas)); grown < topic.facts.spareBytes() || growsRemotely {
		finding.Fix += ". " + alternative
		finding.Command = topic.command(keyRetentionBytes, int64(min(needed, math.MaxInt64/2)))
	} else {
		finding.Fix += ", for which this broker has no room: add disks or brokers. " + alternative
		finding.Command = explainCommand(topic.Name)
	}
	return finding
}

func bothLimits(f *Facts) []Finding {
	hasRate := func(use usage) bool { return use.lasting().InflowBytesPerSecond.Or(0) > 0 }
	seesRates := f.Rates == RatesFromDaemon || slices.ContainsFunc(slices.Collect(maps.Values(f.usages())), hasRate)
	judge := func(s scope) *Finding {
		limits := s.limits()
		if limits.Ms <= 0 || limits.Bytes <= 0 || s.isHeld() || hasRate(s.usage()) {
			return nil
		}
		finding := s.finding(warningIf(!seesRates && !s.isCapped()), keyRetentionMs, keyRetentionBytes)
		finding.Message = fmt.Sprintf("keeps %s or %s for each partition, whichever comes first: size wins when a partition takes more than %s",
			spanOfMs(limits.Ms), units.FormatBytes(limits.Bytes), rateOf(1000*float64(limits.Bytes)/float64(limits.Ms)))
		finding.Fix = fmt.Sprintf("If consumers count on %s, size %s for the largest backfill or set it to -1, or give retaind a hold rule for them.",
			spanOfMs(limits.Ms), s.key(keyRetentionBytes))
		return finding
	}
	return eachScope(judge)(f)
}

// steadier prefers what the log itself shows to a forecast from a short watch, unless the rate has clearly risen.
func steadier(forecastSeconds, turnoverSeconds float64) float64 {
	const noise = 1.25
	if forecastSeconds*noise < turnoverSeconds {
		return forecastSeconds
	}
	return turnoverSeconds
}

// spareBytes is the free space above the reserve on the fullest disk.
func (f *Facts) spareBytes() float64 {
	spare := math.Inf(1)
	for _, disk := range f.Report.Disks {
		if free, ok := disk.FreeBytes.Get(); ok {
			spare = min(spare, float64(free-disk.ReserveBytes.Or(0)))
		}
	}
	return spare
}

func hotPartition(topic scope) *Finding {
	limits, use := topic.limits(), topic.usage()
	if limits.Bytes <= 0 || len(use.replicas) < 2 || topic.isHeld() {
		return nil
	}
	kept, othersKeep, partition := use.skew(limits.Bytes, topic.facts)
	if limits.Ms >= 0 {
		othersKeep = min(othersKeep, float64(limits.Ms)/1000)
	}
	if kept*skewFactor >= othersKeep {
		return nil
	}
	others := "take next to nothing"
	if othersKeep < float64(centuryMs/1000) {
		others = "keep " + units.FormatSeconds(othersKeep)
	}
	finding := topic.finding(Warning, keyRetentionBytes)
	finding.KeptSeconds, finding.Command = rounded(kept), explainCommand(topic.Name)
	finding.Message = fmt.Sprintf("its busiest partition keeps %s, while the others on this broker %s; partition %d has taken the most",
		units.FormatSeconds(kept), others, partition)
	finding.Fix = "Choose a key that spreads more evenly, or size retention.bytes for the busiest partition."
	return finding
}

// skew returns how long the size limit lasts in the busiest partition, and at the average rate of the others.
func (u usage) skew(limitBytes int64, f *Facts) (kept, othersKeep float64, partition int32) {
	limit, others := float64(limitBytes), float64(len(u.replicas)-1)
	if hot := u.fastestTurnover(limitBytes, f.Now.UnixMilli()); hot.replica != nil {
		var othersBytes float64
		for _, replica := range u.replicas {
			for _, segment := range replica.Segments {
				if replica != hot.replica && segment.LargestTimestampMs >= hot.sinceMs {
					othersBytes += float64(segment.SizeBytes)
				}
			}
		}
		return hot.keptSeconds, max(hot.keptSeconds, 0.001) * float64(hot.bytes) * others / othersBytes, hot.replica.Partition
	}
	report := u.trusted(f.Rates)
	kept = keptBySize(report)
	fullest := slices.MaxFunc(u.replicas, func(a, b *model.Replica) int { return cmp.Compare(a.EndOffset, b.EndOffset) })
	return kept, limit * others / max(0, report.InflowBytesPerSecond.Or(0)-limit/kept), fullest.Partition
}

// peak is the most that a topic's replicas on one disk take.
type peak struct {
	topic string
	// usualBytes is at the topic's lasting rate, and worstBytes with each replica at its size limit.
	usualBytes, worstBytes float64
}

func (s scope) peak(share report.DiskTopic) peak {
	var (
		use      = s.usage()
		limits   = s.diskLimits()
		replicas = float64(share.Replicas)
		rate     = use.lasting().InflowBytesPerSecond.Or(0) * replicas / float64(max(len(use.replicas), share.Replicas))
		now      = float64(share.Bytes)
		segments = replicas * float64(s.Settings.SegmentBytes)
		waiting  = rate * s.unlinkSeconds()
		result   = peak{share.Topic, now, now}
	)
	if limits.Ms >= 0 {
		byTime := rate*float64(limits.Ms)/1000 + min(segments, rate*float64(s.Settings.SegmentMs)/1000) + waiting
		result.usualBytes, result.worstBytes = max(now, byTime), max(now, byTime)
	}
	if limits.Bytes >= 0 {
		result.worstBytes = max(now, replicas*float64(limits.Bytes)+segments+waiting)
		if limits.Ms < 0 {
			result.usualBytes = now + rate*yearSeconds
		}
		result.usualBytes = min(result.usualBytes, result.worstBytes)
	}
	return result
}

func diskWorstCase(f *Facts) (findings []Finding) {
	scopes := map[string]scope{}
	for _, topic := range f.topicScopes() {
		scopes[topic.Name] = topic
	}
	for _, disk := range f.Report.Disks {
		free, ok := disk.FreeBytes.Get()
		if !ok {
			continue
		}
		var peaks []peak
		usual, worst, room := float64(disk.KafkaBytes), float64(disk.KafkaBytes), float64(disk.KafkaBytes+free)
		for _, share := range disk.Topics {
			if topic, ok := scopes[share.Topic]; ok {
				peak := topic.peak(share)
				peaks = append(peaks, peak)
				usual += peak.usualBytes - float64(share.Bytes)
				worst += peak.worstBytes - float64(share.Bytes)
			}
		}
		finding := Finding{
			Subject: disk.Path, Value: fmt.Sprintf("worst case %s, room for %s", sizeOf(worst), sizeOf(room)), Where: "the filesystem of " + disk.Path,
			Fix: "Set or lower retention.bytes on the largest topics, move partitions away, or add space.", Command: "retaind disk",
		}
		fullIn, fills := disk.FullInSeconds.Get()
		switch {
		case usual > room:
			finding.Severity = Critical
			finding.Message = fmt.Sprintf("at their usual rates its replicas grow to %s, and it has room for %s; most: %s",
				sizeOf(usual), sizeOf(room), largest(peaks, func(p peak) float64 { return p.usualBytes }))
		case fills && fullIn < f.Rules.WarnBefore.Seconds():
			finding.Severity, finding.Message = Critical, disk.Reason
		case worst > room:
			finding.Severity = Warning
			finding.Message = fmt.Sprintf("the limits let its replicas grow to %s, and it has room for %s; most: %s",
				sizeOf(worst), sizeOf(room), largest(peaks, func(p peak) float64 { return p.worstBytes }))
		case fills:
			finding.Severity, finding.Message = Info, disk.Reason
		default:
			continue
		}
		findings = append(findings, finding)
	}
	return findings
}

func largest(peaks []peak, bytesOf func(peak) float64) string {
	slices.SortStableFunc(peaks, func(a, b peak) int { return cmp.Compare(bytesOf(b), bytesOf(a)) })
	var names []string
	for _, peak := range peaks[:min(len(peaks), 3)] {
		names = append(names, peak.topic+" "+sizeOf(bytesOf(peak)))
	}
	return strings.Join(names, ", ")
}
