package doctor

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
	"github.com/retaind/retaind/policy/units"
)

// eraseGrace is allowed on top of the delete delay, since the broker erases one replica after another.
const eraseGrace = 10 * time.Minute

// temporaryDirs are emptied at boot or by age on common systems.
var temporaryDirs = []string{"/tmp", "/var/tmp", "/dev/shm", "/run", "/var/run"}

var logDirChecks = []Check{{
	ID: "broker.temporary-log-dir", Severities: onlyCritical, Needs: onBroker, Run: temporaryLogDir,
	Summary: "A log dir or `metadata.log.dir` is under `/tmp`, `/var/tmp`, `/dev/shm` or `/run`, as Kafka's default is.",
	Why:     "The system empties that directory at boot or by age, under the running broker too.",
}, {
	ID: "broker.log-dir-key", Severities: onlyInfo, Needs: onBroker, Run: logDirKey,
	Summary: "`log.dir` is set: alone, or beside `log.dirs`, which hides it.",
	Why:     "log.dir is only the fallback for log.dirs. Once that is set, the broker no longer looks at the old directory.",
}, {
	ID: "broker.single-log-dir", Severities: onlyInfo, Needs: onBroker, Run: singleLogDir,
	Summary: "The broker has one log dir.",
	Why:     "All reads and writes go to one volume, and the broker stops when that fails or fills.",
}, {
	ID: "broker.shared-device", Severities: onlyWarning, Needs: onLogDirs, Run: sharedDevice,
	Summary: "Several log dirs are on one filesystem.",
	Why:     "They fill and fail together. Often a disk that was meant for one of them is not mounted.",
}, {
	ID: "broker.foreign-directory", Severities: onlyCritical, Needs: onLogDirs, Run: foreignDirectory,
	Summary: "A log dir has a directory that is not Kafka's, `lost+found` included.",
	Why:     "The broker runs on, but refuses its next start.",
}, {
	ID: "broker.leftovers", Severities: warningOrInfo, Needs: onLogDirs, Run: leftovers,
	Summary: "A log dir has a stray replica, or one that the cluster does not expect there. Info for the latter if ACLs may hide its topic.",
	Why:     "No retention applies to it, so it keeps its space for good.",
}, {
	ID: "broker.stuck-deletion", Severities: onlyWarning, Needs: onLogDirs, Run: stuckDeletion,
	Summary: "A removed replica is still there 10 minutes after the delete delay, or the daemon has seen expired segments stay through three checks.",
	Why:     "Space that you count on does not come back.",
}}

// logDirsSetting is the key that the broker takes its log dirs from.
func (f *Facts) logDirsSetting() Setting {
	if f.Broker["log.dirs"].Set {
		return f.Broker["log.dirs"]
	}
	return f.Broker.Get("log.dir", "/tmp/kafka-logs")
}

