package doctor

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/agent/internal/source"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

var mirrorChecks = []Check{{
	ID: "mirror.copies-holds", Severities: onlyWarning, Needs: onCluster, Run: copiesHolds,
	Summary: "A mirror under `readers` copies the retention settings of a topic that a rule may hold.",
	Why:     "The target's disks then pay for every hold. Where the baseline is from server.properties, the raised value stays there for good.",
}, {
	ID: "mirror.undoes-holds", Severities: onlyWarning, Needs: onCluster, Run: undoesHolds,
	Summary: "A mirror into this cluster sets the retention of a topic that a rule may hold.",
	Why:     "It puts the source's settings back every ten minutes, and what the hold kept is then deleted.",
}, {
	ID: "mirror.not-a-reader", Severities: onlyInfo, Needs: onCluster, Run: mirrorIsNoReader,
	Summary: "MirrorMaker has left its offset syncs on this cluster, and `readers` has no mirror.",
	Why:     "It commits to no group, and once overtaken it goes on from the log start without an error. By default it also copies holds to its target.",
}}

var (
	// The topics that a mirror keeps on its target have the source's alias, and the one on its source has the target's.
	inboundTopic  = regexp.MustCompile(`^(?:mm2-configs\.(.+)\.internal|(.+)\.checkpoints\.internal|(.+)\.heartbeats)$`)
	outboundTopic = regexp.MustCompile(`^mm2-offset-syncs\.(.+)\.internal$`)
)

// Mirror is a MirrorMaker that copies from this cluster, or into it.
type Mirror struct {
	// Name is that of its reader, or the alias of the cluster that it copies from.
	Name string
	// Topics are those here that it copies, or writes.
	Topics []string
	// Settings are the defaults if Problem says why they are not known.
	Settings source.MirrorSettings
	Problem  error
}

// addMirrors follows addLook. It asks only about mirrors that a hold could meet.
func (f *Facts) addMirrors(ctx context.Context, cfg *config.Config, client kafka.API, view observe.View) {
	if !slices.ContainsFunc(f.Rules.Topics, func(rule model.TopicRule) bool { return rule.Hold != nil }) {
		return
	}
	readers := slices.DeleteFunc(slices.Clone(cfg.Readers), func(reader config.Reader) bool { return !isMirror(reader.Source) })
	f.Outbound = make([]Mirror, len(readers))
	var asked sync.WaitGroup
	for index, reader := range readers {
		mirror := &f.Outbound[index]
		mirror.Name, mirror.Topics = reader.Name, topicsReadBy(reader.Name, view.Groups)
		asked.Go(func() { mirror.Settings, mirror.Problem = source.ReadMirrorSettings(ctx, reader) })
	}
	for _, alias := range aliasesIn(f.Cluster.Topics, inboundTopic) {
		mirror := Mirror{Name: alias}
		mirror.Settings, mirror.Problem = source.ReadDedicatedSettings(ctx, client, alias)
		for _, topic := range f.Cluster.Topics {
			if mirror.Settings.MayWrite(alias, topic.Name) && !strings.HasSuffix(topic.Name, ".internal") && !strings.HasPrefix(topic.Name, "__") {
				mirror.Topics = append(mirror.Topics, topic.Name)
			}
		}
		f.Inbound = append(f.Inbound, mirror)
	}
	asked.Wait()
}

func isMirror(reader model.Source) bool {
	return reader.Kind == model.KindMirrorMaker || reader.Kind == model.KindConnect
}

func topicsReadBy(name string, groups []model.Group) (topics []string) {
	for _, group := range groups {
		for partition := range group.Commits {
			if group.Name == name {
				topics = append(topics, partition.Topic)
			}
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

func aliasesIn(topics []kafka.Topic, named *regexp.Regexp) (aliases []string) {
	for _, topic := range topics {
		if match := named.FindStringSubmatch(topic.Name); match != nil {
			aliases = append(aliases, cmp.Or(match[1:]...))
		}
	}
	slices.Sort(aliases)
	return slices.Compact(aliases)
}

func copiesHolds(f *Facts) []Finding {
	return judgeEach(f.Outbound, func(mirror Mirror) *Finding { return mirror.meetsHolds(f.Rules, "it copies holds on %s to its target") })
}

func undoesHolds(f *Facts) []Finding {
	return judgeEach(f.Inbound, func(mirror Mirror) *Finding {
		return mirror.meetsHolds(f.Rules, "the mirror from there undoes holds on %s")
	})
}

func (m Mirror) meetsHolds(rules model.Rules, message string) *Finding {
	met := slices.DeleteFunc(slices.Clone(m.Topics), func(topic string) bool {
		rule, _ := rules.RuleFor(topic)
		return rule.Hold == nil || !slices.ContainsFunc(retention.Keys, func(key string) bool { return rule.Hold.CeilingOf(key) != 0 && m.Settings.Syncs(key) })
	})
	if len(met) == 0 {
		return nil
	}
	const key = "config.properties.exclude"
	excluded := cmp.Or(m.Settings.ExcludedKeys, m.Settings.OldExcludedKeys)
	finding := &Finding{
		Subject: m.Name, Message: fmt.Sprintf(message, someOf(met)), Value: key + "=" + units.Text(excluded), Where: "the mirror's settings",
		Fix: "In the mirror's settings, set " + key + " to " + units.Text(cmp.Or(excluded, source.DefaultExcludedKeys)) + ",retention.ms,retention.bytes. " +
			"Then set the target's retention yourself, and for a new topic before it is mirrored: it would get the target's default.",
	}
	if excluded == "" {
		finding.Value = key + " is not set"
	}
	if m.Problem != nil {
		finding.Value, finding.Where = "MirrorMaker's defaults", "assumed, as its settings cannot be read: "+m.Problem.Error()
	}
	return finding
}

func mirrorIsNoReader(f *Facts) []Finding {
	if slices.ContainsFunc(f.Rules.Sources, isMirror) {
		return nil
	}
	return judgeEach(aliasesIn(f.Cluster.Topics, outboundTopic), func(target string) *Finding {
		return &Finding{
			Subject: target, Message: "a mirror seems to copy this cluster there, and retaind does not know how far it has got",
			Value: "mm2-offset-syncs." + target + ".internal", Where: "the cluster's topics",
			Fix: "Add it under readers, as in {name: dr, mirror_maker: {source_alias: ALIAS, bootstrap: [HOST:PORT]}}.",
		}
	})
}
