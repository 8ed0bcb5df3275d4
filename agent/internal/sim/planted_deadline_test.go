package sim

import (
	"context"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

func TestPlantedDeadlineBugsAreCaught(t *testing.T) {
	wantCaught(t, []plantedBug{
		{"deletions do nothing", inKafka(func(api kafka.API) kafka.API { return deletesNothing{api} }), KeepsDeadline, "nothing hinders", 33},
		{"a look-up finds no young record", inKafka(func(api kafka.API) kafka.API { return findsNothingYoung{api} }), DeletesDue, "at the age of", 33},
		{"a clock is ahead, and the ledger tells no time", Sabotage{ClockLead: yearAhead, Kafka: func(api kafka.API) kafka.API { return stampsNothing{api} }}, DeletesDue, "at the age of", 16},
		{"nobody is told", Sabotage{Report: func(status report.Report) report.Report {
			status.Incidents = nil
			return status
		}}, KeepsDeadline, "has no incident", 169},
	})
}

const yearAhead = 365 * 24 * time.Hour

func TestAgentsAheadOfTheBrokersDeleteOnlyWhatIsDue(t *testing.T) {
	expiries := 0
	for seed := uint64(deadlineEvery - 1); seed < 9*deadlineEvery; seed += deadlineEvery {
		result := Run(seed, Sabotage{ClockLead: yearAhead, Only: DeletesDue})
		if result.Broken != "" {
			t.Error(result.Failure(0))
		}
		expiries += result.Counts[countExpiry]
	}
	if expiries == 0 {
		t.Error("nothing was deleted")
	}
}

type stampsNothing struct{ kafka.API }

func (s stampsNothing) Read(ctx context.Context, topic string, from int64, visit func(kafka.Record)) (int64, error) {
	return s.API.Read(ctx, topic, from, func(record kafka.Record) {
		record.AppendedMs = 0
		visit(record)
	})
}

func (s stampsNothing) AlterTopic(ctx context.Context, topic string, changes []kafka.Alteration) error {
	if topic == model.LedgerTopic {
		return kafka.ErrDenied
	}
	return s.API.AlterTopic(ctx, topic, changes)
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
