package sizing

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// Plan is the answer to a Request. Figures for a partition are the busiest one's.
type Plan struct {
	Topic               string                `json:"topic"`
	Partitions          int64                 `json:"partitions"`
	SuggestedPartitions units.Quantity[int64] `json:"suggested_partitions"`
	Replicas            int64                 `json:"replicas"`
	Brokers             int64                 `json:"brokers"`
	ReplicasPerBroker   int64                 `json:"replicas_per_broker"`
	Settings            Settings              `json:"settings"`

	// Rule is the limit that deletes first, and none with no inflow.
	Rule          retention.DeletionRule  `json:"rule"`
	OutageSeconds units.Quantity[float64] `json:"outage_seconds"`
	Use
	// OvershootBytes is the part of a partition's peak that lies beyond its limits.
	OvershootBytes int64 `json:"overshoot_bytes"`
	// DiskNeededBytes is a broker's peak with the reserve. UsableBytes is the given disk without it.
	DiskNeededBytes int64                 `json:"disk_needed_bytes"`
	UsableBytes     units.Quantity[int64] `json:"usable_bytes"`

	Backfill    *Backfill `json:"backfill"`
	Warnings    []string  `json:"warnings"`
	Assumptions []string  `json:"assumptions"`
}

// Settings are the topic's, under Kafka's names.
type Settings struct {
	RetentionMs    int64 `json:"retention.ms"`
	RetentionBytes int64 `json:"retention.bytes"`
	SegmentMs      int64 `json:"segment.ms"`
	SegmentBytes   int64 `json:"segment.bytes"`
}

// Use is the most that is on disk at once.
type Use struct {
	PartitionBytes int64 `json:"peak_partition_bytes"`
	BrokerBytes    int64 `json:"peak_broker_bytes"`
	ClusterBytes   int64 `json:"peak_cluster_bytes"`
	// Fits is nil if no disk was given.
	Fits *bool `json:"fits"`
}

// Overflows reports whether a disk was given and is too small.
func (u Use) Overflows() bool { return u.Fits != nil && !*u.Fits }

var errTooLarge = errors.New("that comes to over 1EiB, which is past what size can work with: check the units of the rates, sizes and times")

// New sizes a topic. Its errors name the flag at fault.
func New(request Request) (Plan, error) {
	if err := request.check(); err != nil {
		return Plan{}, err
	}
	plan := Plan{Topic: request.Topic, Replicas: request.Replicas, Brokers: request.Brokers, Warnings: []string{}}
	if request.suggestsPartitions() {
		brokers := float64(request.Brokers)
		suggested := math.Ceil(request.leastPartitions()/brokers) * brokers
		if suggested > maxCount {
			return Plan{}, fmt.Errorf("that needs over %d partitions: check the units of --rate, --producer-rate and --consumer-rate", maxCount)
		}
		plan.SuggestedPartitions = units.Known(int64(suggested))
		if request.Partitions == 0 {
			request.Partitions = int64(suggested)
		}
	}
	m := newModel(request)
	var err error
	if plan.Use, err = m.use(request, m.peak); err != nil {
		return Plan{}, err
	}
	plan.Partitions, plan.ReplicasPerBroker, plan.Settings = request.Partitions, int64(m.replicasPerBroker), m.settings()
	plan.OvershootBytes = wholeBytes(m.overshoot(m.hotShare))
	if plan.DiskNeededBytes, err = request.diskFor(float64(plan.BrokerBytes)); err != nil {
		return Plan{}, err
	}
	if request.DiskBytes > 0 {
		plan.UsableBytes = units.Known(int64(request.usableBytes()))
	}
	if m.rate > 0 {
		plan.OutageSeconds, plan.Rule = units.Known(m.outageSeconds(m.hotShare)), retention.RuleTime
		if m.outageSeconds(m.hotShare) < m.keepSeconds {
			plan.Rule = retention.RuleSize
		}
	}
	if request.Backfill != nil {
		if plan.Backfill, err = newBackfill(request, m); err != nil {
			return Plan{}, err
		}
	}
	plan.warn(request, m)
	plan.Assumptions = assumptions(request, m)
	return plan, nil
}

func (r Request) diskFor(brokerBytes float64) (int64, error) {
	bytes := (brokerBytes + float64(r.ReserveBytes)) / (1 - r.ReserveShare)
	if !(bytes <= maxBytes) {
		return 0, errTooLarge
	}
	return wholeBytes(bytes), nil
}

// diskForAllOfTime allows for the larger segments that are chosen on a larger disk, also once that is rounded up.
func (r Request) diskForAllOfTime(m model) (int64, error) {
	for m.keepBytes = math.Inf(1); ; {
		disk, err := r.diskFor(m.perBroker(m.peak))
		if err != nil {
			return 0, err
		}
		r.DiskBytes = disk + disk/10
		chosen := newModel(r).segmentBytes
		if chosen <= m.segmentBytes {
			return disk, nil
		}
		m.segmentBytes = chosen
	}
}

