package describe

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// RuleYAML writes an entry of the config's rules list that reads back as the same rule.
func RuleYAML(rule model.TopicRule) string {
	var keys yamlKeys
	keys.addList("topics", rule.Topics)
	if declared := rule.Retention; declared != nil {
		keys.add("retention", retentionKeys(declared).inline())
	}
	if held := rule.Hold; held != nil {
		keys.add("hold", holdKeys(held).inline())
	}
	if reclaim := rule.Reclaim; reclaim != nil {
		keys.add("reclaim", reclaimKeys(reclaim).inline())
	}
	keys.addDuration("delete_by", rule.DeleteBy)
	if rule.Priority != 0 {
		keys.add("priority", strconv.Itoa(rule.Priority))
	}
	keys.addDuration("warn_before", rule.WarnBefore)
	keys.addList("ignore_groups", rule.IgnoreGroups)
	if len(rule.Labels) > 0 {
		keys.add("labels", labelKeys(rule.Labels).inline())
	}
	return "- " + strings.Join(keys, "\n  ") + "\n"
}

func retentionKeys(declared *model.DeclaredRetention) (keys yamlKeys) {
	keys.addDuration("time", declared.Time)
	keys.addBytes("partition_bytes", declared.PartitionBytes)
	keys.addBytes("topic_bytes", declared.TopicBytes)
	if window := declared.Window; window != nil {
		var inner yamlKeys
		inner.add("cron", strconv.Quote(window.Cron))
		inner.addDuration("for", window.For)
		inner.add("timezone", strconv.Quote(window.Zone))
		keys.add("lowering_window", inner.inline())
	}
	return keys
}

func holdKeys(held *model.HoldRule) (keys yamlKeys) {
	keys.addList("groups", held.Groups)
	keys.addDuration("max_time", held.MaxTime)
	keys.addBytes("max_partition_bytes", held.MaxPartitionBytes)
	keys.addDuration("give_up_after", held.GiveUpAfter)
	return keys
}

func reclaimKeys(reclaim *model.ReclaimRule) (keys yamlKeys) {
	keys.add("min_age", units.ExactDuration(reclaim.MinAge))
	if reclaim.DeleteUnread {
		keys.add("delete_unread", "true")
	}
	return keys
}

func labelKeys(labels model.Labels) (keys yamlKeys) {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		keys.add(strconv.Quote(name), strconv.Quote(labels[name]))
	}
	return keys
}

// yamlKeys are the entries of a mapping. A zero amount or an empty list is left out, and a negative amount is unlimited.
type yamlKeys []string

func (k *yamlKeys) add(key, value string) { *k = append(*k, key+": "+value) }

func (k *yamlKeys) addDuration(key string, value time.Duration) {
	if value < 0 {
		k.add(key, "unlimited")
	} else if value > 0 {
		k.add(key, units.ExactDuration(value))
	}
}

func (k *yamlKeys) addBytes(key string, value int64) {
	if value < 0 {
		k.add(key, "unlimited")
	} else if value > 0 {
		k.add(key, units.ExactBytes(value))
	}
}

func (k *yamlKeys) addList(key string, names []string) {
	quoted := make([]string, len(names))
	for index, name := range names {
		quoted[index] = strconv.Quote(name)
	}
	if len(quoted) > 0 {
		k.add(key, "["+strings.Join(quoted, ", ")+"]")
	}
}

func (k yamlKeys) inline() string { return "{" + strings.Join(k, ", ") + "}" }
