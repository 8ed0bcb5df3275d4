package render

import (
	"testing"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

func TestBoundsReadAsBounds(t *testing.T) {
	status := report.Report{At: now, ClusterID: "abc", WholeCluster: true, Complete: true,
		Readers: []report.Reader{
			reader("billing", "orders", 0, report.StateAtRisk, seconds(10800), seconds(10800)),
			reader("etl", "orders", 0, report.StateAtRisk, seconds(0), seconds(0)),
			reader("search", "orders", 0, report.StateSafe, units.Quantity[float64]{}, units.Never()),
		},
		Agents: []report.AgentStatus{
			{Name: "cluster-00000a", BrokerID: -1, State: report.AgentFresh, Writer: true}, {Name: "cluster-00000b", BrokerID: -1, State: report.AgentFresh},
		},
	}
	for index := range status.Readers {
		status.Readers[index].Exact = false
	}
	status.Readers[2].Rule = retention.RuleSize
	for id := range int64(2) {
		status.Disks = append(status.Disks, report.Disk{Path: "/data", BrokerID: units.Known(id), FreeBytes: units.Known[int64](1 << 30), KafkaBytes: 1 << 20})
	}
	explanation := report.Explanation{At: now, Partitions: []report.PartitionExplanation{{
		TopicPartition: model.TopicPartition{Topic: "orders"}, EndOffset: 90, HighWatermark: 90, FirstAgeSeconds: seconds(7200), Readers: status.Readers[:1],
		Preview: &report.Preview{KeptFrom: units.Known[int64](40), Losses: []model.PreviewLoss{{Name: "billing", FromOffset: 10, ToOffset: 40}}},
	}}}
	page := &Page{}
	page.Status(throughJSON(t, status), report.Scope{})
	page.Disk(status)
	page.Explain(explanation)
	wantGolden(t, "bounds", page.String())
}
