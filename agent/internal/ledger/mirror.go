package ledger

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/retaind/retaind/agent/internal/kafka"
)

// A mirror can copy another cluster's ledger into this one. Its records are
// ignored, but compaction goes by key alone: one of them shadows our record of
// the same key, which would be removed unless it is written again.

// rewriteRounds bounds how often one repair makes up for writers that came in between. The next cycle goes on.
const rewriteRounds = 5

// isForeign is false for a record that names no cluster, as the first release wrote them.
func (l *Ledger) isForeign(record kafka.Record) bool {
	return record.ClusterID != "" && l.clusterID != "" && record.ClusterID != l.clusterID
}

// shadows knows which of our records a foreign one has come after.
type shadows struct {
	// live has our records as they are stored, so that a copy keeps what this version does not know.
	live map[string]kafka.Record
	// due are those to write again.
	due map[string]kafka.Record
}

func newShadows() shadows {
	return shadows{live: map[string]kafka.Record{}, due: map[string]kafka.Record{}}
}

func (s shadows) noteOwn(record kafka.Record) {
	name := string(record.Key)
	delete(s.due, name)
	delete(s.live, name)
	// A running agent replaces its report and its positions anyway, and a copy would pass a dead one for alive.
	// No other cluster has the key of a loss.
	if kind, _, _ := strings.Cut(name, "/"); record.Value != nil && kind != kindReport && kind != kindPosition && kind != kindLoss {
		s.live[name] = record
	}
}

func (s shadows) noteForeign(name string) {
	if record, ok := s.live[name]; ok {
		s.due[name] = record
	}
}

// rewriteShadowed copies the shadowed records to the end of the ledger.
func (l *Ledger) rewriteShadowed(ctx context.Context) error {
	for range rewriteRounds {
		due := slices.SortedFunc(maps.Values(l.state.shadows.due), func(a, b kafka.Record) int { return cmp.Compare(a.Offset, b.Offset) })
		for _, record := range due {
			if err := l.rewrite(ctx, string(record.Key)); err != nil {
				return err
			}
		}
	}
	return nil
}

// rewrite copies one record. If somebody changed or erased it just before the
// copy landed, the copy has undone that, and their record is due instead.
func (l *Ledger) rewrite(ctx context.Context, name string) error {
	copied, isDue := l.state.shadows.due[name]
	if !isDue {
		return nil
	}
	var arrived []kafka.Record
	landedAt, err := l.appendAndWatch(ctx, []kafka.Record{copied}, func(record kafka.Record) {
		if string(record.Key) == name && !l.isForeign(record) {
			arrived = append(arrived, record)
		}
	})
	if err != nil || len(arrived) < 2 || arrived[len(arrived)-1].Offset != landedAt {
		return err
	}
	if undone := arrived[len(arrived)-2]; undone.Err == nil && !bytes.Equal(undone.Value, copied.Value) {
		l.state.shadows.due[name] = undone
	}
	return nil
}

// rescueFromBackup is for a pin or freeze that was shadowed while no agent ran, and may be compacted away by now.
func (l *Ledger) rescueFromBackup(name string) {
	if pin, ok := l.unconfirmed.pins[name]; ok {
		l.orphans.pins[name] = pin
	}
	if freeze, ok := l.unconfirmed.freezes[name]; ok {
		l.orphans.freezes[name] = freeze
	}
}
