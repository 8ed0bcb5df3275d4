package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/retention"
	"github.com/retaind/retaind/policy/units"
)

const (
	defaultPinName = "default"
	// settleTimeout is how long a pin waits for an agent's write that is on its way.
	settleTimeout = 6 * time.Second
)

var pinName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// PinRequest asks to keep a topic's data from a position on.
type PinRequest struct {
	Topic string
	// Name tells a topic's pins apart; empty is "default". A pin replaces that of the same name.
	Name string
	For  time.Duration
	// From is "earliest", which empty means too, or "partition:offset,...".
	From string
	// MaxTime and MaxPartitionBytes are 0 for no ceiling.
	MaxTime           time.Duration
	MaxPartitionBytes int64
	UntilGroup        string
	Reason            string
}

// Pin returns nil only once every replica's broker shows settings that keep the pinned data.
func (o *Operator) Pin(ctx context.Context, request PinRequest) (Outcome, error) {
	pin, err := o.newPin(request)
	if err != nil {
		return o.outcome, err
	}
	// All that can refuse the pin comes before anything is written.
	view, err := o.look(ctx, false, pin.Topic)
	if err = cmp.Or(err, o.checkClusterID(view)); err != nil {
		return o.outcome, err
	}
	if err := o.capPin(view, &pin); err != nil {
		return o.outcome, err
	}
	if err := o.placePin(ctx, &view, &pin); err != nil {
		return o.outcome, err
	}

	if view, err = o.look(ctx, true, pin.Topic); err == nil {
		err = o.setPin(ctx, &pin)
	}
	if err != nil {
		return o.outcome, err
	}
	o.outcome.Pin = &pin
	reason := fmt.Sprintf("pin %s from %s for %s", pin.Name, cmp.Or(request.From, "earliest"), units.FormatDuration(request.For))
	o.record(ctx, view, model.Action{Kind: journal.KindPin, Topic: pin.Topic, Reason: strings.TrimSuffix(reason+": "+pin.Reason, ": ")})
	if err := o.untilNotOvertaken(ctx, func() error { return o.holdForPin(ctx, pin) }); err != nil {
		return o.outcome, fmt.Errorf("%s is NOT protected: %w. The pin is in the ledger; run this again, or unpin", pin.Topic, err)
	}

	o.tendPauses(ctx, view)
	if topic := view.Topics[pin.Topic]; topic.LeastInherited(topic.Settings).RetentionBytes.Value < 0 && (pin.MaxTimeMs < 0 || request.MaxPartitionBytes > 0) {
		o.warn(pin.Topic + " has no size limit, and a pin never sets one: " +
			"check that the data fits, and keep an enforcing agent running, which gives the pin up before a disk fills")
	}
	if !o.hasAgent(view) {
		o.warn(fmt.Sprintf("no enforcing agent reports, so nothing will end this pin or watch the disks: start one, or run `retaind release %s` when done", pin.Topic))
	} else if slices.ContainsFunc(view.Freezes, func(freeze model.Freeze) bool { return freeze.Covers(pin.Topic) }) {
		o.warn("the agents are frozen for this topic, so nothing will end this pin before `retaind thaw`")
	}
	return o.outcome, nil
}

// setPin dates the pin again if writing it shows this host's clock to be behind, or the agents would end it early.
func (o *Operator) setPin(ctx context.Context, pin *model.Pin) error {
	if err := o.ledger.SetPin(ctx, *pin); err != nil {
		return err
	}
	brokerNow, _ := o.ledger.BrokerNow()
	lag := brokerNow.Sub(o.clock.Now())
	if lag <= model.ClockTolerance {
		return nil
	}
	o.warn("this host's clock is " + units.FormatSeconds(lag.Seconds()) + " behind that of the ledger's broker, so the pin counts from the broker's time")
	pin.At, pin.Until = pin.At.Add(lag), pin.Until.Add(lag)
	return o.ledger.SetPin(ctx, *pin)
}

