package doctor

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/units"
)

const refusedSettingCheck = "broker.refused-setting"

var serviceChecks = []Check{{
	ID: refusedSettingCheck, Severities: onlyCritical, Needs: []Need{needServerFile}, Run: refusedSetting,
	Summary: "The broker would refuse `server.properties`, for a key on retention, ids, log dirs or listeners.",
	Why:     "A broker that runs goes on with what it read at its start, and fails at its next one.",
}, {
	ID: "broker.no-authentication", Severities: warningOrInfo, Needs: []Need{needBrokerSettings, needListeners}, Run: noAuthentication,
	Summary: "A listener for clients takes anybody. A warning if none authenticates, unless all are on loopback.",
	Why:     "Whoever reaches the port can read and write, and without ACLs also delete topics and change their retention.",
}, {
	ID: "broker.auto-create-topics", Severities: onlyInfo, Needs: onBroker,
	Run: whenFlagIs(keyAutoCreate, true, "a client that names a missing topic creates it",
		"Set auto.create.topics.enable=false, and create topics on purpose."),
	Summary: "`auto.create.topics.enable` is on, as by default.",
	Why:     "A typing mistake, or a client of a deleted topic, makes a topic with the default replication and retention.",
}, {
	ID: "broker.delete-topic-disabled", Severities: onlyInfo, Needs: onBroker,
	Run: whenFlagIs("delete.topic.enable", false, "topics cannot be deleted",
		"Set delete.topic.enable=true, and let ACLs say who may."),
	Summary: "`delete.topic.enable` is off.",
	Why:     "A topic that is no longer used keeps its partitions, and turning this on in an emergency takes a restart.",
}, {
	ID: "broker.leader-rebalance-disabled", Severities: onlyInfo, Needs: onBroker,
	Run: whenFlagIs("auto.leader.rebalance.enable", false, "a broker does not get its leaderships back after a restart",
		"Set auto.leader.rebalance.enable=true, unless kafka-leader-election.sh or a balancer runs after each restart."),
	Summary: "`auto.leader.rebalance.enable` is off.",
	Why:     "The load gathers on the brokers that have been up longest.",
}, {
	ID: "broker.threads", Severities: onlyInfo, Needs: onBroker, Run: threads,
	Summary: "There are fewer I/O threads than log dirs or a quarter of the cores; or, above the defaults, more network threads than cores or I/O threads than twice the cores.",
	Why:     "Too few threads leave disks and cores idle while requests queue. Too many only compete.",
}}

func refusedSetting(f *Facts) []Finding {
	if f.ServerProblem == nil {
		return nil
	}
	problem := strings.TrimLeft(strings.TrimPrefix(f.ServerProblem.Error(), f.ServerProperties), ": ")
	where := f.ServerProperties
	if refused, ok := errors.AsType[*properties.RefusedError](f.ServerProblem); ok {
		where = fmt.Sprintf("%s:%d", where, refused.Line)
	}
	return []Finding{{
		Subject: f.ServerProperties, Value: "a file that the broker refuses", Where: where, Message: problem,
		Fix: "Correct that and run doctor again, since the first problem hides any others of its kind.",
	}}
}

// whenFlagIs finds a flag that has the given value. All three default to true.
func whenFlagIs(key string, unwanted bool, message, fix string) func(*Facts) []Finding {
	return func(f *Facts) []Finding {
		if value, setting, ok := f.Broker.Bool(key, true); ok && value == unwanted {
			return about(Info, message, fix, setting)
		}
		return nil
	}
}

// needListeners keeps Kafka's default from being assumed of a broker that does not report its own.
func needListeners(f *Facts) string {
	_, reported := f.Broker["listeners"]
	return unless(reported, needServerFile(f))
}

func noAuthentication(f *Facts) []Finding {
	setting := f.Broker.Get("listeners", "PLAINTEXT://:9092")
	var open []string
	reachable, guarded := false, false
	for _, listener := range setting.members() {
		name, address, _ := strings.Cut(listener, "://")
		if slices.ContainsFunc(f.Broker["controller.listener.names"].members(), func(other string) bool { return strings.EqualFold(other, name) }) {
			continue
		}
		if !f.takesAnybody(name) {
			guarded = true
			continue
		}
		host, _, _ := net.SplitHostPort(address)
		open, reachable = append(open, listener), reachable || host != "localhost" && !net.ParseIP(host).IsLoopback()
	}
	if len(open) == 0 {
		return nil
	}
	return about(warningIf(reachable && !guarded), "nobody has to log in on "+someOf(open),
		"Use SASL_SSL, or SSL with ssl.client.auth=required, and an authorizer.", setting)
}

// takesAnybody is false also for a listener whose protocol cannot be told.
func (f *Facts) takesAnybody(listener string) bool {
	protocol := strings.ToUpper(listener)
	for _, pair := range f.Broker["listener.security.protocol.map"].members() {
		if name, mapped, _ := strings.Cut(pair, ":"); strings.EqualFold(strings.TrimSpace(name), listener) {
			protocol = strings.ToUpper(strings.TrimSpace(mapped))
		}
	}
	clientAuth := f.Broker.Get("listener.name."+strings.ToLower(listener)+".ssl.client.auth", f.Broker["ssl.client.auth"].Value)
	return protocol == "PLAINTEXT" || protocol == "SSL" && !strings.EqualFold(clientAuth.Value, "required")
}

func threads(f *Facts) (findings []Finding) {
	const defaultIO, defaultNetwork = 8, 3
	cores, disks := int64(f.Cores), int64(len(f.logDirsSetting().members()))
	advise := func(setting Setting, count int64, against string, better int64) {
		findings = append(findings, setting.finding(Info, units.Plural(count, "thread")+" for "+against, fmt.Sprintf("Try %s=%d.", setting.Key, better)))
	}
	switch count, setting, ok := f.Broker.Int("num.io.threads", defaultIO); {
	case !ok:
	case count < disks:
		advise(setting, count, units.Plural(disks, "log dir"), max(disks, defaultIO))
	case count < cores/4:
		advise(setting, count, units.Plural(cores, "core"), cores/2)
	case cores > 0 && count > max(defaultIO, 2*cores, 2*disks):
		advise(setting, count, units.Plural(cores, "core"), max(defaultIO, cores, disks))
	}
	if count, setting, ok := f.Broker.Int("num.network.threads", defaultNetwork); ok && cores > 0 && count > max(defaultNetwork, cores) {
		advise(setting, count, units.Plural(cores, "core"), max(defaultNetwork, cores/2))
	}
	return findings
}
