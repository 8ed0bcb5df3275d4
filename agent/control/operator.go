// Package control carries out an operator's controls. They go through the
// ledger and write topic settings themselves, so they need no daemon, and no
// log dir except to reclaim.
package control

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/clock"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/enforce"
	"github.com/retaind/retaind/agent/internal/journal"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/ledger"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/policy"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/report"
)

const (
	// An agent's intent can come between a look and a write. The control then starts over.
	retryPause   = 200 * time.Millisecond
	retryTimeout = 15 * time.Second
)

// Outcome is what a control did, or would do. It is meaningful with an error too.
type Outcome struct {
	// ClusterID is the cluster that answered.
	ClusterID string `json:"cluster_id"`
	// Applied is false for a plan that was only shown.
	Applied bool           `json:"applied"`
	Actions []model.Action `json:"actions"`
	// Pin is the pin that was set.
	Pin *model.Pin `json:"pin,omitempty"`
	// Endangered are the readers that a release may cost data.
	Endangered []report.Endangered `json:"endangered"`
	Warnings   []string            `json:"warnings"`
}

// Operator acts for one person on one cluster.
type Operator struct {
	observer *observe.Observer
	enforcer *enforce.Enforcer
	config   *config.Config
	ledger   *ledger.Ledger
	clock    clock.Clock
	who      string
	outcome  Outcome
}

// New returns an operator for one control.
func New(cfg *config.Config, cluster kafka.API, scanner observe.Scanner, hostClock clock.Clock, who string) *Operator {
	book := ledger.New(cluster, hostClock)
	enforcer := &enforce.Enforcer{Kafka: cluster, Ledger: book, Clock: hostClock}
	enforcer.UseStrimzi(cfg.Strimzi)
	return &Operator{
		observer: &observe.Observer{Config: cfg, Kafka: cluster, Ledger: book, Scanner: scanner, Clock: hostClock},
		enforcer: enforcer,
		config:   cfg, ledger: book, clock: hostClock, who: who,
		outcome: Outcome{Actions: []model.Action{}, Endangered: []report.Endangered{}, Warnings: []string{}},
	}
}

// Operate connects to the cluster for one control by the person who runs this program.
func Operate[T Outcome | ReclaimOutcome](cfg *config.Config, act func(*Operator) (T, error)) (outcome T, err error) {
	if err := cfg.CheckLive(); err != nil {
		return outcome, err
	}
	client := kafka.New(observe.ClientOptions(cfg))
	defer client.Close()
	return act(New(cfg, client, observe.NewScanner(cfg), clock.System(), whoAmI()))
}

func (o *Operator) warn(warning string) {
	if !slices.Contains(o.outcome.Warnings, warning) {
		o.outcome.Warnings = append(o.outcome.Warnings, warning)
	}
}

// look sees the topics from afar. If it is going to write, it makes sure of the cluster and of the ledger.
func (o *Operator) look(ctx context.Context, toWrite bool, topics ...string) (observe.View, error) {
	view, err := o.observer.LookFromAfar(ctx, topics...)
	if err != nil {
		return view, err
	}
	if o.outcome.ClusterID = view.ClusterID; !toWrite {
		return view, view.LedgerErr
	}
	if err := o.checkClusterID(view); err != nil {
		return view, err
	}
	if created, err := o.enforcer.CreateLedger(ctx, view); err != nil {
		return view, err
	} else if created {
		if view, err = o.observer.LookFromAfar(ctx, topics...); err != nil {
			return view, err
		}
	}
	return view, o.enforcer.Check(ctx, view)
}

// checkClusterID asks only that there is one: the observer has compared it.
func (o *Operator) checkClusterID(view observe.View) error {
	if o.config.ClusterID == "" {
		return fmt.Errorf("a change needs the cluster's id, as proof that this is the cluster you mean: give --cluster-id %s, or set kafka.cluster_id", view.ClusterID)
	}
	return nil
}

func (o *Operator) control(view observe.View) policy.Control {
	return policy.Control{Snapshot: view.Snapshot, Rules: o.config.Rules, Now: o.clock.Now()}
}

func (o *Operator) apply(ctx context.Context, view observe.View, action model.Action) error {
	return o.enforcer.Apply(ctx, enforce.Order{Action: action, View: view, Who: o.who, ByHand: true, Landed: func(done model.Action) {
		o.record(ctx, view, done)
	}})
}

// record adds a change to the outcome and to the cluster's history.
func (o *Operator) record(ctx context.Context, view observe.View, done model.Action) {
	if done.Changes == nil {
		done.Changes = []model.Change{}
	}
	o.outcome.Applied, o.outcome.Actions = true, append(o.outcome.Actions, done)
	entry := journal.Change(done, o.who, view.ClusterID, o.config.Bootstrap, o.clock.Now())
	if done.Kind == journal.KindPin {
		entry.Undo = journal.Command("unpin", done.Topic, "--name "+o.outcome.Pin.Name)
	}
	if err := o.ledger.AddEvent(ctx, entry); err != nil {
		o.warn("the change was made, but is missing from history: " + err.Error())
	}
}

// untilNotOvertaken repeats a look and its write while agents get in between.
func (o *Operator) untilNotOvertaken(ctx context.Context, attempt func() error) (err error) {
	_ = clock.Poll(ctx, o.clock, retryPause, retryTimeout, func() error {
		if err = attempt(); errors.Is(err, enforce.ErrOvertaken) {
			return err
		}
		return nil
	})
	return err
}

func (o *Operator) hasAgent(view observe.View) bool {
	return slices.ContainsFunc(view.Agents, func(agent model.AgentReport) bool { return agent.IsFresh(o.config.Rules.Interval) })
}

// whoAmI names the person for history, through sudo too. It is a courtesy, not authentication.
func whoAmI() string {
	name := os.Getenv("SUDO_USER")
	if current, err := user.Current(); name == "" && err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
}
