package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"time"

	"github.com/retaind/retaind/agent/internal/webclient"
	"github.com/retaind/retaind/disk/properties"
	"github.com/retaind/retaind/policy/units"
)

// document is a file or an answer. modifiedAt is zero if a server does not say.
type document struct {
	text       []byte
	modifiedAt time.Time
}

// statusError is an HTTP status other than 200.
type statusError int

func (status statusError) Error() string {
	message := fmt.Sprintf("the server answered %d %s", int(status), http.StatusText(int(status)))
	if status/100 == 3 {
		message += "; redirects are not followed, so configure the final URL"
	}
	return message
}

func readFile(path string) (document, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return document{}, err
	case !info.Mode().IsRegular():
		return document{}, errors.New("it is not a regular file")
	case info.Size() > MaxAnswerBytes:
		return document{}, errTooLarge
	}
	text, err := properties.ReadPast(path, MaxAnswerBytes)
	if len(text) > MaxAnswerBytes {
		err = errTooLarge
	}
	return document{text, info.ModTime()}, err
}

// inFile names the path once.
func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%s: %w", units.Text(path), err)
}

func get(ctx context.Context, client *http.Client, url string) (document, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return document{}, errors.New("the URL is not valid")
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "retaind")
	request.Header.Set("Cache-Control", "no-cache")
	response, err := client.Do(request)
	if err != nil {
		return document{}, errors.New(webclient.Cause(err))
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode != http.StatusOK:
		return document{}, statusError(response.StatusCode)
	case response.ContentLength > MaxAnswerBytes:
		return document{}, errTooLarge
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, MaxAnswerBytes+1))
	switch {
	case err != nil:
		return document{}, errors.New(webclient.Cause(err))
	case len(text) > MaxAnswerBytes:
		return document{}, errTooLarge
	}
	modifiedAt, _ := http.ParseTime(response.Header.Get("Last-Modified")) // zero without the header
	return document{text, modifiedAt}, nil
}
