package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/webclient"
)

const maxAnswerBytes = 4 << 10

// failure is not an error, so that nothing can unwrap it to one that names the URL.
type failure struct {
	reason     string
	retryAfter time.Duration
	tooLarge   bool
}

// slackError is the form of Slack's answers, such as channel_is_archived.
var slackError = regexp.MustCompile(`^[a-z]+(_[a-z]+){1,5}$`)

func post[T payload | slackMessage](ctx context.Context, n *Notifier, url string, body T) *failure {
	text, err := json.Marshal(body)
	if err != nil {
		return &failure{reason: "the message cannot be encoded: " + err.Error()}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(text))
	if err != nil {
		return &failure{reason: "the URL is not valid"}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "retaind/"+n.options.Version)
	response, err := n.client.Do(request)
	if err != nil {
		return &failure{reason: webclient.Cause(err)}
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // the status decides
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	reason := strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", status, http.StatusText(status)))
	if status/100 == 3 {
		reason += "; redirects are not followed, so configure the final URL"
	} else if slackError.Match(answer) && !strings.Contains(strings.ToLower(url), string(answer)) {
		reason += ": " + string(answer)
	}
	return &failure{
		reason: reason, tooLarge: status == http.StatusRequestEntityTooLarge,
		retryAfter: retryAfter(response.Header.Get("Retry-After"), n.options.Clock.Now()),
	}
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return date.Sub(now)
	}
	return 0
}
