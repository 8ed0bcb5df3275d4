// Package setup finds this host's broker, and drafts a first config for it and the ACLs that it needs.
package setup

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
	"unicode/utf8"

	"github.com/retaind/retaind/agent/internal/brokerproc"
	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/kafka"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/agent/query"
	"github.com/retaind/retaind/policy/model"
	"github.com/retaind/retaind/policy/units"
)

// Request holds what the operator has said. With neither ServerProperties nor LogDirs, the broker is looked for.
type Request struct {
	config.Source
	// Principal replaces the one that follows from the login, as in User:retaind.
	Principal string
}

// Draft is a config that is not written yet, and what was found on the way.
type Draft struct {
	Config string
	Checks []Check
	// Grants is empty if the principal is not known.
	Grants []Grants
	// NeedsACLs is false if the broker is known to have no authorizer.
	NeedsACLs bool
	// OpenByDefault is true if the broker lets everybody use what has no ACL, so that a first grant shuts others out.
	OpenByDefault bool
	Warnings      []string
}

// Check is one thing that was tried.
type Check struct {
	Subject, Outcome string
	Failed           bool
}

var principalForm = regexp.MustCompile(`^\w+:\S`)

// Prepare changes nothing. A cluster that does not answer is a failed check, and an error only with no disk to check.
func Prepare(ctx context.Context, request Request) (Draft, error) {
	if p := request.Principal; p != "" && (!principalForm.MatchString(p) || units.Text(p) != p) {
		return Draft{}, fmt.Errorf("--principal %s is not a principal: write its type and its name, as in User:retaind", units.Text(p))
	}
	var draft Draft
	if request.ServerProperties == "" && len(request.LogDirs) == 0 {
		if err := draft.findBroker(ctx, &request); err != nil {
			return Draft{}, err
		}
	}
	cfg, err := load(request)
	if err != nil {
		return Draft{}, err
	}
	draft.Warnings = slices.Clone(cfg.Warnings)

	observer, closeClient := observe.Connect(cfg)
	defer closeClient()
	view, err := observer.Look(ctx, observe.Request{AllGroups: true})
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return Draft{}, err
	}
	if cfg.HasNoDisk() && view.Topics == nil {
		return Draft{}, errors.New(strings.Join(view.Problems, "; "))
	}
	draft.Config = configText(cfg, request, view.ClusterID)
	for _, dir := range view.LogDirs {
		draft.checkLogDir(dir)
	}
	draft.checkCluster(cfg, view)
	draft.tryHold(ctx, observer.Kafka, view)
	draft.addGrants(cfg, request.Principal)
	return draft, nil
}

// findBroker leaves a request with an address as it is, unless a broker of that very cluster is on this host.
func (d *Draft) findBroker(ctx context.Context, request *Request) error {
	hasAddress := len(request.Bootstrap) > 0
	running, err := brokerproc.Find(ctx)
	if err != nil && !hasAddress {
		return fmt.Errorf("%w; give --server-properties FILE", err)
	}
	found, err := choose(running, usualPlaces)
	beside := *request
	if err == nil {
		err = found.fillIn(&beside)
	}
	switch {
	case hasAddress && (err != nil || isOfAnotherCluster(ctx, beside)):
		d.pass("broker", "none on this host is used, so the config is for the whole cluster, with no disk")
	case err != nil:
		return err
	default:
		*request = beside
		d.pass("broker", found.String())
	}
	return nil
}

// isOfAnotherCluster is false in doubt: the look that follows reports what is wrong.
func isOfAnotherCluster(ctx context.Context, request Request) bool {
	const patience = 3 * time.Second
	cfg, err := load(request)
	if err != nil || cfg.DiskClusterID == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	id, err := query.ClusterID(ctx, cfg)
	return err == nil && id != cfg.DiskClusterID
}

func load(request Request) (*config.Config, error) {
	cfg, err := config.Load(request.Source)
	if err != nil {
		return nil, err
	}
	for _, text := range slices.Concat(cfg.LogDirs, cfg.Bootstrap, []string{cfg.ServerProperties, cfg.ClientProperties, cfg.StateDir}) {
		if !utf8.ValidString(text) {
			return nil, fmt.Errorf("%s is not UTF-8, which a config cannot hold: use another name, or a symbolic link", units.Text(text))
		}
	}
	return cfg, cfg.CheckLive()
}

func (d *Draft) pass(subject, outcome string) {
	d.Checks = append(d.Checks, Check{subject, outcome, false})
}

func (d *Draft) fail(subject, outcome string) {
	d.Checks = append(d.Checks, Check{subject, outcome, true})
}

