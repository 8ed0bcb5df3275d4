package doctor

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/loop"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/agent/query"
)

// doctorWatch is the time between the two looks from which doctor takes rates, if no daemon has them.
const doctorWatch = 3 * time.Second

// Examination says what doctor looks at.
type Examination struct {
	query.Query
	// Only and Skip hold ids and families.
	Only, Skip []string
	// BootstrapNamed is false if the address may have come from server.properties alone.
	BootstrapNamed bool

	ProducerProperties, ConsumerProperties string
}

// Examine runs the checks on whatever can be seen, and lists the others as skipped.
func Examine(ctx context.Context, exam Examination) (Diagnosis, error) {
	checks, err := Select(exam.Only, exam.Skip)
	if err != nil {
		return Diagnosis{}, err
	}
	facts, err := ReadServer(exam.Config)
	if err != nil {
		return Diagnosis{}, err
	}
	noCluster := exam.whyNotAsk(facts)
	if noCluster == "" {
		noCluster, err = exam.askCluster(ctx, facts)
		if err != nil {
			return Diagnosis{}, err
		}
	}
	if noCluster != "" {
		facts.addLogDirs(ctx, exam.Config, noCluster)
	}
	err = facts.addLocal(ctx, exam.ProducerProperties, exam.ConsumerProperties)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return Diagnosis{}, err
	}
	return Run(checks, facts), nil
}

func (e Examination) whyNotAsk(facts *Facts) string {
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
func (e Examination) askCluster(ctx context.Context, facts *Facts) (noCluster string, err error) {
	observer, closeClient := observe.Connect(e.Config)
	defer closeClient()
	look, rates, err := e.look(ctx, observer)
	if err != nil {
		return "", err
	}
	if look.View.Topics == nil {
		return strings.Join(look.View.Problems, "; "), nil
	}
	facts.Now = time.Now()
	facts.addLook(ctx, observer.Kafka, look, rates)
	facts.addEveryTopic(ctx, observer.Kafka, look.View)
	facts.addMirrors(ctx, e.Config, observer.Kafka, look.View)
	facts.Bootstrap, facts.ClientProperties = e.Config.Bootstrap[0], e.Config.ClientProperties
	return "", nil
}

func (e Examination) look(ctx context.Context, observer *observe.Observer) (loop.Result, RateSource, error) {
	w := loop.Watcher{Observer: observer, Rules: e.Config.Rules}
	w.Rules.Interval = doctorWatch
	if len(e.Config.LogDirs) == 0 {
		view, err := observer.LookFromAfar(ctx)
		if view.Topics == nil && err != nil && e.Config.ServerProperties != "" {
			view.Problems = []string{err.Error()}
			return loop.Result{View: view}, RatesFromSegments, nil
		}
		return w.Judge(view), RatesFromSegments, err
	}
	view, err := w.Look(ctx, loop.DueGroups)
	if err != nil {
		return loop.Result{}, RatesFromSegments, err
	}
	first := w.Judge(view)
	if len(first.Report.Topics) == 0 || view.Topics == nil {
		return first, RatesFromSegments, nil
	}
	if report, _ := query.AskDaemon(ctx, e.Query); report != nil && report.Agent.Cycles > 1 {
		first.Report = *report
		return first, RatesFromDaemon, nil
	}
	_ = observer.Clock.Sleep(ctx, doctorWatch) // the look returns the context's error
	view, err = w.Look(ctx, loop.DueGroups)
	if err != nil {
		return loop.Result{}, RatesFromSegments, err
	}
	return w.Judge(view), RatesFromWatch, nil
}