func temporaryLogDir(f *Facts) (findings []Finding) {
	for _, setting := range []Setting{f.logDirsSetting(), f.Broker["metadata.log.dir"]} {
		for _, dir := range setting.members() {
			under := func(temporary string) bool { return strings.HasPrefix(path.Clean(dir)+"/", temporary+"/") }
			if at := slices.IndexFunc(temporaryDirs, under); at >= 0 {
				finding := setting.finding(Critical, "the broker keeps its data under "+temporaryDirs[at],
					"Stop the broker, move the directory to a lasting disk, and name the new place in server.properties.")
				finding.Subject = dir
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

func logDirKey(f *Facts) []Finding {
	switch setting := f.Broker["log.dir"]; {
	case !setting.Set:
		return nil
	case !f.Broker["log.dirs"].Set:
		return about(Info, "only log.dir is set", "Write log.dirs, with the same directory.", setting)
	default:
		return about(Info, "it has no effect, because log.dirs is set", "Remove it.", setting)
	}
}

func singleLogDir(f *Facts) []Finding {
	if setting := f.logDirsSetting(); len(setting.members()) == 1 {
		return about(Info, "the broker has one log dir", "If the host has several disks and no RAID, list a directory on each in log.dirs.", setting)
	}
	return nil
}

func sharedDevice(f *Facts) (findings []Finding) {
	for _, disk := range f.Report.Disks {
		if len(disk.LogDirs) > 1 {
			findings = append(findings, Finding{
				Subject: disk.Path, Value: strings.Join(disk.LogDirs, ","), Where: "the filesystem of " + disk.Path,
				Message: "it shares its filesystem with " + someOf(disk.LogDirs[1:]),
				Fix:     "Check that each disk is mounted, and keep one log dir on each.", Command: "df -h " + shellWords(disk.LogDirs),
			})
		}
	}
	return findings
}

// eachExtra judges the directories of one kind that are no live replica, largest first in each log dir.
func (f *Facts) eachExtra(kind model.ExtraKind, judge func(path string, extra model.Extra) *Finding) (findings []Finding) {
	for _, dir := range f.LogDirs {
		for _, extra := range slices.SortedStableFunc(slices.Values(dir.Extras), func(a, b model.Extra) int { return cmp.Compare(b.Bytes, a.Bytes) }) {
			if extra.Kind != kind {
				continue
			}
			if finding := judge(filepath.Join(dir.Path, extra.Name), extra); finding != nil {
				finding.Subject, finding.Value, finding.Where = filepath.Join(dir.Path, extra.Name), extra.Name, dir.Path
				findings = append(findings, *finding)
			}
		}
	}
	return findings
}

func foreignDirectory(f *Facts) []Finding {
	return f.eachExtra(model.ExtraForeign, func(_ string, extra model.Extra) *Finding {
		finding := Finding{Message: "it is in a log dir, and is not named as a partition", Fix: "Move it out of the log dir before the broker restarts."}
		if extra.Name == "lost+found" {
			finding.Fix = "Stop the broker, and move its data to a directory below the mount point. Name that in log.dirs."
		}
		return &finding
	})
}

func leftovers(f *Facts) []Finding {
	findings := f.eachExtra(model.ExtraStray, func(_ string, extra model.Extra) *Finding {
		return &Finding{
			Severity: Warning, Message: "the broker has set aside this replica of " + units.FormatBytes(extra.Bytes),
			Fix: "Make sure that its topic is deleted, or whole on other brokers, and then remove the directory.",
		}
	})
	mayBeHidden := f.Broker == nil || f.Broker["authorizer.class.name"].Value != ""
	for _, disk := range f.Report.Disks {
		for _, extra := range disk.Extras {
			if extra.Kind != model.ExtraOrphan {
				continue
			}
			finding := Finding{
				Severity: warningIf(!mayBeHidden), Subject: extra.Name, Value: extra.Name, Where: strings.Join(disk.LogDirs, ","),
				Message: "the cluster expects no such replica on this broker, yet it takes " + units.FormatBytes(extra.Bytes),
				Fix:     "Make sure that its topic is deleted, or whole on other brokers. Then remove the directory while the broker is stopped.",
			}
			if mayBeHidden {
				finding.Message += "; or retaind may not describe its topic"
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

func stuckDeletion(f *Facts) []Finding {
	delayMs, _, _ := f.Broker.Int("log.segment.delete.delay.ms", 60_000)
	findings := f.eachExtra(model.ExtraDeleted, func(path string, extra model.Extra) *Finding {
		since, known := f.DeletedAt[path]
		if waited := f.Now.Sub(since); known && (waited-eraseGrace).Milliseconds() > delayMs {
			return &Finding{
				Message: fmt.Sprintf("it was removed %s ago, and still takes %s", units.FormatDuration(waited), units.FormatBytes(extra.Bytes)),
				Fix:     "A running broker erases it by itself. Look in its log for why it cannot, and check the directory's owner.",
			}
		}
		return nil
	})
	for _, disk := range f.Report.Disks {
		for _, stuck := range disk.Stuck {
			// The other causes have checks of their own.
			if stuck.Cause != report.StuckFutureTimestamp && stuck.Cause != report.StuckCompactOnly && !stuck.Cause.IsOfCompaction() {
				findings = append(findings, Finding{
					Subject: stuck.Topic, Topic: stuck.Topic, Value: units.FormatBytes(stuck.Bytes) + " in " + units.Plural(stuck.Replicas, "replica"), Where: disk.Path,
					Message: "expired segments stay: " + stuck.Reason, Fix: "Find the cause in the broker's logs.", Command: explainCommand(stuck.Topic),
				})
			}
		}
	}
	return findings
}
