package pressure

import (
	"math"
	"time"

	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	// advisedExtraSeconds is how much more time a suggested rule tries to buy.
	advisedExtraSeconds = 7 * 24 * 3600
	// advisedDiskShare is how much of the space above the reserve one suggested rule may use.
	advisedDiskShare = 0.5
)

// WorstCase fills each of the topic's replicas on the disk to the ceilings at its
// present inflow, with a segment and the wait for the unlink on top.
func (d *Disk) WorstCase(status *hold.Status) report.DiskBytes {
	limits, total := status.OnDisk(status.Baseline, status.Ceiling.Limits()), 0.0
	for _, index := range d.byTopic[status.Name] {
		t := &d.tenants[index]
		bytes, inflow := units.Forever, t.flow.Steady.Bytes
		if t.replica != nil {
			inflow = t.replica.Flow.Steady.Bytes
		}
		if limits.Bytes >= 0 {
			bytes = float64(limits.Bytes)
		} else if limits.Ms >= 0 && t.flow.Measured {
			bytes = max(inflow*float64(limits.Ms)/1000, float64(t.sizeBytes))
		}
		total += bytes + float64(status.Settings.SegmentBytes) + inflow*status.UnlinkSeconds()
	}
	if total > 1<<62 {
		return report.DiskBytes{Path: d.Name()}
	}
	return report.DiskBytes{Path: d.Name(), Bytes: units.Known(int64(total)), Fits: int64(total)-d.Share(status.Name).Bytes <= d.SpareBytes()}
}

// AffordableRule returns ceilings above the limits that the topic's fullest disk can take; 0 where there is none.
func AffordableRule(disks []*Disk, t *scene.Topic, limits retention.Limits) (rule model.HoldRule) {
	sizeBytes, seconds, inflow, ageSeconds := units.Forever, units.Forever, 0.0, 0.0
	for _, disk := range disks {
		share := disk.Share(t.Name)
		if share == nil || disk.FreeBytes.IsUnknown() {
			continue
		}
		roomBytes := advisedDiskShare * float64(max(0, disk.SpareBytes())) / float64(share.Replicas)
		for _, replica := range disk.tenants {
			if replica.topic == nil || replica.topic.Name != t.Name {
				continue
			}
			steady := replica.flow.Steady.Bytes
			// A replica overshoots its limit by a segment, and by the inflow until the unlink.
			limitBytes := float64(replica.sizeBytes) + roomBytes - float64(t.Settings.SegmentBytes) - steady*t.UnlinkSeconds()
			if t.Settings.IsKafkaTiered() {
				limitBytes = units.Forever // its hold takes no room
			}
			sizeBytes, inflow = min(sizeBytes, limitBytes), max(inflow, steady)
			if steady > 0 {
				seconds = min(seconds, limitBytes/steady)
			}
		}
	}
	for _, timeline := range t.Timelines {
		if timeline != nil {
			ageMs, _ := timeline.Behind(timeline.Cautious(limits).Log.StartOffset, false)
			ageSeconds = max(ageSeconds, float64(ageMs)/1000)
		}
	}

	if limits.Bytes >= 0 {
		wanted := max(2*float64(limits.Bytes), float64(limits.Bytes)+inflow*advisedExtraSeconds, 1<<20)
		if ceiling := roundDown(min(wanted, sizeBytes), 1<<30, 1<<20, 1<<10); ceiling > limits.Bytes {
			rule.MaxPartitionBytes = ceiling
		}
		seconds = units.Forever // the size limit already guards the disk
	}
	if limits.Ms >= 0 {
		wanted := min(max(float64(limits.Ms)/1000, ageSeconds)+advisedExtraSeconds, units.HorizonSeconds)
		if ceiling := time.Duration(roundDown(min(wanted, seconds), 24*3600, 3600, 60, 1)) * time.Second; ceiling.Milliseconds() > limits.Ms {
			rule.MaxTime = ceiling
		}
	}
	return rule
}

// roundDown rounds to the largest of the steps that costs less than a fifth of the value.
func roundDown(value float64, steps ...float64) int64 {
	for _, step := range steps {
		if value >= 5*step {
			return int64(math.Floor(value/step) * step)
		}
	}
	return 0
}
