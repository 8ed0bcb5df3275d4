package rescue

import (
	"context"
	"iter"
	"testing"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

func TestSourcesCountAsReaders(t *testing.T) {
	source := func(name, topic string, offset int64, problem string) model.Group {
		return model.Group{Name: name, Kind: model.KindSpark, Problem: problem, Commits: map[model.TopicPartition]int64{{Topic: topic}: offset}}
	}
	rules := model.Rules{Topics: []model.TopicRule{{Topics: orders, Hold: &model.HoldRule{Groups: []string{"*", "named"}}}}}
	for name, test := range map[string]struct {
		source model.Group
		want   []string
	}{
		"behind":                  {source("etl", "orders", 12, ""), []string{"orders-0 read 10"}},
		"with the group's name":   {source("billing", "orders", 40, ""), []string{"orders-0 read 20"}},
		"failed":                  {source("etl", "orders", 40, "it is gone"), nil},
		"failed on another topic": {source("etl", "clicks", 0, "it is gone"), []string{"orders-0 read 20"}},
		"failed and in the rule":  {source("named", "clicks", 0, "it is gone"), nil},
		"never read":              {model.Group{Name: "etl", Kind: model.KindSpark, Problem: "it is gone"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := ordersRig(t, "retention.ms=-1")
			r.commit("billing", "orders", 20, 0)
			sources := func(context.Context, iter.Seq[*segment.Record]) []model.Group { return []model.Group{test.source} }
			r.takes(Request{Topics: orders, Rules: rules, Sources: sources}, test.want...)

			unlimited := retention.Limit{Value: -1}
			cluster := model.Snapshot{
				GroupsListed: true,
				Topics:       map[string]model.Topic{"orders": {Settings: retention.Settings{Delete: true, RetentionMs: unlimited, RetentionBytes: unlimited}}},
				Groups:       []model.Group{{Name: "billing", Commits: map[model.TopicPartition]int64{{Topic: "orders"}: 20}}, test.source},
			}
			r.takes(Request{Topics: orders, Rules: rules, Cluster: func(context.Context, []string) (model.Snapshot, error) { return cluster, nil }}, test.want...)
		})
	}
}
