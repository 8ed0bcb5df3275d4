package sizing

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// leastPinHours leaves time to start the job, and keeps the ceilings clear of what the topic holds already.
const leastPinHours = 4

// Backfill says what becomes of a backfill under the plan's settings.
type Backfill struct {
	Bytes int64 `json:"bytes"`
	// Survives is true if the group reads it all with no pin. If not, Rule is a limit that can delete unread records.
	Survives bool                   `json:"survives"`
	Rule     retention.DeletionRule `json:"rule"`

	WriteSeconds   float64 `json:"write_seconds"`
	CatchUpSeconds float64 `json:"catch_up_seconds"`
	// LagBytes and AgeSeconds are the most that is unread in a partition, and the oldest that a record is when read.
	LagBytes   int64   `json:"lag_bytes"`
	AgeSeconds float64 `json:"age_seconds"`

	Unpinned Use `json:"unpinned"`
	Pinned   Use `json:"pinned"`
	// MostBytes is the largest backfill that fits the disks under a pin, if this one does not.
	MostBytes units.Quantity[int64] `json:"most_pinned_bytes"`
	// Pin is the command's words, unquoted.
	Pin []string `json:"pin"`
}

// Needed is the disk use of the way in which the backfill has to be run.
func (b Backfill) Needed() Use {
	if b.Survives {
		return b.Unpinned
	}
	return b.Pinned
}

// run is a backfill on a topic. Its times are those of the busiest partition, which is read last.
type run struct {
	model
	BackfillRequest
}

func (r run) writeSeconds() float64 { return r.Bytes / r.WriteRate }

func (r run) partitionReadRate() float64 { return r.ReadRate / r.partitions }

// spareRate is the speed at which the group gains once the backfill is written.
func (r run) spareRate() float64 { return r.partitionReadRate() - r.rate*r.hotShare }

func (r run) lagBytes() float64 {
	return max(0, r.WriteRate*r.hotShare-r.spareRate()) * r.writeSeconds()
}

func (r run) catchUpSeconds() float64 { return r.writeSeconds() + r.lagBytes()/r.spareRate() }

// ageSeconds is the age of the last backfilled record when it is read.
func (r run) ageSeconds() float64 {
	wait := r.lagBytes() / r.partitionReadRate()
	if r.Age == 0 {
		return wait
	}
	return r.Age.Seconds() + r.writeSeconds() + wait
}

func (r run) pinSeconds() float64 {
	return max(leastPinHours, math.Ceil(2*r.catchUpSeconds()/3600)) * 3600
}

// unpinnedPeak takes the backfill to stay as long as live data, which it does behind a younger segment.
func (r run) unpinnedPeak(share float64) float64 {
	late := r.rate*share*r.lateSeconds + share*min(r.Bytes, r.WriteRate*r.lateSeconds)
	return min(r.keptByTime(share)+r.overshoot(share)+r.Bytes*share, r.keepBytes+r.segmentBytes+late)
}

func (r run) pinnedPeak(share float64) float64 {
	return r.peak(share) + share*(r.Bytes+r.rate*r.pinSeconds())
}

func newBackfill(request Request, m model) (*Backfill, error) {
	r := run{m, *request.Backfill}
	switch {
	case !(r.Bytes > 0 && r.WriteRate > 0 && r.ReadRate > 0):
		return nil, errors.New("a backfill needs a volume and both rates, all above 0")
	case r.Bytes > maxBytes:
		return nil, errTooLarge
	case r.ReadRate <= r.rate*request.Skew || r.spareRate() <= 0:
		return nil, fmt.Errorf("the group would never catch up: --read-rate is all that it reads, and must be above --rate times --skew, %s/s",
			units.FormatBytes(wholeBytes(min(r.rate*request.Skew, maxBytes))))
	case r.Age > maxDuration || r.pinSeconds() > maxDuration.Seconds()/2:
		return nil, errors.New("the backfill is older, or would take longer, than a lifetime: check the units of its volume, age and rates")
	}
	backfill := Backfill{
		Bytes: wholeBytes(r.Bytes), WriteSeconds: r.writeSeconds(), CatchUpSeconds: r.catchUpSeconds(),
		LagBytes: wholeBytes(r.lagBytes()), AgeSeconds: r.ageSeconds(),
	}
	switch {
	case r.ageSeconds() > r.keepSeconds:
		backfill.Rule = retention.RuleTime
	case r.lagBytes() >= r.keepBytes:
		backfill.Rule = retention.RuleSize
	default:
		backfill.Survives = true
	}
	var err error
	if backfill.Unpinned, err = m.use(request, r.unpinnedPeak); err != nil {
		return nil, err
	}
	if backfill.Pinned, err = m.use(request, r.pinnedPeak); err != nil {
		return nil, err
	}
	if backfill.Pinned.Overflows() {
		backfill.MostBytes = units.Known(int64(largest(r.Bytes, func(bytes float64) bool {
			smaller := r
			smaller.Bytes = bytes
			return m.perBroker(smaller.pinnedPeak) <= request.usableBytes()
		})))
	}
	backfill.Pin = r.pin(request)
	return &backfill, nil
}

// pin sets ceilings that keep what the topic holds already as well, since pin refuses any that would not.
func (r run) pin(request Request) []string {
	hours := func(seconds float64) string { return exact(time.Duration(math.Ceil(seconds/3600)) * time.Hour) }
	flags := []string{"--for", hours(r.pinSeconds())}
	if oldest := max(r.Age.Seconds(), r.keepSeconds+r.lateSeconds); oldest < 1.1*maxDuration.Seconds() {
		flags = append(flags, "--max-time", hours(oldest+r.pinSeconds()))
	}
	if !math.IsInf(r.keepBytes, 1) {
		const gibibyte = 1 << 30
		flags = append(flags, "--max-partition-bytes", units.ExactBytes(int64(math.Ceil(max(r.keepBytes, r.pinnedPeak(r.hotShare))/gibibyte))*gibibyte))
	}
	if r.Group != "" {
		flags = append(flags, "--until-group", r.Group)
	}
	if strings.HasPrefix(request.Topic, "-") {
		return append(append([]string{"retaind", "pin"}, flags...), "--", request.Topic)
	}
	return append([]string{"retaind", "pin", request.Topic}, flags...)
}
