package observe

import (
	"testing"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
)

func TestOnlyLiveBrokerIsNotTakenForThisOneWhileAnotherIsDown(t *testing.T) {
	o := Observer{Config: &config.Config{}}
	onBrokers := func(replicas ...int32) kafka.Cluster {
		return kafka.Cluster{Brokers: []int32{1}, Topics: []kafka.Topic{{Partitions: []kafka.Partition{{Replicas: replicas}}}}}
	}
	if id, err := o.ownBroker(onBrokers(1)); id != 1 || err != nil {
		t.Errorf("alone: broker %d, error %v", id, err)
	}
	if id, err := o.ownBroker(onBrokers(1, 2)); err == nil {
		t.Errorf("it is taken for broker %d", id)
	}
}
