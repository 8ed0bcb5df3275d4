package sim

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

// maxEvents is the history that the ledger promises to stay within.
const maxEvents = 500

// ledgerTopic is _retaind. It knows the records' keys, and not their values.
type ledgerTopic struct {
	exists, down bool
	incarnation  int
	records      []kafka.Record
	// end goes on counting across incarnations, and offset 0 of the present one is at base.
	base, end int64
	live      map[string]bool
	// oldEvents is the history that it starts with.
	oldEvents int
}

func (l *ledgerTopic) append(record kafka.Record) {
	record.Offset = l.end - l.base
	l.records = append(l.records, record)
	l.end++
	if l.live[string(record.Key)] = true; record.Value == nil {
		delete(l.live, string(record.Key))
	}
}

func (l *ledgerTopic) liveKeys(prefixes ...string) (count int) {
	for key := range l.live {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			count++
		}
	}
	return count
}

// compact keeps each key's last record. Tombstones stay, since a run is shorter than delete.retention.ms.
func (l *ledgerTopic) compact() {
	last := map[string]int64{}
	for _, record := range l.records {
		last[string(record.Key)] = record.Offset
	}
	l.records = slices.DeleteFunc(l.records, func(record kafka.Record) bool { return last[string(record.Key)] != record.Offset })
}

func (p *process) ledgerProblem() error {
	switch l := p.world.ledger; {
	case !l.exists:
		return kafka.ErrUnknownTopic
	case l.down:
		p.disturbed = true
		return errNoLeader
	}
	return nil
}

func (p *process) CreateCompactedTopic(context.Context, string, int, []kafka.Alteration) error {
	return p.write("CreateTopics", false, func() error {
		if l := &p.world.ledger; !l.exists {
			l.exists, l.base, l.records, l.live = true, l.end, nil, map[string]bool{}
			l.incarnation++
			for ; l.oldEvents > 0; l.oldEvents-- {
				id := strconv.Itoa(l.oldEvents)
				l.append(kafka.Record{Key: []byte("event/" + id), Value: fmt.Appendf(nil, `{"version":1,"body":{"id":%q}}`, id)})
			}
		}
		return nil
	})
}

func (p *process) Append(_ context.Context, _ string, records []kafka.Record) (firstOffset int64, err error) {
	w := p.world
	kind, _, _ := strings.Cut(string(records[0].Key), "/")
	p.midWrite = p.midWrite || kind == "intent"
	err = p.write("an append of "+kind, false, func() error {
		if err := p.ledgerProblem(); err != nil {
			return err
		}
		firstOffset = w.ledger.end - w.ledger.base
		for _, record := range records {
			record.AppendedMs = epoch.Add(w.now).UnixMilli()
			w.ledger.append(record)
			w.noteRecord(p, record)
		}
		return nil
	})
	return firstOffset, err
}

func (w *world) noteRecord(p *process, record kafka.Record) {
	parts := strings.Split(string(record.Key), "/")
	kind, subject := parts[0], parts[1]
	t := w.topicNamed(strings.TrimPrefix(subject, "id-"))
	if kind == "report" && p.agent != nil {
		p.agent.reportedAt = w.now
	}
	if kind == "pin" && record.Value == nil && p.agent == nil {
		t.readers = slices.DeleteFunc(t.readers, (*reader).isPin)
	}
	if t == nil || record.Value == nil {
		return
	}
	t.appends = append(t.appends, appended{by: p, at: w.now, intent: kind == "intent"})
	if kind == "intent" || kind == "confirmed" {
		t.isConfirmed = kind == "confirmed"
		w.after(20*time.Second, func() { w.chooseCeiling(t) })
	}
	if kind == "intent" && p.agent != nil && p.agent.intends(t).Kind == model.ActionShed {
		t.shedAt = w.now // the others renew no more, whether or not its write follows
		w.loseHold(t)
	}
	if kind == "intent" && p == t.lateWriter {
		t.lateWriter = nil
	}
	if kind == "intent" || kind == "pin" {
		t.recordedTo = w.ledger.end
	}
	if kind == "freeze" && p.agent != nil && t.thawLost && !t.frozen {
		t.frozenByHand = true // it may be an operator's, from the copy
		w.handsOff(t)
	}
	if kind == "freeze" && p.agent != nil && t.reverts > 0 && t.declaredMs() != 0 && !t.frozen {
		w.handsOff(t) // a revert to what the rule does not declare is an outside change
	}
	if kind == "freeze" && p.agent != nil && t.lostTo > 0 && !t.frozen {
		t.forgotten = true // the copy that was restored is too old to have the hold's value
		w.handsOff(t)
	}
	if kind != "confirmed" {
		w.log("%s appends %s", p.name, strings.Join(parts[:min(3, len(parts))], "/"))
	}
}

func (p *process) Read(_ context.Context, _ string, from int64, visit func(kafka.Record)) (int64, error) {
	err := p.request("a ledger read", false)
	if err == nil {
		err = p.ledgerProblem()
	}
	l := &p.world.ledger
	if err == nil && from > l.end-l.base {
		err = kafka.ErrOutOfRange
	}
	if err != nil {
		return from, err
	}
	if p.agent != nil {
		p.agent.readTo = l.end
	}
	first := sort.Search(len(l.records), func(index int) bool { return l.records[index].Offset >= from })
	for _, record := range l.records[first:] {
		visit(record)
	}
	return l.end - l.base, nil
}

// loseLedger notes, for each topic, which agents have a copy of what is lost.
func (w *world) loseLedger() {
	if !w.ledger.exists {
		return
	}
	w.log("the ledger is deleted")
	w.count(countLostBook)
	w.ledger.exists = false
	for _, p := range w.processes {
		p.disturbed = true
	}
	for _, t := range w.topics {
		t.thawLost = t.thawLost || t.frozen || slices.ContainsFunc(w.hosts, func(b *broker) bool { return b.agent.savedTo < t.thawedTo })
		if t.recordedTo == 0 {
			continue
		}
		unrestored := t.keepers
		t.keepers = []*agent{}
		for _, b := range w.hosts {
			if b.agent.readTo >= t.recordedTo && (unrestored == nil || slices.Contains(unrestored, b.agent)) {
				t.keepers = append(t.keepers, b.agent)
			}
		}
		t.lostTo = t.recordedTo
		t.forgotten = t.forgotten || len(t.keepers) == 0
	}
}

// checkLedgerSize follows an undisturbed cycle. An agent that has had a topic
// to itself must leave one intent and its confirmation.
func (w *world) checkLedgerSize(a *agent) {
	for _, t := range w.topics {
		if own, others := t.appendsSince(a.process, a.cycleBegan); own && !others {
			w.count(countLedgerCheck)
			if keys := w.ledger.liveKeys("intent/"+t.id()+"/", "confirmed/"+t.id()+"/"); keys > 2 {
				w.fail(BoundedLedger, "%s leaves %d live records for %s", a.process.name, keys, t.name)
			}
		}
	}
	// Losses have a limit of their own, far above what a run can reach.
	live := len(w.ledger.live) - w.ledger.liveKeys("loss/")
	// Each process may add one event without having seen the others'.
	if most := maxEvents + 2*len(w.processes) + 4*len(w.topics) + 1; live > most {
		w.fail(BoundedLedger, "it has %d live records, more than %d", live, most)
	}
}
