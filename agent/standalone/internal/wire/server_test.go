package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const patience = 30 * time.Second

var roomy = Limits{FrameBytes: 16 << 20, PendingBytes: 16 << 20, Connections: 8, Idle: time.Hour, Transfer: time.Minute}

func routesTo(handler Handler) Routes {
	return Routes{kmsg.Produce: {0, 13, handler}, kmsg.Fetch: {4, 17, handler}, kmsg.Heartbeat: {0, 4, handler}}
}

func answerBlank(_ context.Context, request Request) (Reply, error) {
	if heartbeat, ok := request.Body.(*kmsg.HeartbeatRequest); ok && heartbeat.Group == "bug" {
		panic("a bug")
	}
	return Reply{Body: request.Body.ResponseKind()}, nil
}

// pipes is a listener without a network, so that a fake clock can run its deadlines.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }
func (p pipes) Close() error   { close(p); return nil }

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func servePipes(t *testing.T, limits Limits, handler Handler) (dial func() client) {
	listener := make(pipes)
	t.Cleanup(Serve(listener, routesTo(handler), limits, slog.New(slog.DiscardHandler)).Close)
	return func() client {
		near, far := net.Pipe()
		listener <- far
		return client{t, near}
	}
}

func serveTCP(t *testing.T, limits Limits, handler Handler) (dial func() client) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(Serve(listener, routesTo(handler), limits, slog.New(slog.DiscardHandler)).Close)
	return func() client {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(patience))
		return client{t, conn}
	}
}

type client struct {
	t *testing.T
	net.Conn
}

func frame(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 7)
}

func produce(version int16, recordBytes int) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: version, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: make([]byte, recordBytes)}}},
	}}
}

// send ignores errors: the server may hang up before it has read everything.
func (c client) send(data []byte) client {
	_, _ = c.Write(data)
	return c
}

func (c client) receive(response kmsg.Response) {
	c.t.Helper()
	var header [8]byte
	if _, err := io.ReadFull(c, header[:]); err != nil {
		c.t.Fatal(err)
	}
	body := make([]byte, binary.BigEndian.Uint32(header[:])-4)
	if _, err := io.ReadFull(c, body); err != nil || binary.BigEndian.Uint32(header[4:]) != 7 {
		c.t.Fatalf("header %x: %v", header, err)
	}
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	if err := response.ReadFrom(body); err != nil {
		c.t.Fatal(err)
	}
}

func (c client) wantServed(request kmsg.Request) {
	c.t.Helper()
	c.send(frame(request)).receive(request.ResponseKind())
}

func (c client) wantClosed(what string) {
	c.t.Helper()
	if count, err := c.Read(make([]byte, 1)); count > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Errorf("%s: the connection stays open", what)
	}
}

func TestBadFrameClosesOnlyItsConnection(t *testing.T) {
	dial := serveTCP(t, roomy, answerBlank)
	bystander := dial()
	cutShort := frame(&kmsg.HeartbeatRequest{Group: "g"})
	binary.BigEndian.PutUint32(cutShort, uint32(len(cutShort)-4-3))
	manyTopics := &kmsg.ProduceRequest{Version: 3, Topics: make([]kmsg.ProduceRequestTopic, maxStructureBytes/5)}
	for name, data := range map[string][]byte{
		"empty":              {0, 0, 0, 0},
		"negative size":      {0xff, 0xff, 0xff, 0xff},
		"oversized":          {0x01, 0, 0, 1},
		"HTTP":               []byte("GET / HTTP/1.1\r\n\r\n"),
		"TLS":                {0x16, 0x03, 0x01, 0x02},
		"unknown key":        {0, 0, 0, 10, 0x7f, 0x7f, 0, 0, 0, 0, 0, 7, 0xff, 0xff},
		"no client id":       {0, 0, 0, 8, 0, 18, 0, 0, 0, 0, 0, 7},
		"key not offered":    frame(&kmsg.SASLHandshakeRequest{}),
		"version too old":    frame(&kmsg.FetchRequest{Version: 3}),
		"version too new":    frame(&kmsg.FetchRequest{Version: 18}),
		"cut short":          cutShort,
		"huge but no record": frame(&kmsg.HeartbeatRequest{Version: 4, Group: strings.Repeat("g", maxStructureBytes)}),
		"too many topics":    frame(manyTopics),
		"panic in handler":   frame(&kmsg.HeartbeatRequest{Group: "bug"}),
	} {
		dial().send(data).wantClosed(name)
		bystander.wantServed(&kmsg.HeartbeatRequest{})
	}
}

