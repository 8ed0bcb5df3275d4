package properties

import (
	"path/filepath"

	"github.com/retaind/retaind/policy/units"
)

// Meta is a log directory's meta.properties: whose data the directory holds.
type Meta struct {
	// ClusterID may be empty under ZooKeeper.
	ClusterID string
	BrokerID  units.Quantity[int64]
	// DirectoryID is empty before Kafka 3.7.
	DirectoryID string
}

// LoadMeta reads meta.properties in logDir. A missing file matches [io/fs.ErrNotExist].
func LoadMeta(logDir string) (Meta, error) {
	path := filepath.Join(logDir, "meta.properties")
	file, err := Load(path)
	if err != nil {
		return Meta{}, err
	}
	values := source{path: path, file: file}
	idKey := "broker.id"
	switch version, set := values.value("version"); {
	case version == "1":
		idKey = "node.id"
	case set && version != "0":
		return Meta{}, values.refuse("version", "only 0 and 1 are known; this needs a newer retaind")
	}
	var meta Meta
	meta.ClusterID, _ = values.value("cluster.id")
	meta.DirectoryID, _ = values.value("directory.id")
	if values.has(idKey) {
		id, err := values.integer(int32Key(idKey, -1))
		if err != nil {
			return Meta{}, err
		}
		if id >= 0 {
			meta.BrokerID = units.Known(id)
		}
	}
	return meta, nil
}
