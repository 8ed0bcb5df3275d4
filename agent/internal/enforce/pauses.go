package enforce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/agent/internal/strimzi"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

// Strimzi's topic operator undoes a hold, so a KafkaTopic is paused from a hold's
// intent until its release is confirmed. TendPauses derives that from the ledger
// each time, so a crash at any step needs no repair of its own.

// sweepEvery is how often the KafkaTopics are read while nothing is held. It shows a missing right before a hold needs it.
const sweepEvery = 5 * time.Minute

// Pauses is what TendPauses found.
type Pauses struct {
	report.StrimziHealth
	// Edits carry out what paused KafkaTopics ask for and cannot wait.
	Edits []model.Action
}

// TendPauses pauses the KafkaTopics of held topics, and resumes those that retaind has paused and no longer holds.
func (e *Enforcer) TendPauses(ctx context.Context, view observe.View) (found Pauses) {
	defer e.kube.renew()
	e.kube.renew()
	for _, namespace := range e.dueNamespaces(ctx, view) {
		if err := e.tendNamespace(ctx, view, namespace, &found); err != nil {
			found.Problem = cmp.Or(found.Problem, fmt.Sprintf("KafkaTopics in %s: %v", namespace, err))
		}
	}
	if found.Problem != "" {
		e.nextSweepAt = 0
	}
	for _, pause := range e.Ledger.Pauses() {
		found.Paused = append(found.Paused, pause.Namespace+"/"+pause.Name)
	}
	return found
}