func TestFramesOfEverySizeAndPipelining(t *testing.T) {
	c := serveTCP(t, roomy, answerBlank)()
	for _, version := range []int16{2, 8, 9, 13} {
		c.wantServed(produce(version, maxStructureBytes+1))
	}
	overhead := len(frame(produce(3, 0))) - sizeBytes
	var stream []byte
	sizes := []int{100, smallFrameBytes - 1, smallFrameBytes, smallFrameBytes + 1, 100, largestPooledBytes + 1}
	for _, size := range sizes {
		stream = append(stream, frame(produce(3, size-overhead))...)
	}
	c.send(stream)
	for range sizes {
		c.receive(&kmsg.ProduceResponse{Version: 3})
	}
}

func TestNewerApiVersionsFallsBack(t *testing.T) {
	c := serveTCP(t, roomy, answerBlank)()
	var response kmsg.ApiVersionsResponse
	c.send(frame(&kmsg.ApiVersionsRequest{Version: 99})).receive(&response)
	if response.ErrorCode != kerr.UnsupportedVersion.Code || len(response.ApiKeys) != 1 {
		t.Fatalf("got %+v", response)
	}
	response = kmsg.ApiVersionsResponse{Version: response.ApiKeys[0].MaxVersion}
	c.send(frame(&kmsg.ApiVersionsRequest{Version: response.Version})).receive(&response)
	if response.ErrorCode != 0 || len(response.ApiKeys) != 4 {
		t.Fatalf("got %+v", response)
	}
}

func TestConnectionsAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := roomy
		limits.Connections = 1
		dial := servePipes(t, limits, answerBlank)
		first := dial()
		dial().wantClosed("over the limit")
		first.Close()
		synctest.Wait()
		dial().wantServed(&kmsg.HeartbeatRequest{})
	})
}

func TestSlowClientsAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial := servePipes(t, roomy, answerBlank)
		request := frame(&kmsg.HeartbeatRequest{})
		for sent, want := range map[int]time.Duration{0: roomy.Idle, len(request) - 1: roomy.Transfer} {
			started := time.Now()
			if dial().send(request[:sent]).wantClosed("silent"); time.Since(started) != want {
				t.Errorf("with %d bytes sent it took %s, want %s", sent, time.Since(started), want)
			}
		}
		neverReads := dial().send(request)
		time.Sleep(roomy.Transfer + time.Second)
		neverReads.wantClosed("not reading")
	})
}

func TestLargeFramesWaitForMemoryAndSmallOnesDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial := servePipes(t, roomy, answerBlank)
		large, started := produce(3, roomy.PendingBytes*2/3), time.Now()
		dial().send(frame(large)[:100])
		synctest.Wait()
		if dial().wantServed(produce(3, 1000)); time.Since(started) != 0 {
			t.Error("a small request waited")
		}
		if dial().wantServed(large); time.Since(started) != roomy.Transfer {
			t.Errorf("a large request waited %s, and not until the stalled one was dropped", time.Since(started))
		}
	})
}

func TestFilesAreSplicedIntoTheResponse(t *testing.T) {
	content := make([]byte, 24<<20) // more than a socket's buffers take
	for i := range content {
		content[i] = byte(i % 251)
	}
	file, err := os.Create(t.TempDir() + "/segment")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.Write(content); err != nil {
		t.Fatal(err)
	}
	spans := [][2]int64{{5, 1}, {0, 127}, {1000, int64(len(content)) - 1000}}
	released := make(chan struct{}, 4*len(spans))
	handler := func(context.Context, Request) (reply Reply, _ error) {
		topic := kmsg.FetchResponseTopic{Partitions: make([]kmsg.FetchResponseTopicPartition, len(spans))}
		for i, span := range spans {
			topic.Partitions[i].RecordBatches = reply.Attach(FileRange{file, span[0], span[1], func() { released <- struct{}{} }})
		}
		reply.Body = &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{topic}}
		return reply, nil
	}
	for _, c := range []client{serveTCP(t, roomy, handler)(), servePipes(t, roomy, handler)()} {
		for _, version := range []int16{11, 12} {
			response := &kmsg.FetchResponse{Version: version}
			c.send(frame(&kmsg.FetchRequest{Version: version})).receive(response)
			if !slices.EqualFunc(response.Topics[0].Partitions, spans, func(got kmsg.FetchResponseTopicPartition, span [2]int64) bool {
				return bytes.Equal(got.RecordBatches, content[span[0]:][:span[1]])
			}) {
				t.Errorf("v%d over %T: wrong bytes", version, c.Conn)
			}
			for range spans {
				<-released
			}
		}
	}
}
