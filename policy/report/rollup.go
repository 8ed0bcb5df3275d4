package report

import (
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// ReaderStates are worst first.
var ReaderStates = []State{StateLost, StateAtRisk, StateUnknown, StateHeld, StateSafe}

// Rollup is one reader's partitions of one topic. The worst stands for them.
type Rollup struct {
	*Reader
	// Parts are worst first.
	Parts []*Reader
}

// RollUp joins each reader's partitions of a topic. The result is worst first, and points into readers.
func RollUp(readers []Reader) []Rollup {
	type key struct{ name, topic string }
	var rollups []Rollup
	indexes := map[key]int{}
	for _, reader := range WorstFirst(readers) {
		index, seen := indexes[key{reader.Name, reader.Topic}]
		if !seen {
			index = len(rollups)
			indexes[key{reader.Name, reader.Topic}] = index
			rollups = append(rollups, Rollup{Reader: reader})
		}
		rollups[index].Parts = append(rollups[index].Parts, reader)
	}
	return rollups
}

// WorstFirst orders by state, then by the time to a loss, then by margin. The result points into readers.
func WorstFirst(readers []Reader) []*Reader {
	sorted := make([]*Reader, len(readers))
	for i := range readers {
		sorted[i] = &readers[i]
	}
	slices.SortStableFunc(sorted, compareDanger)
	return sorted
}

// Alike counts the partitions that are in the worst one's state.
func (r Rollup) Alike() int {
	if better := slices.IndexFunc(r.Parts, func(part *Reader) bool { return part.State != r.State }); better >= 0 {
		return better
	}
	return len(r.Parts)
}

// IsWhollyExact is false if any partition's figures are bounds.
func (r Rollup) IsWhollyExact() bool {
	return !slices.ContainsFunc(r.Parts, func(part *Reader) bool { return !part.Exact })
}

// TotalUnreadBytes is unknown if any partition's are.
func (r Rollup) TotalUnreadBytes() units.Quantity[int64] {
	return r.sum(func(part *Reader) units.Quantity[int64] { return part.UnreadBytes })
}

// TotalUnreadOffsets is unknown if any partition's are.
func (r Rollup) TotalUnreadOffsets() units.Quantity[int64] {
	return r.sum(func(part *Reader) units.Quantity[int64] { return part.UnreadOffsets })
}

func (r Rollup) sum(amountOf func(*Reader) units.Quantity[int64]) units.Quantity[int64] {
	var total int64
	for _, part := range r.Parts {
		amount, ok := amountOf(part).Get()
		if !ok {
			return units.Quantity[int64]{}
		}
		total += amount
	}
	return units.Known(total)
}

// Tally is how many rollups are in a state.
type Tally struct {
	State State
	Count int
}

// Tallies has an entry for each of [ReaderStates], also at zero.
func Tallies(rollups []Rollup) []Tally {
	counts := map[State]int{}
	for _, rollup := range rollups {
		counts[rollup.State]++
	}
	var tallies []Tally
	for _, state := range ReaderStates {
		tallies = append(tallies, Tally{state, counts[state]})
	}
	return tallies
}

// IsClusterFrozen is true while a freeze covers every topic.
func (r Report) IsClusterFrozen() bool {
	return slices.ContainsFunc(r.Freezes, func(freeze model.Freeze) bool { return freeze.Topic == "" })
}

// IsReporting is true if the agent's last report is recent enough to count.
func (a AgentStatus) IsReporting() bool { return a.State == AgentFresh || a.State == AgentBlind }

// RulesDiffer is true if the agents that are reporting have more than one set of rules.
func (r Report) RulesDiffer() bool {
	fingerprints := map[string]bool{}
	for _, agent := range r.Agents {
		if agent.IsReporting() {
			fingerprints[agent.RulesFingerprint] = true
		}
	}
	return len(fingerprints) > 1
}
