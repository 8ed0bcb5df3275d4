package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// maxCheckpointEntries is far more than the 100 batches that Spark keeps by default, each with a checksum file.
const maxCheckpointEntries = 100_000

var (
	sparkVersion  = regexp.MustCompile(`^v\d{1,4}$`)
	sparkSourceID = regexp.MustCompile(`^[\w-]+$`)
)

// sparkCheckpoint is the directory of a Structured Streaming query. A restart reads again
// what the last committed batch did not, so a batch that was only planned does not count.
type sparkCheckpoint string

// sparkSource is one of a query's sources in a batch. Its offsets are nil if it has none yet.
type sparkSource struct {
	id      string
	offsets []byte
}

func (sparkCheckpoint) Close() {}

func (c sparkCheckpoint) Read(context.Context) (Reading, error) {
	sources, file, err := c.committedSources()
	if err != nil {
		return Reading{}, err
	}
	all := Offsets{}
	for _, source := range sources {
		path := file
		if source.offsets == nil {
			path = filepath.Join(string(c), "sources", source.id, "0")
			if source.offsets, err = readInitialOffsets(path); err != nil {
				return Reading{}, inFile(path, err)
			}
		}
		if err := addKafkaOffsets(all, source.offsets); err != nil {
			return Reading{}, inFile(path, err)
		}
	}
	if len(all) == 0 {
		return Reading{}, inFile(string(c), errors.New("it has no Kafka offsets: name the checkpointLocation of one query that has started to read Kafka"))
	}
	if err := checkCount(all); err != nil {
		return Reading{}, inFile(string(c), err)
	}
	return Reading{Offsets: all}, nil
}

// committedSources returns those of the last committed batch, and its file. Before the first, they have no offsets.
func (c sparkCheckpoint) committedSources() (sources []sparkSource, file string, err error) {
	commits, err := c.list("commits")
	if err != nil {
		return nil, "", err
	}
	last := int64(-1)
	for _, name := range commits {
		if strings.HasPrefix(name, ".") {
			continue // a checksum, for which parsing would allocate an error
		}
		if batch, err := strconv.ParseUint(name, 10, 63); err == nil {
			last = max(last, int64(batch))
		}
	}
	if last < 0 {
		ids, err := c.list("sources")
		for _, id := range ids {
			if sparkSourceID.MatchString(id) {
				sources = append(sources, sparkSource{id: id})
			}
		}
		return sources, "", err
	}
	// A checkpoint that is being copied can have the name before the content.
	file = filepath.Join(string(c), "commits", strconv.FormatInt(last, 10))
	if info, err := os.Stat(file); err != nil || info.Size() == 0 {
		return nil, "", inFile(file, cmp.Or(err, errHalfWritten))
	}
	file = filepath.Join(string(c), "offsets", strconv.FormatInt(last, 10))
	batch, err := readFile(file)
	if err == nil {
		sources, err = parseSparkBatch(batch.text)
	}
	return sources, file, inFile(file, err)
}

// list finds nothing in a folder that Spark has yet to make.
func (c sparkCheckpoint) list(folder string) ([]string, error) {
	path := filepath.Join(string(c), folder)
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(string(c))
		return nil, inFile(string(c), err)
	}
	if err != nil {
		return nil, inFile(path, err)
	}
	defer dir.Close()
	names, err := dir.Readdirnames(maxCheckpointEntries + 1)
	switch {
	case len(names) > maxCheckpointEntries:
		err = fmt.Errorf("it has more than the limit of %d files", maxCheckpointEntries)
	case errors.Is(err, io.EOF):
		err = nil
	}
	return names, inFile(path, err)
}

// parseSparkBatch reads a file of offsets/: its version, a line of metadata, and a line for each source.
func parseSparkBatch(text []byte) (sources []sparkSource, err error) {
	lines := sparkLines(text)
	switch version := string(lines[0]); {
	case version != "v1" && version != "v2" && sparkVersion.MatchString(version):
		return nil, fmt.Errorf("its format is %s, and only v1 and v2 are known: upgrade retaind, or export the offsets as positions", version)
	case len(lines) < 3:
		return nil, errHalfWritten
	case !sparkVersion.MatchString(version):
		return nil, errors.New("it does not start with a version, as Spark's files do")
	}
	for index, line := range lines[2:] {
		source := sparkSource{strconv.Itoa(index), line}
		if string(lines[0]) == "v2" {
			id, offsets, hasID := bytes.Cut(line, []byte(":"))
			if source = (sparkSource{string(id), offsets}); !hasID || !sparkSourceID.Match(id) {
				return nil, fmt.Errorf("line %d does not start with a source's id", index+3)
			}
		}
		if string(source.offsets) == "-" {
			source.offsets = nil
		} else if !json.Valid(source.offsets) {
			return nil, fmt.Errorf("line %d is not whole JSON, and may be half written", index+3)
		}
		sources = append(sources, source)
	}
	return sources, nil
}

// readInitialOffsets returns nil for a source that keeps something else there, or nothing.
func readInitialOffsets(path string) ([]byte, error) {
	file, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	lines := sparkLines(bytes.TrimPrefix(file.text, []byte{0}))
	last := lines[len(lines)-1]
	if !json.Valid(last) {
		return nil, errHalfWritten
	}
	return last, nil
}

func sparkLines(text []byte) [][]byte {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	return bytes.Split(bytes.ReplaceAll(text, []byte("\r"), nil), []byte("\n"))
}

// addKafkaOffsets passes over another kind of source, which only the shape of its JSON tells.
func addKafkaOffsets(all Offsets, line []byte) error {
	if line == nil {
		return nil
	}
	offsets, err := parseOffsets(line)
	if errors.Is(err, errNotOffsets) {
		return nil
	}
	for partition, offset := range offsets {
		keepLowest(all, partition, offset)
	}
	return err
}
