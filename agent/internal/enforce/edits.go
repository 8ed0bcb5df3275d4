package enforce

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/agent/internal/strimzi"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
)

// An edit to a paused KafkaTopic waits for the resume. One that keeps more cannot:
// the hold, or its release, would delete what the operator would have kept.

const originKafkaTopic = "from the KafkaTopic"

func (e *Enforcer) isEdited(resource strimzi.KafkaTopic) bool {
	pause, isRecorded := e.Ledger.PauseOf(resource.Namespace, resource.Name)
	return isRecorded && resource.Generation > pause.AppliedGeneration
}

func (e *Enforcer) noteEdit(view observe.View, resource strimzi.KafkaTopic, found *Pauses) {
	if !e.isEdited(resource) {
		return
	}
	found.Edited = append(found.Edited, resource.String())
	if edit, ok := followEdit(view, resource); ok {
		found.Edits = append(found.Edits, edit)
	}
}

// checkNoEdit comes before a lowering, and follows an edit in its place.
// An agent's release waits until it can tell. A tightening does not, as a shed would follow.
func (e *Enforcer) checkNoEdit(ctx context.Context, order Order) error {
	resources, err := e.kube.recent(ctx)
	isPaused := slices.ContainsFunc(e.Ledger.Pauses(), func(pause ledger.Pause) bool { return pause.Topic == order.Topic })
	if err != nil && isPaused && order.Kind == model.ActionRelease && !order.ByHand {
		return fmt.Errorf("%w: its paused KafkaTopic may have been edited, and cannot be read: %w", ErrOvertaken, err)
	}
	for _, resource := range resourcesOf(order.Intent, resources) {
		if !e.isEdited(resource) {
			continue
		}
		if resource.StopsDeletion() && !order.ByHand {
			return fmt.Errorf("%w: the KafkaTopic %s no longer deletes, and is resumed first", ErrOvertaken, resource)
		}
		edit, ok := followEdit(order.View, resource)
		if !ok {
			continue
		}
		order.Action = edit
		if err := e.change(ctx, order); err != nil {
			return err
		}
		return fmt.Errorf("%w: the KafkaTopic %s now keeps more", ErrOvertaken, resource)
	}
	return nil
}

// followEdit raises the baseline of a held limit, and any limit that is below what the edit asks for.
func followEdit(view observe.View, resource strimzi.KafkaTopic) (model.Action, bool) {
	topic, intent := view.Topics[resource.Topic], view.Intents[resource.Topic]
	if intent.Kind != model.ActionHold || intent.ConfirmedAt.IsZero() || topic.Problem != "" || !model.SameTopic(intent.TopicID, topic.ID) {
		return model.Action{}, false
	}
	intent.Generation, intent.ConfirmedAt = intent.Generation+1, time.Time{}
	intent.Settings, intent.Untouched = slices.Clone(intent.Settings), slices.Clone(intent.Untouched)
	changes, raises := []model.Change{}, []string(nil)
	for _, key := range retention.Keys {
		wanted, isKnown := limitIn(resource, topic, key)
		held := slices.IndexFunc(intent.Settings, func(held model.HeldSetting) bool { return held.Key == key && !held.Superseded })
		baseline := *topic.Settings.Limit(key)
		if held >= 0 {
			baseline = intent.Settings[held].Baseline
		}
		if !baseline.Override && topic.KnowsInherited() {
			baseline = topic.SmallestInherited(key)
		}
		if !isKnown || retention.Compare(wanted.Value, baseline.Value) <= 0 {
			continue
		}
		raises = append(raises, model.Change{Key: key, From: baseline, To: wanted}.String())
		if held < 0 {
			changes = append(changes, model.Change{Key: key, From: baseline, To: wanted})
			intent.Untouched = slices.DeleteFunc(intent.Untouched, func(untouched model.UntouchedSetting) bool { return untouched.Key == key })
			continue
		}
		setting, inForce := &intent.Settings[held], *topic.Settings.Limit(key)
		setting.Baseline = wanted
		if retention.Compare(wanted.Value, inForce.Value) > 0 {
			setting.Raised = append(slices.Clip(setting.Raised), wanted.Value)
			changes = append(changes, model.Change{Key: key, From: inForce, To: setting.Limit()})
		}
	}
	reason := fmt.Sprintf("the paused KafkaTopic %s was edited, so the baseline rises: %s", resource, strings.Join(raises, ", "))
	return model.Action{Kind: model.ActionHold, Topic: resource.Topic, Reason: reason, Changes: changes, Intent: intent}, len(raises) > 0
}

// limitIn is what the operator would leave the topic with.
func limitIn(resource strimzi.KafkaTopic, topic model.Topic, key string) (_ retention.Limit, isKnown bool) {
	value, isSet, err := resource.Setting(key)
	switch {
	case isSet:
		return retention.Limit{Value: max(value, -1), Override: true, Origin: originKafkaTopic}, err == nil
	case topic.KnowsInherited():
		return topic.SmallestInherited(key), true
	}
	return retention.Limit{}, false
}
