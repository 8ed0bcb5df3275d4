package doctor

import (
	"context"
	"errors"
)

// LocalSource says what [GatherLocal] reads.
type LocalSource struct {
	// Each path may be empty.
	ServerProperties, ProducerProperties, ConsumerProperties string
	// LogDirs are those that could be read. There are none for a file that was copied from another host.
	LogDirs []string
}

// Local has the facts behind the families client, jvm, host and file.
type Local struct {
	files []savedFile
	// process is nil if the broker's was not found, and host away from its host. The reasons then say why.
	process           *brokerProcess
	host              *host
	noProcess, noHost string
}

// GatherLocal reads the host, the broker's process and the properties files.
// It fails only for a file that was named and cannot be read.
func GatherLocal(ctx context.Context, source LocalSource) (local Local, err error) {
	for at, path := range []string{source.ServerProperties, source.ProducerProperties, source.ConsumerProperties} {
		if path == "" {
			continue
		}
		file, readErr := readSavedFile(roles[at], path)
		local.files, err = append(local.files, file), errors.Join(err, readErr)
	}
	if err != nil {
		return Local{}, err
	}
	local.process, local.noProcess = findProcess(ctx, source)
	local.host, local.noHost = readHost(ctx, source.LogDirs, local.process != nil)
	return local, nil
}
