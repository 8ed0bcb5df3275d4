package query

import (
	"context"
	"fmt"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/observe"
)

// ClusterID asks the cluster at cfg's bootstrap addresses who it is.
func ClusterID(ctx context.Context, cfg *config.Config) (string, error) {
	if err := cfg.CheckLive(); err != nil {
		return "", err
	}
	observer, closeClient := observe.Connect(cfg)
	defer closeClient()
	return askClusterID(ctx, observer)
}

func askClusterID(ctx context.Context, observer *observe.Observer) (string, error) {
	cluster, err := observer.Kafka.Metadata(ctx)
	if err != nil {
		return "", fmt.Errorf("the cluster did not answer: %w", err)
	}
	return cluster.ID, nil
}
