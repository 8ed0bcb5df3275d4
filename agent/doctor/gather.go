package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

// configKeys are those of [Topic.Config].
var configKeys = []string{keyMinInSync, "max.message.bytes", "compression.type"}

// ReadServer starts the facts with the broker's file, if the config names one.
// A file that the broker would refuse is a fact; one that cannot be read is an error.
func ReadServer(cfg *config.Config) (*Facts, error) {
	f := &Facts{Now: time.Now(), Rules: cfg.Rules, Silences: cfg.Doctor.Silences, ServerProperties: cfg.ServerProperties}
	if cfg.ServerProperties == "" {
		return f, nil
	}
	f.Sources = append(f.Sources, cfg.ServerProperties)
	file, err := properties.Load(cfg.ServerProperties)
	if unreadable := new(fs.PathError); errors.As(err, &unreadable) {
		return nil, fmt.Errorf("server.properties: %w", err)
	}
	// No broker starts with a UTF-16 file, so its defaults are nobody's settings.
	if err == nil && !file.IsWide() {
		f.File, f.Broker = file, FileSettings(cfg.ServerProperties, file)
	}
	switch server, err := properties.LoadServer(cfg.ServerProperties); {
	case err == nil || errors.Is(err, properties.ErrLogDirsUnknown):
		f.Server = &server
		if len(server.Refusals) > 0 {
			f.ServerProblem = server.Refusals[0]
		}
	case slices.Equal(f.Broker["process.roles"].members(), []string{"controller"}):
		return nil, err
	default:
		f.ServerProblem = err
	}
	return f, nil
}

// addLogDirs adds what the log dirs tell with no cluster, whose absence the reason explains.
func (f *Facts) addLogDirs(ctx context.Context, cfg *config.Config, reason string) {
	f.NoCluster = reason
	if len(cfg.LogDirs) == 0 {
		return
	}
	snapshot, err := observe.Offline(ctx, cfg, observe.OfflineReaders{})
	if err != nil {
		f.Unknown = append(f.Unknown, "the log dirs: "+err.Error())
		return
	}
	f.Report, _ = policy.Evaluate(snapshot, f.Rules, f.Now, policy.Memory{})
	f.History = f.Report
	f.addDirs(snapshot.LogDirs)
	if cfg.Server == nil || len(snapshot.Topics) == 0 {
		return
	}
	f.addTopics(snapshot.Topics)
	f.Sources = append(f.Sources, "rates from the segments' timestamps")
	f.Unknown = append(f.Unknown, snapshot.Notes...)
}

// addLook adds a look, taken at f.Now, at a cluster that answered, and asks the broker for its settings.
func (f *Facts) addLook(ctx context.Context, client kafka.API, look loop.Result, rates RateSource) {
	view := look.View
	f.Cluster, f.Report, f.Rates = &view.Cluster, look.Report, rates
	f.Sources = append(f.Sources, fmt.Sprintf("broker %d of cluster %s", view.Asked, view.ClusterID))
	if own := client.BrokerConfig(ctx, view.Asked, nil); own.Err == nil {
		f.Broker = f.Broker.overlaid(own.Values)
		_, f.OwnBrokerAnswered = view.BrokerID.Get()
	} else {
		f.Unknown = append(f.Unknown, "the running broker's settings: "+own.Err.Error())
	}
	f.addDirs(view.LogDirs)
	f.addTopics(view.Topics)
	switch rates {
	case RatesFromDaemon:
		f.Sources = append(f.Sources, "the daemon's rates")
	case RatesFromWatch:
		f.Sources = append(f.Sources, "rates from two looks and the segments' timestamps")
	}
	f.History, _ = policy.Evaluate(model.Snapshot{Offline: true, LogDirs: view.LogDirs, Topics: view.Topics, CheckInterval: view.CheckInterval}, f.Rules, f.Now, policy.Memory{})
}

