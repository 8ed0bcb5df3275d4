package kafka_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/model"
)

// serve listens on loopback and sends reply, if any, to whoever speaks first.
func serve(t *testing.T, reply []byte) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	wantNoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = conn.Read(make([]byte, 1024))
				_, _ = conn.Write(reply)
				_, _ = io.Copy(io.Discard, conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func TestWrongListenerIsNamed(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ address, want string }{
		"TLS":    {serve(t, []byte{0x15, 3, 3, 0, 2, 2, 0x50}), "this is a TLS listener"},
		"HTTP":   {serve(t, []byte("HTTP/1.1 400 Bad Request\r\n\r\n")), "not Kafka's"},
		"silent": {serve(t, nil), "no answer within 1s"},
		"SASL":   {newFake(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "user", "test")).ListenAddrs()[0], "needs SASL"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := newClient(t, shortTimeout, test.address).Metadata(t.Context())
			wantError(t, err, nil, test.address, test.want)
		})
	}
}

func TestNoBootstrapAddress(t *testing.T) {
	_, err := newClient(t, patience).Metadata(t.Context())
	wantError(t, err, nil, "kafka.bootstrap")
}

func TestHungBootstrapBrokerCostsOneTimeout(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	client := f.client(shortTimeout)
	var mu sync.Mutex
	asked := make(map[int32]int)
	f.ControlKey(kmsg.Metadata.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		mu.Lock()
		defer mu.Unlock()
		asked[f.CurrentNode()]++
		return nil, nil, f.CurrentNode() == 0
	})
	for range 3 {
		_, err := client.Metadata(t.Context())
		wantNoError(t, err)
	}
	mu.Lock()
	defer mu.Unlock()
	if asked[0] != 1 {
		t.Errorf("the hung broker was asked %d times, want once", asked[0])
	}
}

func TestRecoversAfterARestart(t *testing.T) {
	f := newFake(t, kfake.NumBrokers(1))
	address := f.ListenAddrs()[0]
	client := f.client(patience)
	wantNoError(t, client.AlterTopic(t.Context(), orders, raise))

	f.Close()
	kafkatest.Eventually(t, patience, func() error {
		// Once the closed connection is noticed, a write is known not to have left.
		if err := client.AlterTopic(t.Context(), orders, raise); err == nil || errors.Is(err, kafka.ErrOutcomeUnknown) {
			return errors.Join(errors.New("want a plain failure"), err)
		}
		return nil
	})
	for tp, result := range client.HighWatermarks(t.Context(), allOrders()) {
		if result.Err == nil {
			t.Errorf("%s has offset %d from a broker that is down", tp, result.Offset)
		}
	}

	newFake(t, kfake.Ports(int(netip.MustParseAddrPort(address).Port())))
	wantNoError(t, client.AlterTopic(t.Context(), orders, raise))
}

func TestTimedOutConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	client := f.client(shortTimeout)
	f.hangOnce(kmsg.ListOffsets)
	one := []model.TopicPartition{orders0}
	wantError(t, client.StartOffsets(t.Context(), one)[orders0].Err, context.DeadlineExceeded, "broker 0", "no answer")
	wantNoError(t, client.StartOffsets(t.Context(), one)[orders0].Err)
}

func TestRequestInFlightCanBeEnded(t *testing.T) {
	for name, end := range map[string]func(*kafka.Client, context.CancelFunc){
		"context canceled": func(_ *kafka.Client, cancel context.CancelFunc) { cancel() },
		"client is closed": func(client *kafka.Client, _ context.CancelFunc) { client.Close() },
	} {
		for _, key := range []kmsg.Key{kmsg.ApiVersions, kmsg.Metadata} {
			t.Run(name+" in "+key.Name(), func(t *testing.T) {
				f := newFake(t)
				client, arrived := f.client(time.Hour), f.hangOnce(key)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				result := make(chan error, 1)
				go func() {
					_, err := client.Metadata(ctx)
					result <- err
				}()
				<-arrived
				end(client, cancel)
				select {
				case err := <-result:
					wantError(t, err, nil, name)
				case <-time.After(patience):
					t.Fatal("the request goes on")
				}
			})
		}
	}
}

func TestThrottlingEndsWithTheTimeout(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	answer(f, kmsg.DescribeLogDirs, func(r *kmsg.DescribeLogDirsResponse) { r.ThrottleMillis = 3_600_000 })
	client := f.client(shortTimeout)
	wantNoError(t, client.CheckClusterDescribe(t.Context(), 0))
	wantError(t, client.CheckClusterDescribe(t.Context(), 0), context.DeadlineExceeded)
}

func TestHungRequestHoldsUpNoOther(t *testing.T) {
	f := newFake(t, kfake.NumBrokers(1))
	client, arrived := f.client(time.Hour), f.hangOnce(kmsg.ListGroups)
	go func() { _, _ = client.ListGroups(t.Context()) }()
	<-arrived

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 10 {
				_, err := client.Metadata(ctx)
				if err = errors.Join(err, client.HighWatermarks(ctx, allOrders())[orders0].Err); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

func TestConnectionsAreReused(t *testing.T) {
	f := newFake(t)
	client := f.client(patience)
	client.HighWatermarks(t.Context(), allOrders())
	handshakes := f.count(kmsg.ApiVersions)
	for range 5 {
		wantNoError(t, client.HighWatermarks(t.Context(), allOrders())[orders0].Err)
	}
	if n := handshakes.Load(); n != 0 {
		t.Errorf("%d more handshakes, want none", n)
	}
}
