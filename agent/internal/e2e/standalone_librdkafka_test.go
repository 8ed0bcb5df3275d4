//go:build realkafka

package e2e

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
)

// confluentKafkaVersion is that of the Python wheel, and of the librdkafka in it.
const confluentKafkaVersion = "2.16.2"

const librdkafkaClient = `
import sys
from confluent_kafka import Consumer, Producer
bootstrap, action, *arguments = sys.argv[1:]
config = {"bootstrap.servers": bootstrap}
if action == "produce":
    topic, codec = arguments
    producer = Producer(config | {"compression.type": codec, "enable.idempotence": True})
    failures = []
    for line in sys.stdin:
        partition, key, value = line.rstrip("\n").split("\t")
        producer.produce(topic, value, key or None, int(partition), on_delivery=lambda error, _: error and failures.append(error))
    assert producer.flush(60) == 0 and not failures, failures
elif action == "consume":
    topic, group, count = arguments
    consumer = Consumer(config | {"group.id": group, "auto.offset.reset": "earliest", "check.crcs": True,
                                  "partition.assignment.strategy": "cooperative-sticky", "group.instance.id": "one"})
    consumer.subscribe([topic])
    for _ in range(int(count)):
        message = consumer.poll(60)
        assert message and not message.error(), message and message.error()
        print(message.value().decode())
    consumer.commit(asynchronous=False)
    consumer.close()
elif action == "join-new-protocol":
    consumer = Consumer(config | {"group.id": "g", "group.protocol": "consumer"})
    consumer.subscribe(arguments)
    sys.exit(str(consumer.poll(60).error()))
elif action == "transact":
    Producer(config | {"transactional.id": "t"}).init_transactions(3)
`

var installingLibrdkafka sync.Mutex

// librdkafkaPython installs the wheel in the user's cache on first use.
func librdkafkaPython(t *testing.T) string {
	t.Helper()
	installingLibrdkafka.Lock()
	defer installingLibrdkafka.Unlock()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	venv := filepath.Join(cache, "retaind", "confluent-kafka-"+confluentKafkaVersion)
	python, installed := filepath.Join(venv, "bin", "python"), filepath.Join(venv, "installed")
	if _, err := os.Stat(installed); err != nil {
		runClient(t, "", "python3", "-m", "venv", "--clear", venv).exits(0)
		runClient(t, "", python, "-m", "pip", "install", "--quiet", "--only-binary", ":all:", "confluent-kafka=="+confluentKafkaVersion).exits(0)
		if err := os.WriteFile(installed, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return python
}

func (l ownLog) librdkafka(t *testing.T, input string, arguments ...string) outcome {
	t.Helper()
	script := textFile(t, "client.py", librdkafkaClient)
	return runClient(t, input, append([]string{librdkafkaPython(t), script, l.bootstrap}, arguments...)...)
}
