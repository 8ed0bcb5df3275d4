package rescue

import (
	"cmp"
	"maps"
	"slices"

	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// Class says why something may go.
type Class string

// The classes, in the order in which they are taken.
const (
	ClassMarked        Class = "marked_deleted" // Kafka had already given it up
	ClassStray         Class = "stray"          // a -stray directory
	ClassExpired       Class = "expired"        // Kafka's retention would take it, and no known reader needs it
	ClassRead          Class = "read"           // every reader has passed it
	ClassExpiredUnread Class = "expired_unread" // Kafka's retention would take it from a reader
	ClassUnproven      Class = "unproven"       // no known reader needs it, but there may be others
	ClassUnread        Class = "unread"         // a reader needs it
)

var classOrder = []Class{ClassMarked, ClassStray, ClassExpired, ClassRead, ClassExpiredUnread, ClassUnproven, ClassUnread}

func (c Class) rank() int   { return slices.Index(classOrder, c) }
func (c Class) loses() bool { return c.rank() >= ClassExpiredUnread.rank() }

// Report is a plan, and what came of it. Sizes are disk space.
type Report struct {
	LogDir  string `json:"log_dir"`
	MoveTo  string `json:"move_to"`
	Applied bool   `json:"applied"`

	WantFreeBytes   int64 `json:"want_free_bytes"`
	FreeBeforeBytes int64 `json:"free_before_bytes"`
	// FreeAfterBytes is measured if Applied, and else foreseen.
	FreeAfterBytes int64 `json:"free_after_bytes"`
	FreedBytes     int64 `json:"freed_bytes"`
	ShortfallBytes int64 `json:"shortfall_bytes"`

	// SettingsFrom and CommitsFrom name the evidence in words, and are empty if there is none.
	SettingsFrom string `json:"settings_from"`
	CommitsFrom  string `json:"commits_from"`

	Removals []Removal `json:"removals"`
	Losses   []Loss    `json:"losses"`
	// Withheld is what more could go, and what that takes. It is empty unless the plan falls short.
	Withheld []Withheld `json:"withheld"`
	// Skipped are the partitions that may not lose a segment: those that were
	// named, and all if the plan falls short.
	Skipped   []Skipped  `json:"skipped"`
	Leftovers []Leftover `json:"leftovers"`
	// Unknown says what could not be seen.
	Unknown       []string `json:"unknown"`
	BeforeRestart []string `json:"before_restart"`
}

// Removal is what goes from one directory for one reason.
type Removal struct {
	Dir   string `json:"dir"`
	Class Class  `json:"class"`
	Bytes int64  `json:"bytes"`
	Files int    `json:"files"`
	// Segments is 0, and the offsets are unknown, for what is not part of a live log. ToOffset is exclusive.
	Segments   int                   `json:"segments"`
	FromOffset units.Quantity[int64] `json:"from_offset"`
	ToOffset   units.Quantity[int64] `json:"to_offset"`
	Reason     string                `json:"reason"`
}

// Loss is a range that a reader has not read and that this replica loses. ToOffset is exclusive.
type Loss struct {
	Name string `json:"name"`
	model.TopicPartition
	FromOffset int64 `json:"from_offset"`
	ToOffset   int64 `json:"to_offset"`
}

// Withheld is space in a topic that the request does not allow to take.
type Withheld struct {
	Topic string `json:"topic"`
	Bytes int64  `json:"bytes"`
	// NeedsTopic and NeedsAcceptLoss say what the request would have to include.
	NeedsTopic      bool `json:"needs_topic"`
	NeedsAcceptLoss bool `json:"needs_accept_loss"`
}

// Skipped is a topic with partitions that are left whole.
type Skipped struct {
	Topic      string  `json:"topic"`
	Partitions []int32 `json:"partitions"`
	Bytes      int64   `json:"bytes"`
	Reason     string  `json:"reason"`
}

// Leftover is a directory that is no live replica, and that the plan leaves.
type Leftover struct {
	model.Extra
	Advice string `json:"advice"`
}

func (p *plan) report() Report {
	report := Report{
		LogDir: p.request.LogDir, MoveTo: p.request.MoveTo,
		WantFreeBytes: p.request.FreeBytes, FreeBeforeBytes: p.freeBytes,
		FreeAfterBytes: p.freeBytes + p.freedBytes, FreedBytes: p.freedBytes, ShortfallBytes: p.missingBytes(),
		SettingsFrom: p.known.settingsFrom, CommitsFrom: p.known.readers.from,
		Removals: removalsOf(p.steps), Losses: p.losses(), Withheld: []Withheld{}, Skipped: p.skipped(),
		Leftovers: append([]Leftover{}, p.leftovers...), Unknown: append([]string{}, p.unknown()...),
	}
	if report.ShortfallBytes > 0 {
		report.Withheld = p.withheld()
	}
	report.BeforeRestart = p.advice(report)
	return report
}

func removalsOf(steps []step) []Removal {
	type key struct {
		dir, reason string
		class       Class
	}
	removals, places := []Removal{}, map[key]int{}
	for _, next := range steps {
		at, seen := places[key{next.dir, next.reason, next.class}]
		if !seen {
			at = len(removals)
			places[key{next.dir, next.reason, next.class}] = at
			removals = append(removals, Removal{Dir: next.dir, Class: next.class, Reason: next.reason})
		}
		removal := &removals[at]
		removal.Bytes += next.diskBytes()
		removal.Files += len(next.files)
		if next.isSegment {
			removal.Segments++
			removal.FromOffset, removal.ToOffset = units.Known(removal.FromOffset.Or(next.baseOffset)), units.Known(next.endOffset)
		}
	}
	slices.SortStableFunc(removals, func(a, b Removal) int {
		return cmp.Or(cmp.Compare(a.Class.rank(), b.Class.rank()), cmp.Compare(b.Bytes, a.Bytes))
	})
	return removals
}

func (p *plan) losses() []Loss {
	losses := []Loss{}
	for _, log := range p.logs {
		if log.taken == 0 {
			continue
		}
		newStart := log.steps[log.taken-1].endOffset
		for _, name := range slices.Sorted(maps.Keys(log.positions)) {
			if from := log.positions[name]; from < newStart {
				losses = append(losses, Loss{name, log.TopicPartition, from, newStart})
			}
		}
	}
	return losses
}

func (p *plan) withheld() []Withheld {
	bytes := map[Withheld]int64{}
	for _, log := range p.logs {
		needs := Withheld{Topic: log.Topic}
		for _, next := range log.steps[log.taken:] {
			// Only a prefix can go, so a segment needs all that those before it need.
			needs.NeedsTopic = needs.NeedsTopic || p.lacksTopic(log, next)
			needs.NeedsAcceptLoss = needs.NeedsAcceptLoss || next.class.loses() && !p.request.AcceptLoss
			bytes[needs] += next.diskBytes()
		}
	}
	withheld := []Withheld{}
	for needs, total := range bytes {
		needs.Bytes = total
		withheld = append(withheld, needs)
	}
	harm := map[bool]int{true: 1}
	slices.SortFunc(withheld, func(a, b Withheld) int {
		return cmp.Or(harm[a.NeedsAcceptLoss]-harm[b.NeedsAcceptLoss], cmp.Compare(b.Bytes, a.Bytes),
			cmp.Compare(a.Topic, b.Topic), harm[a.NeedsTopic]-harm[b.NeedsTopic])
	})
	return withheld
}

func (p *plan) skipped() []Skipped {
	skipped, places := []Skipped{}, map[[2]string]int{}
	for _, log := range p.logs {
		if log.barrier == "" || !log.named && (p.missingBytes() == 0 || len(log.Segments) == 1) {
			continue
		}
		at, seen := places[[2]string{log.Topic, log.barrier}]
		if !seen {
			at = len(skipped)
			places[[2]string{log.Topic, log.barrier}] = at
			skipped = append(skipped, Skipped{Topic: log.Topic, Reason: log.barrier})
		}
		skipped[at].Partitions = append(skipped[at].Partitions, log.Partition)
		skipped[at].Bytes += sizeOf(log.Replica)
	}
	slices.SortStableFunc(skipped, func(a, b Skipped) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return skipped
}

func sizeOf(replica model.Replica) int64 {
	total := replica.OtherBytes
	for _, segment := range replica.Segments {
		total += segment.SizeBytes
	}
	return total
}
