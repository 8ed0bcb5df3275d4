package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/units"
)

const (
	keyDefaultReplicas = "default.replication.factor"
	keyMinInSync       = "min.insync.replicas"
	keyAutoCreate      = "auto.create.topics.enable"
	inMetadata         = "the cluster's metadata"
)

var replicationChecks = []Check{{
	ID: "broker.few-brokers", Severities: onlyWarning, Needs: onCluster, Run: fewBrokers,
	Summary: "The cluster has fewer than 3 brokers.",
	Why:     "With one broker down, at most one copy of the data is left.",
}, {
	ID: "broker.low-replication", Severities: warningOrInfo, Needs: []Need{needBrokerOrCluster}, Run: lowReplication,
	Summary: "A topic, or a default for new ones, has one replica. Info for two, and for a default that is neither set nor used to create topics.",
	Why:     "A partition is lost with the disks of its replicas, and is away while their brokers are.",
}, {
	ID: "broker.replication-headroom", Severities: onlyInfo, Needs: onCluster, Run: replicationHeadroom,
	Summary: "Topics have 3 replicas or more on fewer than 5 brokers.",
	Why:     "Each broker carries most of the data, and when one is down few are left to take its share.",
}, {
	ID: "broker.min-insync-replicas", Severities: onlyWarning, Needs: []Need{needBrokerOrCluster}, Run: minInSync,
	Summary: "`min.insync.replicas` is as high as the replication factor or higher, or is 1 with 3 replicas.",
}}

func needBrokerOrCluster(f *Facts) string {
	return unless(f.Cluster != nil, needBrokerSettings(f))
}

// replicasByBroker has an entry for each broker that is live or has a replica, so that a restart changes no finding.
func replicasByBroker(cluster *kafka.Cluster) map[int32]int {
	counts := map[int32]int{}
	for _, id := range cluster.Brokers {
		counts[id] = 0
	}
	for _, topic := range cluster.Topics {
		for _, partition := range topic.Partitions {
			for _, id := range partition.Replicas {
				counts[id]++
			}
		}
	}
	return counts
}

// replicationFactor is the least of any partition, since a move adds replicas for a while. It is 0 if unknown.
func replicationFactor(topic kafka.Topic) (factor int) {
	for index, partition := range topic.Partitions {
		if index == 0 || len(partition.Replicas) < factor {
			factor = len(partition.Replicas)
		}
	}
	return factor
}

// usesDefaultReplicas is true if somebody chose the default, or the broker creates topics with it.
func (f *Facts) usesDefaultReplicas() bool {
	creates, _, _ := f.Broker.Bool(keyAutoCreate, true)
	return creates || f.Broker[keyDefaultReplicas].Set
}

func fewBrokers(f *Facts) []Finding {
	brokers := len(replicasByBroker(f.Cluster))
	if brokers >= 3 {
		return nil
	}
	return []Finding{{
		Subject: "the cluster", Value: units.Plural(brokers, "broker"), Where: inMetadata,
		Message: "it has " + units.Plural(brokers, "broker"), Fix: "For data that matters, run 3 or more.",
	}}
}

func lowReplication(f *Facts) (findings []Finding) {
	for _, key := range []string{keyDefaultReplicas, "offsets.topic.replication.factor", "transaction.state.log.replication.factor"} {
		fallback, what := int64(3), "the internal topic is created with "
		if key == keyDefaultReplicas {
			fallback, what = 1, "a topic created without a replication factor gets "
		}
		if replicas, setting, ok := f.Broker.Int(key, fallback); ok && f.Broker != nil && replicas > 0 && replicas < 3 {
			used := key != keyDefaultReplicas || f.usesDefaultReplicas()
			findings = append(findings, setting.finding(warningIf(replicas == 1 && used), what+units.Plural(replicas, "replica"),
				"Set "+key+"=3, given 3 brokers. It changes no topic that exists."))
		}
	}
	if f.Cluster == nil {
		return findings
	}
	for _, topic := range f.Cluster.Topics {
		if replicas := replicationFactor(topic); replicas == 1 || replicas == 2 {
			findings = append(findings, Finding{
				Severity: warningIf(replicas == 1), Subject: topic.Name, Topic: topic.Name,
				Value: "replication factor " + strconv.Itoa(replicas), Where: inMetadata,
				Message: "it has " + units.Plural(replicas, "replica"), Fix: "Add replicas on other brokers with kafka-reassign-partitions.sh.",
			})
		}
	}
	return findings
}

func replicationHeadroom(f *Facts) []Finding {
	brokers := len(replicasByBroker(f.Cluster))
	var names []string
	for _, topic := range f.Cluster.Topics {
		if !topic.Internal && replicationFactor(topic) >= 3 {
			names = append(names, topic.Name)
		}
	}
	if brokers >= 5 || len(names) == 0 {
		return nil
	}
	return []Finding{{
		Subject: "the cluster", Value: units.Plural(brokers, "broker"), Where: inMetadata,
		Message: fmt.Sprintf("%d brokers hold 3 or more replicas of %s", brokers, someOf(names)),
		Fix:     "Keep the replicas, and leave each broker room for the others' load; from 5 brokers that takes less.",
	}}
}

func minInSync(f *Facts) (findings []Finding) {
	if f.Cluster == nil {
		replicas, factor, ok := f.Broker.Int(keyDefaultReplicas, 1)
		if finding := judgeMinInSync(f.Broker, replicas, "new topics"); ok && finding != nil && f.usesDefaultReplicas() {
			finding.Value, finding.Where = seen(f.Broker.Get(keyMinInSync, "1"), factor)
			findings = append(findings, *finding)
		}
		return findings
	}
	factors := map[string]int64{}
	for _, topic := range f.Cluster.Topics {
		factors[topic.Name] = int64(replicationFactor(topic))
	}
	// The topics that inherit the setting share a finding for each replication factor.
	heirs := map[int64][]string{}
	inherited := f.Broker
	for _, topic := range f.Topics {
		setting, known := topic.Config[keyMinInSync]
		if known && setting.Where != onTopic {
			heirs[factors[topic.Name]] = append(heirs[factors[topic.Name]], topic.Name)
			if inherited == nil {
				inherited = topic.Config
			}
		} else if finding := judgeMinInSync(topic.Config, factors[topic.Name], topic.Name); known && finding != nil {
			finding.Subject, finding.Topic = topic.Name, topic.Name
			findings = append(findings, *finding)
		}
	}
	for _, replicas := range slices.Sorted(maps.Keys(heirs)) {
		if finding := judgeMinInSync(inherited, replicas, someOf(heirs[replicas])); finding != nil {
			findings = append(findings, *finding)
		}
	}
	return findings
}

func judgeMinInSync(settings Settings, replicas int64, topics string) *Finding {
	least, setting, ok := settings.Int(keyMinInSync, 1)
	finding := setting.finding(Warning, fmt.Sprintf("an acks=all write needs %d of %s in sync (%s)", least, units.Plural(replicas, "replica"), topics), "Use 3 replicas and min.insync.replicas=2.")
	switch {
	case !ok || replicas < 1:
		return nil
	case least > replicas:
		finding.Why = "Older brokers refuse every acks=all write, and newer ones acknowledge it with fewer copies than you asked for."
	case least == replicas && replicas > 1:
		finding.Why = "While any one of its brokers restarts, acks=all writes fail."
	case least == 1 && replicas >= 3:
		finding.Why = "When followers fall behind, acks=all is answered with one copy, which one failed disk loses."
	default:
		return nil
	}
	return &finding
}
