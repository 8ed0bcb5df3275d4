package kafkatest

import (
	"testing"
	"time"
)

const toolTimeout = 2 * time.Minute

// toolClasses gives the class behind each of Kafka's scripts, which have been
// moving from Scala to Java.
var toolClasses = map[string]struct{ kafka2, kafka3, kafka4 string }{
	"kafka-acls":                {"kafka.admin.AclCommand", "kafka.admin.AclCommand", tools + "AclCommand"},
	"kafka-configs":             {"kafka.admin.ConfigCommand", "kafka.admin.ConfigCommand", tools + "ConfigCommand"},
	"kafka-console-consumer":    {"kafka.tools.ConsoleConsumer", tools + "consumer.ConsoleConsumer", tools + "consumer.ConsoleConsumer"},
	"kafka-consumer-groups":     {"kafka.admin.ConsumerGroupCommand", tools + "consumer.group.ConsumerGroupCommand", tools + "consumer.group.ConsumerGroupCommand"},
	"kafka-dump-log":            {"kafka.tools.DumpLogSegments", "kafka.tools.DumpLogSegments", tools + "DumpLogSegments"},
	"kafka-producer-perf-test":  {tools + "ProducerPerformance", tools + "ProducerPerformance", tools + "ProducerPerformance"},
	"kafka-reassign-partitions": {"kafka.admin.ReassignPartitionsCommand", tools + "reassign.ReassignPartitionsCommand", tools + "reassign.ReassignPartitionsCommand"},
	"kafka-topics":              {"kafka.admin.TopicCommand", tools + "TopicCommand", tools + "TopicCommand"},
}

const tools = "org.apache.kafka.tools."

// Tool runs one of Kafka's own tools, such as "kafka-configs", in the cluster's
// version, and returns its standard output. A class name will do too.
func (c *Cluster) Tool(t testing.TB, name string, arguments ...string) string {
	t.Helper()
	output, err := c.java.run(c.toolClass(name), arguments...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func (c *Cluster) toolClass(name string) string {
	classes, ok := toolClasses[name]
	switch {
	case !ok:
		return name
	case c.usesZooKeeper():
		return classes.kafka2
	case c.beforeKafka4():
		return classes.kafka3
	}
	return classes.kafka4
}
