//go:build realkafka

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const kafkajsVersion = "2.2.4"

const kafkajsClient = `
const [library, bootstrap, action, topic, ...rest] = process.argv.slice(2)
const { Kafka, Partitioners, CompressionTypes, logLevel } = require(library)
const kafka = new Kafka({ brokers: [bootstrap], logLevel: logLevel.NOTHING })

async function produce(codec) {
  const messages = require("fs").readFileSync(0, "utf8").trimEnd().split("\n").map(line => {
    const [partition, key, value] = line.split("\t")
    return { partition: partition < 0 ? undefined : Number(partition), key: key || null, value }
  })
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner })
  await producer.connect()
  await producer.send({ topic, messages, compression: { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }[codec] })
  await producer.disconnect()
}

async function consume(groupId, count, patienceMs) {
  const consumer = kafka.consumer({ groupId, maxWaitTimeInMs: 100 })
  await consumer.subscribe({ topic, fromBeginning: true })
  await new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(count + " records never came")), patienceMs).unref()
    consumer.on(consumer.events.CRASH, event => reject(event.payload.error))
    consumer.on(consumer.events.END_BATCH_PROCESS, () => count <= 0 && resolve())
    consumer.run({ eachMessage: async ({ message }) => { console.log(String(message.value)); count-- } }).catch(reject)
  })
  await consumer.disconnect()
}

({ produce, consume })[action](...rest).catch(error => { console.error(error); process.exit(1) })
`

var installingFromNpm sync.Mutex

// npmPackage installs a package in the user's cache on first use.
func npmPackage(t *testing.T, name, version string) string {
	t.Helper()
	installingFromNpm.Lock()
	defer installingFromNpm.Unlock()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	prefix := filepath.Join(cache, "retaind", strings.NewReplacer("@", "", "/", "-").Replace(name)+"-"+version)
	installed := filepath.Join(prefix, "installed")
	if _, err := os.Stat(installed); err != nil {
		runClient(t, "", "npm", "install", "--prefix", prefix, "--ignore-scripts", "--no-audit", name+"@"+version).exits(0)
		if err := os.WriteFile(installed, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(prefix, "node_modules", name)
}

func (l ownLog) kafkajs(t *testing.T, input string, arguments ...string) outcome {
	t.Helper()
	script := textFile(t, "client.js", kafkajsClient)
	return runClient(t, input, append([]string{"node", script, npmPackage(t, "kafkajs", kafkajsVersion), l.bootstrap}, arguments...)...)
}

func produceWithKafkajs(t *testing.T, log ownLog, topic, codec string, records []sentRecord) {
	var input strings.Builder
	for _, record := range records {
		fmt.Fprintf(&input, "%d\t%s\t%s\n", record.partition, record.key, record.value)
	}
	log.kafkajs(t, input.String(), "produce", topic, codec).exits(0)
}

func consumeWithKafkajs(t *testing.T, log ownLog, topic, group string, count int) []string {
	patienceMs := strconv.FormatInt(patience.Milliseconds(), 10)
	return strings.Fields(log.kafkajs(t, "", "consume", topic, group, strconv.Itoa(count), patienceMs).exits(0).stdout)
}
