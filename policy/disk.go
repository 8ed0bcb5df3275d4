package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/retaind/retaind/policy/units"
)

// diskView is one filesystem while its forecast is built.
type diskView struct {
	Disk
	id string
	// broker is nil for a disk of this one. Another's has only its capacity and tenants.
	broker   *RemoteBroker
	tenants  []tenant
	topics   map[string]*DiskTopic
	replicas []*replicaView
	// reclaimable is what step one against pressure may take, least harmful first.
	reclaimable []candidate
	growth      growthCurve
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
	e.disks = views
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
	view := &diskView{id: dir.Filesystem.ID, topics: map[string]*DiskTopic{}, blind: dir.Problem, growth: growthCurve{horizonSeconds: diskHorizonSeconds}}
	view.Disk = Disk{Path: dir.Path, Topics: []DiskTopic{}, Extras: []Extra{}, Stuck: []Stuck{}}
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
	bytes := replica.log.sizeBytes() + replica.OtherBytes + replica.DeletedBytes
	view.KafkaBytes += bytes
	if replica.orphan {
		view.Extras = append(view.Extras, Extra{Name: replica.DirName(), Kind: ExtraOrphan, Bytes: bytes})
		return
	}
	if replica.Future {
		view.Extras = append(view.Extras, Extra{Name: replica.DirName(), Kind: ExtraFuture, Bytes: bytes})
	}
	view.replicas, view.tenants = append(view.replicas, replica), append(view.tenants, e.localTenant(replica))
	topic := view.topics[replica.Topic]
	if topic == nil {
		topic = &DiskTopic{Topic: replica.Topic, InflowBytesPerSecond: Known(0.0), GrowthBytesPerSecond: Known(0.0)}
		view.topics[replica.Topic] = topic
	}
	topic.Replicas++
	topic.Bytes += bytes
	topic.InflowBytesPerSecond = plus(topic.InflowBytesPerSecond, replica.inflowBytesPerSecond())
	topic.GrowthBytesPerSecond = plus(topic.GrowthBytesPerSecond, replica.growthBytesPerSecond)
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
	e.findStuck(view, replica)
	e.addWhatCouldGo(view, topic, replica)
	view.growth.free(float64(replica.settings.DeleteDelayMs)/1000, replica.DeletedBytes)
	view.growth.addReplica(replica, replica.settings.DiskRetention(), 0, replica.flow.steady, e.unlinkSeconds(*replica.settings))
}

func (e *evaluation) addWhatCouldGo(view *diskView, topic *DiskTopic, replica *replicaView) {
	dueBytes := sumBytes(replica.Segments[:len(replica.deletable())])
	if !replica.stuck {
		topic.DeletableBytes += dueBytes
	}
	if hold := replica.topic.hold; len(hold.raised) > 0 {
		topic.HeldBytes += max(0, sumBytes(replica.takenBy(hold.baseline.retention()))-dueBytes)
	}
	if replica.stuck || !e.mayReclaim(replica.topic) {
		return
	}
	for _, candidate := range e.candidates(replica) {
		if candidate.harm <= harmRead {
			view.reclaimable = append(view.reclaimable, candidate)
			topic.ReclaimableBytes += candidate.bytes()
		}
	}
}

func (v *diskView) finish() Disk {
	for _, topic := range v.topics {
		v.Topics = append(v.Topics, *topic)
		v.DeletableBytes += topic.DeletableBytes
		v.HeldBytes += topic.HeldBytes
		v.ReclaimableBytes += topic.ReclaimableBytes
	}
	sortCandidates(v.reclaimable)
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
