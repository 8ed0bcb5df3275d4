package config

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// everyRuleKey needs each key of a rule, as describe.RuleYAML does.
const everyRuleKey = `rules:
- topics: ["ord*"]
  priority: -3
  warn_before: 6h
  delete_by: 30d
  ignore_groups: ["old-*", "a \"b\": #c \\ \e 日本"]
  labels: {team: "pay: ments", "null": "1"}
  reclaim: {min_age: 0s, delete_unread: true}
  hold: {groups: [old-billing], max_time: 5d, max_partition_bytes: 1500MB, give_up_after: 1d}
  retention: {time: 7d, topic_bytes: unlimited, lowering_window: {cron: "TZ=Europe/Berlin 0 2 * * *", for: 90m}}
`

func TestRuleFromSavingsKeepsTheKeysThatItHides(t *testing.T) {
	const day = 24 * time.Hour
	load := func(text string) model.Rules {
		config, err := loadText(t, text)
		if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		return config.Rules
	}
	rules := load(everyRuleKey)
	for field, value := range reflect.ValueOf(rules.Topics[0]).Fields() {
		if value.IsZero() {
			t.Errorf("everyRuleKey lacks %s", field.Name)
		}
	}

	settings, _ := retention.InheritedSettings(func(string) (string, bool) { return "", false })
	orders, now := model.TopicPartition{Topic: "orders"}, time.Now()
	snapshot := model.Snapshot{
		GroupsListed: true, Groups: []model.Group{{Name: "billing", Commits: map[model.TopicPartition]int64{orders: 0}}},
		Topics:  map[string]model.Topic{orders.Topic: {Settings: settings, Partitions: []model.Partition{{Local: true}}}},
		LogDirs: []model.LogDir{{Replicas: []model.Replica{{TopicPartition: orders, Segments: []retention.Segment{{}}}}}},
	}
	_, memory := policy.Evaluate(snapshot, rules, now, policy.Memory{})
	savings, err := policy.Savings(snapshot, rules, now, memory, nil)
	if err != nil {
		t.Fatal(err)
	}
	printed := load("rules:\n" + savings.Topics[0].RuleYAML)

	want := load(everyRuleKey)
	rule := &want.Topics[0]
	rule.Topics, rule.Retention.Time = []string{orders.Topic}, 6*time.Hour
	rule.Hold.Groups, rule.Hold.MaxTime, rule.Hold.GiveUpAfter = []string{"old-billing", "*"}, 7*day, 14*day
	if printed.Fingerprint() != want.Fingerprint() || !slices.Equal(rules.Topics[0].Hold.Groups, []string{"old-billing"}) {
		t.Errorf("the rule does not read back as %+v:\n%s", *rule, savings.Topics[0].RuleYAML)
	}
}
