package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/webclient"
	"github.com/retaind/retaind/policy/units"
)

// positions is a file or a URL that somebody keeps up to date.
type positions struct {
	config.Reader
	client *http.Client
}

func newPositions(reader config.Reader) positions { return positions{reader, webclient.New()} }

func (p positions) Close() { p.client.CloseIdleConnections() }

func (p positions) Read(ctx context.Context) (Reading, error) {
	if p.URL == "" {
		reading, err := p.judge(readFile(p.Path))
		return reading, inFile(p.Path, err)
	}
	reading, err := p.judge(get(ctx, p.client, p.URL))
	if err != nil {
		err = fmt.Errorf("its URL: %w", err)
	}
	return reading, err
}

func (p positions) judge(found document, err error) (Reading, error) {
	if err != nil {
		return Reading{}, err
	}
	offsets, err := parsePositions(found.text)
	switch {
	case err != nil || p.StaleAfter == 0:
	case found.modifiedAt.IsZero():
		err = errors.New("the answer has no Last-Modified, which stale_after needs")
	case time.Since(found.modifiedAt) > p.StaleAfter:
		err = fmt.Errorf("it is stale: it was written at %s, and stale_after is %s", units.Moment(found.modifiedAt), units.ExactDuration(p.StaleAfter))
	}
	return Reading{Offsets: offsets}, err
}

func parsePositions(text []byte) (Offsets, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, errors.New("it is not text: save it as UTF-8")
	}
	offsets, err := parseOffsets(text)
	if err = cmp.Or(err, checkCount(offsets)); err != nil {
		return nil, err
	}
	return offsets, nil
}
