package sim

import (
	"slices"
	"time"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// miss is a range of offsets that a consumer has reset past, and so never gets.
type miss struct {
	reader    *reader
	partition *partition
	from, to  int64
	at        time.Duration
	// witness owes it a place on record at its next look.
	witness *process
}

// reset moves a consumer whose position is gone to where its auto.offset.reset says.
// Only an agent that has looked since vanishedAt can know that the commit was gone.
func (w *world) reset(g *reader, p *partition, vanishedAt time.Duration) {
	from, to := g.positions[p.id], p.leader.start
	if g.resetsToLatest {
		to = p.end()
	}
	if to <= from {
		return
	}
	g.positions[p.id], g.movedAt, g.hasMissed = to, w.now, true
	witnesses := 0
	for _, host := range w.hosts {
		if a := host.agent; a.replicaOf(p) != nil && a.isWatching(g, p, from) && a.process.lookedAt > vanishedAt {
			w.misses = append(w.misses, miss{g, p, from, to, w.now, a.process})
			witnesses++
		}
	}
	if witnesses == 0 {
		w.count(excuseUnwitnessed)
	}
}

// isWatching is true if the agent's last look found the reader standing at the position.
// One that was still moving then has been overtaken and has reset between two looks.
func (a *agent) isWatching(g *reader, p *partition, position int64) bool {
	return a.process != nil && a.reportedBy == a.process && slices.ContainsFunc(a.report.Readers, func(row report.Reader) bool {
		isStill := row.State == report.StateLost || row.Pace == report.PaceStalled
		return row.Name == g.name && row.TopicPartition == p.key() && row.Offset.Or(-1) == position && isStill
	})
}

// checkRecord comes with each report: it has every miss that its agent owes, and no loss of a consumer that missed nothing.
func (w *world) checkRecord(p *process, status report.Report) {
	w.misses = slices.DeleteFunc(w.misses, func(m miss) bool {
		if m.witness != p || (p.lookedAt <= m.at && !isSeenPast(m, status)) {
			return m.witness.dead
		}
		switch offset := firstOffRecord(m, status); {
		case offset >= m.to:
			w.count(countOnRecord)
		case !isSeenPast(m, status), p.lookedAt <= m.at: // the second is a look that paused between the log start and the commit
			w.count(excuseUnwitnessed)
		default:
			w.fail(NoSecretLoss, "%s never gets offsets %d to %d of %s, and %s has nothing on record from %d",
				m.reader, m.from, m.to-1, m.partition.key(), p.name, offset)
		}
		return true
	})
	for _, loss := range status.Losses {
		t := w.topicNamed(loss.Topic)
		for _, g := range t.readers {
			if g.name == loss.Name && !g.isPin() && !g.hasMissed && !g.hasLostUncommitted(loss) {
				w.checkUnfounded(g, t.partitions[loss.Partition], loss)
			}
		}
	}
}

func firstOffRecord(m miss, status report.Report) int64 {
	entries := slices.Concat(status.Losses, status.Skips)
	for offset := m.from; ; offset++ {
		isOnRecord := slices.ContainsFunc(entries, func(entry model.Loss) bool {
			return entry.Name == m.reader.name && entry.TopicPartition == m.partition.key() && entry.FromOffset <= offset && offset < entry.ToOffset
		})
		if !isOnRecord {
			return offset
		}
	}
}

// isSeenPast is false if the look did not find the reader's new position, or somebody has rewound it since.
func isSeenPast(m miss, status report.Report) bool {
	return m.reader.jumpedAt <= m.at && slices.ContainsFunc(status.Readers, func(row report.Reader) bool {
		return row.Name == m.reader.name && row.TopicPartition == m.partition.key() && row.Offset.Or(-1) >= m.to
	})
}

// hasLostUncommitted is true for records that went before the group's first commit: Kafka cannot tell whether it had read them.
func (g *reader) hasLostUncommitted(loss model.Loss) bool {
	return g.uncommitted || (g.firstCommitAt > 0 && !loss.At.After(epoch.Add(g.firstCommitAt+5*interval)))
}

func (w *world) checkUnfounded(g *reader, p *partition, loss model.Loss) {
	g.hasMissed = true // each is judged once
	switch {
	case slices.ContainsFunc(p.replicas, func(r *replica) bool { return g.positions[p.id] < r.start }):
		// It will miss them once it reads.
	case g.vanished:
		w.count(excuseStaleCommit)
	default:
		w.fail(NoSecretLoss, "%s has missed nothing, and has the %s loss of offsets %d to %d of %s on record",
			g, loss.Evidence, loss.FromOffset, loss.ToOffset-1, p.key())
	}
}
