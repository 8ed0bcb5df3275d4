package pressure

import (
	"github.com/retaind/retaind/policy/internal/forecast"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// describedDisks are those of which a broker tells the capacity and each replica's size.
func (st *site) describedDisks() (disks []*Disk) {
	for _, remote := range st.RemoteDisks {
		d := &Disk{Place: nameOf(remote.Path, remote.Broker.ID), HasAgent: remote.Broker.HasAgent, shares: map[string]*report.DiskTopic{}}
		d.Disk = report.Disk{
			Path: remote.Path, LogDirs: remote.Paths, BrokerID: units.Known(int64(remote.Broker.ID)), KafkaBytes: remote.KafkaBytes,
			TotalBytes: remote.TotalBytes, FreeBytes: remote.FreeBytes, InflowBytesPerSecond: units.Known(0.0),
			Topics: []report.DiskTopic{}, Extras: []model.Extra{}, Stuck: []report.Stuck{},
		}
		d.growth.HorizonSeconds = forecast.DiskHorizonSeconds
		if total, isKnown := d.TotalBytes.Get(); isKnown {
			d.ReserveBytes = units.Known(st.Rules.Reserve.BytesOf(total))
			d.InReserve = d.SpareBytes() < 0
		} else {
			d.Blind = NoCapacity
		}
		d.tenants = make([]tenant, 0, len(remote.Replicas))
		for _, replica := range remote.Replicas {
			d.addDescribed(st.remoteTenant(replica), replica)
		}
		d.finish()
		disks = append(disks, d)
	}
	return disks
}

func (d *Disk) addDescribed(t tenant, replica scene.RemoteReplica) {
	d.addTenant(t)
	var inflow, growth units.Quantity[float64]
	switch {
	case replica.Twin != nil:
		inflow, growth = replica.Twin.InflowBytesPerSecond(), replica.Twin.GrowthBytesPerSecond
	case replica.Bounded != nil:
		inflow, growth = replica.Bounded.InflowBytesPerSecond(), replica.Bounded.GrowthBytesPerSecond
	}
	share := d.addShare(t.topic.Name, t.sizeBytes, inflow, growth)
	if !t.flow.Measured && d.Blind == NotBlind {
		d.Blind = InflowUnmeasured
	}
	held := t.topic.HeldLimits()
	if t.topic.IsRaised() {
		share.HeldBytes += t.freedUnder(noHold, 0).bytes - t.freedUnder(held, 0).bytes
	}
	t.addTo(&d.growth, t.limitsWith(held), freed{}, t.flow.Steady)
}
