package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/webclient"
	"github.com/retaind/retaind/policy/units"
)

// connect asks a Connect worker about a MirrorSourceConnector.
type connect struct {
	config.Reader
	client *http.Client
}

func newConnect(reader config.Reader) connect { return connect{reader, webclient.New()} }

func (c connect) Close() { c.client.CloseIdleConnections() }

func (c connect) Read(ctx context.Context) (Reading, error) {
	// This comes first, as a task saves its offsets while it stops.
	trails := trailsIf(c.mayBeRunning(ctx))
	answer, err := c.get(ctx, "offsets")
	var offsets Offsets
	if err == nil {
		offsets, err = parseConnectOffsets(answer.text, c.SourceAlias)
	}
	if errors.Is(err, statusError(http.StatusNotFound)) {
		err = fmt.Errorf("%w: check the connector's name, and that Connect is 3.5 or later", err)
	}
	if err != nil {
		return Reading{}, fmt.Errorf("the offsets of the connector %s: %w", units.Text(c.Connector), err)
	}
	return Reading{offsets, trails}, nil
}

func (c connect) get(ctx context.Context, what string) (document, error) {
	base, err := url.Parse(c.URL)
	if err != nil {
		return document{}, errors.New("the URL is not valid")
	}
	return get(ctx, c.client, base.JoinPath("connectors", url.PathEscape(c.Connector), what).String())
}

func (c connect) mayBeRunning(ctx context.Context) bool {
	type task struct {
		State string `json:"state"`
	}
	var status struct {
		Tasks []task `json:"tasks"`
	}
	answer, err := c.get(ctx, "status")
	if err != nil {
		// Connect has no status for a connector that has not started.
		return !errors.Is(err, statusError(http.StatusNotFound))
	}
	// A task that is paused has yet to save what it copied last.
	return json.Unmarshal(answer.text, &status) != nil || slices.ContainsFunc(status.Tasks, func(t task) bool { return t.State != "FAILED" })
}

// parseConnectOffsets takes those of one source cluster. Without an alias there must be only one.
func parseConnectOffsets(text []byte, alias string) (Offsets, error) {
	var answer struct {
		Offsets []struct {
			Partition mirrorPartition `json:"partition"`
			Offset    *mirrorOffset   `json:"offset"`
		} `json:"offsets"`
	}
	if json.Unmarshal(text, &answer) != nil || answer.Offsets == nil {
		return nil, errors.New("the answer is not a list of offsets, as Connect gives")
	}
	offsets := Offsets{}
	for _, entry := range answer.Offsets {
		switch cluster := entry.Partition.Cluster; {
		case !entry.Partition.isWhole():
			return nil, errors.New("they are not a MirrorSourceConnector's; a sink connector is a consumer group, and needs no entry under readers")
		case alias == "" && cluster != answer.Offsets[0].Partition.Cluster:
			return nil, errors.New("they are of several source clusters: set source_alias")
		case entry.Offset == nil || (alias != "" && cluster != alias):
			continue
		}
		next, err := entry.Offset.next()
		if err != nil {
			return nil, err
		}
		keepLowest(offsets, entry.Partition.key(), next)
	}
	if err := checkCount(offsets); err != nil {
		return nil, err
	}
	return offsets, nil
}
