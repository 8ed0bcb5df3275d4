package page

import (
	"cmp"
	"slices"
	"time"

	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

const (
	// fillsSoon is the threshold of the alert RetaindDiskLow.
	fillsSoon = 24 * time.Hour

	largestUsers = 3
	fastestUsers = 3
)

// disk is a filesystem with its bar, whose parts are in percent.
type disk struct {
	report.Disk
	Tone                       tone
	Kafka, Held, Used, Reserve percent
	// Users are the largest topics and those that grow fastest, largest first.
	Users list[report.DiskTopic]
}

func disksOf(q query, status report.Report) []disk {
	var disks []disk
	for _, one := range status.Disks {
		shown := disk{Disk: one, Users: usersOf(q, one.Topics)}
		if total := float64(one.TotalBytes.Or(0)); total > 0 {
			share := func(bytes int64) percent { return percent(min(max(100*float64(bytes)/total, 0), 100)) }
			shown.Used, shown.Reserve = 100-share(one.FreeBytes.Or(0)), 100-share(one.ReserveBytes.Or(0))
			shown.Kafka, shown.Held = min(share(one.KafkaBytes), shown.Used), min(share(one.HeldBytes), shown.Used)
		}
		switch fullInSeconds, fills := one.FullInSeconds.Get(); {
		case one.InReserve, status.IsFilling(one):
			shown.Tone = toneBad
		case one.FreeBytes.IsUnknown(), one.InflowBytesPerSecond.IsUnknown(), fills && fullInSeconds < fillsSoon.Seconds():
			shown.Tone = toneWarn
		case one.FullInSeconds.IsNever():
			shown.Tone = toneGood
		}
		disks = append(disks, shown)
	}
	return disks
}

func usersOf(q query, largestFirst []report.DiskTopic) list[report.DiskTopic] {
	largest := min(largestUsers, len(largestFirst))
	growing := slices.DeleteFunc(slices.Clone(largestFirst), func(x report.DiskTopic) bool { return x.GrowthBytesPerSecond.Or(0) < 1 })
	slices.SortStableFunc(growing, func(a, b report.DiskTopic) int {
		return cmp.Compare(b.GrowthBytesPerSecond.Or(0), a.GrowthBytesPerSecond.Or(0))
	})
	fastest := growing[:min(fastestUsers, len(growing))]

	notable := slices.Clone(largestFirst[:largest])
	var others []report.DiskTopic
	for _, topic := range largestFirst[largest:] {
		if slices.Contains(fastest, topic) {
			notable = append(notable, topic)
		} else {
			others = append(others, topic)
		}
	}
	return fold(q, "disks", len(notable), append(notable, others...), all)
}

// growth is a topic's change in size, net of deletions.
func growth(bytesPerSecond units.Quantity[float64]) string {
	rate, isKnown := bytesPerSecond.Get()
	bytesPerHour := int64(rate * time.Hour.Seconds())
	switch {
	case !isKnown:
		return "unknown"
	case rate >= 1:
		return "+" + units.FormatBytes(bytesPerHour) + "/h"
	case rate <= -1:
		return "−" + units.FormatBytes(-bytesPerHour) + "/h"
	}
	return "steady"
}
