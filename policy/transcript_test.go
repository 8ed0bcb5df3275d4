package policy

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/policy/internal/describe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

var countdown = regexp.MustCompile(` (in \d\w*|now)\b`)

// transcript tells a scenario as an operator would see it: what happens, and
// then every action, incident and change of a reader's state.
type transcript struct {
	text strings.Builder
	// inputs and outputs are the facts that were last told, by subject.
	inputs, outputs map[string]fact
}

// fact is told again when its state changes. Its detail may drift meanwhile.
type fact struct{ state, detail string }

// transcribed makes the test a scenario, whose transcript must be the one in testdata.
func (w *world) transcribed() *world {
	w.transcript = &transcript{}
	path := filepath.Join("testdata", strings.NewReplacer("/", "-", "'", "", ",", "").Replace(strings.TrimPrefix(w.t.Name(), "Test"))+".txt")
	w.t.Cleanup(func() {
		got := w.transcript.text.String()
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				w.t.Error(err)
			}
		}
		if want, err := os.ReadFile(path); err != nil || got != string(want) {
			w.t.Errorf("the transcript is not %s (%v); run with -update and read the diff", path, err)
		}
	})
	return w
}

// happens tells what the world's fields do not show.
func (w *world) happens(what string) {
	w.transcript.noteInputs(w)
	w.transcript.tell(w, ">", what)
}

func (r *transcript) tell(w *world, mark, line string) {
	if r != nil {
		fmt.Fprintf(&r.text, "%-9s %s %s\n", units.ExactDuration(w.now.Sub(epoch)), mark, line)
	}
}

func (r *transcript) tellChanges(w *world, mark string, before, after map[string]fact) {
	for _, subject := range slices.Sorted(maps.Keys(after)) {
		if now := after[subject]; now.state != before[subject].state {
			r.tell(w, mark, strings.TrimSuffix(subject+": "+now.state+"; "+now.detail, "; "))
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(before)) {
		if _, stays := after[subject]; !stays {
			r.tell(w, mark, subject+": gone")
		}
	}
}

func (r *transcript) noteInputs(w *world) {
	if r != nil {
		inputs := w.inputs()
		r.tellChanges(w, ">", r.inputs, inputs)
		r.inputs = inputs
	}
}

func (w *world) inputs() map[string]fact {
	inputs := map[string]fact{}
	put := func(subject, format string, values ...any) {
		inputs[subject] = fact{state: fmt.Sprintf(format, values...)}
	}
	limits := func(settings retention.Settings) string {
		return describe.Setting(settings, retention.KeyMs) + "; " + describe.Setting(settings, retention.KeyBytes)
	}
	put("agent", "enforces=%v, every %s", w.enforcing, units.ExactDuration(w.rules.Interval))
	put("topic", "%s", limits(w.settings))
	if s := w.settings; s.RemoteStorage {
		put("tiering", "copies=%v; %s; %s", !s.RemoteCopyDisabled, describe.Setting(s, retention.KeyLocalMs), describe.Setting(s, retention.KeyLocalBytes))
	}
	put("traffic", "%d records a cycle", w.producesPerTick)
	if w.diskBytes > 0 {
		put("disk", "%s", units.FormatBytes(w.diskBytes))
	}
	if w.otherDiskBytes > 0 {
		put("broker 3", "no agent, and a disk of %s", units.FormatBytes(w.otherDiskBytes))
	}
	if other := w.neighbour; other != nil {
		put("other topic", "%d records a cycle; %s", other.producesPerTick, limits(other.settings))
	}
	for name := range w.commits {
		if put("group "+name, "reads %d records a cycle", w.readsPerTick[name]); w.readsPerTick[name] > 1000 {
			put("group "+name, "keeps up")
		}
	}
	for _, pin := range w.pins {
		put("pin "+pin.Name, "until %s, group %q", units.ExactDuration(pin.Until.Sub(epoch)), pin.UntilGroup)
	}
	for _, freeze := range w.freezes {
		put("freeze", "by %s", freeze.Who)
	}
	for _, rule := range w.rules.Topics {
		if hold := rule.Hold; hold != nil {
			put("rule to hold", "%v up to %s and %s", hold.Groups, units.ExactDuration(hold.MaxTime), units.ExactBytes(hold.MaxPartitionBytes))
		}
		if reclaim := rule.Reclaim; reclaim != nil {
			put("rule to reclaim", "%v after %s, unread=%v", rule.Topics, units.ExactDuration(reclaim.MinAge), reclaim.DeleteUnread)
		}
		if declared := rule.Retention; declared != nil {
			put("rule to declare", "%v: %s, %s", rule.Topics, units.ExactDuration(declared.Time), units.ExactBytes(declared.TopicBytes))
		}
	}
	return inputs
}

func (r *transcript) noteReport(w *world) {
	if r == nil {
		return
	}
	outputs := map[string]fact{}
	for _, reader := range w.report.Readers {
		outputs["reader "+reader.Name+" on "+reader.Topic] = fact{string(reader.State), reader.Reason}
	}
	for _, incident := range w.report.Incidents {
		subject := strings.Join(strings.Fields(fmt.Sprint("incident ", incident.Kind, " ", incident.Group)), " ")
		outputs[subject] = fact{string(incident.Severity), incident.Message}
	}
	for _, skip := range w.report.Skips {
		outputs["skip of "+skip.Name] = fact{units.Offsets(skip.FromOffset, skip.ToOffset), skip.Reason}
	}
	for _, hold := range w.report.Holds {
		outputs["hold on "+hold.Topic] = fact{"waits: " + countdown.ReplaceAllString(hold.Waiting, ""), ""}
	}
	r.tellChanges(w, " ", r.outputs, outputs)
	r.outputs = outputs
}

func (r *transcript) noteAction(w *world, action model.Action) {
	if r == nil {
		return
	}
	line := fmt.Sprintf("%s %v", action.Kind, action.Changes)
	for _, trim := range action.Trims {
		line += fmt.Sprintf(" offsets %d to %d", trim.FromOffset, trim.ToOffset)
	}
	r.tell(w, "!", line+": "+action.Reason)
	r.inputs = w.inputs()
}

// outliveAgent lets time go by with no agent, and returns the least free space on any disk.
func (w *world) outliveAgent(span time.Duration) (leastFreeBytes int64) {
	w.happens("the agent dies")
	diskBytes := max(w.diskBytes, w.otherDiskBytes)
	leastFreeBytes = diskBytes
	for end := w.now.Add(span); w.now.Before(end); w.pass() {
		leastFreeBytes = min(leastFreeBytes, diskBytes-w.usedBytes())
	}
	return leastFreeBytes
}
