package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// recordKey is "intent/TOPIC/GENERATION/ATTEMPT" or "confirmed/TOPIC/GENERATION".
// Every attempt has a key of its own, so that compaction keeps the winner.
type recordKey struct {
	kind       string
	subject    string
	generation int64
	attempt    string
}

// subjectOf names a topic by its id, and by its name on brokers that have no ids.
func subjectOf(intent model.Intent) string { return cmp.Or(intent.TopicID, "name:"+intent.Topic) }

func (k recordKey) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s/%s/%d/%s", k.kind, k.subject, k.generation, k.attempt), "/")
}

func parseKey(text string) (recordKey, bool) {
	parts := append(strings.SplitN(text, "/", 4), "")
	if len(parts) < 4 || (parts[0] != kindIntent && parts[0] != kindConfirmed) {
		return recordKey{}, false
	}
	generation, err := strconv.ParseInt(parts[2], 10, 64)
	return recordKey{kind: parts[0], subject: parts[1], generation: generation, attempt: parts[3]}, err == nil
}

type confirmedRecord struct {
	At time.Time `json:"at"`
}

type intentRecord struct {
	Action          string            `json:"action"`
	Topic           string            `json:"topic"`
	TopicID         string            `json:"topic_id"`
	Writer          string            `json:"writer"`
	HeldSince       time.Time         `json:"held_since"`
	Reason          string            `json:"reason"`
	Settings        []settingRecord   `json:"settings"`
	Rule            ruleRecord        `json:"rule"`
	Claims          []claimRecord     `json:"claims,omitempty"`
	Reverts         []time.Time       `json:"reverts,omitempty"`
	Untouched       []untouchedRecord `json:"untouched,omitempty"`
	Tight           bool              `json:"tight,omitempty"`
	BystandersSince time.Time         `json:"bystanders_since,omitzero"`
	ShedAt          time.Time         `json:"shed_at,omitzero"`
	ShedReason      string            `json:"shed_reason,omitempty"`
	Declared        []declaredRecord  `json:"declared,omitempty"`
}

type untouchedRecord struct {
	Key      string `json:"key"`
	Value    int64  `json:"value"`
	Override bool   `json:"override"`
}

type declaredRecord struct {
	Key   string `json:"key"`
	Value int64  `json:"value"`
}

type settingRecord struct {
	Key              string  `json:"key"`
	Baseline         int64   `json:"baseline"`
	BaselineOverride bool    `json:"baseline_override"`
	BaselineOrigin   string  `json:"baseline_origin"`
	Raised           []int64 `json:"raised"`
	Superseded       bool    `json:"superseded,omitempty"`
}

type ruleRecord struct {
	Groups            []string `json:"groups"`
	MaxTimeMs         int64    `json:"max_time_ms"`
	MaxPartitionBytes int64    `json:"max_partition_bytes"`
	GiveUpAfterMs     int64    `json:"give_up_after_ms"`
}

type claimRecord struct {
	Group     string           `json:"group"`
	Kind      model.ReaderKind `json:"kind,omitempty"`
	Partition int32            `json:"partition"`
	Offset    int64            `json:"offset"`
}

func recordOf(intent model.Intent) intentRecord {
	record := intentRecord{
		Action: string(intent.Kind), Topic: intent.Topic, TopicID: intent.TopicID, Writer: intent.Writer,
		HeldSince: intent.HeldSince, Reason: intent.Reason, Rule: ruleRecordOf(intent.Rule), Claims: claimRecords(intent.Claims),
		Reverts: intent.Reverts, BystandersSince: intent.BystandersSince, Tight: intent.Tight, ShedAt: intent.ShedAt, ShedReason: intent.ShedReason,
	}
	for _, held := range intent.Settings {
		record.Settings = append(record.Settings, settingRecord{
			Key: held.Key, Baseline: held.Baseline.Value, BaselineOverride: held.Baseline.Override, BaselineOrigin: held.Baseline.Origin,
			Raised: held.Raised, Superseded: held.Superseded,
		})
	}
	for _, declared := range intent.Declared {
		record.Declared = append(record.Declared, declaredRecord(declared))
	}
	for _, untouched := range intent.Untouched {
		record.Untouched = append(record.Untouched, untouchedRecord(untouched))
	}
	return record
}

// valid keeps policy from meeting an intent that no agent would write.
func (r intentRecord) valid() bool {
	isTotal := func(key string) bool { return slices.Contains(retention.Keys, key) }
	ours := func(key string) bool { return slices.Contains(retention.WrittenKeys, key) }
	return r.Topic != "" &&
		slices.Contains([]model.ActionKind{model.ActionHold, model.ActionRelease, model.ActionDeclare}, model.ActionKind(r.Action)) &&
		!slices.ContainsFunc(r.Settings, func(setting settingRecord) bool { return len(setting.Raised) == 0 || !ours(setting.Key) }) &&
		!slices.ContainsFunc(r.Untouched, func(untouched untouchedRecord) bool { return !isTotal(untouched.Key) }) &&
		!slices.ContainsFunc(r.Declared, func(declared declaredRecord) bool { return !isTotal(declared.Key) })
}

func (r intentRecord) intent(generation int64) model.Intent {
	intent := model.Intent{
		Kind: model.ActionKind(r.Action), Topic: r.Topic, TopicID: r.TopicID, Generation: generation, Writer: r.Writer,
		HeldSince: r.HeldSince, Reason: r.Reason, Rule: r.Rule.rule(), Claims: claimsOf(r.Claims),
		Reverts: r.Reverts, BystandersSince: r.BystandersSince, Tight: r.Tight, ShedAt: r.ShedAt, ShedReason: r.ShedReason,
	}
	for _, setting := range r.Settings {
		intent.Settings = append(intent.Settings, model.HeldSetting{
			Key: setting.Key, Raised: setting.Raised, Superseded: setting.Superseded,
			Baseline: retention.Limit{Value: setting.Baseline, Override: setting.BaselineOverride, Origin: setting.BaselineOrigin},
		})
	}
	for _, declared := range r.Declared {
		intent.Declared = append(intent.Declared, model.DeclaredSetting(declared))
	}
	for _, untouched := range r.Untouched {
		intent.Untouched = append(intent.Untouched, model.UntouchedSetting(untouched))
	}
	return intent
}

func ruleRecordOf(rule model.HoldRule) ruleRecord {
	return ruleRecord{
		Groups: rule.Groups, MaxTimeMs: rule.MaxTime.Milliseconds(),
		MaxPartitionBytes: rule.MaxPartitionBytes, GiveUpAfterMs: rule.GiveUpAfter.Milliseconds(),
	}
}

func (r ruleRecord) rule() model.HoldRule {
	return model.HoldRule{
		Groups: r.Groups, MaxTime: time.Duration(r.MaxTimeMs) * time.Millisecond,
		MaxPartitionBytes: r.MaxPartitionBytes, GiveUpAfter: time.Duration(r.GiveUpAfterMs) * time.Millisecond,
	}
}

func claimRecords(claims []model.Claim) (records []claimRecord) {
	for _, claim := range claims {
		records = append(records, claimRecord(claim))
	}
	return records
}

func claimsOf(records []claimRecord) (claims []model.Claim) {
	for _, record := range records {
		claims = append(claims, model.Claim(record))
	}
	return claims
}
