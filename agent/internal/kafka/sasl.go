package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/retaind/retaind/agent/internal/login"
	"github.com/retaind/retaind/policy/units"
)

const maxSASLAnswerBytes = 1 << 20

// authenticate logs in before sarama gets the socket. sarama's own login hides
// which mechanisms the broker has, cannot be interrupted while it waits for a
// KDC, and renews a session in the middle of a write, with the old password.
func (conn *connection) authenticate(ctx context.Context, host string, options Options) error {
	name := conn.credentials.Mechanism
	versions, err := roundTrip[*kmsg.ApiVersionsResponse](conn.socket, options.ClientID, &kmsg.ApiVersionsRequest{}, maxSASLAnswerBytes)
	if err != nil {
		return conn.diagnose(err)
	}
	// Sessions got their lifetime in v1, with Kafka 2.2.
	var version int16
	if slices.ContainsFunc(versions.ApiKeys, func(key kmsg.ApiVersionsResponseApiKey) bool {
		return key.ApiKey == kmsg.SASLAuthenticate.Int16() && key.MaxVersion > 0
	}) {
		version = 1
	}
	handshake, err := roundTrip[*kmsg.SASLHandshakeResponse](conn.socket, options.ClientID, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: name}, maxSASLAnswerBytes)
	switch {
	case err != nil:
		return fmt.Errorf("the SASL handshake failed (%w): check that this listener uses SASL", err)
	case sarama.KError(handshake.ErrorCode) == sarama.ErrUnsupportedSASLMechanism:
		return fmt.Errorf("the mechanism %s is not enabled on this listener, which offers %s: change sasl.mechanism, or use another listener",
			name, units.Text(strings.Join(handshake.SupportedMechanisms, ", ")))
	case handshake.ErrorCode != 0:
		return fmt.Errorf("this listener does not use SASL: check the port against security.protocol=%s", conn.credentials.Protocol)
	}
	return conn.credentials.LogIn(ctx, host, func(message []byte) ([]byte, error) {
		sentAt := time.Now()
		request := &kmsg.SASLAuthenticateRequest{Version: version, SASLAuthBytes: message}
		answer, err := roundTrip[*kmsg.SASLAuthenticateResponse](conn.socket, options.ClientID, request, maxSASLAnswerBytes)
		if err != nil {
			return nil, fmt.Errorf("the broker did not answer (%w): see its log", cmp.Or(context.Cause(ctx), err))
		}
		if answer.ErrorCode != 0 {
			return nil, login.RefusedError(cmp.Or(orEmpty(answer.ErrorMessage), sarama.KError(answer.ErrorCode).Error()))
		}
		// The broker hangs up on a request after that time, so a new connection must take over well before.
		if lifetime := time.Duration(min(answer.SessionLifetimeMillis, 1<<40)) * time.Millisecond; lifetime > 0 {
			conn.retireAt = sentAt.Add(max(lifetime/2, lifetime-2*options.Timeout))
		}
		return answer.SASLAuthBytes, nil
	})
}

// roundTrip sends a request past sarama.
func roundTrip[R kmsg.Response](socket io.ReadWriter, clientID string, request kmsg.Request, maxAnswerBytes uint32) (response R, err error) {
	const sizeBytes, correlationBytes = 4, 4
	if _, err := socket.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, request, 0)); err != nil {
		return response, err
	}
	header := make([]byte, sizeBytes)
	if _, err := io.ReadFull(socket, header); err != nil {
		return response, err
	}
	size := binary.BigEndian.Uint32(header)
	if size < correlationBytes || size > maxAnswerBytes {
		return response, errors.New("its size makes no sense")
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(socket, body); err != nil {
		return response, err
	}
	rest := kbin.Reader{Src: body[correlationBytes:]}
	if request.IsFlexible() {
		kmsg.SkipTags(&rest)
	}
	response, _ = request.ResponseKind().(R)
	return response, cmp.Or(rest.Complete(), response.ReadFrom(rest.Src))
}
