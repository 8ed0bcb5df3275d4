//go:build realkafka

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/doctor"
	"github.com/retaind/retaind/agent/internal/kafkatest"
)

// Each of the broker's numbers is tried with a few values, on doctor and on the code with which the broker starts.
func TestDoctorRefusesTheNumbersThatAreOutOfKafkasRange(t *testing.T) {
	t.Parallel()
	broker := sharedBroker(t, kafkatest.Kafka4)
	server, err := os.ReadFile(broker.PropertiesPath)
	engineMust(t, err)
	checks, err := doctor.Select([]string{"file.bad-value"}, nil)
	engineMust(t, err)

	var lines []string
	var verdicts []doctor.Diagnosis
	arguments := []string{"-cp", kafkaClassPath(t), "testdata/StartsWith.java", "no-topic"}
	dir := t.TempDir()
	for _, key := range numericKeys(t, broker) {
		for _, value := range []string{"-2", "0", "32000"} {
			line := key + "=" + value
			path := filepath.Join(dir, line)
			engineMust(t, os.WriteFile(path, []byte(string(server)+"\n"+line+"\n"), 0o600))
			local, err := doctor.GatherLocal(t.Context(), doctor.LocalSource{ServerProperties: path})
			engineMust(t, err)
			lines, verdicts = append(lines, line), append(verdicts, doctor.Run(checks, &doctor.Facts{Local: local}))
			arguments = append(arguments, "server", path)
		}
	}
	answers := strings.Split(runJavaSource(t, arguments...), "verdict: ")[1:]
	if len(answers) != len(lines) {
		t.Fatalf("%d answers for %d files", len(answers), len(lines))
	}
	outOfRange := regexp.MustCompile(`Value must be (at least|no more than)|failed: log\.roll\S+ must be`)
	if !slices.ContainsFunc(answers, outOfRange.MatchString) {
		t.Fatal("Kafka found no value out of range")
	}
	for at, answer := range answers {
		// Kafka's other refusals weigh one key against another, and hide whether the range was kept.
		if objects := !verdicts[at].Healthy(); objects && answer == "works\n" || !objects && outOfRange.MatchString(answer) {
			t.Errorf("%s: doctor finds %+v; Kafka: %s", lines[at], verdicts[at].Findings, answer)
		}
	}
}

func numericKeys(t *testing.T, broker *kafkatest.Broker) (keys []string) {
	resource := kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}
	response := broker.Cluster.Client(t).Request(&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{resource}})
	numeric := []kmsg.ConfigType{kmsg.ConfigTypeShort, kmsg.ConfigTypeInt, kmsg.ConfigTypeLong, kmsg.ConfigTypeDouble}
	for _, config := range response.(*kmsg.DescribeConfigsResponse).Resources[0].Configs {
		if slices.Contains(numeric, config.ConfigType) {
			keys = append(keys, config.Name)
		}
	}
	return keys
}
