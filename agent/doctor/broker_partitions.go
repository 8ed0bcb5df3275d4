package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/retaind/retaind/policy/units"
)

const (
	manyReplicas      = 2000
	tooManyReplicas   = 4000
	tooManyPartitions = 10_000
	// busyBytesPerSecond is twice the upper end of the usual advice.
	busyBytesPerSecond = 4_000_000
	shortestName       = 3
	longestName        = 128
)

var partitionChecks = []Check{{
	ID: "broker.partitions-per-broker", Severities: warningOrInfo, Needs: []Need{needClusterOrLogDirs}, Run: partitionsPerBroker,
	Summary: "A broker has over 2,000 replicas. A warning over 4,000.",
	Why:     "Each takes open files and memory, and lengthens a restart and a failover.",
}, {
	ID: "broker.partitions-per-cluster", Severities: warningOrInfo, Needs: onCluster, Run: partitionsPerCluster,
	Summary: "The cluster has over 10,000 partitions. A warning under ZooKeeper, info under KRaft.",
	Why:     "Metadata grows with them, and under ZooKeeper so does the time that a new controller takes to start.",
}, {
	ID: "broker.busy-partitions", Severities: onlyInfo, Needs: onUsage, Run: eachTopic(busyPartitions),
	Summary: "A topic's partitions take over 4 MB/s each. 1 to 2 is the usual advice.",
	Why:     "One consumer of a group must keep up with a whole partition, and catch up after a stop.",
}, {
	ID: "broker.uneven-partitions", Severities: onlyInfo, Needs: onCluster, Run: unevenPartitions,
	Summary: "A topic has several partitions, but not a multiple of the brokers.",
	Why:     "Some brokers lead more of the topic than others, and take more of its load.",
}, {
	ID: "broker.topic-names", Severities: onlyInfo, Needs: []Need{needClusterOrLogDirs}, Run: topicNames,
	Summary: "A topic's name is not 3 to 128 characters long, or has both `.` and `_`.",
}}

func needClusterOrLogDirs(f *Facts) string {
	return unless(needLogDirs(f) == "", needCluster(f))
}

func partitionsPerBroker(f *Facts) (findings []Finding) {
	judge := func(subject, where string, replicas int) {
		if replicas > manyReplicas {
			findings = append(findings, Finding{
				Severity: warningIf(replicas > tooManyReplicas), Subject: subject, Value: units.Plural(replicas, "replica"), Where: where,
				Message: fmt.Sprintf("it has %d replicas; the usual advice is %d, and %d at most", replicas, manyReplicas, tooManyReplicas),
				Fix:     "Add brokers and move partitions to them, or delete topics that are no longer used.",
			})
		}
	}
	if f.Cluster == nil {
		replicas := 0
		for _, dir := range f.LogDirs {
			replicas += len(dir.Replicas)
		}
		judge("this broker", "its log dirs", replicas)
		return findings
	}
	counts := replicasByBroker(f.Cluster)
	for _, id := range slices.Sorted(maps.Keys(counts)) {
		judge(fmt.Sprintf("broker %d", id), inMetadata, counts[id])
	}
	return findings
}

func partitionsPerCluster(f *Facts) []Finding {
	partitions := 0
	for _, topic := range f.Cluster.Topics {
		partitions += len(topic.Partitions)
	}
	if partitions <= tooManyPartitions {
		return nil
	}
	finding := Finding{
		Severity: Info, Subject: "the cluster", Value: units.Plural(partitions, "partition"), Where: inMetadata,
		Message: fmt.Sprintf("it has %d partitions; the usual advice is %d at most", partitions, tooManyPartitions),
		Fix:     "KRaft takes many more. Delete topics that are no longer used.",
	}
	if f.Broker["zookeeper.connect"].Value != "" && f.Broker["process.roles"].Value == "" {
		finding.Severity, finding.Fix = Warning, "Migrate to KRaft, split the cluster, or delete topics that are no longer used."
	}
	return []Finding{finding}
}

func busyPartitions(topic scope) *Finding {
	report := topic.usage().trusted(topic.facts.Rates)
	rate := report.InflowBytesPerSecond.Or(0) / float64(max(report.Replicas, 1))
	if rate <= busyBytesPerSecond {
		return nil
	}
	return &Finding{
		Subject: topic.Name, Topic: topic.Name, Value: rateOf(rate), Where: "the average of " + units.Plural(report.Replicas, "replica") + " on this broker",
		Message: "a partition takes " + rateOf(rate) + "; the usual advice is 1 to 2 MB/s",
		Fix:     "Add partitions; `retaind size` suggests how many. Keys then move, and retention.bytes counts for each new one.",
	}
}

func unevenPartitions(f *Facts) (findings []Finding) {
	brokers := max(len(replicasByBroker(f.Cluster)), 1)
	for _, topic := range f.Cluster.Topics {
		if count := len(topic.Partitions); count > 1 && count%brokers != 0 && !topic.Internal && mustKeepAll(topic.Name) == nil {
			findings = append(findings, Finding{
				Subject: topic.Name, Topic: topic.Name, Value: units.Plural(count, "partition"), Where: inMetadata,
				Message: fmt.Sprintf("%d partitions do not spread evenly over %d brokers, as %d would", count, brokers, (count/brokers+1)*brokers),
				Fix:     "Give new topics a multiple of the brokers. Adding partitions to one that exists moves its keys.",
			})
		}
	}
	return findings
}

func topicNames(f *Facts) (findings []Finding) {
	names, where := slices.Sorted(maps.Keys(f.usages())), "the log dirs"
	if f.Cluster != nil {
		names, where = nil, inMetadata
		for _, topic := range f.Cluster.Topics {
			names = append(names, topic.Name)
		}
	}
	for _, name := range names {
		finding := Finding{Subject: name, Topic: name, Value: name, Where: where, Fix: "Kafka cannot rename a topic, so choose differently for new ones."}
		switch {
		case len(name) < shortestName || len(name) > longestName:
			finding.Message = fmt.Sprintf("the name has %s; the usual advice is %d to %d", units.Plural(len(name), "character"), shortestName, longestName)
			finding.Why = "A very short name says nothing, and a long one leaves no room for the prefixes that mirrors and stream jobs add."
		case strings.Contains(name, ".") && strings.Contains(strings.TrimLeft(name, "_"), "_"):
			finding.Message = "the name has both . and _"
			finding.Why = "Kafka's metrics write both as _, so it refuses a new topic whose name differs from this only in them."
		default:
			continue
		}
		findings = append(findings, finding)
	}
	return findings
}
