package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/retaind/retaind/policy"
)

const (
	daemonTimeout  = 5 * time.Second
	maxAnswerBytes = 256 << 20
)

// listenerGuard says what keeps a command from a daemon's listener. Commands have
// no way past one: the web config holds only hashes of the passwords.
type listenerGuard string

func (g listenerGuard) Error() string { return "the listener " + string(g) }

// askDaemon returns the daemon's report if it is about the same broker under the
// same rules. Otherwise it returns nil, with a note if a daemon was passed over.
func askDaemon(ctx context.Context, query Query) (*policy.Report, []string) {
	if query.Daemon == "" {
		return nil, nil
	}
	report, err := getJSON[policy.Report](ctx, url.URL{Host: query.Daemon, Path: "/api/v1/status"})
	if guard, ok := errors.AsType[listenerGuard](err); ok {
		return nil, []string{"the daemon at " + query.Daemon + " " + string(guard) + " (web_config), so this is a look of its own"}
	}
	if err != nil || report.Agent == nil || !isAboutSameBroker(report, query.Config) {
		return nil, nil
	}
	switch {
	case report.Agent.Stale:
		return nil, []string{"the daemon at " + query.Daemon + " is not finishing its cycles, so this is a look of its own"}
	case query.Config.File != "" && report.Agent.RulesFingerprint != query.Config.Rules.Fingerprint():
		return nil, []string{"the daemon at " + query.Daemon + " runs with other rules than this config, so this is a look of its own"}
	}
	return &report, nil
}

func isAboutSameBroker(report policy.Report, cfg *Config) bool {
	if id, ok := cfg.BrokerID.Get(); ok && cfg.DiskClusterID != "" {
		return report.ClusterID == cfg.DiskClusterID && report.BrokerID == policy.Known(id)
	}
	var logDirs []string
	for _, disk := range report.Disks {
		logDirs = append(logDirs, disk.LogDirs...)
	}
	return slices.Equal(slices.Sorted(slices.Values(logDirs)), slices.Sorted(slices.Values(cfg.LogDirs)))
}

func askDaemonToExplain(ctx context.Context, address string, question policy.Question) (policy.Explanation, error) {
	values := url.Values{"topic": {question.Topic}, "set": question.Set}
	if partition, ok := question.Partition.Get(); ok {
		values.Set("partition", strconv.FormatInt(partition, 10))
	}
	return getJSON[policy.Explanation](ctx, url.URL{Host: address, Path: "/api/v1/explain", RawQuery: values.Encode()})
}

func getJSON[T policy.Report | policy.Explanation](ctx context.Context, target url.URL) (answer T, err error) {
	target.Scheme = "http"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), http.NoBody)
	if err != nil {
		return answer, err
	}
	// The daemon is on this host: no proxy, and no redirect to anywhere else.
	client := http.Client{
		Timeout: daemonTimeout, Transport: &http.Transport{DisableKeepAlives: true},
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
