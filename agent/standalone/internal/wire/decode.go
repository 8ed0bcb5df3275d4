package wire

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxStructureBytes bounds a request apart from its records. Decoded, that part
// takes many times its size.
const maxStructureBytes = 4 << 20

const firstProduceWithTopicIDs = 13

const newestHandshake = 4

var errNewerHandshake = errors.New("the client must ask again with an older ApiVersions")

func (r Routes) withHandshake() Routes {
	all := maps.Clone(r)
	all[kmsg.ApiVersions] = Route{Newest: newestHandshake, Handle: all.handshake}
	return all
}

func (r Routes) handshake(context.Context, Request) (Reply, error) {
	response := kmsg.NewPtrApiVersionsResponse()
	for _, key := range slices.Sorted(maps.Keys(r)) {
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: r[key].Oldest, MaxVersion: r[key].Newest})
	}
	return Reply{Body: response}, nil
}

// handshakeFallback is in version 0, which every client can read (KIP-511).
var handshakeFallback = &kmsg.ApiVersionsResponse{
	ErrorCode: kerr.UnsupportedVersion.Code,
	ApiKeys:   []kmsg.ApiVersionsResponseApiKey{{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: newestHandshake}},
}

func (r Routes) decode(frame []byte) (correlationID int32, request Request, err error) {
	reader := kbin.Reader{Src: frame}
	key, version := kmsg.Key(reader.Int16()), reader.Int16()
	correlationID = reader.Int32()
	if err := r.check(key, version); err != nil {
		return correlationID, Request{}, err
	}
	request.Body = key.Request()
	request.Body.SetVersion(version)
	if clientID := reader.NullableString(); clientID != nil {
		request.ClientID = *clientID
	}
	if request.Body.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	if len(frame) > maxStructureBytes && len(frame)-recordBytes(reader, request.Body) > maxStructureBytes {
		return 0, Request{}, tooIntricate(key)
	}
	if !reader.Ok() || request.Body.ReadFrom(reader.Src) != nil {
		return 0, Request{}, fmt.Errorf("a %s request of version %d is malformed", key.Name(), version)
	}
	return correlationID, request, nil
}

// check fails for what ApiVersions did not offer. Kafka closes such a connection too.
func (r Routes) check(key kmsg.Key, version int16) error {
	route, offered := r[key]
	switch {
	case key == kmsg.SASLHandshake:
		return errors.New("the client wants SASL, and this listener has no authentication: set security.protocol=PLAINTEXT")
	case !offered:
		return fmt.Errorf("request %d (%s) is not supported", key, key.Name())
	case key == kmsg.ApiVersions && version > route.Newest:
		return errNewerHandshake
	case version < route.Oldest || version > route.Newest:
		return fmt.Errorf("%s version %d is not supported, only %d to %d: let the client negotiate, or set it to Kafka 0.11 or later",
			key.Name(), version, route.Oldest, route.Newest)
	}
	return nil
}

func tooIntricate(key kmsg.Key) error {
	return fmt.Errorf("a %s request has over %d bytes that are not records: send it in parts", key.Name(), maxStructureBytes)
}

// recordBytes measures the records of a Produce request without decoding it. It is 0 for a malformed one.
func recordBytes(reader kbin.Reader, produce kmsg.Request) (total int) {
	span, count, skipTags := reader.NullableBytes, reader.ArrayLen, func() {}
	skipString := func() { reader.UnsafeNullableString() }
	if produce.IsFlexible() {
		span, count, skipTags = reader.CompactNullableBytes, reader.CompactArrayLen, func() { kmsg.SkipTags(&reader) }
		skipString = func() { reader.CompactNullableBytes() }
	}
	if produce.GetVersion() >= 3 {
		skipString() // transactional id
	}
	reader.Int16() // acks
	reader.Int32() // timeout
	for topics := count(); topics > 0 && reader.Ok(); topics-- {
		if produce.GetVersion() >= firstProduceWithTopicIDs {
			reader.Uuid()
		} else {
			skipString()
		}
		for partitions := count(); partitions > 0 && reader.Ok(); partitions-- {
			reader.Int32()
			total += len(span())
			skipTags()
		}
		skipTags()
	}
	if !reader.Ok() {
		return 0
	}
	return total
}

// Distinct drops the repeats from a request's list, with which a small request could ask for a huge response.
func Distinct[T any, K comparable](list []T, key func(T) K) []T {
	seen := make(map[K]bool, len(list))
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool {
		repeat := seen[key(item)]
		seen[key(item)] = true
		return repeat
	})
}
