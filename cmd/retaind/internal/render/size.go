package render

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/retaind/retaind/cmd/retaind/internal/sizing"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Size leads with the verdict, and ends with what it rests on.
func (p *Page) Size(plan sizing.Plan) {
	if plan.Rule != retention.RuleNone {
		p.line(sizeVerdict(plan))
	}
	if plan.Backfill != nil {
		p.line(backfillVerdict(*plan.Backfill))
	}
	for _, warning := range plan.Warnings {
		p.detail("- ", warning)
	}
	p.sizeSettings(plan)
	p.sizePeaks(plan)
	if plan.Backfill != nil {
		p.backfill(plan)
	}
	p.bullets(bold, "Assumptions", plan.Assumptions, everything)
}

func sizeVerdict(plan sizing.Plan) (tone, string) {
	outage := "A consumer survives an outage of up to " + sizing.NoLongerThan(plan.OutageSeconds.Or(0))
	switch {
	case plan.Overflows():
		return red, fmt.Sprintf("DOES NOT FIT: a broker peaks at %s, and has %s. The %s limit wins. %s.",
			units.FormatBytes(plan.BrokerBytes), report.FormatSize(plan.UsableBytes), plan.Rule, outage)
	case plan.Rule == retention.RuleSize && plan.Settings.RetentionMs != sizing.Unlimited:
		return yellow, fmt.Sprintf("The size limit wins. %s, not %s.", outage, limitMs(plan.Settings.RetentionMs))
	}
	return green, fmt.Sprintf("The %s limit wins. %s.", plan.Rule, outage)
}

func backfillVerdict(backfill sizing.Backfill) (tone, string) {
	tone, text := yellow, fmt.Sprintf("The backfill NEEDS A PIN: the %s limit can delete it unread. Pinned, it", backfill.Rule)
	if backfill.Survives {
		tone, text = green, "The backfill survives the topic's limits. It"
	}
	switch use := backfill.Needed(); {
	case use.Overflows():
		return red, text + " DOES NOT FIT the disks."
	case use.Fits == nil:
		return tone, text + " takes up to " + units.FormatBytes(use.BrokerBytes) + " of a broker's disk."
	}
	return tone, text + " fits the disks."
}

func limitMs(ms int64) string {
	if ms == sizing.Unlimited {
		return "unlimited"
	}
	return units.FormatSeconds(float64(ms) / 1000)
}

func (p *Page) sizeSettings(plan sizing.Plan) {
	settings, perPartition := plan.Settings, "unlimited"
	if settings.RetentionBytes != sizing.Unlimited {
		perPartition = units.FormatBytes(settings.RetentionBytes) + " a partition"
	}
	shape := fmt.Sprintf("Settings for %s and %s on %s", units.Plural(plan.Partitions, "partition"), units.Plural(plan.Replicas, "replica"), units.Plural(plan.Brokers, "broker"))
	if suggested, ok := plan.SuggestedPartitions.Get(); ok {
		shape += fmt.Sprintf(" (the throughputs suggest %d)", suggested)
	}
	p.heading(bold, shape)
	var rows []row
	var configs []string
	for _, setting := range []struct {
		key     string
		value   int64
		meaning string
	}{
		{"retention.ms", settings.RetentionMs, limitMs(settings.RetentionMs)},
		{"retention.bytes", settings.RetentionBytes, perPartition},
		{"segment.ms", settings.SegmentMs, limitMs(settings.SegmentMs)},
		{"segment.bytes", settings.SegmentBytes, units.FormatBytes(settings.SegmentBytes)},
	} {
		pair := setting.key + "=" + strconv.FormatInt(setting.value, 10)
		rows, configs = append(rows, plain.row(pair, setting.meaning)), append(configs, "--config "+pair)
	}
	p.table("  ", nil, rows)
	p.gap()
	p.detail("", fmt.Sprintf(`kafka-topics.sh --bootstrap-server "$BOOTSTRAP" --create %s --partitions %d --replication-factor %d \`,
		units.ShellWord("--topic="+plan.Topic), plan.Partitions, plan.Replicas))
	p.detail("  ", strings.Join(configs, " "))
}

func (p *Page) sizePeaks(plan sizing.Plan) {
	var rows []row
	add := func(name string, use sizing.Use) {
		broker := units.FormatBytes(use.BrokerBytes)
		if usable, ok := plan.UsableBytes.Get(); ok {
			broker += fmt.Sprintf(" (%.0f%% of %s)", 100*float64(use.BrokerBytes)/float64(usable), units.FormatBytes(usable))
		}
		rows = append(rows, red.when(use.Overflows()).row(name, units.FormatBytes(use.PartitionBytes), broker, units.FormatBytes(use.ClusterBytes)))
	}
	if plan.Rule != retention.RuleNone {
		add("usual inflow", plan.Use)
	}
	if plan.Backfill != nil {
		add("backfill, no pin", plan.Backfill.Unpinned)
		add("backfill, pinned", plan.Backfill.Pinned)
	}
	p.heading(bold, "Peak on disk")
	p.table("  ", []string{"", "PARTITION", "BROKER", "CLUSTER"}, rows)
	if plan.Rule != retention.RuleNone {
		p.line(plain, fmt.Sprintf("  A partition overshoots its limit by up to %s. With the reserve, the usual inflow needs %s on each broker.",
			units.FormatBytes(plan.OvershootBytes), sizing.AtLeast(plan.DiskNeededBytes)))
	}
}

func (p *Page) backfill(plan sizing.Plan) {
	backfill := plan.Backfill
	p.heading(bold, "Backfill of "+units.FormatBytes(backfill.Bytes))
	p.detail("", fmt.Sprintf("It is written in %s, and the group has caught up %s after the start.",
		units.FormatSeconds(backfill.WriteSeconds), units.FormatSeconds(backfill.CatchUpSeconds)))
	p.detail("", fmt.Sprintf("Up to %s of a partition is unread, and a record is up to %s old when it is read.",
		units.FormatBytes(backfill.LagBytes), units.FormatSeconds(backfill.AgeSeconds)))
	lead := "Before it starts, run:"
	if backfill.Survives {
		lead = "In case the group stalls, you can pin it first:"
	}
	if most, ok := backfill.MostBytes.Get(); ok {
		room := "The disks have no room for a pinned backfill"
		if most > 0 {
			room = "The disks have room for a pinned backfill of " + sizing.AtMost(most)
		}
		lead = room + ". Only with more disk, run:"
	}
	p.detail("", lead)
	p.gap()
	p.detail("", strings.Join(each(backfill.Pin, units.ShellWord), " "))
}
