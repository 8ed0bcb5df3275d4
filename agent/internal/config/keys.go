package config

import (
	"path/filepath"
	"time"

	"github.com/retaind/retaind/policy/units"
)

const (
	minInterval = 100 * time.Millisecond
	// minSeries leaves room for the series that are never dropped.
	minSeries = 100
)

// readFile is the list of the file's keys. Each has a row in docs/configuration.md.
func (d *draft) readFile(root value) {
	path := pathFrom(filepath.Dir(root.at.file))
	d.places = root.mapping(
		field{"server_properties", optional(scalar(&d.ServerProperties, "a path", path))},
		field{"log_dirs", commaList(&d.LogDirs, "a path", path)},
		field{"kafka", func(v value) {
			d.kafkaPlaces = v.mapping(
				field{"bootstrap", commaList(&d.Bootstrap, "host:port", parseBroker)},
				field{"client_properties", optional(scalar(&d.ClientProperties, "a path", path))},
				field{"cluster_id", optional(scalar(&d.ClusterID, "the cluster's id", verbatim))},
			)
		}},
		field{"mode", scalar(&d.Enforce, "observe or enforce", parseMode)},
		field{"interval", duration(&d.Rules.Interval, minInterval)},
		field{"warn_before", duration(&d.Rules.WarnBefore, time.Millisecond)},
		field{"act_before", duration(&d.Rules.ActBefore, time.Millisecond)},
		field{"max_writes_per_hour", count(&d.MaxWritesPerHour, 1)},
		field{"state_dir", scalar(&d.StateDir, "a path", path)},
		field{"listen", scalar(&d.Listen, "host:port", parseListen)},
		field{"web_config", optional(scalar(&d.WebConfig, "a path", path))},
		field{"disk", func(v value) {
			v.mapping(
				field{"reserve", scalar(&d.Rules.Reserve, "a share such as 15% or a size such as 50GiB", parseReserve)},
				field{"look_ahead", duration(&d.Rules.LookAhead, time.Millisecond)},
			)
		}},
		field{"metrics", func(v value) {
			v.mapping(
				field{"per_partition", boolean(&d.Metrics.PerPartition)},
				field{"max_series", count(&d.Metrics.MaxSeries, minSeries)},
			)
		}},
		field{"notify", func(v value) { withoutURLs(v, func(v value) { d.Notify = readWebhooks(v) }) }},
		field{"doctor", d.readDoctor},
		field{"strimzi", d.readStrimzi},
		field{"ignore_groups", func(v value) { d.Rules.IgnoreGroups = globsOf(readGlobs(v, groupGlobProblem)) }},
		field{"rules", func(v value) { d.Rules.Topics, d.source.listsRules = readRules(v), !isNull(v.node) }},
		field{"readers", func(v value) { withoutURLs(v, d.readReaders) }},
	)
	if root.found.exhausted() {
		root.found.problems = nil
		root.found.fail(place{file: root.at.file}, "expands to more than %d values: use fewer YAML aliases, and none inside its own anchor", maxVisits)
	}
}

// checkTogether judges the keys that are each fine alone.
func (d *draft) checkTogether() {
	holds, acts := false, false
	for index, rule := range d.Rules.Topics {
		holds = holds || rule.Hold != nil
		acts = acts || holds || rule.Reclaim != nil || rule.Retention != nil || rule.DeleteBy > 0
		if rule.DeleteBy > 0 && rule.DeleteBy < 10*d.Rules.Interval {
			d.found.warn(d.placeOf("rules"), "the delete_by of rules[%d] is less than ten intervals of %s, so a record may outlive it: shorten interval",
				index, units.ExactDuration(d.Rules.Interval))
		}
		if rule.Retention != nil && rule.Retention.Window != nil && rule.Retention.Window.For < 2*d.Rules.Interval {
			d.found.warn(d.placeOf("rules"), "the lowering_window of rules[%d] is open for less than two intervals of %s, so it may be missed: lengthen it",
				index, units.ExactDuration(d.Rules.Interval))
		}
	}
	d.warnOfIgnoredReaders()
	if d.Enforce && !acts {
		d.found.warn(d.placeOf("mode"), "enforce has no rule with a hold, reclaim or retention, so it only looks after pins: add one under rules")
	}
	if holds && d.Rules.ActBefore < 3*d.Rules.Interval {
		d.found.warn(d.placeOf("act_before"), "%s is less than three intervals of %s, so a hold may come too late: raise it or shorten interval",
			units.ExactDuration(d.Rules.ActBefore), units.ExactDuration(d.Rules.Interval))
	}

	onDisk := "the cluster.id of a log dir's meta.properties"
	if d.DiskClusterID != "" {
		onDisk = units.Text(d.DiskClusterID) + ", the id in this broker's meta.properties"
	}
	switch {
	case d.Enforce && d.ClusterID == "" && !d.source.Standalone:
		d.found.fail(d.placeOf("mode"), "enforce needs kafka.cluster_id, so that a copied config cannot change the wrong cluster: set it to %s", onDisk)
	case d.ClusterID != "" && d.DiskClusterID != "" && d.ClusterID != d.DiskClusterID:
		d.found.warn(d.kafkaPlaces["cluster_id"], "%s differs from %s: check that this config is meant for this cluster", units.Text(d.ClusterID), onDisk)
	}
}
