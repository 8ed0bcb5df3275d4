package bounds

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	lookMs     = 30_000
	batchBytes = 1 << 20
)

// partition is the truth.
type partition struct {
	bytes, timestampsMs []int64
	// start is the log start, and onDisk the first record that still takes space.
	start, onDisk int64
	nowMs         int64
}

func (p *partition) end() int64 { return int64(len(p.bytes)) }

func (p *partition) bytesFrom(offset int64) (total int64) {
	for _, bytes := range p.bytes[offset:] {
		total += bytes
	}
	return total
}

func (p *partition) write(records int, bytes, backDatingMs int64) {
	for index := range int64(records) {
		p.bytes, p.timestampsMs = append(p.bytes, bytes), append(p.timestampsMs, p.nowMs+index*lookMs/int64(records)-backDatingMs)
	}
	p.nowMs += lookMs
}

// look returns the log with its questions answered, and how many there were.
func (p *partition) look(log Log, positions []int64, aim Aim) (next Log, questions int) {
	log = log.Observe(Look{
		AtMs: p.nowMs, StartOffset: p.start, EndOffset: p.end(), SizeBytes: units.Known(p.bytesFrom(p.onDisk)), MaxBatchBytes: batchBytes, CheckMs: 3 * lookMs,
	})
	for askMs, isNeeded := log.Question(positions, aim); isNeeded && questions < 1000; askMs, isNeeded = log.Question(positions, aim) {
		questions++
		if index := slices.IndexFunc(p.timestampsMs[p.start:], func(ms int64) bool { return ms >= askMs }); index < 0 {
			log = log.Learn(askMs, -1, 0)
		} else {
			log = log.Learn(askMs, p.start+int64(index), p.timestampsMs[p.start+int64(index)])
		}
	}
	return log.Keeping(positions, aim), questions
}

func TestBoundsHoldWhateverIsWrittenAndDeleted(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		p, log := &partition{nowMs: 1 << 40}, Log{}
		aim := Aim{Limits: retention.Limits{Ms: 100 * lookMs, Bytes: []int64{-1, 500_000}[seed%2]}, Horizon: time.Hour}
		positions, recordBytes, backDatingMs := []int64{0, 0, 0}, int64(1000), int64(0)
		for look := range 200 {
			if random.IntN(15) == 0 {
				recordBytes, backDatingMs = []int64{100, 1000, 10_000}[random.IntN(3)], []int64{0, 0, 500 * lookMs, -9 * lookMs}[random.IntN(4)]
			}
			p.write(random.IntN(8), recordBytes, backDatingMs)
			if random.IntN(6) == 0 {
				p.start += random.Int64N(1 + (p.end()-p.start)/5)
			}
			if look%3 == 0 {
				p.onDisk = p.start
			}
			for index := range positions {
				positions[index] = min(max(positions[index], p.start)+int64(random.IntN(1+4*index)), p.end())
			}
			if look < int(seed) {
				continue // the readers are behind when sampling begins
			}
			aim.Moving = positions[1:]
			var questions int
			if log, questions = p.look(log, positions, aim); questions > 120 || len(log.Samples) > mostSamples || len(log.Marks) > 100 {
				t.Fatalf("seed %d, look %d: %d questions, %d samples and %d marks", seed, look, questions, len(log.Samples), len(log.Marks))
			}
			p.check(t, &log, positions, aim)
		}
	}
}

func (p *partition) check(t *testing.T, log *Log, positions []int64, aim Aim) {
	t.Helper()
	for offset := p.start; offset < p.end(); offset += 7 {
		if least, most, truth := log.LeastBytesFrom(offset), log.MostBytesFrom(offset), p.bytesFrom(offset); least > truth || most < truth {
			t.Fatalf("%d bytes follow offset %d, which is not from %d to %d", truth, offset, least, most)
		}
	}
	for _, position := range positions {
		if position == p.end() {
			continue
		}
		truthMs := slices.Max(p.timestampsMs[p.start : position+1])
		_, boundMs, isDated := log.Shield(position)
		if !isDated || boundMs > truthMs || min(truthMs, p.nowMs)-boundMs > aim.Limits.Ms/marginParts {
			t.Fatalf("offset %d is kept by the timestamp %d, and its bound is %d (%v)", position, truthMs, boundMs, isDated)
		}
	}
}

