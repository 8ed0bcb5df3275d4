package ledger

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy"
)

// formatVersion is that of every record written. The records have types of
// their own, so that a change in policy cannot change what is stored.
const formatVersion = 1

const (
	kindIntent    = "intent"
	kindConfirmed = "confirmed"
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
func subjectOf(intent policy.Intent) string { return cmp.Or(intent.TopicID, "name:"+intent.Topic) }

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
	Version int       `json:"version"`
	At      time.Time `json:"at"`
}

type intentRecord struct {
	Version   int             `json:"version"`
	Action    string          `json:"action"`
	Topic     string          `json:"topic"`
	TopicID   string          `json:"topic_id"`
	Writer    string          `json:"writer"`
	HeldSince time.Time       `json:"held_since"`
	Reason    string          `json:"reason"`
	Settings  []settingRecord `json:"settings"`
	Rule      ruleRecord      `json:"rule"`
	Claims    []claimRecord   `json:"claims,omitempty"`
	Reverts   []time.Time     `json:"reverts,omitempty"`
}

type settingRecord struct {
	Key              string  `json:"key"`
	Baseline         int64   `json:"baseline"`
	BaselineOverride bool    `json:"baseline_override"`
	BaselineOrigin   string  `json:"baseline_origin"`
	Raised           []int64 `json:"raised"`
}

type ruleRecord struct {
	Groups            []string `json:"groups"`
	MaxTimeMs         int64    `json:"max_time_ms"`
	MaxPartitionBytes int64    `json:"max_partition_bytes"`
	GiveUpAfterMs     int64    `json:"give_up_after_ms"`
}

type claimRecord struct {
	Group     string `json:"group"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

func recordOf(intent policy.Intent) intentRecord {
	record := intentRecord{
		Version: formatVersion, Action: string(intent.Kind), Topic: intent.Topic, TopicID: intent.TopicID, Writer: intent.Writer,
		HeldSince: intent.HeldSince, Reason: intent.Reason, Reverts: intent.Reverts,
		Rule: ruleRecord{
			Groups: intent.Rule.Groups, MaxTimeMs: intent.Rule.MaxTime.Milliseconds(),
			MaxPartitionBytes: intent.Rule.MaxPartitionBytes, GiveUpAfterMs: intent.Rule.GiveUpAfter.Milliseconds(),
		},
	}
	for _, held := range intent.Settings {
		record.Settings = append(record.Settings, settingRecord{
			Key: held.Key, Baseline: held.Baseline.Value, BaselineOverride: held.Baseline.Override, BaselineOrigin: held.Baseline.Origin, Raised: held.Raised,
		})
	}
	for _, claim := range intent.Claims {
		record.Claims = append(record.Claims, claimRecord(claim))
	}
	return record
}

// valid keeps policy from meeting an intent that no agent would write.
func (r intentRecord) valid() bool {
	for _, setting := range r.Settings {
		if len(setting.Raised) == 0 || (setting.Key != "retention.ms" && setting.Key != "retention.bytes") {
			return false
		}
	}
	action := policy.ActionKind(r.Action)
	return r.Version == formatVersion && r.Topic != "" && (action == policy.ActionHold || action == policy.ActionRelease)
}

func (r intentRecord) intent(generation int64) policy.Intent {
	intent := policy.Intent{
		Kind: policy.ActionKind(r.Action), Topic: r.Topic, TopicID: r.TopicID, Generation: generation, Writer: r.Writer,
		HeldSince: r.HeldSince, Reason: r.Reason, Reverts: r.Reverts,
		Rule: policy.HoldRule{
			Groups: r.Rule.Groups, MaxTime: time.Duration(r.Rule.MaxTimeMs) * time.Millisecond,
			MaxPartitionBytes: r.Rule.MaxPartitionBytes, GiveUpAfter: time.Duration(r.Rule.GiveUpAfterMs) * time.Millisecond,
		},
	}
	for _, setting := range r.Settings {
		intent.Settings = append(intent.Settings, policy.HeldSetting{
			Key: setting.Key, Raised: setting.Raised,
			Baseline: policy.Limit{Value: setting.Baseline, Override: setting.BaselineOverride, Origin: setting.BaselineOrigin},
		})
	}
	for _, claim := range r.Claims {
		intent.Claims = append(intent.Claims, policy.Claim(claim))
	}
	return intent
}