func (f *Facts) addDirs(dirs []model.LogDir) {
	f.LogDirs, f.DeletedAt = dirs, map[string]time.Time{}
	readable := f.readableDirs()
	if len(readable) == 0 {
		return
	}
	f.Cores, f.Sources = runtime.NumCPU(), append(f.Sources, units.Plural(len(readable), "log dir"))
	var unread []string
	for _, dir := range dirs {
		if dir.Problem != "" {
			f.Unknown = append(f.Unknown, "log dir "+dir.Path+": "+dir.Problem)
		}
		for _, replica := range dir.Replicas {
			if replica.Problem != "" {
				unread = append(unread, replica.DirName()+": "+replica.Problem)
			}
		}
		for _, extra := range dir.Extras {
			if path := filepath.Join(dir.Path, extra.Name); extra.Kind == model.ExtraDeleted {
				if at, ok := renamedAt(path); ok {
					f.DeletedAt[path] = at
				}
			}
		}
	}
	f.noteUnknown("the segments", "replica", unread)
}

func (f *Facts) addTopics(topics map[string]model.Topic) {
	var unread []string
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		if topic := topics[name]; topic.Problem == "" {
			f.Topics = append(f.Topics, Topic{Name: name, Topic: topic})
		} else {
			unread = append(unread, name+": "+topic.Problem)
		}
	}
	f.noteUnknown("the settings", "topic", unread)
}

func (f *Facts) noteUnknown(what, noun string, problems []string) {
	if len(problems) > 0 {
		f.Unknown = append(f.Unknown, fmt.Sprintf("%s of %s, first %s", what, units.Plural(len(problems), noun), problems[0]))
	}
}

// addEveryTopic follows addLook. It adds the topics with no replica here, and each topic's Config.
func (f *Facts) addEveryTopic(ctx context.Context, client kafka.API, view observe.View) {
	var names, unread []string
	for _, topic := range f.Cluster.Topics {
		names = append(names, topic.Name)
	}
	keys, _ := retention.SettingKeys()
	configs := client.TopicConfigs(ctx, view.Asked, names, slices.Concat(keys, configKeys))
	defaults, _ := retention.InheritedSettings(f.Broker.Lookup)
	f.Topics = nil
	for _, described := range f.Cluster.Topics {
		answer := configs[described.Name]
		topic, seen := view.Topics[described.Name]
		if !seen {
			topic = model.Topic{ID: described.ID, Internal: described.Internal, Settings: defaults}
			err := cmp.Or(described.Err, answer.Err)
			for _, key := range keys {
				if value, ok := answer.Values[key]; ok && err == nil {
					topic.Settings, err = topic.Settings.With(key, value.Value, value.Source == kafka.SourceTopic)
				}
			}
			if err != nil {
				unread = append(unread, described.Name+": "+err.Error())
				continue
			}
		}
		if topic.Problem != "" {
			continue
		}
		config := Settings{}
		for _, key := range configKeys {
			if value, ok := answer.Values[key]; ok {
				config[key] = reported(key, value)
			}
		}
		f.Topics = append(f.Topics, Topic{Name: described.Name, Topic: topic, Config: config})
	}
	slices.SortFunc(f.Topics, func(a, b Topic) int { return strings.Compare(a.Name, b.Name) })
	f.noteUnknown("the settings", "other broker's topic", unread)
}

// addLocal adds the host, the broker's process and the clients' files. It follows addLook or addLogDirs.
func (f *Facts) addLocal(ctx context.Context, producerProperties, consumerProperties string) (err error) {
	source := LocalSource{ServerProperties: f.ServerProperties, ProducerProperties: producerProperties, ConsumerProperties: consumerProperties}
	for _, dir := range f.readableDirs() {
		source.LogDirs = append(source.LogDirs, dir.Path)
	}
	for _, path := range []string{producerProperties, consumerProperties} {
		if path != "" {
			f.Sources = append(f.Sources, path)
		}
	}
	f.Local, err = GatherLocal(ctx, source)
	return err
}