func (m model) use(request Request, peak func(share float64) float64) (Use, error) {
	if !(m.perCluster(peak) <= maxBytes) {
		return Use{}, errTooLarge
	}
	use := Use{PartitionBytes: wholeBytes(peak(m.hotShare)), BrokerBytes: wholeBytes(m.perBroker(peak)), ClusterBytes: wholeBytes(m.perCluster(peak))}
	if request.DiskBytes > 0 {
		use.Fits = new(m.perBroker(peak) <= request.usableBytes())
	}
	return use, nil
}

func wholeBytes(bytes float64) int64 { return int64(math.Round(bytes)) }

func (m model) settings() Settings {
	setting := func(value float64) int64 {
		if math.IsInf(value, 1) {
			return Unlimited
		}
		return int64(math.Round(value))
	}
	return Settings{setting(m.keepSeconds * 1000), setting(m.keepBytes), setting(m.segmentSeconds * 1000), setting(m.segmentBytes)}
}

func (p *Plan) warn(request Request, m model) {
	add := func(format string, args ...any) { p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...)) }
	if p.Overflows() {
		add("These settings need a disk of %s on each broker: add disk or brokers, or keep less.", AtLeast(p.DiskNeededBytes))
	}
	if p.Rule == retention.RuleSize && request.Time != Unlimited {
		if disk, err := request.diskForAllOfTime(m); err == nil {
			add("Keeping all of %s takes retention.bytes of %s or more, and a disk of %s on each broker.", units.FormatDuration(request.Time),
				AtLeast(wholeBytes(m.keptByTime(m.hotShare))), AtLeast(disk))
		}
	}
	switch {
	case math.IsInf(m.keepBytes, 1) && request.PartitionBytes == 0:
		add("Nothing caps the disk if the inflow rises: give --disk to have retention.bytes chosen.")
	case request.DiskBytes > 0 && !p.Overflows() && m.replicasPerBroker*m.keepBytes > request.usableBytes():
		add("retention.bytes does not protect the disk if the inflow rises: a broker's replicas can together outgrow it.")
	}
	if least := request.leastPartitions(); request.suggestsPartitions() && float64(p.Partitions) < least {
		add("%d partitions are too few for the producers or consumers to keep up: %.0f is the least.", p.Partitions, least)
	}
	if request.ConsumerRate > 0 && request.ConsumerRate*float64(p.Partitions) < request.Rate*request.Skew {
		add("A consumer reads less than a partition gets, %s/s, so it falls behind and loses records with no outage at all.",
			units.FormatBytes(wholeBytes(m.rate*m.hotShare)))
	}
	if p.Partitions%p.Brokers != 0 && p.Partitions > p.Brokers {
		add("%d partitions do not spread evenly over %d brokers: %d would.", p.Partitions, p.Brokers, (p.Partitions/p.Brokers+1)*p.Brokers)
	}
	if p.Replicas == 1 {
		add("With one replica, a failed disk loses its partitions.")
	}
}

func assumptions(request Request, m model) []string {
	spread := "Every partition gets the same inflow; --skew allows for hot keys."
	if request.Skew > 1 {
		spread = fmt.Sprintf("One partition gets %v times the average, and the others share the rest evenly.", request.Skew)
	}
	reserve := units.FormatBytes(request.ReserveBytes)
	if request.ReserveBytes == 0 {
		reserve = fmt.Sprintf("%.4g%%", 100*request.ReserveShare)
	}
	list := []string{
		"Rates are steady, and count one copy as stored, after compression. cleanup.policy is delete, with no tiering.",
		spread,
		fmt.Sprintf("Replicas are spread evenly, up to %.0f on a broker, and all peak together. Indexes add up to 0.5%%.", m.replicasPerBroker),
		fmt.Sprintf("Brokers check retention every %s, and unlink files %s later. That wait counts as disk, never as safety.",
			exact(request.CheckInterval), exact(request.DeleteDelay)),
		fmt.Sprintf("A disk holds this topic alone, and %s of it stays free.", reserve),
	}
	if m.rate > 0 {
		list = append(list, "A consumer has caught up when its outage starts, and reads faster than the inflow after it.")
	}
	if backfill := request.Backfill; backfill != nil {
		stamps := "Backfilled records are stamped as they are written."
		if backfill.Age > 0 {
			stamps = fmt.Sprintf("Any backfilled record may be %s old at the start, and no younger segment shields it.", exact(backfill.Age))
		}
		list = append(list, stamps, "The group has caught up when the backfill starts, and reads every partition at the same rate.",
			"A pin keeps everything until it expires, at twice the time that the group needs, or more.")
	}
	return list
}

func exact(duration time.Duration) string { return units.ExactDuration(duration) }
