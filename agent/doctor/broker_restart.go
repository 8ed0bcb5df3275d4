package doctor

import (
	"fmt"
	"maps"
	"slices"

	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

var restartChecks = []Check{{
	ID: "broker.restart-changes-retention", Severities: warningOrInfo, Run: restartChangesRetention,
	Needs:   []Need{needServerFile, needCluster, needOwnBroker, needDefaults, needNextDefaults},
	Summary: "`server.properties` gives another default time limit, size limit or cleanup policy than the broker runs with. A warning if it keeps less.",
	Why:     "The broker reads the file only at its start. Every topic that inherits the setting changes then, and what is past a lower limit is deleted at once.",
}}

func needOwnBroker(f *Facts) string {
	return unless(f.OwnBrokerAnswered, "the settings that this file's broker runs with are not known")
}

func needNextDefaults(f *Facts) string {
	if f.ServerProblem != nil && (f.Server == nil || slices.ContainsFunc(f.Server.Refusals, isOfRetention)) {
		return "the broker would not start with this server.properties"
	}
	if _, err := retention.InheritedSettings(f.afterRestart().Lookup); err != nil {
		return "the file's retention settings cannot be read: " + err.Error()
	}
	return ""
}

func isOfRetention(refusal *properties.RefusedError) bool {
	return slices.Contains(slices.Concat(inheritedFrom[keyRetentionMs], inheritedFrom[keyRetentionBytes]), refusal.Key)
}

// afterRestart is the file as it is now, under the overrides and dynamic settings, which both last.
func (f *Facts) afterRestart() Settings {
	next := FileSettings(f.ServerProperties, f.File)
	if f.process != nil {
		for key, value := range f.process.Overrides {
			next[key] = Setting{Key: key, Value: value, Where: f.process.where(), Set: true}
		}
	}
	dynamic := maps.Clone(f.Broker)
	maps.DeleteFunc(dynamic, func(_ string, setting Setting) bool { return !setting.isDynamic() })
	maps.Copy(next, dynamic)
	return next
}

func restartChangesRetention(f *Facts) (findings []Finding) {
	// The default is the first of the scopes.
	now, next := (&Facts{Broker: f.Broker}).scopes()[0], (&Facts{Broker: f.afterRestart()}).scopes()[0]
	judge := func(key string, from, to int64, format func(int64) string) {
		if from == to {
			return
		}
		words := func(limit int64) string {
			if limit < 0 {
				return "no limit"
			}
			return format(limit)
		}
		setting := next.setting(key)
		if now.Settings.Delete != next.Settings.Delete {
			setting = next.facts.Broker.Get("log.cleanup.policy", "delete")
		}
		message := fmt.Sprintf("the broker's next start changes the default %s from %s to %s", key, words(from), words(to))
		if f.process == nil {
			message += ", unless it is started with an --override"
		}
		findings = append(findings, setting.finding(warningIf(to >= 0 && (from < 0 || to < from)), message,
			"If that is not meant, put the old value back before the restart. If it is, --offline checks the file as it stands."))
	}
	judge(keyRetentionMs, now.limits().Ms, next.limits().Ms, spanOfMs)
	judge(keyRetentionBytes, now.limits().Bytes, next.limits().Bytes, units.FormatBytes)
	return findings
}
