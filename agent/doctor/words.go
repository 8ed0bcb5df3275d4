package doctor

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/retaind/retaind/policy/units"
)

func shellWords(texts []string) string {
	var words []string
	for _, text := range texts {
		words = append(words, units.ShellWord(text))
	}
	return strings.Join(words, " ")
}

// someOf names the first few of a list.
func someOf(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:most], ", ") + " and " + strconv.Itoa(len(names)-most) + " more"
}

func spanOfMs(ms int64) string { return units.FormatSeconds(float64(ms) / 1000) }

// sizeOf takes a float, since limits times replicas can exceed an int64.
func sizeOf(bytes float64) string { return units.FormatBytes(int64(min(bytes, math.MaxInt64/2))) }

func rateOf(bytesPerSecond float64) string { return sizeOf(math.Ceil(bytesPerSecond)) + "/s" }

// alterTopic is the command that changes a topic's settings.
func (f *Facts) alterTopic(topic, flag, settings string) string {
	command := "kafka-configs.sh --bootstrap-server " + units.ShellWord(cmp.Or(f.Bootstrap, "HOST:PORT")) +
		" --alter --entity-type topics --entity-name=" + units.ShellWord(topic) + " " + flag + " " + units.ShellWord(settings)
	if f.ClientProperties != "" {
		command += " --command-config " + units.ShellWord(f.ClientProperties)
	}
	return command
}

func explainCommand(topic string) string {
	if strings.HasPrefix(topic, "-") {
		return "retaind explain -- " + units.ShellWord(topic)
	}
	return "retaind explain " + units.ShellWord(topic)
}
