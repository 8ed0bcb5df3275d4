package inspect

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/retaind/retaind/disk/internal/dirlock"
	"github.com/retaind/retaind/disk/segment"
)

type verifyKind uint8

const (
	verifySegment verifyKind = iota
	verifyProducerSnapshot
	verifyRaftSnapshot
)

var verifyRaftSnapshotName = regexp.MustCompile(`^\d{20}-\d{10}\.checkpoint$`)

// verifyJob is a segment with its indexes, or a snapshot.
type verifyJob struct {
	kind       verifyKind
	dir, name  string
	sizeBytes  int64
	baseOffset int64
	// nextOffset is the base of the next segment, or the greatest number for the last.
	nextOffset int64
	// live is true if a broker may be writing here.
	live bool
	// swapping is true while compaction replaces segments, which then overlap.
	swapping bool
	// earlier is what the reading before this one found.
	earlier *verifyResult
}

func (j verifyJob) path() string { return filepath.Join(j.dir, j.name) }
func (j verifyJob) isLast() bool { return j.nextOffset == math.MaxInt64 }

func findVerifyJobs(dirs []string, report *VerifyReport, census *verifyCensus) (jobs []verifyJob, err error) {
	seen := map[string]bool{}
	visit := func(dir string, live bool) (hasFiles bool, err error) {
		found, err := listVerifyJobs(dir, live)
		files, _ := listPartitionFiles(dir)
		hasFiles = len(found) > 0 || files.isKafkas
		// An emptied directory may still be in a checkpoint.
		if resolved := realPath(dir); !seen[resolved] {
			seen[resolved], jobs = true, append(jobs, found...)
			census.addPartition(dir)
			if hasFiles {
				report.Partitions++
			}
		}
		return hasFiles, err
	}
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, fmt.Errorf("%w; name a log dir, or a partition's directory in one", err)
		}
		// A partition may be a link in its log dir, or be named through a link from elsewhere.
		parent, _ := filepath.Abs(filepath.Join(dir, ".."))
		isKafkas, err := visit(dir, brokerMayWrite(parent) || brokerMayWrite(filepath.Dir(realPath(dir))))
		if err != nil {
			return nil, err
		}
		live := brokerMayWrite(dir)
		census.whole = append(census.whole, filepath.Clean(dir))
		for _, entry := range entries {
			name, path := entry.Name(), filepath.Join(dir, entry.Name())
			isKafkas = isKafkas || name == "meta.properties"
			if info, err := os.Stat(path); err == nil && !info.IsDir() || name == "lost+found" || name == "remote-log-index-cache" || strings.HasSuffix(name, "-delete") {
				continue
			}
			hasFiles, err := visit(path, live)
			if isKafkas = isKafkas || hasFiles || err != nil; err != nil && !errors.Is(err, fs.ErrNotExist) {
				report.Unchecked = append(report.Unchecked, Finding{File: path, Problem: verifyReason(err)})
			}
		}
		if !isKafkas {
			return nil, fmt.Errorf("%s holds no Kafka segments: name a log dir, or a partition's directory in one", dir)
		}
	}
	return jobs, nil
}

func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// brokerMayWrite takes a lock that cannot be tested for a held one.
func brokerMayWrite(logDir string) bool {
	if _, err := os.Stat(filepath.Join(logDir, dirlock.FileName)); err != nil {
		return false
	}
	held, err := dirlock.Held(logDir)
	return held || err != nil
}

func listVerifyJobs(dir string, live bool) (jobs []verifyJob, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	swapping := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return strings.HasSuffix(entry.Name(), segment.SwapSuffix) })
	nextOffset := int64(math.MaxInt64)
	for _, entry := range slices.Backward(entries) {
		job := verifyJob{dir: dir, name: entry.Name(), live: live, swapping: swapping, nextOffset: nextOffset}
		switch name, ok := segment.ParseName(entry.Name()); {
		case ok && name.Ext == segment.LogExt && name.Suffix == "":
			job.kind, job.baseOffset, nextOffset = verifySegment, name.BaseOffset, name.BaseOffset
		case ok && name.Ext == segment.LogExt && name.Suffix == segment.SwapSuffix:
			job.kind, job.baseOffset = verifySegment, name.BaseOffset
		case ok && name.Ext == segment.SnapshotExt && name.Suffix == "":
			job.kind = verifyProducerSnapshot
		case verifyRaftSnapshotName.MatchString(entry.Name()):
			job.kind = verifyRaftSnapshot
		default:
			continue
		}
		if info, err := entry.Info(); err == nil {
			job.sizeBytes = info.Size()
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// relistVerifyJobs drops the files that have gone, and finds the others' neighbours anew.
func relistVerifyJobs(jobs []verifyJob) (fresh []verifyJob) {
	listed := map[string][]verifyJob{}
	for _, job := range jobs {
		if _, ok := listed[job.dir]; !ok {
			var err error
			if listed[job.dir], err = listVerifyJobs(job.dir, job.live); err != nil && !errors.Is(err, fs.ErrNotExist) {
				delete(listed, job.dir)
				fresh = append(fresh, job) // reading it says what is wrong
				continue
			}
		}
		if at := slices.IndexFunc(listed[job.dir], func(now verifyJob) bool { return now.name == job.name }); at >= 0 {
			now := listed[job.dir][at]
			now.earlier = job.earlier
			fresh = append(fresh, now)
		}
	}
	return fresh
}

// verifyReason leaves out the path, which a finding has already.
func verifyReason(err error) string {
	if errors.Is(err, fs.ErrPermission) {
		return "permission denied: run this as the broker's user"
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}
