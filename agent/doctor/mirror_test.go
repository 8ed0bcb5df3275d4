package doctor

import (
	"errors"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/source"
	"github.com/retaind/retaind/policy/model"
)

func mirrorCases() []checkCase {
	type settings = source.MirrorSettings
	rules := model.Rules{Topics: []model.TopicRule{{Topics: []string{"*orders"}, Hold: &model.HoldRule{MaxTime: time.Hour}}}}
	mirrored := func(topic string, s settings, problem error) *Facts {
		mirrors := []Mirror{{Name: "dr", Topics: []string{topic}, Settings: s, Problem: problem}}
		return &Facts{Cluster: &kafka.Cluster{}, Rules: rules, Outbound: mirrors, Inbound: mirrors}
	}
	synced := func(sources ...model.Source) *Facts {
		return &Facts{Cluster: &kafka.Cluster{Topics: []kafka.Topic{{Name: "mm2-offset-syncs.us.internal"}}}, Rules: model.Rules{Sources: sources}}
	}
	cases := []checkCase{
		{"mirror.not-a-reader", "unnamed", synced(), Info, says("us", "under readers")},
		{"mirror.not-a-reader", "named", synced(model.Source{Name: "dr", Kind: model.KindConnect}), silent, nil},
	}
	for _, check := range []string{"mirror.copies-holds", "mirror.undoes-holds"} {
		cases = append(cases, []checkCase{
			{check, "defaults", mirrored("orders", settings{}, nil), Warning, says("holds on orders", "replicas,retention.ms,retention.bytes")},
			{check, "unreadable", mirrored("orders", settings{}, errors.New("not authorized")), Warning, says("assumed", "not authorized")},
			{check, "the other limit", mirrored("orders", settings{ExcludedKeys: "retention.bytes"}, nil), Warning, says("to retention.bytes,retention.ms")},
			{check, "excluded", mirrored("orders", settings{ExcludedKeys: `min\.insync\.replicas, retention\..*`}, nil), silent, nil},
			{check, "no sync", mirrored("orders", settings{SyncsConfigs: "False"}, nil), silent, nil},
			{check, "no hold", mirrored("clicks", settings{}, nil), silent, nil},
		}...)
	}
	return cases
}
