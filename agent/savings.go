package agent

import (
	"sync"

	"github.com/retaind/retaind/policy/report"
)

// recentCycles is how old the savings in a scrape or on the page may be. They move by the day.
const recentCycles = 20

// savingsCache has the last answer, so that no number of viewers costs more than one a cycle.
type savingsCache struct {
	mutex  sync.Mutex
	answer report.Savings
	// of is the health of the report behind it, or nil.
	of *report.AgentHealth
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
	health := latest.Report.Agent
	// The first answers are soon outdated, so none is kept for longer than the daemon had run.
	if old := cache.of; old != nil && old.RulesFingerprint == health.RulesFingerprint && health.Cycles-old.Cycles < min(cycles, old.Cycles+1) {
		return cache.answer, nil
	}
	answer, err := latest.Savings()
	if err == nil {
		cache.answer, cache.of = answer, health
	}
	return answer, err
}
