package rescue

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/retaind/retaind/disk/segment"
	"github.com/retaind/retaind/policy/model"
)

// markedDirName is stricter than the scanner, so that somebody's "orders-1.old-delete" stays.
var markedDirName = regexp.MustCompile(`\.[0-9a-f]{32}-(delete|stray)$`)

type file struct {
	name                 string
	sizeBytes, gainBytes int64
}

// step is files of one directory that go together, in their order.
type step struct {
	class  Class
	reason string
	dir    string
	files  []file
	// wholeDir is true if the directory goes after its files.
	wholeDir bool

	isSegment                          bool
	baseOffset, endOffset, timestampMs int64
}

func (s step) diskBytes() (total int64) {
	for _, file := range s.files {
		total += file.gainBytes
	}
	return total
}

func (s step) needsTopic() bool { return s.class != ClassExpired && s.class != ClassExpiredUnread }

// isKept is true for what a destination receives. What Kafka has deleted is not worth the wait.
func (s step) isKept() bool { return s.class != ClassMarked }

type plan struct {
	request               Request
	known                 *evidence
	freeBytes, freedBytes int64
	logs                  []*replicaPlan
	steps                 []step
	leftovers             []Leftover
}

func (p *plan) missingBytes() int64 { return max(0, p.request.FreeBytes-p.freeBytes-p.freedBytes) }

// lacksTopic keeps the loss that was accepted for some topics from reaching another's readers.
func (p *plan) lacksTopic(log *replicaPlan, next step) bool {
	return !log.named && (next.needsTopic() || next.class.loses() && len(p.request.Topics) > 0)
}

func (p *plan) take(next step) {
	p.steps = append(p.steps, next)
	p.freedBytes += next.diskBytes()
}

func makePlan(ctx context.Context, request Request, known *evidence, freeBytes int64) (*plan, error) {
	p := &plan{request: request, known: known, freeBytes: freeBytes}
	var marked []step
	for _, replica := range known.dir.Replicas {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if files := p.addReplica(ctx, replica); len(files) > 0 {
			marked = append(marked, step{class: ClassMarked, reason: "Kafka would erase these files as it starts", dir: replica.String(), files: files})
		}
	}
	// These cost nothing, so they all go if any space is needed.
	if p.missingBytes() > 0 {
		for _, next := range marked {
			p.take(next)
		}
		p.takeDirs(model.ExtraDeleted, step{class: ClassMarked, reason: "Kafka had removed this replica"})
	}
	if request.Strays {
		p.takeDirs(model.ExtraStray, step{class: ClassStray, reason: "Kafka had set this replica aside"})
	}
	p.takeSegments()
	p.listExtras()
	return p, nil
}

// addReplica returns the replica's files that Kafka has given up.
func (p *plan) addReplica(ctx context.Context, replica model.Replica) []file {
	log := &replicaPlan{Replica: replica, named: slices.Contains(p.request.Topics, replica.Topic), hasSettings: p.known.topics[replica.Topic].hasSettings}
	if replica.Future {
		log.barrier = "it is a copy on its way from another log dir"
		p.logs = append(p.logs, log)
		return nil
	}
	files, err := p.listOwn(replica.String())
	orphan := p.known.orphanReason(replica)
	var marked []file
	switch {
	case replica.Problem != "":
		log.barrier = replica.Problem
	case err != nil:
		log.barrier = err.Error()
	case files.hasSuffix(segment.SwapSuffix):
		log.barrier = "it has .swap files, which may be the only copy of compacted data"
	case orphan != "":
		marked, log.barrier = files.marked(replica.Segments[0].BaseOffset), "it is a leftover: "+orphan
		p.leftovers = append(p.leftovers, Leftover{model.Extra{Name: replica.String(), Kind: model.ExtraOrphan, Bytes: sizeOf(replica)},
			orphan + "; if that is right, move the directory away yourself"})
	default:
		marked = files.marked(replica.Segments[0].BaseOffset)
		if len(replica.Segments) == 1 {
			log.barrier = "it has only its last segment, which never goes"
		} else if log.barrier = p.known.barrier(ctx, replica, files, log.named && p.request.AssumePlain); log.barrier == "" {
			log.classify(p.known, files)
		}
	}
	p.logs = append(p.logs, log)
	return marked
}

// listOwn refuses a directory whose bytes are not on the log dir's filesystem.
func (p *plan) listOwn(name string) (listing, error) {
	path := filepath.Join(p.request.LogDir, name)
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	own, ownErr := deviceOf(p.request.LogDir)
	device, err := deviceOf(path)
	if err = cmp.Or(ownErr, err); err != nil {
		return nil, err
	}
	if !info.IsDir() || device != own {
		return nil, fmt.Errorf("%s is a link or a mount point", name)
	}
	return list(path)
}

func (p *plan) takeDirs(kind model.ExtraKind, template step) {
	for _, extra := range p.known.dir.Extras {
		if extra.Kind != kind || !markedDirName.MatchString(extra.Name) || kind == model.ExtraStray && p.missingBytes() == 0 {
			continue
		}
		files, err := p.listOwn(extra.Name)
		// Anything but plain files is not Kafka's doing.
		if entries, _ := os.ReadDir(filepath.Join(p.request.LogDir, extra.Name)); err != nil || len(entries) != len(files) {
			continue
		}
		next := template
		// By name, the oldest segment goes first and partition.metadata last.
		next.dir, next.files, next.wholeDir = extra.Name, files, true
		p.take(next)
	}
}

// takeSegments takes the least harmful, and then the oldest, of the segments that lead a log, until there is enough.
func (p *plan) takeSegments() {
	type candidate struct {
		log         *replicaPlan
		rank        int
		timestampMs int64
	}
	var candidates []candidate
	for _, log := range p.logs {
		// Neither key falls along a log, so a stable sort keeps its segments in order.
		next := candidate{log: log}
		for _, closed := range log.steps {
			if p.lacksTopic(log, closed) || closed.class.loses() && !p.request.AcceptLoss {
				break
			}
			next.rank, next.timestampMs = max(next.rank, closed.class.rank()), max(next.timestampMs, closed.timestampMs)
			candidates = append(candidates, next)
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.timestampMs, b.timestampMs))
	})
	// Segments with other hard links free nothing, so they go only to reach one that does.
	reached := map[*replicaPlan]int{}
	for _, next := range candidates {
		if p.missingBytes() == 0 {
			return
		}
		log := next.log
		if reached[log]++; log.steps[reached[log]-1].files[0].gainBytes == 0 {
			continue
		}
		for ; log.taken < reached[log]; log.taken++ {
			p.take(log.steps[log.taken])
		}
	}
}

func (p *plan) listExtras() {
	for _, extra := range p.known.dir.Extras {
		if slices.ContainsFunc(p.steps, func(taken step) bool { return taken.dir == extra.Name }) {
			continue
		}
		switch isKafkas := markedDirName.MatchString(extra.Name); {
		case extra.Kind == model.ExtraStray && isKafkas && !p.request.Strays:
			p.leftovers = append(p.leftovers, Leftover{extra, "Kafka set it aside and never deletes it; --strays takes it"})
		case extra.Kind == model.ExtraStray || extra.Kind == model.ExtraDeleted:
			p.leftovers = append(p.leftovers, Leftover{extra, "not needed, or not as Kafka leaves it"})
		case extra.Kind == model.ExtraForeign:
			p.leftovers = append(p.leftovers, Leftover{extra, "not Kafka's; it stops the broker from starting"})
		}
	}
	slices.SortStableFunc(p.leftovers, func(a, b Leftover) int { return cmp.Compare(b.Bytes, a.Bytes) })
}
