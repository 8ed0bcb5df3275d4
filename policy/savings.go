package policy

import (
	"errors"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/internal/describe"
	"github.com/retaind/retaind/policy/internal/hold"
	"github.com/retaind/retaind/policy/internal/savings"
	"github.com/retaind/retaind/policy/internal/scene"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// Cuts sharpen the estimate of a saving where no segment is seen. Each is a look-up by time, at the age that is suggested.
type Cuts = savings.Cuts

// Savings says which topics keep more than their readers have needed, and what less would save.
// It takes the memory that [Evaluate] has returned for this very snapshot and time.
func Savings(snapshot model.Snapshot, rules model.Rules, now time.Time, memory Memory, cuts Cuts) (report.Savings, error) {
	if snapshot.Topics == nil {
		return report.Savings{}, errors.New(strings.Join(append([]string{model.ClusterSilent}, snapshot.Problems...), "; "))
	}
	s, gathered := scene.Gather(snapshot, rules, now, memory.measurements())
	topics := make([]*savings.Topic, 0, len(gathered))
	for _, topic := range gathered {
		if answer := savings.Suggest(hold.Classify(topic), memory.of(topic).Needs, cuts); answer.SeenPartitions > 0 && !topic.Internal {
			topics = append(topics, answer)
		}
	}
	return describe.Savings(s, topics), nil
}