func TestStalledReaderCostsNoQuestions(t *testing.T) {
	p, aim := &partition{nowMs: 1 << 40}, Aim{Limits: retention.Limits{Ms: 7 * 24 * 3600 * 1000, Bytes: -1}}
	for range 500 {
		p.write(4, 1000, 0)
	}
	log, _ := p.look(Log{}, []int64{777}, aim)
	for range 100 {
		var questions int
		p.write(4, 1000, 0)
		if log, questions = p.look(log, []int64{777}, aim); questions > 0 {
			t.Fatalf("%d questions about a reader that stands still", questions)
		}
	}
}

func TestReaderThatKeepsUpIsRarelyAskedAbout(t *testing.T) {
	p, aim := &partition{nowMs: 1 << 40}, Aim{Limits: retention.Limits{Ms: 7 * 24 * 3600 * 1000, Bytes: -1}, Horizon: 24 * time.Hour}
	log, total := Log{}, 0
	for range 600 {
		var questions int
		p.write(4, 1000, 0)
		aim.Moving = []int64{p.end() - 1}
		log, questions = p.look(log, aim.Moving, aim)
		total += questions
	}
	if total > 25 {
		t.Errorf("%d questions in five hours", total)
	}
}

func TestSizeIsBoundedAcrossDeletionsOnceTheLogWasSeenToFill(t *testing.T) {
	const limitBytes = 4_000_000
	p, aim := &partition{nowMs: 1 << 40}, Aim{Limits: retention.Limits{Ms: -1, Bytes: limitBytes}}
	log := Log{}
	for look := range 400 {
		p.write(40, 1000, 0)
		if look%10 == 0 {
			p.start = max(0, p.end()-limitBytes/1000)
			p.onDisk = p.start
		}
		position := max(0, p.end()-600)
		log, _ = p.look(log, []int64{position}, aim)
		if most := log.MostBytesFrom(position); look > 150 && most > 600_000+limitBytes/4 {
			t.Fatalf("look %d: at most %d bytes are unread, of 600,000", look, most)
		}
	}
}

func TestDeletionBetweenTheStartAndTheSizeHidesNothingUnread(t *testing.T) {
	// The second hides the deletion: the log does not shrink.
	for _, recordsMeanwhile := range []int{40, 400} {
		p, aim := &partition{nowMs: 1 << 40}, Aim{Limits: retention.Limits{Ms: -1, Bytes: 1 << 20}}
		const position = 600
		log := Log{}
		for range 20 {
			log, _ = p.look(log, []int64{position}, aim)
			p.write(40, 1000, 0)
		}
		p.write(recordsMeanwhile, 1000, 0)
		const deleted = 200
		log = log.Observe(Look{
			AtMs: p.nowMs, StartOffset: 0, SizeBytes: units.Known(p.bytesFrom(deleted)), LocalStartOffset: units.Known[int64](deleted),
			EndOffset: p.end(), MaxBatchBytes: batchBytes,
		})
		if most, unread := log.MostBytesFrom(position), p.bytesFrom(position); most < unread {
			t.Errorf("with %d records meanwhile, at most %d bytes are unread, of %d", recordsMeanwhile, most, unread)
		}
	}
}

func TestWhatWaitsForAFollowerCountsOnceTheEndMovesOn(t *testing.T) {
	for name, looks := range map[string][]struct{ start, end, sizeBytes int64 }{
		"nothing is deleted":  {{0, 10, 10_000}, {0, 10, 15_000}, {0, 10, 20_000}, {0, 25, 25_000}},
		"a deletion hides it": {{0, 10, 10_000}, {0, 10, 15_000}, {6, 10, 14_000}, {6, 25, 19_000}},
	} {
		var log Log
		for index, look := range looks {
			log = log.Observe(Look{
				AtMs: int64(index) * lookMs, StartOffset: look.start, EndOffset: look.end, SizeBytes: units.Known(look.sizeBytes), MaxBatchBytes: batchBytes,
			})
		}
		if most := log.MostBytesFrom(10); most < 15_000 {
			t.Errorf("%s: at most %d bytes are unread, of 15,000", name, most)
		}
	}
}

// After DeleteRecords Kafka searches a segment that lies wholly below the log start, until its next check.
func TestQuietLogThatShowedNoRecordIsAskedAgain(t *testing.T) {
	look := Look{AtMs: 5000, StartOffset: 160, EndOffset: 172}
	log := Log{}.Observe(look).Learn(0, -1, 0)
	if _, isNeeded := log.Question([]int64{160}, Aim{}); isNeeded {
		t.Error("it is asked twice in one look")
	}
	look.AtMs += 1000
	log = log.Observe(look)
	if askMs, isNeeded := log.Question([]int64{160}, Aim{}); !isNeeded || askMs != 0 {
		t.Error("its first record stays undated")
	}
}
