//go:build realkafka

package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

func savingOf(savings report.Savings, topic string) report.TopicSaving {
	if index := slices.IndexFunc(savings.Topics, func(row report.TopicSaving) bool { return row.Topic == topic }); index >= 0 {
		return savings.Topics[index]
	}
	return report.TopicSaving{}
}

func TestSavingsShrinkTheDiskAndAStallLosesNothing(t *testing.T) {
	t.Parallel()
	for name, hasDisk := range map[string]bool{"disk": true, "no disk": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testSavings(t, hasDisk)
		})
	}
}

func testSavings(t *testing.T, hasDisk bool) {
	const (
		suggested = 20 * time.Second
		oldRule   = "- {topics: [\"*\"], warn_before: 20s, priority: 5, labels: {team: payments}}\n"
	)
	broker := kafkatest.Start(t, kafkatest.Config{}).Brokers[0]
	admin, topic := newTopic(t, broker, settings{"retention.ms": millis(7 * day)})
	_, unread := newTopic(t, broker, settings{"retention.ms": millis(7 * day)})
	diskBytes := func() (bytes int64) {
		for _, file := range segmentFiles(t, broker, topic, 0) {
			bytes += file.bytes
		}
		return bytes
	}
	for age := 6 * day; age > 0; age -= day {
		admin.Produce(topic, 0, aged(20, age)...)
	}
	// An even pace would not explain these. They are dated ahead, so that they stay however slowly the test runs.
	admin.Commit(topic, topic, 0, admin.Produce(topic, 0, aged(40, -30*time.Minute)...))
	configPath := agentConfig{enforce: true, noDisk: !hasDisk, actBefore: time.Minute, rules: oldRule}.write(t, broker)
	d := launchDaemon(t, configPath)
	awaitJSON(d, "/api/v1/savings", func(savings report.Savings) error {
		if savingOf(savings, topic).WatchedSeconds < 1 {
			return fmt.Errorf("not yet watched: %s", asJSON(savings))
		}
		return nil
	})

	savings := decode[report.Savings](d.ask("savings", "-o", "json", "--price", "0.08").exits(0))
	promise := savingOf(savings, topic)
	if promise.SuggestedSeconds.Or(0) != suggested.Seconds() || promise.WatchedSeconds == 0 || !promise.Provisional || *promise.SavesPerMonth <= 0 {
		t.Fatalf("the answer is %s", asJSON(savings))
	}
	if apart := savingOf(savings, unread); apart.State != report.SavingNoReader || apart.SavesBytes != 0 {
		t.Errorf("a topic that nobody reads has %s", asJSON(apart))
	}
	if own := decode[report.Savings](d.ask("savings", "-o", "json", "--no-daemon").exits(0)); savingOf(own, topic).SavesBytes != promise.SavesBytes {
		t.Errorf("with no daemon the answer is %s", asJSON(own))
	}
	text := d.ask("savings", "--price", "0.08").exits(0).stdout
	t.Log(text)

	// The test's config has its list at the margin, and the command prints it indented.
	_, rules, _ := strings.Cut(text, "mode: enforce.\n")
	before := diskBytes()
	d.reload(oldRule, rules+"  "+oldRule)
	if checked := retaind(t, "check-config", d.configPath).exits(0); strings.Contains(checked.String(), "warning") {
		t.Errorf("check-config warns: %s", checked)
	}
	awaitOverrides(t, admin, topic, merged(tinySegments(broker), settings{"retention.ms": millis(suggested)}))
	isAsPromised := func() error {
		if freed := before - diskBytes(); math.Abs(float64(freed-promise.SavesBytes)) > float64(promise.SavesBytes)/10 || freed == 0 {
			return fmt.Errorf("%d bytes are freed, and %d were promised", freed, promise.SavesBytes)
		}
		return nil
	}
	kafkatest.Eventually(t, patience, isAsPromised)
	awaitRetentionPasses(t, broker, "delete", 1)
	if err := isAsPromised(); err != nil {
		t.Error(err)
	}
	t.Logf("of %d bytes, %d were promised and %d are freed", before, promise.SavesBytes, before-diskBytes())

	// A group that no config has heard of stalls. A twin with no hold tells when it would have lost its records.
	_, twin := newTopic(t, broker, settings{"retention.ms": millis(suggested)})
	const latecomer, records = "latecomer", 12
	from := admin.HighWatermark(topic, 0)
	admin.DeleteRecords(topic, 0, from) // or those dated ahead would shield what follows
	admin.Commit(latecomer, topic, 0, from)
	end := admin.Produce(topic, 0, aged(records, 0)...)
	admin.Commit(topic, topic, 0, end)
	awaitStartOffset(t, admin, twin, admin.Produce(twin, 0, aged(records, 0)...))
	awaitRetentionPasses(t, broker, "delete", 1)
	wantOverrides(t, admin, topic, merged(tinySegments(broker), settings{"retention.ms": millis(7 * day)}))
	if read := admin.Consume(topic, 0, from, end); len(read) != records {
		t.Errorf("the stalled group finds %d of %d records", len(read), records)
	}
	if status := d.fresh(); len(lossesIn(status, topic)) > 0 || holdsIn(status, topic)[0].Labels["team"] != "payments" {
		t.Errorf("losses %s, holds %s", asJSON(status.Losses), asJSON(status.Holds))
	}
}
