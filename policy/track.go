package policy

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/retaind/retaind/policy/units"
)

// groupView is one group's reading of one topic.
type groupView struct {
	name    string
	members Quantity[int64]
	// commits are the live ones, by partition.
	commits map[int32]int64
	// problem says why commits is not known.
	problem   string
	protected bool
	// pin is set if the reader is one. awaited is true for a pin's --until-group.
	pin     *Pin
	awaited bool
	// stillSinceMs is when the group last moved in this topic or began to lag; 0 while it has no lag.
	stillSinceMs int64
	idleSinceMs  int64
	readers      []*readerView
}

// readerView is one group's position in one local partition.
type readerView struct {
	group     *groupView
	partition *Partition
	replica   *replicaView
	progress  progress
	// problem says why the reader cannot be judged.
	problem string
	// isRecalled is true if position is the last one known, for a reader with a problem.
	isRecalled bool
	// isPastEnd is true for a commit that the log has not reached.
	isPastEnd bool
	// vanished is true when Kafka no longer has the commit.
	vanished bool
	// lost is true while the position is below the log start, and oldLoss when it was so at first sight.
	lost, oldLoss bool
	// position is where the reader would go on, never below the log start; end is where it would be caught up.
	position, end int64
	place         Place
	// needsHold is true when its margin under the baseline is not above the lead.
	needsHold bool
	// isBystander is true if it is at risk because only another's hold keeps its data.
	isBystander bool
	// report points into the report's readers, once the reader is judged.
	report *Reader
}

// gatherGroups hands each topic the groups that read it, or did at the last look.
func (e *evaluation) gatherGroups() {
	views := map[string]map[string]*groupView{}
	viewOf := func(topic, group string, mostCommits int) *groupView {
		if views[topic] == nil {
			views[topic] = map[string]*groupView{}
		}
		if views[topic][group] == nil {
			views[topic][group] = &groupView{name: group, commits: make(map[int32]int64, min(mostCommits, len(e.topics[topic].Partitions)))}
		}
		return views[topic][group]
	}

	listed := make(map[string]*Group, len(e.Groups))
	for index := range e.Groups {
		group := &e.Groups[index]
		listed[group.Name] = group
		if group.Problem != "" || group.AssignmentProblem != "" {
			e.failedGroups = append(e.failedGroups, group)
		}
		if group.Problem != "" {
			e.missing(fmt.Sprintf("commits of group %s: %s", units.Text(group.Name), group.Problem))
			continue
		}
		for partition, commit := range group.Commits {
			if e.topics[partition.Topic] != nil {
				viewOf(partition.Topic, group.Name, len(group.Commits)).commits[partition.Partition] = max(commit, noCommit)
			}
		}
	}

	for name, topic := range e.topics {
		topic.hold = e.viewHold(topic)
		for group, past := range topic.past.Groups {
			if !past.Pin {
				viewOf(name, group, 0)
			}
		}
		for _, claim := range topic.hold.claims() {
			viewOf(name, claim.Group, 0)
		}
		for _, groupName := range slices.Sorted(maps.Keys(views[name])) {
			view := views[name][groupName]
			if view.awaited = topic.awaits(groupName); e.rules.Ignores(groupName) && !view.awaited {
				continue
			}
			switch group := listed[groupName]; {
			case group != nil:
				view.members, view.problem = group.Members, group.Problem
			case !topic.seen:
				view.problem = clusterSilent
			case !e.GroupsListed:
				view.problem = "the group's coordinator did not answer"
			}
			view.protected = topic.protects(groupName)
			topic.groups = append(topic.groups, view)
		}
		for index := range topic.pins {
			topic.groups = append(topic.groups, topic.pinReader(&topic.pins[index]))
		}
	}
}

// trackReaders brings each reader's progress up to date and records losses.
func (e *evaluation) trackReaders(topic *topicView) {
	for _, group := range topic.groups {
		past := topic.past.Groups[group.name]
		views := make([]readerView, 0, len(past.Partitions))
		for partition := range topic.localPartitions(past) {
			before, _ := past.Partitions.get(partition.ID)
			views = append(views, readerView{group: group, partition: partition, replica: topic.replicas[partition.ID], progress: before})
			if !e.trackReader(topic, &views[len(views)-1]) {
				views = views[:len(views)-1]
			}
		}
		group.readers = make([]*readerView, len(views))
		for index := range views {
			group.readers[index] = &views[index]
		}
		if len(group.readers) == 0 && len(group.commits) == 0 && group.pin == nil && past.Partitions != nil {
			e.keepAbsent(topic, group.name, past)
			continue
		}
		next := groupMemory{CommitSum: past.CommitSum, MovedMs: past.MovedMs, Pin: group.pin != nil}
		if len(group.commits) > 0 {
			if next.CommitSum = group.commitSum(); past.Partitions != nil && next.CommitSum != past.CommitSum {
				next.MovedMs = e.nowMs
			}
		}
		group.stillSinceMs = stillSince(group.readers, next.MovedMs)
		if e.giveUpSeconds(topic, group) <= 0 && !topic.hold.open {
			// Kept during a hold, whose claims would only bring them back.
			group.readers = slices.DeleteFunc(group.readers, func(reader *readerView) bool { return reader.vanished })
		}
		group.idleSinceMs = e.idleSince(group, past, topic.past.Inflows == nil)
		next.IdleSinceMs = group.idleSinceMs
		for _, reader := range group.readers {
			if reader.replica != nil {
				reader.replica.readers = append(reader.replica.readers, reader)
			}
			if !reader.progress.isNew() {
				next.Partitions.put(reader.partition.ID, reader.progress, len(group.readers))
			}
		}
		if next.Partitions != nil {
			topic.next.putGroup(group.name, next)
		}
	}
}

