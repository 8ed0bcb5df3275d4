package query

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/policy/report"
)

const (
	daemonTimeout  = 5 * time.Second
	maxAnswerBytes = 256 << 20
)

// SocketPath is where a daemon with a web config serves commands.
func SocketPath(cfg *config.Config) string { return filepath.Join(cfg.StateDir, "daemon.sock") }

// listenerGuard says what keeps a command from a daemon's listener.
type listenerGuard string

func (g listenerGuard) Error() string { return string(g) }

// AskDaemon returns the daemon's report if it is about the same broker or cluster under the
// same rules. Otherwise it returns nil, with a note if a daemon was passed over.
func AskDaemon(ctx context.Context, query Query) (*report.Report, []string) {
	if query.Daemon == "" {
		return nil, nil
	}
	passOver := func(why string) (*report.Report, []string) {
		return nil, []string{"the daemon at " + query.Daemon + " " + why + ", so this is a look of its own"}
	}
	report, err := getFromDaemon[report.Report](ctx, query, url.URL{Path: "/api/v1/status"})
	_, isGuarded := errors.AsType[listenerGuard](err)
	switch {
	case isGuarded:
		return passOver(err.Error())
	case err != nil || report.Agent == nil:
		return nil, nil
	case query.Config.CoversCluster() && !report.WholeCluster:
		return passOver("watches only one broker")
	case query.Config.HasNoDisk() && !isAboutSameCluster(report, query.Config):
		return passOver("watches the cluster at another address")
	case !query.Config.HasNoDisk() && (report.WholeCluster || !isAboutSameBroker(report, query.Config)):
		return passOver("watches another broker or other log dirs")
	case report.Agent.Stale:
		return passOver("is not finishing its cycles")
	case query.Config.File != "" && report.Agent.RulesFingerprint != query.Config.Rules.Fingerprint():
		if problem := report.Agent.ReloadProblem; problem != "" {
			return passOver("runs with other rules, as it refused its last reload (" + strings.ReplaceAll(problem, "\n", "; ") + ")")
		}
		return passOver("runs with other rules than this config")
	case query.ForPlan && report.Agent.Mode != "enforce" && len(report.Plan.Topics) > 0:
		return passOver("only observes")
	}
	return &report, nil
}

// isAboutSameCluster goes by the addresses, since clusters made from one image share their id.
func isAboutSameCluster(report report.Report, cfg *config.Config) bool {
	isShared := func(address string) bool { return slices.Contains(report.Agent.Bootstrap, address) }
	return slices.ContainsFunc(cfg.Bootstrap, isShared) && (cfg.ClusterID == "" || cfg.ClusterID == report.ClusterID)
}

// isAboutSameBroker does not go by the ids alone, which clusters made from one image share.
func isAboutSameBroker(report report.Report, cfg *config.Config) bool {
	if !cfg.BrokerID.IsUnknown() && report.BrokerID != cfg.BrokerID {
		return false
	}
	for _, clusterID := range []string{cfg.DiskClusterID, cfg.ClusterID} {
		if clusterID != "" && report.ClusterID != "" && clusterID != report.ClusterID {
			return false
		}
	}
	if cfg.HasNoDisk() {
		return report.BrokerID.IsUnknown()
	}
	var logDirs []string
	for _, disk := range report.Disks {
		if disk.Exact {
			logDirs = append(logDirs, disk.LogDirs...)
		}
	}
	return config.AreSameDirs(logDirs, cfg.LogDirs)
}

func askDaemonToExplain(ctx context.Context, query Query, question report.Question) (report.Explanation, error) {
	values := url.Values{"topic": {question.Topic}, "set": question.Set}
	if partition, ok := question.Partition.Get(); ok {
		values.Set("partition", strconv.FormatInt(partition, 10))
	}
	return getFromDaemon[report.Explanation](ctx, query, url.URL{Path: "/api/v1/explain", RawQuery: values.Encode()})
}

// getFromDaemon turns to the socket in state_dir if a web config guards the listener.
func getFromDaemon[T report.Report | report.Explanation | report.Savings](ctx context.Context, query Query, route url.URL) (T, error) {
	route.Scheme, route.Host = "http", query.Daemon
	answer, err := getJSON[T](ctx, "tcp", query.Daemon, route)
	guard, isGuarded := errors.AsType[listenerGuard](err)
	if !isGuarded {
		return answer, err
	}
	answer, err = getJSON[T](ctx, "unix", SocketPath(query.Config), route)
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return answer, fmt.Errorf("%w (web_config), and its socket is out of reach (%w; run this as its user, with its state_dir)", guard, cause)
	}
	return answer, err
}

func getJSON[T report.Report | report.Explanation | report.Savings](ctx context.Context, network, address string, target url.URL) (answer T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), http.NoBody)
	if err != nil {
		return answer, err
	}
	// The daemon is on this host: no proxy, and no redirect to anywhere else.
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	client := http.Client{
		Timeout: daemonTimeout, Transport: &http.Transport{DisableKeepAlives: true, DialContext: dial},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized:
		return answer, listenerGuard("wants a password")
	default:
		// This is what Go's TLS server says to plain HTTP.
		if text, _ := io.ReadAll(io.LimitReader(response.Body, 100)); bytes.Contains(text, []byte("to an HTTPS server")) {
			return answer, listenerGuard("serves only TLS")
		}
		return answer, fmt.Errorf("%s: %s", target.String(), response.Status)
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&answer)
	return answer, err
}
