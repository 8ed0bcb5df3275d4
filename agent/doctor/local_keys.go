package doctor

import (
	"cmp"
	_ "embed"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
)

// role says who reads a properties file.
type role string

const (
	brokerRole   role = "broker"
	producerRole role = "producer"
	consumerRole role = "consumer"
)

var roles = []role{brokerRole, producerRole, consumerRole}

// valueKind is the type that Kafka gives a key: int, list, password and so on.
type valueKind string

// keyDefinition is a key's entry in Kafka's ConfigDef.
type keyDefinition struct {
	kind valueKind
	// widest is what some version of Kafka takes, and newest what the last one with the key does.
	widest, newest bounds
}

// keyTable has a line "ROLE KEY KIND [WIDEST NEWEST]" for each key of the Kafka versions
// under test. TestDoctorKnowsKafkasKeys compares it with their jars, and can rewrite it.
//
//go:embed local_keys.txt
var keyTable string

var kafkaKeys = sync.OnceValue(func() map[role]map[string]keyDefinition {
	keys := map[role]map[string]keyDefinition{brokerRole: {}, producerRole: {}, consumerRole: {}}
	for line := range strings.Lines(keyTable) {
		fields := strings.Fields(line)
		definition := keyDefinition{kind: valueKind(fields[2])}
		if len(fields) > 3 {
			definition.widest, definition.newest = parseBounds(fields[3]), parseBounds(fields[4])
		}
		keys[role(fields[0])][fields[1]] = definition
	}
	return keys
})

var (
	// listenerPrefix scopes a key to a listener, and perhaps to one of its SASL mechanisms.
	listenerPrefix = regexp.MustCompile(`^listener\.name\.[^.]+\.(?:(?:plain|gssapi|oauthbearer|scram-sha-\d+)\.)?`)
	unitSuffix     = regexp.MustCompile(`\.(ms|millis|milliseconds|secs?|seconds?|mins?|minutes?|hrs?|hours?|days?|bytes?|size|[kmg]i?b)$`)
	sizeSuffix     = regexp.MustCompile(`\.(bytes?|size|[kmg]i?b)$`)
	variablePrefix = regexp.MustCompile(`^kafka\.(cfg\.)?`)

	// brokerNames are the broker's keys for topic keys that differ by more than a leading "log.".
	brokerNames = map[string]string{
		"segment.ms": "log.roll.ms", "log.segment.ms": "log.roll.ms", "segment.jitter.ms": "log.roll.jitter.ms",
		"file.delete.delay.ms": "log.segment.delete.delay.ms", "delete.retention.ms": "log.cleaner.delete.retention.ms",
		"segment.index.bytes": "log.index.size.max.bytes", "min.cleanable.dirty.ratio": "log.cleaner.min.cleanable.ratio",
		"min.compaction.lag.ms": "log.cleaner.min.compaction.lag.ms", "max.compaction.lag.ms": "log.cleaner.max.compaction.lag.ms",
		"flush.ms": "log.flush.interval.ms", "flush.messages": "log.flush.interval.messages", "replication.factor": keyDefaultReplicas,
	}
)

// choices are the words that a key takes, in just this case.
var choices = map[role]map[string][]string{
	brokerRole: {
		"compression.type":           {"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"},
		"log.cleanup.policy":         {"delete", "compact"},
		"log.message.timestamp.type": {"CreateTime", "LogAppendTime"},
		"ssl.client.auth":            {"required", "requested", "none"},
	},
	producerRole: {"acks": {"all", "-1", "0", "1"}, "compression.type": {"none", "gzip", "snappy", "lz4", "zstd"}},
	consumerRole: {"auto.offset.reset": {"none", "earliest", "latest", "by_duration:"}, "isolation.level": {"read_committed", "read_uncommitted"}},
}

// expects says what Kafka wants in place of a value that it refuses, or "" if the value may do.
func (r role) expects(key, value string) string {
	allowed, kind, words := choices[r][key], r.kindOf(key), []string{value}
	if kind == "list" {
		words = Setting{Value: value}.members()
	}
	for _, word := range words {
		if before, _, hasArgument := strings.Cut(word, ":"); hasArgument {
			word = before + ":"
		}
		if allowed != nil && !slices.Contains(allowed, word) {
			return "one of " + strings.ReplaceAll(strings.Join(allowed, ", "), ":", ":DURATION")
		}
	}
	return cmp.Or(kind.expects(value), r.definitionOf(key).widest.expects(value))
}

func (r role) definitionOf(key string) keyDefinition {
	return kafkaKeys()[r][key[len(listenerPrefix.FindString(key)):]]
}

func (r role) kindOf(key string) valueKind { return r.definitionOf(key).kind }

// meant returns the key that an unknown one is a near miss of, or "". Plug-ins
// and vendors have keys of their own, so being unknown is no fault by itself.
func (r role) meant(typed string) string {
	const longestKey = 100
	prefix := listenerPrefix.FindString(typed)
	// One file often serves both kinds of client.
	if len(typed) > longestKey || r.kindOf(typed) != "" || r != brokerRole && producerRole.kindOf(typed)+consumerRole.kindOf(typed) != "" {
		return ""
	}
	key := strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(typed[len(prefix):]))
	key = variablePrefix.ReplaceAllString(key, "")
	for _, exact := range []string{key, "log." + key, brokerNames[key]} {
		if r.kindOf(exact) != "" {
			return prefix + exact
		}
	}
	// A slip is two edits at most, and fewer in a short key. The same words in another order or unit come next.
	const reworded = 3
	best, least := "", reworded+1
	words, stem := sortedWords(key), unitSuffix.ReplaceAllString(key, "")
	for _, known := range slices.Sorted(maps.Keys(kafkaKeys()[r])) {
		distance := levenshtein.ComputeDistance(key, known)
		if distance > min(2, len(known)/4) {
			distance = reworded + 1
			if knownStem := unitSuffix.ReplaceAllString(known, ""); words == sortedWords(known) || knownStem != known && knownStem == stem && isSize(key) == isSize(known) {
				distance = reworded
			}
		}
		if distance < least {
			best, least = prefix+known, distance
		}
	}
	return best
}

func isSize(key string) bool { return sizeSuffix.MatchString(key) }

func sortedWords(key string) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(key, ".")), ".")
}

func (k valueKind) expects(value string) string {
	bits := map[valueKind]int{"short": 16, "int": 32, "long": 64}[k]
	switch {
	case bits > 0:
		if _, err := strconv.ParseInt(value, 10, bits); err == nil {
			return ""
		}
		if bits == 64 && len(value) < len("9223372036854775808") {
			return "a whole number in plain digits"
		}
		return "a whole number up to " + strconv.FormatUint(1<<(bits-1)-1, 10) + " in plain digits"
	case k == "double":
		if _, err := parseJavaNumber(value); err != nil {
			return "a number"
		}
	case k == "boolean" && !strings.EqualFold(value, "true") && !strings.EqualFold(value, "false"):
		return "true or false"
	}
	return ""
}
