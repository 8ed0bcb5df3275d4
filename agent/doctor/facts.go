package doctor

import (
	"cmp"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// Facts are all that checks know. Any part may be missing; a [Need] says so.
type Facts struct {
	Now time.Time

	// ServerProperties is the path of the broker's file, or empty.
	ServerProperties string
	// File is what Java reads in it. It is empty if Java cannot parse it.
	File properties.File
	// Server is nil without a file, or if it is no broker's. ServerProblem says why the broker would refuse it.
	Server        *properties.Server
	ServerProblem error
	// Broker has the settings in force: the running broker's if it answered, and else the file's. It is nil with neither.
	Broker Settings
	// OwnBrokerAnswered is true if Broker has the settings of this very broker as it runs, not another's.
	OwnBrokerAnswered bool

	// Cluster is nil if it was not asked or did not answer. NoCluster then says why.
	Cluster   *kafka.Cluster
	NoCluster string
	// Topics are sorted by name. Without a cluster they are those in the log dirs.
	Topics []Topic

	// Outbound are the mirrors under readers, and Inbound those that copy into this cluster.
	Outbound, Inbound []Mirror

	// LogDirs has an entry for each that is configured; one that could not be read has a Problem.
	LogDirs []model.LogDir

	// DeletedAt says since when each removed replica, by its path, waits to be erased.
	DeletedAt map[string]time.Time
	// Cores is 0 away from the broker's host.
	Cores int

	// Rules and Silences are retaind's own.
	Rules    model.Rules
	Silences config.Silences
	// Report is policy's evaluation at the present rates, and History that at the rates by the segments' timestamps.
	Report, History report.Report
	Rates           RateSource
	// Bootstrap is the address for the commands in findings, or empty.
	Bootstrap string
	// ClientProperties is the file that those commands log in with, or empty.
	ClientProperties string

	Local
	// measured is what usages has worked out.
	measured map[string]usage

	// Sources and Unknown go into the [Diagnosis].
	Sources, Unknown []string
}

// RateSource says where the present rates come from.
type RateSource int

// The sources of rates, least trusted first.
const (
	RatesFromSegments RateSource = iota
	RatesFromWatch
	RatesFromDaemon
)

// Topic is a topic whose settings are known.
type Topic struct {
	Name string
	model.Topic
	// Config has the keys that policy has no use for, such as min.insync.replicas and max.message.bytes. It is nil without a cluster.
	Config Settings
}

// Segments counts the segments in the log dirs. The broker keeps each one's .log file open.
func (f *Facts) Segments() int {
	count := 0
	for _, dir := range f.LogDirs {
		for _, replica := range dir.Replicas {
			count += len(replica.Segments)
		}
	}
	return count
}

// readableDirs returns the log dirs that were scanned.
func (f *Facts) readableDirs() []model.LogDir {
	return slices.DeleteFunc(slices.Clone(f.LogDirs), func(dir model.LogDir) bool { return dir.Problem != "" })
}

func needServerFile(f *Facts) string {
	return unless(f.ServerProperties != "", "no server.properties: give --server-properties FILE")
}

func needBrokerSettings(f *Facts) string {
	return unless(f.Broker != nil, cmp.Or(needServerFile(f), "server.properties cannot be parsed"))
}

func needCluster(f *Facts) string {
	return unless(f.Cluster != nil, cmp.Or(f.NoCluster, "no cluster was asked"))
}

// needTopicsOwnSettings is met offline too, by a KRaft metadata log.
func needTopicsOwnSettings(f *Facts) string {
	return unless(slices.ContainsFunc(f.Topics, func(topic Topic) bool { return !topic.Assumed }), needCluster(f))
}

func needLogDirs(f *Facts) string {
	switch {
	case len(f.LogDirs) == 0:
		return "no log dir is known: give --log-dir DIR"
	case len(f.readableDirs()) == 0:
		return "no log dir can be read here: " + f.LogDirs[0].Path + ": " + f.LogDirs[0].Problem
	}
	return ""
}
