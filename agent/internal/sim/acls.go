package sim

import (
	"context"

	"github.com/retaind/retaind/agent/internal/kafka"
)

// HiddenTopics finds none: the model has no ACLs.
func (p *process) HiddenTopics(context.Context, []string) ([]kafka.Topic, error) { return nil, nil }
