package agent_test

import (
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/retaind/retaind/agent"
)

const (
	pauseAnnotation = "strimzi.io/pause-reconciliation"
	markAnnotation  = "retaind/paused-for"
	kafkaTopicsPath = "/apis/kafka.strimzi.io/v1beta2/namespaces/kafka/kafkatopics"
)

type kafkaTopic struct {
	Metadata struct {
		Name            string            `json:"name"`
		ResourceVersion string            `json:"resourceVersion"`
		Generation      int               `json:"generation"`
		Annotations     map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		TopicName string                     `json:"topicName"`
		Config    map[string]json.RawMessage `json:"config"`
	} `json:"spec"`
	Status struct {
		TopicID string `json:"topicId,omitempty"`
	} `json:"status"`
}

// apiServer has one KafkaTopic, for the topic orders, on the second page of a list, in the older version only.
type apiServer struct {
	sync.Mutex
	resource kafkaTopic
	version  int
	// intercept comes first, and reports whether it has answered.
	intercept func(http.ResponseWriter, *http.Request) bool
	settings  agent.Strimzi
}

func newAPIServer(t *testing.T) *apiServer {
	s := &apiServer{}
	s.edit(func(resource *kafkaTopic) {
		resource.Metadata.Name, resource.Metadata.Generation, resource.Metadata.Annotations = "shop-orders", 1, map[string]string{}
		resource.Spec.TopicName = "orders"
		resource.Spec.Config = map[string]json.RawMessage{"retention.ms": []byte("3600000"), "retention.bytes": []byte(`"1048576"`)}
	})
	server := httptest.NewTLSServer(s)
	t.Cleanup(server.Close)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "token"), []byte("secret\r\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "ca.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	s.settings = agent.Strimzi{Namespace: "kafka", APIServer: server.URL, CredentialsDir: dir}
	return s
}

func (s *apiServer) edit(change func(*kafkaTopic)) {
	s.Lock()
	defer s.Unlock()
	change(&s.resource)
	s.touch()
}

func (s *apiServer) touch() {
	s.version++
	s.resource.Metadata.ResourceVersion = strconv.Itoa(s.version)
}

func (s *apiServer) annotations() map[string]string {
	s.Lock()
	defer s.Unlock()
	return maps.Clone(s.resource.Metadata.Annotations)
}

func (s *apiServer) interceptWith(intercept func(http.ResponseWriter, *http.Request) bool) {
	s.Lock()
	defer s.Unlock()
	s.intercept = intercept
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	s.Lock()
	intercept := s.intercept
	s.Unlock()
	if intercept == nil || !intercept(w, request) {
		s.answer(w, request)
	}
}

func (s *apiServer) answer(w http.ResponseWriter, request *http.Request) {
	s.Lock()
	defer s.Unlock()
	switch path := request.URL.Path; {
	case request.Header.Get("Authorization") != "Bearer secret":
		w.WriteHeader(http.StatusUnauthorized)
	case path == kafkaTopicsPath && !request.URL.Query().Has("continue"):
		_, _ = w.Write([]byte(`{"metadata": {"continue": "more"}, "items": [{"metadata": {"name": "orders"}, "spec": {"topicName": "other"}}]}`))
	case path == kafkaTopicsPath:
		_ = json.NewEncoder(w).Encode(map[string][]kafkaTopic{"items": {s.resource}})
	case path != kafkaTopicsPath+"/shop-orders":
		w.WriteHeader(http.StatusNotFound)
	case request.Method == http.MethodPatch && !s.patch(request):
		w.WriteHeader(http.StatusConflict)
	default:
		_ = json.NewEncoder(w).Encode(s.resource)
	}
}

func (s *apiServer) patch(request *http.Request) (isCurrent bool) {
	var patch kafkaTopic
	if json.NewDecoder(request.Body).Decode(&patch) != nil || patch.Metadata.ResourceVersion != s.resource.Metadata.ResourceVersion {
		return false
	}
	maps.Copy(s.resource.Metadata.Annotations, patch.Metadata.Annotations)
	maps.DeleteFunc(s.resource.Metadata.Annotations, func(_, value string) bool { return value == "" })
	s.touch()
	return true
}
