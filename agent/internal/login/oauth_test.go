package login

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// oauthLogin has a secret that URL encoding would change, and another in the endpoint's URL.
func oauthLogin(t *testing.T, answer http.HandlerFunc, more string) (l *Login, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		answer(w, r)
	}))
	t.Cleanup(endpoint.Close)
	return mustLoad(t, "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n"+keyTokenURL+"="+endpoint.URL+"/?key="+password+"\n"+
		keyClientID+"=app\n"+keyClientSecret+"="+password+"+/\nsasl.oauthbearer.scope=a b\n"+more), requests
}

func TestTheSecretIsEncodedOnlyIfKafkaWouldEncodeIt(t *testing.T) {
	for setting, want := range map[string]string{"": "+/", "sasl.oauthbearer.header.urlencode=true": "%2B%2F"} {
		l, _ := oauthLogin(t, func(w http.ResponseWriter, r *http.Request) {
			if id, secret, _ := r.BasicAuth(); id != "app" || secret != password+want || r.PostFormValue("scope") != "a b" {
				t.Errorf("with %q: got %s, %s and %v", setting, id, secret, r.PostForm)
			}
			fmt.Fprint(w, `{"access_token":"t"}`)
		}, setting)
		if sent, err := logIn(t, l, nil); err != nil || !strings.Contains(sent, "Bearer t\x01") {
			t.Errorf("sent %q, %v", sent, err)
		}
	}
}

func TestATokenIsSharedUntilItIsOldOrRefused(t *testing.T) {
	claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(time.Hour).Unix()))
	for body, want := range map[string]int32{
		`{"access_token":"t","expires_in":3600}`:   2,
		`{"access_token":"t","expires_in":"3600"}`: 2,
		`{"access_token":"h.` + claims + `.s"}`:    2,
		`{"access_token":"t"}`:                     3,
	} {
		l, requests := oauthLogin(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }, "")
		for _, refusal := range []error{nil, RefusedError("expired"), nil} {
			if _, err := logIn(t, l, refusal); (err == nil) != (refusal == nil) {
				t.Errorf("%s: %v", body, err)
			}
		}
		if requests.Load() != want {
			t.Errorf("%s: asked %d times, want %d", body, requests.Load(), want)
		}
	}
}

func TestAFailedRequestForATokenShowsNoSecret(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"refused the client (HTTP 401 invalid_client)": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":"invalid_client","error_description":"`+password+`"}`, http.StatusUnauthorized)
		},
		"HTTP 500": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":"`+password+`"}`, http.StatusInternalServerError)
		},
		"HTTP 307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/again", http.StatusTemporaryRedirect)
		},
		"has no access_token": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, password) },
		"EOF":                 func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		l, requests := oauthLogin(t, answer, "")
		_, err := logIn(t, l, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), password) || requests.Load() != 1 {
			t.Errorf("want %q, got %v after %d requests", want, err, requests.Load())
		}
	}
}
