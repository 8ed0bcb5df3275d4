package disk

import (
	"strconv"
	"strings"

	"github.com/retaind/retaind/policy/model"
)

// dirName is what the name of a directory in a log directory means.
type dirName struct {
	model.TopicPartition
	future bool
	// extra is empty for a replica.
	extra model.ExtraKind
}

func parseDirName(name string) dirName {
	if name == "remote-log-index-cache" {
		return dirName{extra: model.ExtraIndexCache}
	}
	var parsed dirName
	// The marked forms are <topic>-<partition>.<unique id>-<mark>.
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		switch tail := name[dot:]; {
		case strings.HasSuffix(tail, "-delete"):
			name, parsed.extra = name[:dot], model.ExtraDeleted
		case strings.HasSuffix(tail, "-stray"):
			name, parsed.extra = name[:dot], model.ExtraStray
		case strings.HasSuffix(tail, "-future"):
			name, parsed.future = name[:dot], true
		}
	}
	hyphen := strings.LastIndexByte(name, '-')
	digits := name[hyphen+1:]
	partition, err := strconv.ParseUint(digits, 10, 31)
	// No broker writes a leading zero: backup-01 is somebody's copy.
	if hyphen <= 0 || err != nil || (len(digits) > 1 && digits[0] == '0') {
		return dirName{extra: model.ExtraForeign}
	}
	parsed.TopicPartition = model.TopicPartition{Topic: name[:hyphen], Partition: int32(partition)}
	if parsed.Topic == "__cluster_metadata" && parsed.extra == "" {
		parsed.extra = model.ExtraMetadata
	}
	return parsed
}
