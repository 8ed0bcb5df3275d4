package bounds

import (
	"math/rand/v2"
	"testing"

	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

var bySize = Aim{Limits: retention.Limits{Ms: -1, Bytes: 1 << 40}}

// tieredLook has onDisk ahead of the log start.
func (p *partition) tieredLook() Look {
	return Look{
		AtMs: p.nowMs, StartOffset: p.start, EndOffset: p.end(), MaxBatchBytes: batchBytes, IsTiered: true,
		SizeBytes: units.Known(p.bytesFrom(p.onDisk)), LocalStartOffset: units.Known(p.onDisk),
	}
}

func TestTieredSizeBoundsHoldWhateverLeavesTheDisk(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		p, log := &partition{nowMs: 1 << 40}, Log{}
		upload := func() { p.onDisk += random.Int64N(1 + (p.end()-p.onDisk)/int64(1+seed%3)) }
		for look := range 200 {
			p.write(random.IntN(8), []int64{100, 1000, 100_000}[random.IntN(3)], 0)
			if random.IntN(3) == 0 {
				upload()
			}
			if random.IntN(40) == 0 {
				p.start += random.Int64N(1 + (p.onDisk-p.start)/5)
			}
			seen := p.tieredLook()
			switch random.IntN(20) {
			case 0:
				seen.LocalStartOffset = units.Quantity[int64]{}
			case 1:
				seen.SizeBytes = units.Quantity[int64]{}
			case 2, 3:
				upload() // between the two requests
				seen.LocalStartOffset = units.Known(p.onDisk)
			}
			if look >= int(seed) {
				log = log.Observe(seen).Keeping(nil, bySize)
				p.check(t, &log, nil, bySize)
			}
			if len(log.Stretches) > mostStretches {
				t.Fatalf("seed %d: %d stretches", seed, len(log.Stretches))
			}
		}
	}
}

func TestRemoteSizeIsBoundedCloselyOnceItWasSeenOnTheDisk(t *testing.T) {
	const segmentRecords, position = 200, 1234
	for _, localRecords := range []int64{0, 200, 4000} {
		p, log := &partition{nowMs: 1 << 40}, Log{}
		for range 1000 {
			p.write(40, 1000, 0)
			p.onDisk = max(0, p.end()-localRecords-40) / segmentRecords * segmentRecords
			log = log.Observe(p.tieredLook()).Keeping([]int64{position}, bySize)
		}
		if most, truth := log.MostBytesFrom(position), p.bytesFrom(position); most < truth || most > truth*3/2 {
			t.Errorf("with %d records on the disk: at most %d bytes are unread, of %d", localRecords, most, truth)
		}
	}
}