func (o *Operator) newPin(request PinRequest) (model.Pin, error) {
	now := o.clock.Now()
	pin := model.Pin{
		Name: cmp.Or(request.Name, defaultPinName), Topic: request.Topic, Who: o.who, Reason: request.Reason, At: now, Until: now.Add(request.For),
		MaxTimeMs: cmp.Or(request.MaxTime.Milliseconds(), -1), MaxPartitionBytes: cmp.Or(request.MaxPartitionBytes, -1), UntilGroup: request.UntilGroup,
		From: map[int32]int64{}, Earliest: request.From == "" || request.From == "earliest",
	}
	switch {
	case !pinName.MatchString(pin.Name) || len(pin.Name) > 64:
		return pin, fmt.Errorf("--name %q must be up to 64 letters, digits, dots, dashes and underscores", pin.Name)
	case request.For <= 0:
		return pin, errors.New("a pin must expire: give --for, as in --for 35d")
	case pin.Earliest:
		return pin, nil
	}
	for pair := range strings.SplitSeq(request.From, ",") {
		partitionText, offsetText, _ := strings.Cut(strings.TrimSpace(pair), ":")
		partition, partitionErr := strconv.ParseInt(partitionText, 10, 32)
		offset, offsetErr := strconv.ParseInt(offsetText, 10, 64)
		if _, repeated := pin.From[int32(partition)]; partitionErr != nil || offsetErr != nil || partition < 0 || offset < 0 || repeated {
			return pin, fmt.Errorf("--from has %q: give earliest, or each partition once as partition:offset, as in 0:4200,1:3900", pair)
		}
		pin.From[int32(partition)] = offset
	}
	return pin, nil
}

// capPin gives a pin with no ceiling the topic's deadline, and refuses a higher one.
func (o *Operator) capPin(view observe.View, pin *model.Pin) error {
	deadline := o.control(view).Deadline(pin.Topic)
	if deadline.Least == 0 {
		return nil
	}
	limit := units.ExactDuration(deadline.Least)
	if pin.MaxTimeMs > deadline.Least.Milliseconds() {
		return fmt.Errorf("--max-time %s is above delete_by: a rule lets no record of %s get older than %s. Give at most that, or leave it out",
			retention.Format(retention.KeyMs, pin.MaxTimeMs), pin.Topic, limit)
	}
	pin.MaxTimeMs = deadline.CapMs(pin.MaxTimeMs)
	o.warn(fmt.Sprintf("%s has delete_by: %s, so its records go before they are that old, pinned or not", pin.Topic, limit))
	return nil
}

// placePin completes the pin from the cluster, and refuses one whose data is gone or would not be kept.
func (o *Operator) placePin(ctx context.Context, view *observe.View, pin *model.Pin) error {
	view.Pins = append(slices.DeleteFunc(view.Pins, func(other model.Pin) bool { return other.Topic == pin.Topic && other.Name == pin.Name }), *pin)
	o.observer.LookAtDisks(ctx, view, pin.Topic)
	hold, limits, err := o.control(*view).Hold(pin.Topic)
	if err != nil {
		return err
	}
	o.observer.Bound(ctx, view, pin.Topic, limits)
	topic := view.Topics[pin.Topic]
	pin.TopicID, pin.GroupFrom = topic.ID, map[int32]int64{}
	for _, partition := range topic.Partitions {
		offset, pinned := pin.From[partition.ID]
		switch {
		case partition.Problem != "":
			return fmt.Errorf("partition %d: %s", partition.ID, partition.Problem)
		case pin.Earliest:
			pin.From[partition.ID] = partition.StartOffset
		case pinned && (offset < partition.StartOffset || offset > partition.HighWatermark):
			return fmt.Errorf("offset %d is outside partition %d, which runs from %d to %d", offset, partition.ID, partition.StartOffset, partition.HighWatermark)
		}
		if pin.UntilGroup != "" {
			pin.GroupFrom[partition.ID] = cmp.Or(commitOf(*view, *pin, partition.ID), units.Known(partition.StartOffset)).Or(0)
		}
	}
	if highest := slices.Max(slices.Collect(maps.Keys(pin.From))); int(highest) >= len(topic.Partitions) {
		return fmt.Errorf("%s has no partition %d: it has %d", pin.Topic, highest, len(topic.Partitions))
	}

	view.Pins[len(view.Pins)-1] = *pin
	if deadline := o.control(*view).Deadline(pin.Topic).Least; deadline > 0 && retention.Compare(limits.Ms, deadline.Milliseconds()) >= 0 {
		limits.Ms = -1 // no flag could keep more, and the oldest records are always near the deadline
	}
	endangered, _ := o.control(*view).Endangered(pin.Topic, limits) // groups that cannot be seen are not this pin's concern
	for _, reader := range endangered {
		if flag := "--max-time"; reader.Name == "pin:"+pin.Name {
			if reader.Rule == retention.RuleSize {
				flag = "--max-partition-bytes"
			}
			if reader.Rule == retention.RuleSize && limits.Bytes != pin.MaxPartitionBytes && hold.SizedBy != "" {
				return fmt.Errorf("partition %d is at or near the size limit that the pin would get: %s. Free space there, or pin less with --from", reader.Partition, hold.SizedBy)
			}
			return fmt.Errorf("offset %d of partition %d is at or near what %s allows already: raise it, or leave it out", reader.Offset, reader.Partition, flag)
		}
	}
	return nil
}

