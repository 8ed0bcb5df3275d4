package kafka_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/kafkatest"
)

func TestSilentBrokerIsNotAskedAgainUntilItAnswers(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	client, asked := f.client(shortTimeout), f.count(kmsg.ListOffsets)
	var isSilent atomic.Bool
	f.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		return nil, nil, isSilent.Load() && f.CurrentNode() == 0
	})
	watermark := func() error { return client.HighWatermarks(t.Context(), allOrders()[:1])[orders0].Err }
	wantNoError(t, watermark())

	isSilent.Store(true)
	wantError(t, watermark(), context.DeadlineExceeded, "broker 0 at", "no answer within 1s")
	before := asked.Load()
	for range 20 {
		wantError(t, watermark(), context.DeadlineExceeded, "broker 0 at", "no answer within 1s")
	}
	if asked.Load() != before {
		t.Errorf("it was asked %d more times", asked.Load()-before)
	}
	wantNoError(t, client.HighWatermarks(t.Context(), allOrders())[allOrders()[1]].Err)

	isSilent.Store(false)
	kafkatest.Eventually(t, patience, watermark)
}

func TestOneSlowRequestCostsNoOther(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	client := f.client(shortTimeout)
	f.hangOnce(kmsg.ListOffsets)
	wantError(t, client.HighWatermarks(t.Context(), allOrders()[:1])[orders0].Err, context.DeadlineExceeded)
	wantNoError(t, client.HighWatermarks(t.Context(), allOrders()[:1])[orders0].Err)
}

func TestBootstrapAddressThatHangsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.hangOnce(kmsg.Metadata)
	client := kafka.New(kafka.Options{Bootstrap: f.ListenAddrs(), Timeout: patience / 2, GreetsAll: true})
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience/4)
	defer cancel()
	_, err := client.Metadata(ctx)
	wantNoError(t, err)
	for _, result := range client.HighWatermarks(t.Context(), allOrders()) {
		wantNoError(t, result.Err)
	}
}