// absentIntervals is how long a group that is gone may only be between two coordinators.
const absentIntervals = 10

// keepAbsent remembers an unprotected group for a while, in which its data is not given up.
func (e *evaluation) keepAbsent(topic *topicView, group string, past groupMemory) {
	past.AbsentSinceMs = cmp.Or(past.AbsentSinceMs, e.nowMs)
	if secondsBetween(past.AbsentSinceMs, e.nowMs) < absentIntervals*e.rules.Interval.Seconds() {
		topic.absent = group
		topic.next.putGroup(group, past)
	}
}

func (g *groupView) commitSum() (sum int64) {
	for _, commit := range g.commits {
		sum += commit
	}
	return sum
}

// commitIn returns the group's live commit in a partition. A missing one
// counts if the group reads the topic; a pin covers only what it names.
func (g *groupView) commitIn(partition int32) (commit int64, isReader bool) {
	if commit, ok := g.commits[partition]; ok {
		return commit, true
	}
	if g.pin != nil {
		return noCommit, g.pin.Earliest
	}
	return noCommit, len(g.commits) > 0
}

// localPartitions falls back on those remembered when the cluster does not list any.
func (t *topicView) localPartitions(past groupMemory) iter.Seq[*Partition] {
	return func(yield func(*Partition) bool) {
		for index := range t.Partitions {
			if t.Partitions[index].Local && !yield(&t.Partitions[index]) {
				return
			}
		}
		if len(t.Partitions) > 0 {
			return
		}
		for _, remembered := range past.Partitions {
			if !yield(&Partition{ID: remembered.id, Local: true, Problem: t.Problem}) {
				return
			}
		}
	}
}

// trackReader returns false if the group is no reader of the partition.
func (e *evaluation) trackReader(topic *topicView, reader *readerView) bool {
	group, partition, past := reader.group, reader.partition, reader.progress
	if reader.problem = cmp.Or(group.problem, partition.Problem); reader.problem != "" {
		reader.recall(topic)
		return true
	}
	commit, isReader := reader.resolveCommit(topic, group)
	if !isReader {
		return false
	}

	reader.end = partition.HighWatermark
	logEnd := reader.end
	if reader.replica != nil {
		logEnd = max(logEnd, reader.replica.EndOffset)
	}
	if e.Offline {
		reader.end = logEnd // a checkpointed high watermark is seconds old
	}
	if commit > logEnd {
		reader.problem = fmt.Sprintf("its commit %d is past the log end %d: the topic was re-created or truncated, or the commit is wrong", commit, logEnd)
		// It waits like a stalled reader, so that it loses its claim in time.
		reader.isPastEnd = true
		reader.progress = past.observe(sighting{atMs: e.nowMs, commit: commit, position: commit, start: partition.StartOffset, end: commit + 1}, e.rules.Interval)
		return true
	}
	if past.Position > logEnd {
		past = progress{} // the log went back, so the past is no guide
	}

	look := sighting{atMs: e.nowMs, commit: commit, position: reader.locate(topic, commit, past), start: partition.StartOffset, end: reader.end}
	reader.lost = look.position < look.start
	reader.oldLoss = e.recordLoss(topic, group, reader, past, look)
	reader.progress = past.observe(look, e.rules.Interval)
	if past.isNew() && commit == noCommit && !e.Offline {
		reader.progress.FirstEnd = look.end
	}
	if topic.Problem == "" {
		reader.progress.nextTimestampMs, reader.progress.limits = reader.place.NextTimestampMs, topic.Settings.retention()
	}
	reader.position = max(look.position, look.start)
	reader.problem = e.whyUnjudged(topic, reader)
	return true
}

// recall places a protected reader where it was last seen. Old evidence is enough to raise.
func (r *readerView) recall(topic *topicView) {
	position := topic.hold.claimOf(r.group.name, r.partition.ID)
	switch {
	case !r.group.protected || r.replica == nil || topic.Problem != "":
		return
	case !r.progress.isNew():
		position = r.progress.Position
	case position == noCommit:
		return
	}
	r.position, r.end = max(position, r.replica.log.StartOffset), r.replica.EndOffset
	r.place, r.isRecalled = r.replica.place(r.position), true
}

