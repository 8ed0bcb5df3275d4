package strimzi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

const (
	pauseAnnotation   = "strimzi.io/pause-reconciliation"
	managedAnnotation = "strimzi.io/managed"
	// markAnnotation is set and removed together with the pause, so it tells retaind's pause from anybody else's.
	markAnnotation = "retaind/paused-for"

	pageSize = "500"
)

// Strimzi 1.0 serves only the first; earlier ones have the second.
var versions = []string{"v1", "v1beta2"}

// ErrNotInstalled means that the API server knows no such resource.
var ErrNotInstalled = errors.New("the API server has no kafkatopics of kafka.strimzi.io/" + strings.Join(versions, " or "))

// KafkaTopic is a resource as it was read.
type KafkaTopic struct {
	Namespace, Name string
	// Topic is its name in Kafka. TopicID is empty until the operator has reported it.
	Topic, TopicID string
	// Generation counts the edits to its spec. Applied is the last that the operator has seen.
	Generation, Applied int64
	IsManaged, IsPaused bool
	// Mark is zero unless retaind has paused it.
	Mark Mark

	config                   map[string]json.RawMessage
	version, resourceVersion string
}

// Mark names the hold that a pause is for.
type Mark struct {
	ClusterID string
	// IntentGeneration makes each new hold change the resource, so that a resume that was planned before it fails.
	IntentGeneration int64
}

func (t KafkaTopic) String() string { return t.Namespace + "/" + t.Name }

// Setting returns a number from spec.config. The error is for a value that is none.
func (t KafkaTopic) Setting(key string) (value int64, isSet bool, err error) {
	text, isSet := t.config[key]
	if isSet {
		value, err = strconv.ParseInt(strings.Trim(string(text), `" `), 10, 64)
	}
	return value, isSet, err
}

// StopsDeletion is true if spec.config has a cleanup.policy without delete.
func (t KafkaTopic) StopsDeletion() bool {
	policy, isSet := t.config["cleanup.policy"]
	return isSet && !bytes.Contains(policy, []byte("delete"))
}

type page struct {
	Metadata struct{ Continue string }
	Items    []resource
}

type resource struct {
	Metadata struct {
		Name, ResourceVersion string
		Generation            int64
		Annotations           map[string]string
	}
	Spec struct {
		TopicName string
		Config    map[string]json.RawMessage
	}
	Status struct {
		TopicID            string
		ObservedGeneration int64
	}
}

func (r resource) kafkaTopic(namespace, version string) KafkaTopic {
	annotations := r.Metadata.Annotations
	clusterID, generationText, _ := strings.Cut(annotations[markAnnotation], "/")
	generation, _ := strconv.ParseInt(generationText, 10, 64) // without one it is marked afresh
	return KafkaTopic{
		Namespace: namespace, Name: r.Metadata.Name,
		Topic: cmp.Or(r.Spec.TopicName, r.Metadata.Name), TopicID: r.Status.TopicID,
		Generation: r.Metadata.Generation, Applied: cmp.Or(r.Status.ObservedGeneration, r.Metadata.Generation),
		IsManaged: !strings.EqualFold(annotations[managedAnnotation], "false"),
		IsPaused:  strings.EqualFold(annotations[pauseAnnotation], "true"),
		Mark:      Mark{ClusterID: clusterID, IntentGeneration: generation},
		config:    r.Spec.Config, version: version, resourceVersion: r.Metadata.ResourceVersion,
	}
}

func collection(namespace, version string) string {
	return "/apis/kafka.strimzi.io/" + version + "/namespaces/" + url.PathEscape(namespace) + "/kafkatopics"
}

// List returns every KafkaTopic of a namespace.
func (a API) List(ctx context.Context, namespace string) ([]KafkaTopic, error) {
	for _, version := range versions {
		if topics, err := a.list(ctx, namespace, version); !errors.Is(err, errNotFound) {
			return topics, err
		}
	}
	return nil, ErrNotInstalled
}

func (a API) list(ctx context.Context, namespace, version string) (topics []KafkaTopic, err error) {
	query := url.Values{"limit": {pageSize}}
	for {
		answer, err := call[page](ctx, a, collection(namespace, version)+"?"+query.Encode(), nil)
		if err != nil {
			return nil, err
		}
		for _, item := range answer.Items {
			topics = append(topics, item.kafkaTopic(namespace, version))
		}
		if answer.Metadata.Continue == "" {
			return topics, nil
		}
		query.Set("continue", answer.Metadata.Continue)
	}
}

// Reread returns the KafkaTopic as it is now. One that has been deleted is not managed.
func (a API) Reread(ctx context.Context, topic KafkaTopic) (KafkaTopic, error) {
	return a.send(ctx, topic, nil)
}

// Pause fails with [ErrChanged] unless the KafkaTopic is still as it was read.
func (a API) Pause(ctx context.Context, topic KafkaTopic, mark Mark) error {
	return a.annotate(ctx, topic, new("true"), new(fmt.Sprintf("%s/%d", mark.ClusterID, mark.IntentGeneration)))
}

// Resume fails with [ErrChanged] unless the KafkaTopic is still as it was read.
func (a API) Resume(ctx context.Context, topic KafkaTopic) error {
	return a.annotate(ctx, topic, nil, nil)
}

// annotate removes an annotation that is nil.
func (a API) annotate(ctx context.Context, topic KafkaTopic, pause, mark *string) error {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion = topic.resourceVersion
	patch.Metadata.Annotations = map[string]*string{pauseAnnotation: pause, markAnnotation: mark}
	text, err := json.Marshal(patch)
	if err == nil {
		_, err = a.send(ctx, topic, text)
	}
	return err
}

func (a API) send(ctx context.Context, topic KafkaTopic, patch []byte) (KafkaTopic, error) {
	answer, err := call[resource](ctx, a, collection(topic.Namespace, topic.version)+"/"+url.PathEscape(topic.Name), patch)
	if errors.Is(err, errNotFound) {
		return KafkaTopic{Namespace: topic.Namespace, Name: topic.Name}, nil
	}
	if err != nil {
		return topic, err
	}
	return answer.kafkaTopic(topic.Namespace, topic.version), nil
}
