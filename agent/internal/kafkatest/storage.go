package kafkatest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// A storageShape is all that Kafka's formatter goes by, ids apart.
type storageShape struct {
	version, roles, features string
	logDirs                  int
	metadataApart            bool
}

// A storedFile is one that the formatter wrote into the dir-th of a server's directories.
type storedFile struct {
	dir     int
	path    string
	content []byte
}

// formatters has a *formatter for each storageShape.
var formatters sync.Map

type formatter struct {
	mutex sync.Mutex
	files []storedFile // those of the first server
}

// format prepares a KRaft server's directories. The formatter needs a JVM of
// its own, so it runs once for each shape, and later servers get copies.
func (c *Cluster) format(s *server) error {
	dirs := strings.Split(s.properties["log.dirs"], ",")
	metadataDir := s.properties["metadata.log.dir"]
	shape := storageShape{
		version: c.Version, roles: s.properties["process.roles"], logDirs: len(dirs), metadataApart: metadataDir != "",
		features: s.properties["inter.broker.protocol.version"] + " " + s.properties["unstable.feature.versions.enable"],
	}
	if shape.metadataApart {
		dirs = append(dirs, metadataDir)
	}
	stored, _ := formatters.LoadOrStore(shape, new(formatter))
	f := stored.(*formatter)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.files != nil {
		return writeStorage(f.files, dirs, c.ID, s.properties["node.id"])
	}
	if _, err := c.java.run("kafka.tools.StorageTool", "format", "-t", c.ID, "-c", s.propertiesPath); err != nil {
		return err
	}
	files, err := readStorage(dirs)
	if err == nil {
		f.files = files
	}
	return err
}

func readStorage(dirs []string) (files []storedFile, err error) {
	for index, dir := range dirs {
		root := os.DirFS(dir)
		err = errors.Join(err, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(root, path)
			files = append(files, storedFile{index, path, content})
			return err
		}))
	}
	return files, err
}

var idLine = regexp.MustCompile(`(?m)^(cluster|node|directory)\.id=.*$`)

func writeStorage(files []storedFile, dirs []string, clusterID, nodeID string) error {
	for _, file := range files {
		content := file.content
		if file.path == "meta.properties" {
			ids := map[string]string{"cluster.id": clusterID, "node.id": nodeID, "directory.id": newID()}
			content = idLine.ReplaceAllFunc(content, func(line []byte) []byte {
				key, _, _ := strings.Cut(string(line), "=")
				return []byte(key + "=" + ids[key])
			})
		}
		path := filepath.Join(dirs[file.dir], file.path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
