package standalone

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"reflect"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func readResponse(from io.Reader, request kmsg.Request) (kmsg.Response, error) {
	var header [8]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return nil, err
	}
	body := make([]byte, binary.BigEndian.Uint32(header[:])-4)
	if _, err := io.ReadFull(from, body); err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	return response, response.ReadFrom(body)
}

// fill gives every list one item, every name "t", and every count 1.
func fill(value reflect.Value, field string) {
	switch value.Kind() {
	case reflect.Struct:
		for i := range value.NumField() {
			if value.Field(i).CanSet() {
				fill(value.Field(i), value.Type().Field(i).Name)
			}
		}
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), field)
	case reflect.Slice:
		if value.Type().Elem().Kind() == reflect.Uint8 {
			value.SetBytes(batchOf("v"))
			return
		}
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), field)
	case reflect.String:
		value.SetString("t")
	case reflect.Int16, reflect.Int32:
		if !strings.HasPrefix(field, "Partition") && field != "SessionEpoch" {
			value.SetInt(1)
		}
	}
}

// sampleRequests has a blank and a filled request in each version that the server offers.
func sampleRequests(offered []kmsg.ApiVersionsResponseApiKey) (requests []kmsg.Request) {
	for _, api := range offered {
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			blank, filled := kmsg.RequestForKey(api.ApiKey), kmsg.RequestForKey(api.ApiKey)
			fill(reflect.ValueOf(filled).Elem(), "")
			if produce, ok := blank.(*kmsg.ProduceRequest); ok {
				produce.Acks = 1
			}
			blank.SetVersion(version)
			filled.SetVersion(version)
			requests = append(requests, blank, filled)
		}
	}
	return requests
}

func TestEveryOfferedVersionIsAnsweredAndDocumented(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.topic("t", 1)
	offered := ask[*kmsg.ApiVersionsResponse](n, &kmsg.ApiVersionsRequest{}).ApiKeys
	l := n.dial()
	for _, request := range sampleRequests(offered) {
		receive[kmsg.Response](l.send(request), request)
	}
	page := manualPage(t)
	for _, api := range offered {
		row := fmt.Sprintf(`(?i)\b%s %d-%d\b`, kmsg.NameForKey(api.ApiKey), api.MinVersion, api.MaxVersion)
		if !regexp.MustCompile(row).MatchString(page) {
			t.Errorf("docs/standalone.md has no %s", row)
		}
	}
}

func manualPage(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/standalone.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// panicWatch is a log that notes the panics which the server recovers from.
type panicWatch struct{ last atomic.Pointer[string] }

func (w *panicWatch) Write(line []byte) (int, error) {
	if strings.Contains(string(line), " panic=") {
		w.last.Store(new(string(line)))
	}
	return len(line), nil
}

// Whatever a frame holds, the server hangs up or gives an answer that can be read, and never panics.
func FuzzRequest(f *testing.F) {
	var watch panicWatch
	options := testOptions(f, "auto.create.topics.enable=false", "delete.topic.enable=false", "group.min.session.timeout.ms=0", "group.max.session.timeout.ms=10")
	options.Log = slog.New(slog.NewTextHandler(&watch, &slog.HandlerOptions{Level: slog.LevelError}))
	server, err := Start(options)
	if err != nil {
		f.Fatal(err)
	}
	defer server.Close()
	exchange := func(frame []byte, request kmsg.Request, wait time.Duration) (kmsg.Response, error) {
		conn, err := net.Dial("tcp", server.Address())
		if err != nil {
			return nil, err
		}
		// A reset leaves no port in TIME_WAIT, of which fuzzing would run out.
		defer conn.Close()
		socket := conn.(*net.TCPConn)
		_ = errors.Join(socket.SetLinger(0), socket.SetDeadline(time.Now().Add(wait)))
		_, _ = socket.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
		_ = socket.CloseWrite()
		return readResponse(socket, request)
	}
	encode := func(request kmsg.Request) []byte {
		return kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)[4:]
	}

	create := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}}}
	_, createErr := exchange(encode(create), create, patience)
	offered, err := exchange(encode(&kmsg.ApiVersionsRequest{}), &kmsg.ApiVersionsRequest{}, patience)
	if err := errors.Join(createErr, err); err != nil {
		f.Fatal(err)
	}
	for _, request := range sampleRequests(offered.(*kmsg.ApiVersionsResponse).ApiKeys) {
		f.Add(encode(request))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		var request kmsg.Request = &kmsg.ApiVersionsRequest{}
		if len(frame) >= 4 {
			key, version := kmsg.Key(binary.BigEndian.Uint16(frame)), int16(binary.BigEndian.Uint16(frame[2:]))
			if known := key.Request(); known != nil && (key != kmsg.ApiVersions || version <= 4) {
				request = known
				request.SetVersion(version)
			}
		}
		// An unanswered request may be a long poll, or have acks=0.
		if response, err := exchange(frame, request, 50*time.Millisecond); response != nil && err != nil {
			t.Errorf("the %T cannot be read: %v", response, err)
		}
		if line := watch.last.Swap(nil); line != nil {
			t.Error(*line)
		}
	})
}
