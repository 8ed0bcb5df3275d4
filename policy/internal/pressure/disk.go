package pressure

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Disk is one filesystem with its forecast.
type Disk struct {
	// Disk lacks its reason and its stuck data.
	report.Disk
	// Place is the path with the broker.
	Place string
	// HasAgent is true for a described disk that its own agent sees to.
	HasAgent bool
	Replicas []*scene.Replica
	// Blind says why the growth cannot be forecast, and BlindTopic whose settings are missing.
	Blind      Blindness
	BlindTopic string
	// FirstDir is the log dir of Path.
	FirstDir *model.LogDir
	// FullSeconds is FullInSeconds unrounded. PeakBytes is the most that Kafka's data grows if it never fills.
	FullSeconds, PeakBytes float64

	tenants []tenant
	// byTopic has the indexes of each topic's tenants.
	byTopic map[string][]int
	shares  map[string]*report.DiskTopic
	// reclaimable is what step one against pressure may take, least harmful first.
	reclaimable []candidate
	growth      forecast.Growth
}

// Blindness is why a [Disk] has no forecast.
type Blindness uint8

// The kinds of [Blindness].
const (
	NotBlind Blindness = iota
	DirUnread
	NoCapacity
	ClusterSilent
	InflowUnmeasured
	SettingsUnknown
)

func nameOf(path string, broker int32) string { return fmt.Sprintf("%s on broker %d", path, broker) }

// Share returns nil if the topic has no replica on the disk.
func (d *Disk) Share(topic string) *report.DiskTopic { return d.shares[topic] }

func (st *site) forecastLocalDisks() (disks []*Disk) {
	byDir := map[*model.LogDir]*Disk{}
	for index := range st.LogDirs {
		dir := &st.LogDirs[index]
		at := slices.IndexFunc(disks, func(disk *Disk) bool {
			return dir.Filesystem.ID != "" && dir.Filesystem.ID == disk.FirstDir.Filesystem.ID
		})
		if at < 0 {
			at, disks = len(disks), append(disks, st.newDisk(dir))
		}
		disks[at].addDir(dir)
		byDir[dir] = disks[at]
	}
	for _, replica := range st.Replicas {
		st.addReplica(byDir[replica.Dir], replica)
	}
	for _, disk := range disks {
		disk.finish()
	}
	return disks
}

func (st *site) newDisk(dir *model.LogDir) *Disk {
	d := &Disk{Place: nameOf(dir.Path, int32(st.Peers.Self)), FirstDir: dir, shares: map[string]*report.DiskTopic{}}
	d.Disk = report.Disk{Path: dir.Path, BrokerID: st.BrokerID, Exact: true, Topics: []report.DiskTopic{}, Extras: []model.Extra{}, Stuck: []report.Stuck{}}
	d.growth.HorizonSeconds = forecast.DiskHorizonSeconds
	if dir.Problem != "" {
		d.Blind = DirUnread
		return d
	}
	d.InflowBytesPerSecond = units.Known(0.0)
	d.FreeBytes, d.TotalBytes = dir.Filesystem.FreeBytes, units.Sum(dir.Filesystem.UsedBytes, dir.Filesystem.FreeBytes)
	if d.TotalBytes.IsUnknown() {
		d.Blind = NoCapacity
		return d
	}
	d.ReserveBytes = units.Known(st.Rules.Reserve.BytesOf(d.TotalBytes.Or(0)))
	d.InReserve = d.SpareBytes() < 0
	return d
}

// SpareBytes is the free space outside the reserve.
func (d *Disk) SpareBytes() int64 { return d.FreeBytes.Or(0) - d.ReserveBytes.Or(0) }

func (d *Disk) addDir(dir *model.LogDir) {
	d.LogDirs = append(d.LogDirs, dir.Path)
	d.tenants = slices.Grow(d.tenants, cap(d.tenants)+len(dir.Replicas))
	d.Extras = append(d.Extras, dir.Extras...)
	for _, extra := range dir.Extras {
		if extra.Kind != model.ExtraForeign {
			d.KafkaBytes += extra.Bytes
		}
		if extra.Kind == model.ExtraDeleted {
			d.PendingBytes += extra.Bytes
			d.growth.Free(retention.DefaultDelayMs/1000, extra.Bytes)
		}
	}
}

