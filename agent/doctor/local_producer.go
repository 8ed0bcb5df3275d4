package doctor

import (
	"fmt"
	"regexp"
	"strings"
)

const (
	defaultBatchBytes   = 16 << 10
	defaultRequestBytes = 1 << 20
	defaultBufferBytes  = 32 << 20
	defaultMessageBytes = 1<<20 + 12
)

var oneAddress = regexp.MustCompile(`^[\w.:/\[\]-]+:\d+,?$`)

var producerChecks = []Check{{
	ID: "client.one-bootstrap-server", Severities: onlyInfo, Needs: []Need{needAnyClient}, Run: oneBootstrapServer,
	Summary: "`bootstrap.servers` has one address.",
	Why:     "A client cannot start while that address is down, although the cluster is up.",
}, {
	ID: "client.acks", Severities: warningOrInfo, Needs: onProducer, Run: acks,
	Summary: "The producer's `acks` is not `all`. Advice if it is left to the default.",
	Why:     "A record that only the leader has is lost with the leader, and min.insync.replicas does not make the producer wait.",
}, {
	ID: "client.request-size", Severities: warningOrInfo, Needs: []Need{needClient(producerRole), needBrokerSettings}, Run: requestSize,
	Summary: "`max.request.size` is over the broker's `message.max.bytes`. Advice if a topic's own limit has room for it.",
	Why:     "The producer accepts records that the broker then refuses. An application that does not check each send loses them.",
}, {
	ID: "client.compression", Severities: onlyInfo, Needs: onProducer, Run: compression,
	Summary: "The producer does not compress.",
	Why:     "Retention by size counts bytes as stored, so the same disk keeps compressed records longer.",
}, {
	ID: "client.batch-size", Severities: warningOrInfo, Needs: onProducer, Run: batchSize,
	Summary: "`batch.size` is over the broker's `message.max.bytes`. Advice if it is under the default of 16 KiB.",
	Why:     "A batch is what is compressed, sent and checked against the broker's limit. Small ones take more disk and more requests.",
}, {
	ID: "client.linger", Severities: onlyInfo, Needs: onProducer, Run: linger,
	Summary: "`linger.ms` is outside 100 to 1,000, the usual range for throughput.",
	Why:     "It is how long a record waits for others to share its batch. Fuller batches compress better, at that cost in latency.",
}, {
	ID: "client.buffer-memory", Severities: severities, Needs: onProducer, Run: bufferMemory,
	Summary: "`buffer.memory` is under `batch.size` (critical) or `max.request.size`. Advice if it cannot hold a batch for each partition of a topic.",
	Why:     "Every unsent batch lives in this buffer. When it is full, sends block for max.block.ms and then fail.",
}}

func needAnyClient(f *Facts) string {
	return unless(needClient(consumerRole)(f) == "", needClient(producerRole)(f))
}

func oneBootstrapServer(f *Facts) (findings []Finding) {
	const key = "bootstrap.servers"
	for _, role := range []role{producerRole, consumerRole} {
		settings := f.client(role)
		if !oneAddress.MatchString(settings[key].Value) || len(findings) > 0 && findings[0].Where == settings[key].Where {
			continue
		}
		findings = append(findings, settings[key].finding(Info, "the "+string(role)+" knows one address",
			"List two or three brokers, unless that name leads to several."))
	}
	return findings
}

func acks(f *Facts) []Finding {
	const fix = "Set acks=all."
	switch setting := f.client(producerRole).Get("acks", "all"); {
	case !setting.Set:
		return about(Info, "it is not set, and Java clients before 3.0 then wait only for the leader", fix, setting)
	case setting.Value == "0":
		return about(Warning, "the producer waits for no answer, so it never learns of a lost record", fix, setting)
	case setting.Value == "1":
		return about(Warning, "a record counts as written before any follower has it", fix, setting)
	}
	return nil
}