// dueNamespaces includes those of pauses that are over, whatever this agent's config says.
func (e *Enforcer) dueNamespaces(ctx context.Context, view observe.View) (namespaces []string) {
	pauses := e.Ledger.Pauses()
	if e.kube.settings.Namespace == "" && len(pauses) == 0 {
		return nil
	}
	held := e.heldTopics(ctx, view)
	for _, pause := range pauses {
		if _, isHeld := held[pause.Topic]; !isHeld {
			namespaces = append(namespaces, pause.Namespace)
		}
	}
	if e.kube.settings.Namespace != "" && (len(held) > 0 || e.Clock.Elapsed() >= e.nextSweepAt) {
		namespaces = append(namespaces, e.kube.settings.Namespace)
		e.nextSweepAt = e.Clock.Elapsed() + sweepEvery
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// heldTopics returns the intents of topics that may be raised. A deleted one is not, and its operator must be free to create it again.
func (e *Enforcer) heldTopics(ctx context.Context, view observe.View) map[string]model.Intent {
	intents := slices.DeleteFunc(e.Ledger.Intents(), func(intent model.Intent) bool {
		return intent.Kind != model.ActionHold && (intent.Kind != model.ActionRelease || !intent.ConfirmedAt.IsZero())
	})
	unlisted := e.askUnlisted(ctx, view, intents)
	held := map[string]model.Intent{}
	for _, intent := range intents {
		if !isGone(view, intent, unlisted) || e.isCurrent(ctx, intent) {
			held[intent.Topic] = intent
		}
	}
	return held
}

// isCurrent asks again, as both the topic and its intent may have come since the look.
func (e *Enforcer) isCurrent(ctx context.Context, intent model.Intent) bool {
	cluster, err := e.Kafka.Metadata(ctx)
	topic, isListed := findTopic(cluster, intent.Topic)
	return err != nil || (isListed && topic.ID == intent.TopicID)
}

func (e *Enforcer) tendNamespace(ctx context.Context, view observe.View, namespace string, found *Pauses) error {
	recorded := e.Ledger.Pauses()
	resources, err := e.kube.list(ctx, namespace)
	isUninstalled := errors.Is(err, strimzi.ErrNotInstalled) && namespace != e.kube.settings.Namespace
	if err != nil && !isUninstalled {
		return err
	}
	// The ledger is read second. A hold that it does not show yet changes the resource, and the resume then fails.
	if err := e.Ledger.Refresh(ctx); err != nil {
		return err
	}
	held, failure := e.heldTopics(ctx, view), error(nil)
	staysPaused := map[string]bool{}
	for _, resource := range resources {
		var err error
		intent, isHeld := held[resource.Topic]
		isHeld = isHeld && !resource.StopsDeletion() // that keeps more than any hold
		switch isOurs := resource.Mark.ClusterID == view.ClusterID; {
		case isHeld && isOurs && resource.IsPaused:
			err = e.recordPause(ctx, resource)
			staysPaused[resource.Name] = true
			e.noteEdit(view, resource, found)
		case isHeld:
			staysPaused[resource.Name] = !resource.IsPaused
			if e.isToPause(intent, resource, resources) {
				err = e.pause(ctx, view.ClusterID, intent, resource)
			}
		case isOurs:
			err = e.kube.resume(ctx, resource)
			staysPaused[resource.Name] = err != nil
		}
		if err != nil && !errors.Is(err, strimzi.ErrChanged) {
			failure = cmp.Or(failure, fmt.Errorf("%s: %w", resource.Name, err))
		}
	}
	for _, pause := range recorded {
		if pause.Namespace == namespace && !staysPaused[pause.Name] {
			failure = cmp.Or(failure, e.Ledger.RemovePause(ctx, pause))
		}
	}
	return failure
}

// isToPause is for a hold that was taken without a pause, or whose pause has been removed.
func (e *Enforcer) isToPause(intent model.Intent, resource strimzi.KafkaTopic, all []strimzi.KafkaTopic) bool {
	return resource.Namespace == e.kube.settings.Namespace && intent.Kind == model.ActionHold && !e.isFrozenByHand(intent.Topic) &&
		slices.ContainsFunc(resourcesOf(intent, all), func(own strimzi.KafkaTopic) bool { return own.Name == resource.Name })
}

func (e *Enforcer) isFrozenByHand(topic string) bool {
	return slices.ContainsFunc(e.Ledger.Freezes(), func(freeze model.Freeze) bool { return freeze.Covers(topic) && !freeze.Outside })
}

// resourcesOf goes by the topic's id if it can, as two Kafka clusters may share a namespace.
func resourcesOf(intent model.Intent, all []strimzi.KafkaTopic) []strimzi.KafkaTopic {
	var byName, byID []strimzi.KafkaTopic
	for _, resource := range all {
		if resource.Topic == intent.Topic && (resource.TopicID == "" || intent.TopicID == "") {
			byName = append(byName, resource)
		}
		if resource.Topic == intent.Topic && resource.TopicID == intent.TopicID && intent.TopicID != "" {
			byID = append(byID, resource)
		}
	}
	if len(byID) > 0 {
		return byID
	}
	return byName
}

// pauseBeforeRaise never stops the raise. TendPauses tries again, and tells of a failure.
func (e *Enforcer) pauseBeforeRaise(ctx context.Context, order Order) {
	resources, _ := e.kube.recent(ctx)
	for _, resource := range resourcesOf(order.Intent, resources) {
		_ = e.pause(ctx, order.View.ClusterID, order.Intent, resource)
	}
}

// pause leaves alone a KafkaTopic that somebody else has paused.
func (e *Enforcer) pause(ctx context.Context, clusterID string, intent model.Intent, resource strimzi.KafkaTopic) (err error) {
	const tries = 3
	for range tries {
		if !resource.IsManaged || resource.StopsDeletion() || (resource.IsPaused && resource.Mark.ClusterID != clusterID) {
			return nil
		}
		if err := e.recordPause(ctx, resource); err != nil {
			return err
		}
		err = e.kube.pause(ctx, resource, strimzi.Mark{ClusterID: clusterID, IntentGeneration: intent.Generation})
		if !errors.Is(err, strimzi.ErrChanged) {
			return err
		}
		if resource, err = e.kube.reread(ctx, resource); err != nil {
			return err
		}
	}
	return fmt.Errorf("it changed %d times while it was being paused", tries)
}

func (e *Enforcer) recordPause(ctx context.Context, resource strimzi.KafkaTopic) error {
	if known, ok := e.Ledger.PauseOf(resource.Namespace, resource.Name); ok && known.AppliedGeneration <= resource.Generation {
		return nil
	}
	return e.Ledger.AddPause(ctx, ledger.Pause{
		Namespace: resource.Namespace, Name: resource.Name, Topic: resource.Topic, At: e.Clock.Now(), AppliedGeneration: resource.Applied,
	})
}
