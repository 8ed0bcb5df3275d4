//go:build realkafka

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// receiver is a JSON webhook.
type receiver struct {
	url string
	// hangs leaves requests unanswered until their sender gives up.
	hangs atomic.Bool
	// refuses is a broker whose agent gets 503, or 0.
	refuses atomic.Int32

	mutex  sync.Mutex
	events []heardEvent
}

type heardEvent struct {
	ID, Status, Kind, Topic, Group string
	Severity, Message              string
	Labels                         struct{ Team string }
	SentBy                         int32
}

const webhookToken = "s3cret-t0ken"

func startReceiver(t *testing.T) *receiver {
	r := new(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		text, err := io.ReadAll(request.Body)
		if err != nil {
			return // the sender has gone
		}
		var body struct {
			SentBy int32 `json:"sent_by"`
			Events []heardEvent
		}
		switch err := json.Unmarshal(text, &body); {
		case err != nil:
			t.Errorf("the webhook got %q: %v", text, err)
		case r.hangs.Load():
			<-request.Context().Done()
		case body.SentBy != 0 && body.SentBy == r.refuses.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			r.mutex.Lock()
			defer r.mutex.Unlock()
			for _, event := range body.Events {
				event.SentBy = body.SentBy
				r.events = append(r.events, event)
			}
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + "/" + webhookToken
	return r
}

// notifyKey is the config that makes an agent send to receivers.
func notifyKey(receivers ...*receiver) string {
	text := "notify:\n"
	for _, r := range receivers {
		text += fmt.Sprintf("- webhook: %q\n", r.url)
	}
	return text
}

func (r *receiver) heard() []heardEvent {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.events)
}
