package render

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/agent"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// Understood is a config with its defaults filled in: the body of `check-config -o json`.
type Understood struct {
	ServerProperties  string                `json:"server_properties"`
	LogDirs           []string              `json:"log_dirs"`
	BrokerID          units.Quantity[int64] `json:"broker_id"`
	Bootstrap         []string              `json:"bootstrap"`
	ClientProperties  string                `json:"client_properties"`
	Login             agent.Login           `json:"login"`
	ClusterID         string                `json:"cluster_id"`
	DiskClusterID     string                `json:"disk_cluster_id"`
	Mode              string                `json:"mode"`
	IntervalSeconds   float64               `json:"interval_seconds"`
	WarnBeforeSeconds float64               `json:"warn_before_seconds"`
	ActBeforeSeconds  float64               `json:"act_before_seconds"`
	StateDir          string                `json:"state_dir"`
	Listen            string                `json:"listen"`
	WebConfig         string                `json:"web_config"`
	WebhookFormats    []string              `json:"webhook_formats"`
	DoctorSchedule    string                `json:"doctor_schedule"`
	DoctorSilence     agent.Silences        `json:"doctor_silence"`
	Strimzi           agent.Strimzi         `json:"strimzi"`
	ReserveFraction   float64               `json:"reserve_fraction"`
	ReserveBytes      int64                 `json:"reserve_bytes"`
	LookAheadSeconds  float64               `json:"look_ahead_seconds"`
	MaxWritesPerHour  int                   `json:"max_writes_per_hour"`
	PerPartition      bool                  `json:"per_partition"`
	MaxSeries         int                   `json:"max_series"`
	IgnoreGroups      []string              `json:"ignore_groups"`
	Readers           []understoodReader    `json:"readers"`
	Rules             []understoodRule      `json:"rules"`
	Warnings          []string              `json:"warnings"`
}

// Understand spells a config out for JSON.
func Understand(config *agent.Config, now time.Time) Understood {
	rules := config.Rules
	login, _ := config.LoginSummary()
	return Understood{
		ServerProperties: config.ServerProperties, LogDirs: NotNull(config.LogDirs), BrokerID: config.BrokerID,
		Bootstrap: NotNull(config.Bootstrap), ClientProperties: config.ClientProperties, Login: login,
		ClusterID: config.ClusterID, DiskClusterID: config.DiskClusterID, Mode: mode(config),
		IntervalSeconds: rules.Interval.Seconds(), WarnBeforeSeconds: rules.WarnBefore.Seconds(), ActBeforeSeconds: rules.ActBefore.Seconds(),
		StateDir: config.StateDir, Listen: config.Listen, WebConfig: config.WebConfig, WebhookFormats: webhookFormats(config),
		DoctorSchedule: cmp.Or(config.Doctor.Schedule, "off"), DoctorSilence: NotNull(config.Doctor.Silences), Strimzi: config.Strimzi,
		ReserveFraction: rules.Reserve.Fraction, ReserveBytes: rules.Reserve.Bytes,
		LookAheadSeconds: rules.LookAhead.Seconds(), MaxWritesPerHour: config.MaxWritesPerHour,
		PerPartition: config.Metrics.PerPartition, MaxSeries: config.Metrics.MaxSeries,
		IgnoreGroups: NotNull(rules.IgnoreGroups), Warnings: NotNull(config.Warnings),
		Readers: each(config.Readers, understandReader),
		Rules:   each(rules.Topics, func(rule model.TopicRule) understoodRule { return understandRule(rule, now) }),
	}
}

func mode(config *agent.Config) string {
	if config.Enforce {
		return "enforce"
	}
	return "observe"
}

// webhookFormats leaves out the URLs, which are secrets.
func webhookFormats(config *agent.Config) []string {
	formats := make([]string, len(config.Notify))
	for index, webhook := range config.Notify {
		if formats[index] = "json"; webhook.Slack {
			formats[index] = "slack"
		}
	}
	return formats
}

func loginPhrase(login agent.Login) string {
	phrase := login.Protocol
	if login.Mechanism != "" {
		phrase += " with " + login.Mechanism
	}
	if login.Principal != "" {
		phrase += " as " + login.Principal
	}
	return phrase
}

// Config shows what retaind understood, unrounded.
func (p *Page) Config(config *agent.Config, now time.Time) {
	if len(config.Warnings) == 0 {
		p.line(green, "The configuration is valid.")
	} else {
		p.line(yellow, "The configuration is valid, with "+units.Plural(len(config.Warnings), "warning")+".")
	}
	if config.HasNoDisk() && len(config.Bootstrap) > 0 {
		p.line(plain, "It names no log dir, so retaind covers the whole cluster, by bounds, and reclaims nothing.")
	}
	rules := config.Rules
	reserve := strconv.FormatFloat(100*rules.Reserve.Fraction, 'g', 6, 64) + "%"
	if rules.Reserve.Bytes > 0 {
		reserve = units.ExactBytes(rules.Reserve.Bytes)
	}
	login, _ := config.LoginSummary()
	settings := [][]string{
		{"server_properties", config.ServerProperties},
		{"log_dirs", names(config.LogDirs)},
		{"broker id", number(config.BrokerID)},
		{"cluster id on disk", cmp.Or(config.DiskClusterID, unknownWord)},
		{"kafka.cluster_id", config.ClusterID},
		{"kafka.bootstrap", names(config.Bootstrap)},
		{"kafka.client_properties", config.ClientProperties},
		{"login", loginPhrase(login)},
		{"mode", mode(config)},
		{"interval", units.ExactDuration(rules.Interval)},
		{"warn_before", units.ExactDuration(rules.WarnBefore)},
		{"act_before", units.ExactDuration(rules.ActBefore)},
		{"max_writes_per_hour", strconv.Itoa(config.MaxWritesPerHour)},
		{"state_dir", config.StateDir},
		{"listen", config.Listen},
		{"web_config", config.WebConfig},
		{"notify", names(webhookFormats(config))},
		{"doctor.schedule", cmp.Or(config.Doctor.Schedule, "off")},
		{"doctor.silence", names(silences(config))},
		{"strimzi.namespace", config.Strimzi.Namespace},
		{"disk.reserve", reserve},
		{"disk.look_ahead", units.ExactDuration(rules.LookAhead)},
		{"metrics.per_partition", strconv.FormatBool(config.Metrics.PerPartition)},
		{"metrics.max_series", strconv.Itoa(config.Metrics.MaxSeries)},
		{"ignore_groups", names(rules.IgnoreGroups)},
	}
	p.gap()
	p.table("", nil, each(settings, func(setting []string) row { return plain.row(setting[0], cmp.Or(setting[1], "-")) }))
	p.sources(config.Readers)
	if len(rules.Topics) > 0 {
		p.heading(bold, "Rules; the first match wins")
	}
	for index, rule := range rules.Topics {
		p.rule(index, rule, now)
	}
	p.bullets(yellow, "Warnings", config.Warnings, everything)
}

func silences(config *agent.Config) (texts []string) {
	for _, silence := range config.Doctor.Silences {
		texts = append(texts, cmp.Or(strings.Join(silence.Checks, " and "), "every check")+" on "+strings.Join(silence.Topics, " and "))
	}
	return texts
}
