package doctor

import (
	"testing"
	"time"
)

func mythCases(t *testing.T) []checkCase {
	const total, backoff, dirs = "myths.bytes-as-broker-total", "myths.backoff-as-delete-delay", "myths.log-dirs-as-redundancy"
	const twoDirs = "log.dirs=/a,/b"
	replicated := func(replicas int) *Facts {
		topic := busy("", time.Hour, kib)
		topic.replicas = replicas
		return world{file: []string{twoDirs}, topics: []testTopic{topic}}.facts(t)
	}
	return []checkCase{
		{total, "most of the disk", world{file: []string{"log.retention.bytes=85899345920"}, freeBytes: 100 * gib}.facts(t), Warning, says("80GiB", "100GiB in all")},
		{total, "a terabyte, and no disk to see", fileFacts(t, "log.retention.bytes=1099511627776"), Warning, says("each partition may keep 1TiB")},
		{total, "100 GiB, and no disk to see", fileFacts(t, "log.retention.bytes=107374182400"), Info, nil},
		{total, "100 GiB of 10 TiB", world{file: []string{"log.retention.bytes=107374182400"}}.facts(t), silent, nil},
		{total, "no limit", fileFacts(t, "log.retention.bytes=-1"), silent, nil},

		{backoff, "a day", fileFacts(t, "log.cleaner.backoff.ms=86400000"), Warning, says("sleeps for 1d", "log.segment.delete.delay.ms")},
		{backoff, "a second", fileFacts(t, "log.cleaner.backoff.ms=1000"), Info, nil},
		{backoff, "both set", fileFacts(t, "log.cleaner.backoff.ms=86400000", "log.segment.delete.delay.ms=1000"), silent, nil},

		{dirs, "a topic with one replica", replicated(1), Warning, says("2 log dirs", "orders")},
		{dirs, "the default", fileFacts(t, twoDirs), Warning, says("default.replication.factor=1")},
		{dirs, "a default that is not used", fileFacts(t, twoDirs, "auto.create.topics.enable=false"), Info, nil},
		{dirs, "replicated topics", replicated(3), silent, nil},
		{dirs, "one log dir", fileFacts(t, "log.dirs=/a"), silent, nil},
	}
}
