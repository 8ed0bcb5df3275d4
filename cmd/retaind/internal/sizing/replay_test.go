package sizing

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// replica is a partition run second by second under policy's deletion rule. Its offsets count bytes.
type replica struct {
	log      retention.Log
	settings Settings
	request  Request
	now      int64
	firstMs  int64
	// unlinks holds the bytes of deleted files by the second at which they go.
	unlinks              map[int64]int64
	diskBytes, peakBytes int64
	// shortestLife is that of the youngest record that was deleted, in seconds.
	shortestLife int64
}

func newReplica(request Request, plan Plan) *replica {
	return &replica{request: request, settings: plan.Settings, unlinks: map[int64]int64{}, shortestLife: math.MaxInt64}
}

func (r *replica) append(bytes, stampMs int64) {
	if bytes == 0 {
		return
	}
	last := len(r.log.Segments) - 1
	if last < 0 || r.log.Segments[last].SizeBytes+bytes > r.settings.SegmentBytes || stampMs-r.firstMs > r.settings.SegmentMs {
		r.log.Segments, r.firstMs = append(r.log.Segments, retention.Segment{BaseOffset: r.log.EndOffset, LargestTimestampMs: stampMs}), stampMs
		last++
	}
	active := &r.log.Segments[last]
	active.SizeBytes, active.LargestTimestampMs = active.SizeBytes+bytes, max(active.LargestTimestampMs, stampMs)
	r.log.EndOffset += bytes
	r.log.HighWatermark = r.log.EndOffset
	r.diskBytes += bytes
	r.peakBytes = max(r.peakBytes, r.diskBytes)
}

func (r *replica) endSecond() {
	if r.now%int64(r.request.CheckInterval.Seconds()) == 0 {
		gone := len(retention.Deletable(r.log, retention.Limits{Ms: r.settings.RetentionMs, Bytes: r.settings.RetentionBytes}, r.now*1000))
		for _, segment := range r.log.Segments[:gone] {
			r.unlinks[r.now+int64(r.request.DeleteDelay.Seconds())] += segment.SizeBytes
			r.log.StartOffset += segment.SizeBytes
			r.shortestLife = min(r.shortestLife, r.now-segment.LargestTimestampMs/1000)
		}
		r.log.Segments = r.log.Segments[gone:]
	}
	r.diskBytes -= r.unlinks[r.now]
	r.now++
}

func (r *replica) flow(bytesPerSecond, seconds int64) {
	for range seconds {
		r.append(bytesPerSecond, r.now*1000)
		r.endSecond()
	}
}

func randomRequest(random *rand.Rand) Request {
	seconds := func(least, most int) time.Duration { return time.Duration(least+random.IntN(most-least)) * time.Second }
	request := Request{
		Topic: "orders", Partitions: 2 + random.Int64N(10), Brokers: 3 + random.Int64N(3), Replicas: 1 + random.Int64N(3), Skew: 1 + float64(random.IntN(3))/2,
		Time: seconds(200, 2000), SegmentBytes: (1 + random.Int64N(4)) << 20, SegmentTime: seconds(20, 400),
		CheckInterval: seconds(1, 30), DeleteDelay: seconds(0, 60), ReserveShare: 0.15,
	}
	request.Rate = float64(request.Partitions * (2 + random.Int64N(20)) << 10)
	switch random.IntN(4) {
	case 0:
		request.DiskBytes = (100 + random.Int64N(200)) << 20
	case 1:
		request.PartitionBytes = (1 + random.Int64N(20)) << 20
	case 2:
		request.Time, request.PartitionBytes = Unlimited, (1+random.Int64N(20))<<20
	}
	return request
}

func mustPlan(t *testing.T, request Request) Plan {
	t.Helper()
	plan, err := New(request)
	if err != nil {
		t.Fatalf("%+v: %v", request, err)
	}
	return plan
}

