package observe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/policy/model"
)

// hiddenAmong returns the refusals for those of the topics that the metadata
// lacks because of an ACL. Kafka refuses only when a topic is asked for by name.
func (o *Observer) hiddenAmong(ctx context.Context, view *View, topics []string) ([]kafka.Topic, error) {
	absent := map[string]bool{}
	for _, name := range topics {
		absent[name] = true
	}
	delete(absent, "") // a control's word for all topics
	for _, topic := range view.Cluster.Topics {
		delete(absent, topic.Name)
	}
	if len(absent) == 0 {
		return nil, nil
	}
	return o.Kafka.HiddenTopics(ctx, slices.Sorted(maps.Keys(absent)))
}

// noteHiddenTopics keeps a topic that may not be described from passing for a deleted one's leftovers.
func (o *Observer) noteHiddenTopics(ctx context.Context, view *View) {
	var onDisk []string
	for _, dir := range view.LogDirs {
		for _, replica := range dir.Replicas {
			onDisk = append(onDisk, replica.Topic)
		}
	}
	switch hidden, err := o.hiddenAmong(ctx, view, onDisk); {
	case err != nil:
		view.Problems = append(view.Problems, "whether ACLs hide topics on this disk: "+err.Error())
	case len(hidden) == 1:
		view.Problems = append(view.Problems, "a topic on this disk, and its readers: "+hidden[0].Err.Error())
	case len(hidden) > 1:
		view.Problems = append(view.Problems, fmt.Sprintf("%d topics on this disk, and their readers; the first: %v", len(hidden), hidden[0].Err))
	}
}

// checkVisible fails if the metadata lacks the topic because of an ACL.
func (o *Observer) checkVisible(ctx context.Context, view *View, topics ...string) error {
	hidden, err := o.hiddenAmong(ctx, view, topics)
	if len(hidden) > 0 {
		return hidden[0].Err
	}
	return err
}

// CheckLedgerTopicsVisible fails if an ACL hides a topic that is held or pinned, which the view then lacks.
func (o *Observer) CheckLedgerTopicsVisible(ctx context.Context, view *View) error {
	var topics []string
	for name, intent := range view.Intents {
		if intent.Kind == model.ActionHold {
			topics = append(topics, name)
		}
	}
	for _, pin := range view.Pins {
		topics = append(topics, pin.Topic)
	}
	return o.checkVisible(ctx, view, topics...)
}

// noteUnseen records that something could not be seen. An outage passes, but a missing ACL would go on looking like "all safe".
func (v *View) noteUnseen(message string, cause error) {
	if errors.Is(cause, kafka.ErrDenied) {
		v.Problems = append(v.Problems, message)
	} else {
		v.Notes = append(v.Notes, message)
	}
}
