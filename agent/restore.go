package agent

import (
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/policy"
)

// RestoreCommand returns the kafka-configs.sh command that puts a held topic back on its baseline.
func RestoreCommand(cfg *Config, hold policy.Hold) string {
	return journal.UndoCommand(cfg.Bootstrap, hold.Topic, hold.Changes)
}
