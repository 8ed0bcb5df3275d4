package agent

import (
	"context"
	"sync"

	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/report"
)

// recentCycles is how old the savings in a scrape or on the page may be. They move by the day.
const recentCycles = 20

// savingsCache has the last answer, so that no number of viewers costs more than one a cycle.
type savingsCache struct {
	mutex  sync.Mutex
	answer report.Savings
	// of is the health of the report behind it, or nil.
	of   *report.AgentHealth
	cuts policy.Cuts
	// cutsDueAt counts cycles, and belongs to Run.
	cutsDueAt int64
}

// Savings answers from the last cycle, and never reaches Kafka. The caller must not change the answer.
func (a *Agent) Savings() (report.Savings, error) { return a.savingsWithin(1) }

// RecentSavings is like [Agent.Savings], but may answer from a few cycles before.
func (a *Agent) RecentSavings() (report.Savings, error) { return a.savingsWithin(recentCycles) }

func (a *Agent) savingsWithin(cycles int64) (report.Savings, error) {
	cache := &a.savings
	cache.mutex.Lock()
	defer cache.mutex.Unlock()
	latest, err := a.fresh()
	if err != nil {
		return report.Savings{}, err
	}
	health := latest.Agent
	// The first answers are soon outdated, so none is kept for longer than the daemon had run.
	if old := cache.of; old != nil && old.RulesFingerprint == health.RulesFingerprint && health.Cycles-old.Cycles < min(cycles, old.Cycles+1) {
		return cache.answer, nil
	}
	answer, err := a.loop.Latest().Savings(cache.cuts)
	if err == nil {
		cache.answer, cache.of = answer, health
	}
	return answer, err
}

// lookUpCuts runs between cycles, so that no answer has to wait for Kafka.
func (a *Agent) lookUpCuts(ctx context.Context, last loop.Result) {
	cache, cycles := &a.savings, last.Report.Agent.Cycles
	if cycles < cache.cutsDueAt {
		return
	}
	cache.cutsDueAt = cycles + min(cycles, recentCycles)
	if cuts := last.LookUpCuts(ctx, a.client); len(cuts) > 0 {
		cache.mutex.Lock()
		defer cache.mutex.Unlock()
		cache.cuts, cache.of = cuts, nil
	}
}