func (d *Draft) checkLogDir(dir model.LogDir) {
	unread := slices.DeleteFunc(slices.Clone(dir.Replicas), func(replica model.Replica) bool { return replica.Problem == "" })
	switch path := units.Text(dir.Path); {
	case dir.Problem != "":
		d.fail("log dir", fmt.Sprintf("%s cannot be read: %s", path, dir.Problem))
	case len(unread) > 0:
		d.fail("log dir", fmt.Sprintf("%s: %d of %d replicas cannot be read: %s", path, len(unread), len(dir.Replicas), unread[0].Problem))
	default:
		d.pass("log dir", fmt.Sprintf("%s is readable; replicas: %d", path, len(dir.Replicas)))
	}
}

func (d *Draft) checkCluster(cfg *config.Config, view observe.View) {
	if len(view.Cluster.Brokers) == 0 {
		d.fail("cluster", cmp.Or(strings.Join(view.Problems, "; "), "it has no live broker"))
		return
	}
	client, _ := cfg.LoginSummary()
	scope := fmt.Sprintf("this is broker %d", view.Asked)
	if cfg.HasNoDisk() {
		scope = "it has " + units.Plural(len(view.Brokers), "live broker")
		for _, note := range view.Notes {
			d.NeedsACLs = d.NeedsACLs || isRefusal(note)
			d.Warnings = append(d.Warnings, "not seen: "+note)
		}
	}
	d.pass("cluster", fmt.Sprintf("%s answers at %s over %s; %s",
		units.Text(view.ClusterID), strings.Join(cfg.Bootstrap, ", "), strings.TrimSpace(client.Protocol+" "+client.Mechanism), scope))

	// One missing ACL can refuse thousands of topics or groups, so the first of each stands for all.
	var ofTopics, ofGroups string
	for _, name := range slices.Sorted(maps.Keys(view.Topics)) {
		if problem := view.Topics[name].Problem; ofTopics == "" && isRefusal(problem) {
			ofTopics = problem
		}
	}
	if at := slices.IndexFunc(view.Groups, func(group model.Group) bool { return isRefusal(group.Problem) }); at >= 0 {
		ofGroups = view.Groups[at].Problem
	}
	for _, problem := range slices.Concat(view.Problems, []string{ofTopics, ofGroups}) {
		if isRefusal(problem) {
			d.NeedsACLs = true
			d.fail("ACLs", problem)
		} else if problem != "" {
			d.fail("cluster", problem)
		}
	}
}

// tryHold asks Kafka to only validate a change to one topic. A refusal fails nothing, as the draft only observes.
func (d *Draft) tryHold(ctx context.Context, cluster kafka.API, view observe.View) {
	for _, name := range slices.Sorted(maps.Keys(view.Topics)) {
		topic := view.Topics[name]
		if topic.Internal || topic.Problem != "" {
			continue
		}
		same := kafka.Alteration{Key: "retention.ms", Value: strconv.FormatInt(topic.Settings.RetentionMs.Value, 10)}
		refusal := cluster.TryAlterTopics(ctx, map[string][]kafka.Alteration{name: {same}})[name]
		if refusal != nil {
			d.NeedsACLs = d.NeedsACLs || isRefusal(refusal.Error())
			d.Warnings = append(d.Warnings, "with mode: enforce, Kafka would refuse a hold: "+refusal.Error())
		}
		return
	}
}

func isRefusal(problem string) bool { return strings.Contains(problem, kafka.ErrDenied.Error()) }

func (d *Draft) addGrants(cfg *config.Config, principal string) {
	client, _ := cfg.LoginSummary()
	secured := cfg.ClientProperties != ""
	if cfg.Server == nil {
		d.NeedsACLs = d.NeedsACLs || secured
	} else if authorizer, _ := cfg.Server.Lookup("authorizer.class.name"); authorizer != "" {
		open, _ := cfg.Server.Lookup("allow.everyone.if.no.acl.found")
		d.NeedsACLs, d.OpenByDefault = true, strings.EqualFold(open, "true")
	}
	var doubt string
	if principal == "" {
		principal, doubt = principalOf(client, cfg.Server)
	}
	// The name can come from a token or a certificate, and is about to be shown on a terminal.
	if units.Text(principal) == principal {
		d.Grants = grantsFor(principal, cfg.Bootstrap, secured)
	}
	if cfg.HasNoDisk() {
		d.Grants = slices.DeleteFunc(d.Grants, func(grants Grants) bool { return grants.Use == "reclaim" })
	}
	if doubt != "" && d.NeedsACLs {
		d.Warnings = append(d.Warnings, doubt)
	}
}