func (st *site) addReplica(d *Disk, replica *scene.Replica) {
	bytes := replica.Log.SizeBytes() + replica.OtherBytes + replica.DeletedBytes
	d.KafkaBytes += bytes
	if replica.IsOrphan {
		d.Extras = append(d.Extras, model.Extra{Name: replica.DirName(), Kind: model.ExtraOrphan, Bytes: bytes})
		return
	}
	if replica.Future {
		d.Extras = append(d.Extras, model.Extra{Name: replica.DirName(), Kind: model.ExtraFuture, Bytes: bytes})
	}
	t := st.localTenant(replica)
	d.Replicas = append(d.Replicas, replica)
	d.addTenant(t)
	d.PendingBytes += replica.DeletedBytes
	share := d.addShare(replica.Topic, bytes, replica.InflowBytesPerSecond(), replica.GrowthBytesPerSecond)

	switch {
	case d.Blind != NotBlind:
	case !replica.Flow.Measured && st.IsSilent():
		d.Blind = ClusterSilent
	case !replica.Flow.Measured:
		d.Blind = InflowUnmeasured
	case t.topic == nil && replica.Flow.Steady.Bytes > 0:
		d.Blind, d.BlindTopic = SettingsUnknown, replica.Topic
	}
	if t.topic != nil {
		d.addWhatCouldGo(t, share)
		d.growth.Free(t.topic.Settings.DeleteDelaySeconds(), replica.DeletedBytes)
		t.addSegments(&d.growth, t.topic.Settings.DiskRetention(), 0, replica.Flow.Steady)
	}
}

func (d *Disk) addTenant(t tenant) {
	if d.byTopic == nil {
		d.byTopic = map[string][]int{}
	}
	if t.topic != nil {
		d.byTopic[t.topic.Name] = append(d.byTopic[t.topic.Name], len(d.tenants))
	}
	d.tenants = append(d.tenants, t)
}

func (d *Disk) addShare(topic string, bytes int64, inflow, growth units.Quantity[float64]) *report.DiskTopic {
	d.InflowBytesPerSecond = units.Sum(d.InflowBytesPerSecond, inflow)
	share := d.shares[topic]
	if share == nil {
		share = &report.DiskTopic{Topic: topic, InflowBytesPerSecond: units.Known(0.0), GrowthBytesPerSecond: units.Known(0.0)}
		d.shares[topic] = share
	}
	share.Replicas++
	share.Bytes += bytes
	share.InflowBytesPerSecond = units.Sum(share.InflowBytesPerSecond, inflow)
	share.GrowthBytesPerSecond = units.Sum(share.GrowthBytesPerSecond, growth)
	return share
}

func (d *Disk) addWhatCouldGo(t tenant, share *report.DiskTopic) {
	replica := t.replica
	dueBytes := retention.SumBytes(replica.Segments[:len(replica.Deletable())])
	if t.topic.isHeldOnDisk() {
		share.HeldBytes += max(0, retention.SumBytes(replica.TakenBy(t.topic.Baseline.DiskRetention()))-dueBytes)
	}
	if replica.IsStuck {
		return
	}
	share.DeletableBytes += dueBytes
	if !t.topic.mayReclaim() {
		return
	}
	for _, c := range t.topic.candidates(replica) {
		if c.harm <= harmRead {
			d.reclaimable = append(d.reclaimable, c)
			share.ReclaimableBytes += c.bytes()
		}
	}
}

func (d *Disk) finish() {
	for _, share := range d.shares {
		d.Topics = append(d.Topics, *share)
		d.DeletableBytes += share.DeletableBytes
		d.HeldBytes += share.HeldBytes
		d.ReclaimableBytes += share.ReclaimableBytes
	}
	sortCandidates(d.reclaimable)
	slices.SortFunc(d.Topics, func(a, b report.DiskTopic) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Topic, b.Topic))
	})
	if total, ok := d.TotalBytes.Get(); ok {
		d.OtherBytes = units.Known(max(0, total-d.FreeBytes.Or(0)-d.KafkaBytes))
	}
	if d.Blind != NotBlind {
		d.InflowBytesPerSecond = units.Quantity[float64]{}
		return
	}
	d.FullSeconds, d.PeakBytes = d.growth.Reaches(float64(d.FreeBytes.Or(0)))
	d.FullInSeconds = units.TimeUntil(d.FullSeconds)
}
