package exporter

import (
	"math"
	"slices"
	"strconv"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// addReport adds what is never dropped, then the rest by importance until the cap is reached.
func (e *exposition) addReport(report report.Report, savings report.Savings, options Options) {
	readers, ruleLabels := readersToExport(report, options.PerPartition), labelsByTopic(report)
	e.add(slices.Concat(healthSamples(report, ruleLabels), totalSamples(report, readers), clusterSamples(report), diskSamples(report.Disks), incidentSamples(report.Incidents)))

	dropped := 0
	offer := func(run samples) {
		// The count of dropped series takes up one itself.
		if dropped > 0 || options.MaxSeries > 0 && e.series+len(run)+1 > options.MaxSeries {
			dropped += len(run)
			return
		}
		e.add(run)
	}
	for len(readers) > 0 && readers[0].troubled() {
		offer(readers[0].samples(options.PerPartition, ruleLabels))
		readers = readers[1:]
	}
	for _, run := range controlRuns(report, ruleLabels) {
		offer(run)
	}
	for _, reader := range readers {
		offer(reader.samples(options.PerPartition, ruleLabels))
	}
	for _, topic := range report.Topics {
		offer(append(topicSamples(topic), ruleLabels.takeInfo(topic.Topic)...))
	}
	for _, topic := range savings.Topics {
		offer(savingSamples(topic))
	}
	e.add(samples{{family: seriesDropped, value: float64(dropped)}})
}

func healthSamples(report report.Report, ruleLabels topicLabels) samples {
	var s samples
	s.addTime(reportTimestamp, report.At)
	s.addFlag(reportComplete, report.Complete)
	s.addFlag(reportLacksOnlySources, report.LacksOnlySources)
	agent := report.Agent
	if agent == nil {
		return s
	}
	var brokerID string
	if id, ok := report.BrokerID.Get(); ok {
		brokerID = strconv.FormatInt(id, 10)
	}
	s.add(agentInfo, 1, label{"version", agent.Version}, label{"mode", agent.Mode}, label{"cluster_id", report.ClusterID}, label{"broker_id", brokerID})
	s.addFlag(agentStale, agent.Stale)
	s.addFlag(agentCanAct, agent.CanAct)
	s.addFlag(agentJournalWritable, agent.JournalProblem == "")
	s.addFlag(configReloaded, agent.ReloadProblem == "")
	s.addFlag(agentWriter, report.Plan.Writer && !agent.Stale)
	s.addTime(agentStart, agent.StartedAt)
	s.add(agentInterval, agent.IntervalSeconds)
	s.add(agentCycleDuration, agent.CycleSeconds)
	s.add(agentCycles, float64(agent.Cycles))
	s.add(agentIncompleteCycles, float64(agent.IncompleteCycles))
	s.add(agentWrites, float64(agent.Writes))
	s.add(agentFailedWrites, float64(agent.FailedWrites))
	return slices.Concat(s, webhookSamples(agent.Webhooks), checkupSamples(agent.Checkup, ruleLabels))
}

// webhookSamples name a webhook by its place in the config, since its URL may be a secret.
func webhookSamples(webhooks []report.WebhookHealth) samples {
	var s samples
	for index, webhook := range webhooks {
		name := label{"webhook", strconv.Itoa(index)}
		s.addFlag(webhookFailing, webhook.Problem != "", name)
		s.add(webhookWaiting, float64(webhook.Waiting), name)
		s.add(webhookDelivered, float64(webhook.Delivered), name)
		s.add(webhookDropped, float64(webhook.Dropped), name)
		s.add(webhookFailures, float64(webhook.FailedAttempts), name)
	}
	return s
}

func checkupSamples(checkup *report.Checkup, ruleLabels topicLabels) samples {
	if checkup == nil {
		return nil
	}
	var s samples
	s.addTime(doctorTimestamp, checkup.At)
	for _, count := range checkup.Counts {
		s.add(doctorFindings, float64(count.Count), label{"check", count.Check}, label{"severity", count.Severity})
	}
	for _, found := range checkup.Topics {
		own := []label{{"check", found.Check}, {"severity", found.Severity}, {"topic", found.Topic}}
		s.addTime(doctorTopic, checkup.At, withRuleLabels(ruleLabels.byTopic[found.Topic], own...)...)
	}
	return s
}

// totalSamples let an alert see trouble whatever the cap drops.
func totalSamples(status report.Report, readers []*rolledReader) samples {
	var s samples
	counts := map[report.State]int{}
	for _, reader := range status.Readers {
		counts[reader.State]++
	}
	for _, state := range report.ReaderStates {
		s.add(readersInState, float64(counts[state]), label{"state", string(state)})
	}
	var lost, skipped int64
	for _, reader := range readers {
		lost += reader.lostOffsets
		skipped += reader.skippedOffsets
	}
	s.add(lostOffsets, float64(lost))
	s.add(skippedOffsets, float64(skipped))
	s.add(holdsInForce, float64(len(status.Holds)))
	s.add(incidentsOpen, float64(len(status.Incidents)))
	return s
}

func diskSamples(disks []report.Disk) samples {
	var s samples
	for _, disk := range disks {
		path := label{"path", disk.Path}
		labels := []label{path}
		if !disk.Exact {
			labels = []label{path, brokerLabel(disk.BrokerID.Or(-1))}
			s.add(diskDescribed, 1, labels...)
		}
		s.addFlag(diskReadable, !disk.FreeBytes.IsUnknown(), labels...)
		if disk.FreeBytes.IsUnknown() {
			continue
		}
		addQuantity(&s, diskSize, disk.TotalBytes, labels...)
		addQuantity(&s, diskFree, disk.FreeBytes, labels...)
		addQuantity(&s, diskReserve, disk.ReserveBytes, labels...)
		s.addFlag(diskInReserve, disk.InReserve, labels...)
		addQuantity(&s, diskFullIn, disk.FullInSeconds, labels...)
		s.add(diskKafka, float64(disk.KafkaBytes), labels...)
		addQuantity(&s, diskOther, disk.OtherBytes, labels...)
		s.add(diskHeld, float64(disk.HeldBytes), labels...)
		if !disk.Exact {
			continue // only its files would show the rest
		}
		s.add(diskReclaimable, float64(disk.ReclaimableBytes), path)
		s.add(diskPending, float64(disk.PendingBytes), path)
		s = append(s, lingeringSamples(disk, path)...)
	}
	return s
}

func brokerLabel(id int64) label { return label{"broker", strconv.FormatInt(id, 10)} }

// lingeringSamples count the bytes that no retention is taking.
func lingeringSamples(disk report.Disk, path label) samples {
	var s samples
	extraBytes, stuckBytes := map[model.ExtraKind]int64{}, map[report.StuckCause]int64{}
	for _, extra := range disk.Extras {
		extraBytes[extra.Kind] += extra.Bytes
	}
	for _, kind := range []model.ExtraKind{model.ExtraOrphan, model.ExtraStray, model.ExtraDeleted} {
		s.add(diskLeftover, float64(extraBytes[kind]), path, label{"kind", string(kind)})
	}
	for _, stuck := range disk.Stuck {
		stuckBytes[stuck.Cause] += stuck.Bytes
	}
	for cause, bytes := range stuckBytes {
		s.add(diskStuck, float64(bytes), path, label{"cause", string(cause)})
	}
	return s
}

func incidentSamples(incidents []report.Incident) samples {
	var s samples
	seen := map[report.Subject]bool{}
	for _, incident := range incidents {
		if seen[incident.Subject()] {
			continue
		}
		seen[incident.Subject()] = true
		place := []label{{"path", incident.Path}}
		if disk := incident.Described; disk != nil {
			place = []label{{"path", disk.Path}, brokerLabel(int64(disk.BrokerID))}
		}
		labels := slices.Concat([]label{{"kind", string(incident.Kind)}, {"topic", incident.Topic}, {"consumergroup", incident.Group}}, place)
		s.add(incidentOpen, 1, labels...)
		s.addFlag(incidentCritical, incident.Severity == report.Critical, withRuleLabels(incident.Labels, labels...)...)
	}
	return s
}

func topicSamples(topic report.TopicReport) samples {
	var s samples
	name := label{"topic", topic.Topic}
	addLimit := func(f family, limit units.Quantity[int64], perBaseUnit float64) {
		if value, ok := limit.Get(); ok && value < 0 {
			s.add(f, math.Inf(1), name)
		} else if ok {
			s.add(f, float64(value)/perBaseUnit, name)
		}
	}
	addLimit(topicRetentionTime, topic.RetentionMs, 1000)
	addLimit(topicRetentionBytes, topic.RetentionBytes, 1)
	addQuantity(&s, topicKeeps, topic.KeepsSeconds, name)
	if deleteBySeconds, hasDeadline := topic.DeleteBySeconds.Get(); hasDeadline {
		s.add(topicDeleteBy, deleteBySeconds, name)
		addQuantity(&s, topicOldestAge, topic.OldestRecordAgeSeconds, name)
	}
	s.add(topicSize, float64(topic.Bytes), name)
	addQuantity(&s, topicInflow, topic.InflowBytesPerSecond, name)
	return s
}
