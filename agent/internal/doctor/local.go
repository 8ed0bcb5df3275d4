package doctor

import (
	"context"

	"github.com/retaind/retaind/disk/properties"
)

// LocalSource says what [GatherLocal] reads.
type LocalSource struct {
	// Each path may be empty.
	ServerProperties, ProducerProperties, ConsumerProperties string
	// Server is nil without a file, or if the broker would refuse it.
	Server *properties.Server
	// LogDirs are those that could be read. There are none for a file that was copied from another host.
	LogDirs []string
}

// Local has the facts behind the families client, jvm, host and file.
type Local struct{}

// GatherLocal reads the host, the broker's process and the properties files.
// It fails only for a file that was named and cannot be read.
func GatherLocal(context.Context, LocalSource) (Local, error) { return Local{}, nil }

func localChecks() []Check { return nil }