// largestMessage returns the highest limit on a batch: the broker's, or a topic's own.
func (f *Facts) largestMessage() (int64, Setting, bool) {
	most, setting, ok := f.Broker.Int("message.max.bytes", defaultMessageBytes)
	for _, topic := range f.Topics {
		if bytes, own, valid := topic.Config.Int("max.message.bytes", 0); valid && bytes > most && !topic.Internal {
			most, setting = bytes, own
			setting.Where = "topic " + topic.Name
		}
	}
	return most, setting, ok
}

func requestSize(f *Facts) []Finding {
	request, requestSetting, requestOK := f.client(producerRole).Int("max.request.size", defaultRequestBytes)
	limit, limitSetting, limitOK := f.Broker.Int("message.max.bytes", defaultMessageBytes)
	if !requestOK || !limitOK || request <= limit {
		return nil
	}
	most, _, _ := f.largestMessage()
	return about(warningIf(request > most),
		fmt.Sprintf("the producer sends records of up to %s, and by default the broker takes %s", sizeOf(float64(request)), sizeOf(float64(limit))),
		fmt.Sprintf("Set max.request.size=%d, or raise max.message.bytes on the topics that it writes to.", limit), requestSetting, limitSetting)
}

func compression(f *Facts) []Finding {
	if setting := f.client(producerRole).Get("compression.type", "none"); strings.EqualFold(setting.Value, "none") {
		return about(Info, "the producer sends its records uncompressed", "Set compression.type=lz4, unless the records are compressed or encrypted already.", setting)
	}
	return nil
}

func batchSize(f *Facts) []Finding {
	batch, setting, ok := f.client(producerRole).Int("batch.size", defaultBatchBytes)
	switch limit, limitSetting, limitOK := f.Broker.Int("message.max.bytes", defaultMessageBytes); {
	case !ok:
	case f.Broker != nil && limitOK && batch > limit:
		return about(Warning, "a full batch that does not compress is more than the broker takes by default",
			fmt.Sprintf("Set batch.size=%d or less, or raise max.message.bytes on the topics that it writes to.", limit/2), setting, limitSetting)
	case batch < defaultBatchBytes:
		return about(Info, "a batch holds at most "+sizeOf(float64(batch))+", or one record", "Set batch.size=16384 or more. It counts bytes, not records.", setting)
	}
	return nil
}

func linger(f *Facts) []Finding {
	// The default was 0 before Kafka 4.0.
	switch ms, setting, ok := f.client(producerRole).Int("linger.ms", 5); {
	case ok && ms < 100:
		return about(Info, "batches leave before they can fill", "Where throughput counts for more than latency, set linger.ms from 100 to 1000.", setting)
	case ok && ms > 1000:
		return about(Info, "a record can wait "+spanOfMs(ms)+" in the producer, where a crash loses it", "Set linger.ms=1000 or less.", setting)
	}
	return nil
}

func bufferMemory(f *Facts) []Finding {
	producer := f.client(producerRole)
	buffer, setting, bufferOK := producer.Int("buffer.memory", defaultBufferBytes)
	batch, batchSetting, batchOK := producer.Int("batch.size", defaultBatchBytes)
	request, requestSetting, requestOK := producer.Int("max.request.size", defaultRequestBytes)
	if !bufferOK || !batchOK || !requestOK {
		return nil
	}
	topic, partitions := f.widestTopic()
	fix := fmt.Sprintf("Set buffer.memory=%d or more.", max(defaultBufferBytes, request, batch*max(2, partitions)))
	switch {
	case buffer < batch:
		return about(Critical, "not one batch fits in the buffer, so every send fails", fix, setting, batchSetting)
	case buffer < request:
		return about(Warning, "records over "+sizeOf(float64(buffer))+" are refused, although max.request.size allows them", fix, setting, requestSetting)
	case buffer < batch*partitions:
		return about(Info, fmt.Sprintf("it cannot hold a batch for each of the %d partitions of %s", partitions, topic), fix, setting, batchSetting)
	}
	return nil
}

func (f *Facts) widestTopic() (name string, partitions int64) {
	if f.Cluster == nil {
		return "", 0
	}
	for _, topic := range f.Cluster.Topics {
		if count := int64(len(topic.Partitions)); count > partitions && !topic.Internal {
			name, partitions = topic.Name, count
		}
	}
	return name, partitions
}
