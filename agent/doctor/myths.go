package doctor

import (
	"fmt"
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

const (
	// With no disk to compare it with, a default size limit from these up looks like a broker's total.
	totalLikeInfoBytes    = 100_000_000_000
	totalLikeWarningBytes = 500_000_000_000
)

var mythChecks = []Check{{
	ID: "myths.bytes-as-broker-total", Severities: warningOrInfo, Needs: onBroker, Run: bytesAsBrokerTotal,
	Summary: "`log.retention.bytes` is a quarter of the disks or more. With no disk to see, info from 100 GB and a warning from 500 GB.",
	Why:     "It limits each partition, not the broker. Kafka has no limit for a broker or a disk.",
}, {
	ID: "myths.backoff-as-delete-delay", Severities: warningOrInfo, Needs: onBroker, Run: backoffAsDeleteDelay,
	Summary: "`log.cleaner.backoff.ms` is set and `log.segment.delete.delay.ms` is not. A warning from 10 minutes.",
	Why:     "It is how long an idle cleaner sleeps, which matters to compacted topics only. It neither delays nor hastens the removal of expired segments.",
}, {
	ID: "myths.log-dirs-as-redundancy", Severities: warningOrInfo, Needs: onBroker, Run: logDirsAsRedundancy,
	Summary: "There are several log dirs, and topics with one replica. Info if only the default is 1 and topics are not created automatically.",
	Why:     "Kafka copies nothing between log dirs when a disk fails, so each further disk is one more way to lose partitions.",
}}

func bytesAsBrokerTotal(f *Facts) []Finding {
	limit, setting, ok := f.Broker.Int("log.retention.bytes", -1)
	if !ok || finite(0, limit).Bytes <= 0 {
		return nil
	}
	var total int64
	for _, disk := range f.Report.Disks {
		total += disk.TotalBytes.Or(0)
	}
	message, fix := "each partition may keep "+units.FormatBytes(limit), "Divide the space for Kafka by the replicas on a broker, less a segment for each. `retaind size` works it out."
	switch {
	case total > 0 && limit >= total/4:
		return about(Warning, fmt.Sprintf("%s, and the broker's disks hold %s in all", message, units.FormatBytes(total)), fix, setting)
	case total == 0 && limit >= totalLikeInfoBytes:
		return about(warningIf(limit >= totalLikeWarningBytes), message+", which looks like a size for the whole broker", fix, setting)
	}
	return nil
}

func backoffAsDeleteDelay(f *Facts) []Finding {
	const longMs = 10 * 60_000
	backoffMs, setting, ok := f.Broker.Int("log.cleaner.backoff.ms", 0)
	if !ok || !setting.Set || f.Broker["log.segment.delete.delay.ms"].Set {
		return nil
	}
	return about(warningIf(backoffMs >= longMs),
		"the cleaner sleeps for "+spanOfMs(backoffMs)+", but a deleted segment's files still go after 1m",
		"If you meant the wait before files are removed, set log.segment.delete.delay.ms. How often retention runs is log.retention.check.interval.ms.", setting)
}

func logDirsAsRedundancy(f *Facts) []Finding {
	dirs := f.Broker["log.dirs"].members()
	if len(dirs) < 2 {
		return nil
	}
	const fix = "Give topics 3 replicas, on different brokers."
	if f.Cluster != nil {
		var alone []string
		for _, topic := range f.Topics {
			if slices.ContainsFunc(topic.Partitions, func(p model.Partition) bool { return p.Local && len(p.Replicas) == 1 }) {
				alone = append(alone, topic.Name)
			}
		}
		if len(alone) == 0 {
			return nil
		}
		return []Finding{f.Broker["log.dirs"].finding(Warning, fmt.Sprintf("%d log dirs do not protect %s with one replica: %s", len(dirs), units.Plural(len(alone), "topic"), someOf(alone)), fix)}
	}
	replicas, setting, ok := f.Broker.Int(keyDefaultReplicas, 1)
	if !ok || replicas != 1 {
		return nil
	}
	message := fmt.Sprintf("%d log dirs do not protect new topics, which get one replica", len(dirs))
	return about(warningIf(f.usesDefaultReplicas()), message, fix, f.Broker["log.dirs"], setting)
}
