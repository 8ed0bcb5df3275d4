package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/retaind/retaind/policy/units"
)

// diskHorizonSeconds is a year. Today's rates say nothing about what lies beyond it.
const diskHorizonSeconds = 365 * 24 * 3600

// diskView is one filesystem while its forecast is built.
type diskView struct {
	Disk
	id     string
	topics map[string]*DiskTopic
	growth growthCurve
	// blind says why the growth cannot be forecast.
	blind string
}

func (e *evaluation) forecastDisks() {
	var views []*diskView
	byDir := map[*LogDir]*diskView{}
	for index := range e.LogDirs {
		dir := &e.LogDirs[index]
		at := slices.IndexFunc(views, func(view *diskView) bool { return view.id != "" && view.id == dir.Filesystem.ID })
		if at < 0 {
			at, views = len(views), append(views, e.newDiskView(dir))
		}
		views[at].addDir(dir)
		byDir[dir] = views[at]
	}
	for _, replica := range e.replicas {
		e.addReplica(byDir[replica.dir], replica)
	}
	for _, view := range views {
		disk := view.finish()
		e.report.Disks = append(e.report.Disks, disk)
		if disk.InReserve {
			e.page(Incident{Kind: IncidentDiskReserve, Path: disk.Path, Message: fmt.Sprintf("%s has %s free, inside its reserve of %s: %s",
				disk.Path, units.FormatBytes(disk.FreeBytes.Or(0)), units.FormatBytes(disk.ReserveBytes.Or(0)), disk.Reason)})
		}
	}
	slices.SortStableFunc(e.report.Disks, func(a, b Disk) int {
		return cmp.Or(cmp.Compare(b.severity(), a.severity()), cmp.Compare(a.FullInSeconds.Or(forever), b.FullInSeconds.Or(forever)))
	})
}

func (d Disk) severity() int {
	switch {
	case d.InReserve:
		return 2
	case d.FreeBytes.IsUnknown():
		return 1
	}
	return 0
}

func (e *evaluation) newDiskView(dir *LogDir) *diskView {
	view := &diskView{id: dir.Filesystem.ID, topics: map[string]*DiskTopic{}, blind: dir.Problem}
	view.Disk = Disk{Path: dir.Path, Topics: []DiskTopic{}, Extras: []Extra{}}
	if dir.Problem != "" {
		return view
	}
	view.InflowBytesPerSecond = Known(0.0)
	view.FreeBytes, view.TotalBytes = dir.Filesystem.FreeBytes, plus(dir.Filesystem.UsedBytes, dir.Filesystem.FreeBytes)
	if total, ok := view.TotalBytes.Get(); ok {
		view.ReserveBytes = Known(e.rules.Reserve.bytesOf(total))
		view.InReserve = view.FreeBytes.Or(0) < view.ReserveBytes.Or(0)
	} else {
		view.blind = "the filesystem did not report its capacity"
		e.missing(fmt.Sprintf("log dir %s: %s", dir.Path, view.blind))
	}
	return view
}

func (v *diskView) addDir(dir *LogDir) {
	v.LogDirs = append(v.LogDirs, dir.Path)
	v.Extras = append(v.Extras, dir.Extras...)
	for _, extra := range dir.Extras {
		if extra.Kind != ExtraForeign {
			v.KafkaBytes += extra.Bytes
		}
		if extra.Kind == ExtraDeleted {
			v.PendingBytes += extra.Bytes
			v.growth.free(defaultDelayMs/1000, extra.Bytes)
		}
	}
}

func (e *evaluation) addReplica(view *diskView, replica *replicaView) {
	topic := view.topics[replica.Topic]
	if topic == nil {
		topic = &DiskTopic{Topic: replica.Topic, InflowBytesPerSecond: Known(0.0)}
		view.topics[replica.Topic] = topic
	}
	bytes := replica.log.sizeBytes() + replica.OtherBytes + replica.DeletedBytes
	topic.Replicas++
	topic.Bytes += bytes
	topic.InflowBytesPerSecond = plus(topic.InflowBytesPerSecond, replica.inflowBytesPerSecond())
	view.KafkaBytes += bytes
	view.PendingBytes += replica.DeletedBytes
	view.InflowBytesPerSecond = plus(view.InflowBytesPerSecond, replica.inflowBytesPerSecond())

	switch {
	case !replica.flow.measured && e.Topics == nil:
		view.blind = cmp.Or(view.blind, "its growth is not known, because "+clusterSilent)
	case !replica.flow.measured:
		view.blind = cmp.Or(view.blind, "the inflow takes a second look to measure")
	case replica.settings == nil && replica.flow.steady.Bytes > 0:
		view.blind = cmp.Or(view.blind, "the settings of "+replica.Topic+" are not known")
	}
	if replica.settings == nil {
		return
	}
	deletable := sumBytes(replica.Segments[:len(replica.deletable())])
	topic.DeletableBytes += deletable
	view.DeletableBytes += deletable
	e.addGrowth(&view.growth, replica)
}

