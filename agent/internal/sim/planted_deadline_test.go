package sim

import (
	"context"
	"testing"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

func TestPlantedDeadlineBugsAreCaught(t *testing.T) {
	wantCaught(t, []plantedBug{
		{"deletions do nothing", inKafka(func(api kafka.API) kafka.API { return deletesNothing{api} }), KeepsDeadline, "nothing hinders", 33},
		{"a look-up finds no young record", inKafka(func(api kafka.API) kafka.API { return findsNothingYoung{api} }), DeletesDue, "at the age of", 33},
		{"nobody is told", Sabotage{Report: func(status report.Report) report.Report {
			status.Incidents = nil
			return status
		}}, KeepsDeadline, "has no incident", 169},
	})
}

type deletesNothing struct{ kafka.API }

func (deletesNothing) DeleteRecords(context.Context, map[model.TopicPartition]int64) map[model.TopicPartition]error {
	return nil
}

type findsNothingYoung struct{ kafka.API }

func (f findsNothingYoung) OffsetsAt(ctx context.Context, timestampsMs map[model.TopicPartition]int64) offsetResults {
	results := f.API.OffsetsAt(ctx, timestampsMs)
	for key := range results {
		if timestampsMs[key] > 0 {
			results[key] = kafka.OffsetResult{Offset: -1}
		}
	}
	return results
}
