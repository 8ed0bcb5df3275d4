//go:build realkafka

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/retaind/retaind/agent/internal/kafkatest"
	"github.com/retaind/retaind/policy/report"
)

func (d *daemon) wantRoute(route string, want int) {
	d.t.Helper()
	d.eventually(func() error {
		if status, body := d.get(route); status != want {
			return fmt.Errorf("%s: %d %s, want %d", route, status, body, want)
		}
		return nil
	})
}

func TestOutageMakesReadersUnknown(t *testing.T) {
	t.Parallel()
	broker := startLazyBroker(t, nil)
	d := startDaemon(t, broker, agentConfig{enforce: true, rules: guardRule})
	admin, idle := newTopic(t, broker, nil)
	admin.Commit(idle, idle, 0, 0)
	l := newLaggard(t, broker, nil)
	l.fallBehind()
	l.awaitHold(d, l.held())

	seesAll := func() {
		t.Helper()
		d.awaitReader(idle, idle, 0, report.StateSafe)
		d.awaitReader(l.name, l.name, laggardCommit, report.StateHeld)
		d.wantRoute("/-/ready", http.StatusOK)
	}
	seesNothing := func() {
		t.Helper()
		d.awaitReader(idle, idle, 0, report.StateUnknown)
		_, report := d.awaitReader(l.name, l.name, laggardCommit, report.StateUnknown)
		if report.Complete || len(report.Unknown) == 0 || len(report.Holds) != 1 {
			t.Errorf("%s, want an incomplete report that says why, with the hold in it", asJSON(report))
		}
		d.wantRoute("/-/ready", http.StatusServiceUnavailable)
		if got := d.metric(`retaind_readers{state="safe"}`); got != "0" {
			t.Errorf("%q readers are safe in the metrics, want 0", got)
		}
	}
	seesAll()

	broker.Pause(t)
	seesNothing()
	broker.Resume(t)
	seesAll()

	broker.Kill(t)
	seesNothing()
	d.wantRoute("/-/healthy", http.StatusOK)
	d.awaitIncident(report.IncidentBlind, "")
	d.ask("status").exits(1).says(idle, "unknown")
	alone := decode[report.Report](d.ask("status", "--no-daemon", "-o", "json").exits(1))
	if alone.Complete || slices.ContainsFunc(alone.Readers, func(reader report.Reader) bool { return reader.State != report.StateUnknown }) {
		t.Errorf("without the daemon: %s, want an incomplete report and only unknown readers", asJSON(alone))
	}
	broker.Restart(t)
	seesAll()

	l.admin = broker.Cluster.Client(t)
	if releases := d.history("release", l.name); len(releases) > 0 {
		t.Errorf("the outage caused the releases %+v", releases)
	}
	l.catchUp()
	l.awaitRelease(d)
	if report := d.fresh(); len(report.Incidents)+len(report.Losses) > 0 {
		t.Errorf("the outage left the incidents %+v and the losses %s", report.Incidents, asJSON(report.Losses))
	}

	// A request that hangs must not hold up a stop.
	broker.Pause(t)
	time.Sleep(time.Second)
	began := time.Now()
	d.stop()
	if took := time.Since(began); took > 4*time.Second {
		t.Errorf("the stop took %s, as long as a request's timeout", took)
	}
}

func TestDaemonWaitsForItsBroker(t *testing.T) {
	t.Parallel()
	broker := startLazyBroker(t, nil)
	l := newLaggard(t, broker, nil)
	l.fallBehind()
	broker.Kill(t)
	d := startDaemon(t, broker, agentConfig{enforce: true, rules: guardRule})
	d.awaitIncident(report.IncidentCannotAct, "")
	broker.Restart(t)
	l.admin = broker.Cluster.Client(t)
	l.awaitHold(d, l.held())
}

// A broker deletes what has fallen due 30 s after it starts, so the hold cannot wait for the next interval.
func TestHoldIsTakenAsSoonAsTheClusterIsBack(t *testing.T) {
	t.Parallel()
	broker := startLazyBroker(t, nil)
	l := newLaggard(t, broker, nil)
	l.fallBehind()
	broker.Kill(t)
	startDaemon(t, broker, agentConfig{enforce: true, interval: 10 * time.Minute, actBefore: time.Hour, rules: guardRule})
	broker.Restart(t)
	admin := broker.Cluster.Client(t)
	kafkatest.Eventually(t, patience, func() error {
		got := admin.Overrides(l.name)
		return unless(got["retention.ms"] == ceilings["retention.ms"], "the overrides are %v, want a hold's", got)
	})
}

func TestWrongClusterIsRefused(t *testing.T) {
	t.Parallel()
	const wrongID = "AAAAAAAAAAAAAAAAAAAAAQ"
	broker := sharedBroker(t, kafkatest.Kafka4)
	path := agentConfig{enforce: true, clusterID: wrongID, rules: guardRule}.write(t, broker)
	retaind(t, "run", "--config", path).exits(2).says("kafka.cluster_id", wrongID, broker.Cluster.ID)
	retaind(t, "status", "--config", path, "--no-daemon").exits(2).says("kafka.cluster_id")
	if slices.Contains(broker.Cluster.Client(t).Topics(), "_retaind") {
		t.Error("it created its ledger on the wrong cluster")
	}

	other := sharedBroker(t, kafkatest.Kafka3)
	retaind(t, "status", "--server-properties", broker.PropertiesPath, "--bootstrap", other.Address, "--no-daemon").
		exits(2).says("the log dirs belong to cluster", other.Cluster.ID)
}
