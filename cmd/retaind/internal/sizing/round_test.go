package sizing

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

func TestPrintedFiguresErrOnTheSafeSide(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		bytes := int64(math.Exp2(60 * random.Float64()))
		least, leastErr := units.ParseBytes(AtLeast(bytes))
		most, mostErr := units.ParseBytes(AtMost(bytes))
		if leastErr != nil || mostErr != nil || least < bytes || most > bytes || least-most > bytes/10+1 {
			t.Fatalf("%d is written as at least %s and at most %s: %v, %v", bytes, AtLeast(bytes), AtMost(bytes), leastErr, mostErr)
		}
		seconds := 10 * math.Exp2(24*random.Float64())
		if span, err := units.ParseDuration(NoLongerThan(seconds)); err != nil || span.Seconds() > seconds || span.Seconds() < 0.9*seconds {
			t.Fatalf("%v s are written as %s: %v", seconds, NoLongerThan(seconds), err)
		}
	}
}

func TestTheDiskThatIsAskedForKeepsAllOfTheTime(t *testing.T) {
	random, asked := rand.New(rand.NewPCG(3, 4)), regexp.MustCompile(`Keeping all .* a disk of (\S+) on`)
	for range 500 {
		request := Request{
			Rate: math.Exp2(14 + 16*random.Float64()), Partitions: 24, Replicas: 3, Brokers: 6, Skew: 1 + float64(random.IntN(4)),
			Time: 72 * time.Hour, CheckInterval: 5 * time.Minute, DeleteDelay: time.Minute, DiskBytes: 1 << 30, ReserveShare: 0.15,
		}
		small, err := New(request)
		advice := asked.FindStringSubmatch(strings.Join(small.Warnings, "\n"))
		if err != nil || advice == nil {
			t.Fatalf("%+v: %v, %q", request, err, small.Warnings)
		}
		if request.DiskBytes, err = units.ParseBytes(advice[1]); err != nil {
			t.Fatal(err)
		}
		if plan, err := New(request); err != nil || plan.Rule != retention.RuleTime || plan.Overflows() {
			t.Fatalf("%+v: %v, %q", request, err, plan.Warnings)
		}
	}
}