func (r *readerView) isPlaced() bool { return r.problem == "" || r.isRecalled }

// owedPosition is where a reader's incidents count from. An unprotected one
// with no commit may have started at the end, so only what came since is its own.
func (r *readerView) owedPosition() int64 {
	if r.progress.Commit != noCommit || r.group.protected || r.group.pin != nil {
		return r.position
	}
	return max(r.position, r.progress.FirstEnd)
}

// resolveCommit keeps a protected reader at its last commit when Kafka has
// forgotten it, and counts a missing commit on a topic that the group reads.
func (r *readerView) resolveCommit(topic *topicView, group *groupView) (commit int64, isReader bool) {
	commit, isReader = group.commitIn(r.partition.ID)
	if commit == noCommit && group.protected && group.pin == nil {
		last := topic.hold.claimOf(group.name, r.partition.ID)
		if !r.progress.isNew() {
			last = r.progress.Commit
		}
		if last != noCommit {
			r.vanished = true
			return last, true
		}
	}
	return commit, isReader
}

// locate returns the reader's position, past markers and gaps with nothing to read.
func (r *readerView) locate(topic *topicView, commit int64, past progress) int64 {
	start := r.partition.StartOffset
	position := commit
	if commit == past.Commit && !past.isNew() {
		position = max(position, past.Position)
	}
	if commit == noCommit || (topic.Problem == "" && topic.Settings.Compact && !topic.Settings.Delete) {
		// Without a commit there is no position to lose from, and what compaction removes is no loss.
		position = max(position, start)
	}
	if r.replica == nil {
		return position
	}
	r.place = r.replica.place(max(commit, start))
	if position >= max(start, r.replica.Segments[0].BaseOffset) {
		position = max(position, min(r.place.NextOffset, r.end))
	}
	return position
}

func (e *evaluation) whyUnjudged(topic *topicView, reader *readerView) string {
	switch {
	case topic.Problem != "":
		return "the topic's settings are not known: " + topic.Problem
	case reader.replica == nil:
		return "its replica is in none of the log dirs that could be read"
	case topic.Settings.Tiered() && !reader.lost && reader.position < reader.replica.Segments[0].BaseOffset &&
		topic.Settings.retention() != Retention{Ms: -1, Bytes: -1}:
		return "its next record is only in remote storage, whose segments cannot be seen from here; nothing is lost yet"
	}
	return ""
}

func stillSince(readers []*readerView, movedMs int64) int64 {
	var waitingSinceMs int64
	for _, reader := range readers {
		if since := reader.progress.WaitingSinceMs; since != 0 && (waitingSinceMs == 0 || since < waitingSinceMs) {
			waitingSinceMs = since
		}
	}
	if waitingSinceMs == 0 {
		return 0
	}
	return max(waitingSinceMs, movedMs)
}

// giveUpSeconds is how much longer a protected group may stand still.
func (e *evaluation) giveUpSeconds(topic *topicView, group *groupView) float64 {
	if !group.protected || group.pin != nil || group.awaited || group.stillSinceMs == 0 {
		return forever
	}
	rule := topic.hold.rule
	if rule.GiveUpAfter == 0 && slices.ContainsFunc(group.readers, (*readerView).waitsUnharmed) {
		return forever // the ceiling has not ended its protection yet
	}
	return rule.Patience().Seconds() - secondsBetween(group.stillSinceMs, e.nowMs)
}

func (r *readerView) waitsUnharmed() bool {
	return r.progress.WaitingSinceMs != 0 && r.progress.Position >= r.progress.StartOffset && !r.isPastEnd
}

// idleSince estimates when Kafka's expiry clock started for the group's
// commits. No API gives that time. For a group idle at the first look, the age of its
// oldest unread record is the best guess, unless the commits have outlived it.
func (e *evaluation) idleSince(group *groupView, past groupMemory, firstLook bool) int64 {
	if group.problem != "" {
		return past.IdleSinceMs
	}
	if members, ok := group.members.Get(); !ok || members > 0 {
		return e.nowMs
	}
	sinceMs := past.IdleSinceMs
	for _, reader := range group.readers {
		if firstLook && !reader.lost {
			unreadMs := min(reader.place.NextTimestampMs.Or(e.nowMs), e.nowMs)
			if secondsBetween(unreadMs, e.nowMs) < e.OffsetsRetention.Seconds() {
				sinceMs = min(cmp.Or(sinceMs, e.nowMs), unreadMs)
			}
		}
		sinceMs = max(sinceMs, reader.progress.MovedMs)
	}
	return cmp.Or(sinceMs, e.nowMs)
}
