package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/doctor"
	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/agent/internal/observe"
)

// doctorWatch is the time between the two looks from which doctor takes rates, if no daemon has them.
const doctorWatch = 3 * time.Second

type (
	// Diagnosis is the body of `retaind doctor -o json`.
	Diagnosis = doctor.Diagnosis
	// Finding is one thing that a check found.
	Finding = doctor.Finding
	// SkippedCheck is a check that could not run.
	SkippedCheck = doctor.Skipped
	// Silence is an entry of the config's doctor.silence.
	Silence = config.Silence
	// CheckSummary is a check as `retaind doctor --list` shows it.
	CheckSummary = doctor.Summary
)

// Examination says what doctor looks at.
type Examination struct {
	Query
	// Only and Skip hold ids and families.
	Only, Skip []string
	// Offline asks no broker and no daemon.
	Offline bool
	// BootstrapNamed is false if the address may have come from server.properties alone.
	BootstrapNamed bool

	ProducerProperties, ConsumerProperties string
}

// DoctorChecks lists the checks that only and skip select.
func DoctorChecks(only, skip []string) ([]CheckSummary, error) {
	checks, err := doctor.Select(only, skip)
	return doctor.Summarize(checks), err
}

// Doctor runs the checks on whatever can be seen, and lists the others as skipped.
func Doctor(ctx context.Context, exam Examination) (Diagnosis, error) {
	checks, err := doctor.Select(exam.Only, exam.Skip)
	if err != nil {
		return Diagnosis{}, err
	}
	facts, err := doctor.ReadServer(exam.Config)
	if err != nil {
		return Diagnosis{}, err
	}
	noCluster := exam.whyNotAsk(facts)
	if noCluster == "" {
		if noCluster, err = exam.askCluster(ctx, facts); err != nil {
			return Diagnosis{}, err
		}
	}
	if noCluster != "" {
		facts.AddLogDirs(ctx, exam.Config, noCluster)
	}
	if err := cmp.Or(facts.AddLocal(ctx, exam.ProducerProperties, exam.ConsumerProperties), ctx.Err()); err != nil {
		return Diagnosis{}, err
	}
	return doctor.Run(checks, facts), nil
}

func (e Examination) whyNotAsk(facts *doctor.Facts) string {
	const fix = ": give --bootstrap HOST:PORT"
	cfg := e.Config
	switch err := cfg.CheckLive(); {
	case e.Offline:
		return "the cluster was not asked, because of --offline"
	case err != nil && cfg.Server == nil && facts.ServerProperties != "":
		return "no listener was taken from a server.properties that retaind cannot use" + fix
	case err != nil:
		return err.Error()
	case !e.BootstrapNamed && !slices.ContainsFunc(cfg.LogDirs, mayExist):
		// Its listener may be localhost, where another broker's settings would pass for this one's.
		return "the file's log dirs are not on this host, so its listener was not asked" + fix
	}
	return ""
}

func mayExist(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// askCluster adds the cluster to the facts, or says why it cannot. It fails for the wrong cluster.
func (e Examination) askCluster(ctx context.Context, facts *doctor.Facts) (noCluster string, err error) {
	observer, closeClient := newObserver(e.Config)
	defer closeClient()
	look, rates, err := e.look(ctx, observer)
	if err != nil {
		return "", err
	}
	if look.View.Topics == nil {
		return strings.Join(look.View.Problems, "; "), nil
	}
	facts.Now = time.Now()
	facts.AddLook(ctx, observer.Kafka, look, rates)
	facts.AddEveryTopic(ctx, observer.Kafka, look.View)
	facts.Bootstrap, facts.ClientProperties = e.Config.Bootstrap[0], e.Config.ClientProperties
	return "", nil
}

func (e Examination) look(ctx context.Context, observer *observe.Observer) (loop.Result, doctor.RateSource, error) {
	w := loop.Watcher{Observer: observer, Rules: e.Config.Rules}
	w.Rules.Interval = doctorWatch
	if len(e.Config.LogDirs) == 0 {
		view, err := observer.LookFromAfar(ctx)
		if view.Topics == nil && err != nil && e.Config.ServerProperties != "" {
			return loop.Result{View: unanswered(err)}, doctor.RatesFromSegments, nil
		}
		return w.Judge(view), doctor.RatesFromSegments, err
	}
	view, err := w.Look(ctx, false)
	if err != nil {
		return loop.Result{}, doctor.RatesFromSegments, err
	}
	first := w.Judge(view)
	if len(first.Report.Topics) == 0 || view.Topics == nil {
		return first, doctor.RatesFromSegments, nil
	}
	if report, _ := askDaemon(ctx, e.Query); report != nil && report.Agent.Cycles > 1 {
		first.Report = *report
		return first, doctor.RatesFromDaemon, nil
	}
	select {
	case <-ctx.Done():
	case <-time.After(doctorWatch):
	}
	if view, err = w.Look(ctx, false); err != nil {
		return loop.Result{}, doctor.RatesFromSegments, err
	}
	return w.Judge(view), doctor.RatesFromWatch, nil
}

func unanswered(err error) (view observe.View) {
	view.Problems = []string{err.Error()}
	return view
}