func TestPeakAndOutageMatchTheDeletionRule(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 1))
	wins := map[retention.DeletionRule]int{}
	for range 200 {
		request := randomRequest(random)
		plan := mustPlan(t, request)
		wins[plan.Rule]++
		hotRate := int64(request.Rate*request.Skew) / request.Partitions
		otherRate := (int64(request.Rate) - hotRate) / (request.Partitions - 1)
		outage, check := plan.OutageSeconds.Or(0), int64(request.CheckInterval.Seconds())
		hot, other := newReplica(request, plan), newReplica(request, plan)
		hot.flow(hotRate, int64(outage)+3000)
		other.flow(otherRate, int64(outage)+3000)

		// The replay appends a second's data at once, and its checks may never fall at the worst moment.
		if over := hot.peakBytes - plan.PartitionBytes; over > 2*hotRate || over < -(check+3)*hotRate {
			t.Fatalf("%+v: the partition peaked at %d, not %d", request, hot.peakBytes, plan.PartitionBytes)
		}
		if life := float64(hot.shortestLife); life < outage-1 || life > outage+float64(check)+1 {
			t.Fatalf("%+v: a record lived %vs, not %vs", request, life, outage)
		}

		onBroker := make([]int64, request.Brokers)
		for slot := range request.Partitions * request.Replicas {
			if slot < request.Replicas {
				onBroker[slot%request.Brokers] += hot.peakBytes - 2*hotRate
			} else {
				onBroker[slot%request.Brokers] += other.peakBytes - 2*otherRate
			}
		}
		var total int64
		for _, bytes := range onBroker {
			total += bytes
		}
		if fullest := slices.Max(onBroker); fullest > plan.BrokerBytes || total > plan.ClusterBytes || plan.Rule == retention.RuleTime && request.Skew == 1 && fullest < plan.BrokerBytes*8/10 {
			t.Fatalf("%+v: the brokers peaked at %v, not %d of %d", request, onBroker, plan.BrokerBytes, plan.ClusterBytes)
		}
		if request.DiskBytes > 0 && plan.Overflows() && plan.Settings.RetentionBytes > mebibyte {
			t.Fatalf("%+v: the chosen limit does not fit: %+v", request, plan)
		}
	}
	if wins[retention.RuleTime] < 40 || wins[retention.RuleSize] < 40 {
		t.Errorf("the cases are lopsided: %v", wins)
	}
}

// backfill writes the busiest partition's share, and runs on to the second before until. It reports whether the group lost data.
func (r *replica) backfill(until int64) (lost bool) {
	share := r.request.Skew / float64(r.request.Partitions)
	job := r.request.Backfill
	start, position, left := r.now, r.log.EndOffset, int64(job.Bytes*share)
	for r.now < start+until {
		stamp := r.now
		if job.Age > 0 {
			stamp = start - int64(job.Age.Seconds())
		}
		bytes := min(left, int64(job.WriteRate*share))
		left -= bytes
		r.append(bytes, stamp*1000)
		r.append(int64(r.request.Rate*share), r.now*1000)
		position = min(r.log.EndOffset, position+int64(job.ReadRate)/r.request.Partitions)
		r.endSecond()
		lost = lost || position < r.log.StartOffset
	}
	return lost
}

func flagValue[T ~int64](t *testing.T, words []string, flag string, parse func(string) (T, error)) T {
	t.Helper()
	at := slices.Index(words, flag)
	if at < 0 {
		return Unlimited
	}
	value, err := parse(words[at+1])
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestBackfillsMatchTheDeletionRule(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 2))
	var survived, lostAsWarned int
	for range 150 {
		request := randomRequest(random)
		request.Rate *= float64(random.IntN(2))
		unit := float64(request.Partitions << 10)
		request.Backfill = &BackfillRequest{
			Bytes: unit * float64(1000+random.IntN(30_000)), Age: time.Duration(random.IntN(2)*random.IntN(2500)) * time.Second,
			WriteRate: unit * float64(20+random.IntN(100)), ReadRate: request.Rate*request.Skew + unit*float64(10+random.IntN(60)),
		}
		plan := mustPlan(t, request)
		backfill, share := plan.Backfill, request.Skew/float64(request.Partitions)
		slack := 2 * int64((request.Rate+request.Backfill.WriteRate)*share)
		warm := func() *replica {
			replica := newReplica(request, plan)
			replica.flow(int64(request.Rate*share), 3000)
			return replica
		}

		bare := warm()
		switch lost := bare.backfill(int64(backfill.CatchUpSeconds) + 2000); {
		case lost && backfill.Survives:
			t.Fatalf("%+v, %+v: data was lost", request, request.Backfill)
		case bare.peakBytes > backfill.Unpinned.PartitionBytes+slack:
			t.Fatalf("%+v, %+v: it peaked at %d, over %d", request, request.Backfill, bare.peakBytes, backfill.Unpinned.PartitionBytes)
		case lost:
			lostAsWarned++
		case backfill.Survives:
			survived++
		}

		pinned := warm()
		startOffset := pinned.log.StartOffset
		pinned.settings.RetentionBytes = flagValue(t, backfill.Pin, "--max-partition-bytes", units.ParseBytes)
		if maxTime := flagValue(t, backfill.Pin, "--max-time", units.ParseDuration); maxTime != Unlimited {
			pinned.settings.RetentionMs = maxTime.Milliseconds()
		}
		lasts := flagValue(t, backfill.Pin, "--for", units.ParseDuration).Seconds()
		pinned.backfill(int64(lasts))
		if pinned.log.StartOffset != startOffset || lasts < 2*backfill.CatchUpSeconds || pinned.peakBytes > backfill.Pinned.PartitionBytes+slack {
			t.Fatalf("%+v, %+v: under %q the start moved by %d, and it peaked at %d of %d", request, request.Backfill, backfill.Pin,
				pinned.log.StartOffset-startOffset, pinned.peakBytes, backfill.Pinned.PartitionBytes)
		}
	}
	if survived < 30 || lostAsWarned < 20 {
		t.Errorf("the cases are lopsided: %d survived, %d lost data", survived, lostAsWarned)
	}
}
