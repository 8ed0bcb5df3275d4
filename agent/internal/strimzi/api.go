// Package strimzi reads, pauses and resumes the KafkaTopics of Strimzi's topic operator.
package strimzi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

const (
	podCredentialsDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	maxAnswerBytes    = 64 << 20
	maxRefusalBytes   = 4 << 10
)

// ErrChanged means that the KafkaTopic has changed since it was read, and was left alone.
var ErrChanged = errors.New("the KafkaTopic has just changed")

var errNotFound = errors.New("not found")

// API is a Kubernetes API server. The zero value is that of the pod, with its service account.
type API struct {
	URL string
	// CredentialsDir has the files token and ca.crt.
	CredentialsDir string
}

func (a API) url() (string, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	switch {
	case a.URL != "":
		return a.URL, nil
	case host == "" || port == "":
		return "", errors.New("this is no pod, and strimzi.api_server is not set")
	}
	return "https://" + net.JoinHostPort(host, port), nil
}

// login reads the files each time, since the kubelet replaces the token before it expires.
func (a API) login() (client *http.Client, token string, err error) {
	dir := cmp.Or(a.CredentialsDir, podCredentialsDir)
	tokenText, tokenErr := os.ReadFile(filepath.Join(dir, "token"))
	authority, authorityErr := os.ReadFile(filepath.Join(dir, "ca.crt"))
	if err := cmp.Or(tokenErr, authorityErr); err != nil {
		return nil, "", fmt.Errorf("no service account: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(withoutBOM(authority)) {
		return nil, "", fmt.Errorf("%s has no certificate in PEM", filepath.Join(dir, "ca.crt"))
	}
	client = &http.Client{
		Transport:     &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return client, strings.TrimSpace(string(withoutBOM(tokenText))), nil
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }

// call is a GET, or with a patch a PATCH.
func call[T page | resource](ctx context.Context, api API, path string, patch []byte) (answer T, err error) {
	base, err := api.url()
	if err != nil {
		return answer, err
	}
	client, token, err := api.login()
	if err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+path, bytes.NewReader(patch))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("User-Agent", "retaind") // Kubernetes takes it for the field manager
	if patch != nil {
		request.Method = http.MethodPatch
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := client.Do(request)
	if err != nil {
		return answer, fmt.Errorf("the API server %s did not answer: %w", base, cmp.Or(errors.Unwrap(err), err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return answer, refusal(response)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&answer); err != nil {
		return answer, fmt.Errorf("the answer of the API server %s cannot be read: %w", base, err)
	}
	return answer, nil
}

func refusal(response *http.Response) error {
	var status struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(&status) // a proxy's refusal has none
	said := strings.TrimSuffix(response.Status+": "+status.Message, ": ")
	switch response.StatusCode {
	case http.StatusNotFound:
		return errNotFound
	case http.StatusConflict:
		return ErrChanged
	case http.StatusForbidden:
		return fmt.Errorf("the API server says %s; allow get, list and patch on kafkatopics", said)
	}
	return fmt.Errorf("the API server says %s", said)
}