// addGrowth counts deletions late, since for a disk the wait for the check and the unlink is a cost.
func (e *evaluation) addGrowth(growth *growthCurve, replica *replicaView) {
	unlinkSeconds := float64(replica.settings.DeleteDelayMs) / 1000
	delaySeconds := e.CheckInterval.Seconds() + unlinkSeconds
	growth.free(unlinkSeconds, replica.DeletedBytes)

	forecast := replica.likely(replica.settings.diskRetention())
	var last fate
	for index, fate := range forecast.fates() {
		growth.free(fate.seconds+delaySeconds, replica.Segments[index].SizeBytes)
		last = fate
	}
	source := e.topics[replica.Topic].replicas[replica.Partition]
	switch {
	case replica.Future && source != nil:
		growth.grow(forecast.inflow.Bytes, forecast.secondsToWrite(source.log.sizeBytes()-replica.log.sizeBytes()))
	case replica.settings.Compact && !replica.settings.Delete:
		growth.grow(replica.netBytesPerSecond, forever)
	default:
		// New data piles up to the peak of its sawtooth: the limit, a segment and the delay.
		growth.grow(forecast.inflow.Bytes, max(forecast.keeps().seconds+forecast.periodSeconds, last.seconds)+delaySeconds)
	}
}

func (v *diskView) finish() Disk {
	for _, topic := range v.topics {
		v.Topics = append(v.Topics, *topic)
	}
	slices.SortFunc(v.Topics, func(a, b DiskTopic) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Topic, b.Topic)) })
	if total, ok := v.TotalBytes.Get(); ok {
		v.OtherBytes = Known(max(0, total-v.FreeBytes.Or(0)-v.KafkaBytes))
	}
	if v.blind != "" {
		v.InflowBytesPerSecond, v.Reason = Quantity[float64]{}, v.blind
		return v.Disk
	}

	inflow := byteRate(v.InflowBytesPerSecond.Or(0))
	seconds, peakBytes := v.growth.reaches(float64(v.FreeBytes.Or(0)))
	v.FullInSeconds = timeUntil(seconds)
	switch {
	case seconds < forever:
		v.Reason = fmt.Sprintf("at %s, net of coming deletions, it is full %s", inflow, inWords(seconds))
	case peakBytes < 1:
		v.Reason = fmt.Sprintf("at %s Kafka's data does not grow", inflow)
	default:
		v.Reason = fmt.Sprintf("at %s, net of coming deletions, Kafka's data grows by at most %s within a year", inflow, units.FormatBytes(int64(peakBytes)))
	}
	return v.Disk
}

// growthCurve is the change in a filesystem's use from now on: straight lines, and drops where segments go.
type growthCurve struct {
	bytesPerSecond float64
	turns          []turn
}

type turn struct {
	seconds, freedBytes, endedBytesPerSecond float64
}

func (g *growthCurve) free(seconds float64, bytes int64) {
	if bytes > 0 && seconds < diskHorizonSeconds {
		g.turns = append(g.turns, turn{seconds: seconds, freedBytes: float64(bytes)})
	}
}

func (g *growthCurve) grow(bytesPerSecond, forSeconds float64) {
	if bytesPerSecond < idleBytesPerSecond {
		return
	}
	g.bytesPerSecond += bytesPerSecond
	if forSeconds < diskHorizonSeconds {
		g.turns = append(g.turns, turn{seconds: forSeconds, endedBytesPerSecond: bytesPerSecond})
	}
}

// reaches returns when use has grown by limitBytes, or else forever and the most it grows.
func (g *growthCurve) reaches(limitBytes float64) (seconds, peakBytes float64) {
	if limitBytes <= 0 {
		return 0, 0
	}
	if g.bytesPerSecond == 0 {
		return forever, 0
	}
	slices.SortFunc(g.turns, func(a, b turn) int { return cmp.Compare(a.seconds, b.seconds) })
	grownBytes, slope := 0.0, g.bytesPerSecond
	for _, turn := range append(g.turns, turn{seconds: diskHorizonSeconds}) {
		next := grownBytes + slope*(turn.seconds-seconds)
		if next >= limitBytes {
			return seconds + (limitBytes-grownBytes)/slope, limitBytes
		}
		peakBytes = max(peakBytes, next)
		seconds, grownBytes, slope = turn.seconds, next-turn.freedBytes, max(0, slope-turn.endedBytesPerSecond)
	}
	return forever, peakBytes
}
