package kafkatest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Eventually calls check until it returns nil, and fails the test with its last
// error if that takes longer than timeout.
func Eventually(t testing.TB, timeout time.Duration, check func() error) {
	t.Helper()
	if err := poll(timeout, check); err != nil {
		t.Fatal(err)
	}
}

func poll(timeout time.Duration, check func() error) error {
	// The pauses grow, so that a long wait leaves the cores to what it waits for.
	pause := pollInterval
	for deadline := time.Now().Add(timeout); ; time.Sleep(pause) {
		pause = min(pause*3/2, 5*pollInterval)
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", timeout, err)
		}
	}
}

// awaitBrokers waits until every broker knows all the others and the
// controller, and returns the cluster's id.
func awaitBrokers(addresses []string, size int) (clusterID string, err error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(addresses...))
	if err != nil {
		return "", err
	}
	defer client.Close()
	err = poll(startTimeout, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
		defer cancel()
		for _, seed := range client.SeedBrokers() {
			metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, seed)
			if err != nil {
				return err
			}
			if len(metadata.Brokers) < size || metadata.ControllerID < 0 || metadata.ClusterID == nil {
				return fmt.Errorf("a broker sees %d of %d brokers, and controller %d", len(metadata.Brokers), size, metadata.ControllerID)
			}
			clusterID = *metadata.ClusterID
		}
		return nil
	})
	return clusterID, err
}