func commitOf(view observe.View, pin model.Pin, partition int32) units.Quantity[int64] {
	for _, group := range view.Groups {
		if commit, ok := group.Commits[model.TopicPartition{Topic: pin.Topic, Partition: partition}]; ok && commit >= 0 && group.Name == pin.UntilGroup {
			return units.Known(commit)
		}
	}
	return units.Quantity[int64]{}
}

// holdForPin takes the next generation even if nothing changes, so that an agent's release planned before the pin cannot win.
func (o *Operator) holdForPin(ctx context.Context, pin model.Pin) error {
	var (
		view observe.View
		err  error
	)
	// An intent that is not confirmed may be a release on its way. If it stays so, its agent has died.
	_ = clock.Poll(ctx, o.clock, retryPause, settleTimeout, func() error {
		if view, err = o.look(ctx, true, pin.Topic); err == nil && view.Intents[pin.Topic].Generation > 0 && view.Intents[pin.Topic].ConfirmedAt.IsZero() {
			return errors.New("unsettled")
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(view.Pins, func(other model.Pin) bool { return other.Topic == pin.Topic && other.Name == pin.Name }) {
		return errors.New("somebody has just ended the pin")
	}
	o.observer.LookAtDisks(ctx, &view, pin.Topic)
	action, _, err := o.control(view).Hold(pin.Topic)
	if err == nil {
		err = o.apply(ctx, view, action)
	}
	if err != nil {
		return err
	}
	if action.SizedBy != "" {
		o.warn(fmt.Sprintf("the hold on %s: %s", pin.Topic, action.SizedBy))
	}

	// A broker's check may have come before the settings did.
	o.observer.Bound(ctx, &view, pin.Topic, retention.Unlimited)
	for _, partition := range view.Topics[pin.Topic].Partitions {
		if offset, pinned := pin.From[partition.ID]; pinned && partition.Problem == "" && offset < partition.StartOffset {
			return fmt.Errorf("partition %d lost offsets %d to %d while the pin was being set; the rest is held", partition.ID, offset, partition.StartOffset-1)
		}
	}
	return nil
}

// Unpin erases a topic's pin of that name, or with no name all its pins. The agents then release the hold once that is safe.
func (o *Operator) Unpin(ctx context.Context, topic, name string) (Outcome, error) {
	view, err := o.look(ctx, false, topic)
	if err = cmp.Or(err, o.checkClusterID(view)); err != nil {
		return o.outcome, err
	}
	action := model.Action{Kind: model.ActionUnpin, Topic: topic}
	var names []string
	for _, pin := range view.Pins {
		if pin.Topic == topic && (name == "" || pin.Name == name) {
			action.EndsPins, names = append(action.EndsPins, pin), append(names, pin.Name)
		}
	}
	if len(names) == 0 {
		o.warn(fmt.Sprintf("%s has no such pin; `retaind status` lists the pins", units.Text(topic)))
		return o.outcome, nil
	}
	action.Reason = "unpinned by hand: " + strings.Join(names, ", ")
	if !o.hasAgent(view) {
		o.warn(fmt.Sprintf("no enforcing agent reports, so the hold stays: start one, or run `retaind release %s`", topic))
	}
	err = o.apply(ctx, view, action)
	return o.outcome, err
}
