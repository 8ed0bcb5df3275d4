package sizing

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/units"
)

func usualRequest() Request {
	return Request{
		Topic: "orders", Rate: 24 << 20, Partitions: 24, Replicas: 3, Brokers: 6, Skew: 1, Time: 72 * time.Hour,
		CheckInterval: 5 * time.Minute, DeleteDelay: time.Minute, ReserveShare: 0.15,
	}
}

func TestSuggestedPartitions(t *testing.T) {
	for _, test := range []struct {
		rate, producer, consumer, skew float64
		want                           int64
	}{{200, 10, 5, 1, 42}, {200, 5, 10, 1, 42}, {180, 0, 10, 1, 18}, {1, 10, 10, 1, 6}, {200, 10, 5, 2, 84}, {1, 10, 10, 7, 12}, {180, 1, 0, 1.1, 198}} {
		request := usualRequest()
		request.Partitions, request.Rate, request.ProducerRate, request.ConsumerRate, request.Skew = 0, test.rate, test.producer, test.consumer, test.skew
		if plan := mustPlan(t, request); plan.Partitions != test.want || plan.SuggestedPartitions.Or(0) != test.want {
			t.Errorf("%+v: got %d", test, plan.Partitions)
		}
	}
}

func TestAHotPartitionGetsTheRoomThatOthersLeave(t *testing.T) {
	request := usualRequest()
	request.Skew, request.DiskBytes = 2, 4<<40
	plan := mustPlan(t, request)
	if plan.OutageSeconds.Or(0) != 72*3600 || plan.Overflows() || !strings.Contains(strings.Join(plan.Warnings, ""), "does not protect") {
		t.Errorf("got %+v", plan)
	}
}

func TestTheLargestPinnedBackfillFits(t *testing.T) {
	request := usualRequest()
	request.DiskBytes, request.Backfill = 6<<40, &BackfillRequest{Bytes: 20 << 40, WriteRate: 200 << 20, ReadRate: 100 << 20}
	most := float64(mustPlan(t, request).Backfill.MostBytes.Or(0))
	for bytes, overflows := range map[float64]bool{most: false, most + 1024: true} {
		if request.Backfill.Bytes = bytes; mustPlan(t, request).Backfill.Pinned.Overflows() != overflows {
			t.Errorf("%v bytes, where the most is %v: want overflow to be %v", bytes, most, overflows)
		}
	}
}

func TestAbsurdInputIsRefusedOrAnsweredSanely(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 3))
	// Every magnitude is as likely as any other, and the ends are common.
	wild := func() int64 {
		return []int64{0, 1, math.MaxInt64, random.Int64() >> random.IntN(63), random.Int64() >> random.IntN(63)}[random.IntN(5)]
	}
	negative, answered := regexp.MustCompile(`:-([02-9]|1[\d.])|NaN|Inf`), 0
	for range 20_000 {
		request := usualRequest()
		job := &BackfillRequest{Bytes: 1 << 40, WriteRate: 200 << 20, ReadRate: 100 << 20}
		if random.IntN(2) == 0 {
			request.Backfill = job
		}
		wholes := []*int64{
			&request.Partitions, &request.Replicas, &request.Brokers, &request.PartitionBytes, &request.SegmentBytes, &request.DiskBytes, &request.ReserveBytes,
			(*int64)(&request.Time), (*int64)(&request.SegmentTime), (*int64)(&request.CheckInterval), (*int64)(&request.DeleteDelay), (*int64)(&job.Age),
		}
		reals := []*float64{&request.Rate, &request.Skew, &request.ProducerRate, &request.ConsumerRate, &job.Bytes, &job.WriteRate, &job.ReadRate}
		for range random.IntN(4) {
			*wholes[random.IntN(len(wholes))] = wild()
		}
		for range random.IntN(3) {
			*reals[random.IntN(len(reals))] = float64(wild()) * []float64{1, 1, 1e-10, 1e9}[random.IntN(4)]
		}
		if random.IntN(8) == 0 {
			request.Time = Unlimited
		}
		plan, err := New(request)
		if err != nil {
			continue
		}
		answered++
		text, err := json.Marshal(plan)
		if err != nil || negative.Match(text) || plan.PartitionBytes > plan.BrokerBytes || plan.BrokerBytes > min(plan.ClusterBytes, plan.DiskNeededBytes) {
			t.Fatalf("%+v, %+v: %s, %v", request, job, text, err)
		}
		if plan.Backfill != nil {
			flagValue(t, plan.Backfill.Pin, "--for", units.ParseDuration)
			flagValue(t, plan.Backfill.Pin, "--max-time", units.ParseDuration)
			flagValue(t, plan.Backfill.Pin, "--max-partition-bytes", units.ParseBytes)
		}
	}
	if answered < 5000 || answered > 15_000 {
		t.Errorf("%d of 20,000 were answered", answered)
	}
}

func TestParseRate(t *testing.T) {
	for text, want := range map[string]float64{
		"20MiB/s": 20 << 20, "20 mb/sec": 20e6, "86.4 GB / day": 1e6, "60MiB/min": 1 << 20, "300KB/5m": 1000, "0": 0,
	} {
		if got, err := ParseRate(text); err != nil || got != want {
			t.Errorf("ParseRate(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"100Mb/s": "bits", "1 Gbit/s": "bits", "100mbps": "bits", "20": "no unit", "20000/s": "no unit: add B/s", "20M/s": "ambiguous",
		"500GB": "500GB/s or 500GB/d", "1GiB/": "after the slash", "1GiB/0s": "after the slash", "1GiB/month": "after the slash", "-1MiB/s": "negative",
	} {
		if _, err := ParseRate(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseRate(%q): error %v, want one with %q", text, err, want)
		}
	}
}
