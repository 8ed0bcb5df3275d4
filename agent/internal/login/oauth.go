package login

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/retaind/retaind/policy/units"
)

const (
	keyTokenURL     = "sasl.oauthbearer.token.endpoint.url"
	keyClientID     = "sasl.oauthbearer.client.credentials.client.id"
	keyClientSecret = "sasl.oauthbearer.client.credentials.client.secret"
	keyRetriever    = "sasl.oauthbearer.jwt.retriever.class"

	oauthPackage = "org.apache.kafka.common.security.oauthbearer."
)

var (
	bearerToken    = regexp.MustCompile(`^[\w.~+/-]+=*$`)
	oauthErrorCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access)_[a-z_]{1,20}$`)
)

// tokenSource is an endpoint that takes client credentials, or a file that something else keeps fresh.
type tokenSource struct {
	endpoint     *url.URL
	id, password secret
	scope        string
	tls          *tlsSettings
}

func (l *Login) readOAuth(s, options *settings, summary Summary) mechanism {
	s.oneOf(keyLoginHandler, "", oauthPackage+"OAuthBearerLoginCallbackHandler", oauthPackage+"secured.OAuthBearerLoginCallbackHandler")
	s.oneOf(keyRetriever, "", oauthPackage+"DefaultJwtRetriever", oauthPackage+"ClientCredentialsJwtRetriever", oauthPackage+"FileJwtRetriever")
	source := readTokenSource(s, options)
	subjectClaim := cmp.Or(s.get("sasl.oauthbearer.sub.claim.name"), "sub")
	var extensions string
	for _, key := range slices.Sorted(maps.Keys(options.entries)) {
		if name, ok := strings.CutPrefix(key, "extension_"); ok {
			extensions += name + "=" + options.get(key) + "\x01"
		}
	}
	return func(ctx context.Context, _ string, exchange Exchange) error {
		token, err := l.tokens.get(ctx, source)
		if err != nil {
			return err
		}
		if subject := claim[string](token, subjectClaim); subject != "" {
			l.learnPrincipal(summary, "User:"+subject)
		}
		// An answer that is not empty is a refusal, with the reason in it.
		answer, err := exchange([]byte("n,,\x01auth=Bearer " + token + "\x01" + extensions + "\x01"))
		if refused, ok := errors.AsType[RefusedError](err); ok || len(answer) > 0 {
			l.tokens.forget(ctx)
			return fmt.Errorf("the broker refused the token (%s): check its audience, issuer, expiry and signing key against the broker's sasl.oauthbearer settings",
				redact(cmp.Or(string(refused), string(answer)), token))
		}
		return err
	}
}

func readTokenSource(s, options *settings) tokenSource {
	endpoint, err := url.Parse(s.require(keyTokenURL, "OAUTHBEARER needs it, since unsecured tokens are not supported"))
	if err == nil && endpoint.Scheme == "file" {
		if _, err := readFile(endpoint.Path); err != nil {
			s.lapse(keyTokenURL, "%w", err)
		}
		return tokenSource{endpoint: endpoint}
	}
	if err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.Host == "" {
		s.fail(keyTokenURL, "write an https://, http:// or file:// URL")
	}
	either := func(key, option string) secret {
		value := cmp.Or(s.get(key), options.get(option))
		if value == "" {
			s.fail(key, "is missing or empty: set it, or %s in %s", option, keyJAAS)
		}
		if s.isTrue("sasl.oauthbearer.header.urlencode") {
			value = url.QueryEscape(value)
		}
		return hide(value)
	}
	return tokenSource{
		endpoint: endpoint, id: either(keyClientID, "clientId"), password: either(keyClientSecret, "clientSecret"),
		scope: cmp.Or(s.get("sasl.oauthbearer.scope"), options.get("scope")),
		// As in Kafka, the endpoint's TLS settings are options of the login module.
		tls: readTLS(options),
	}
}

// fetch returns a token, and for how long it is valid if that is known.
// The library's errors quote the URL and the answer, which may hold secrets, so none is passed on whole.
func (t tokenSource) fetch(ctx context.Context) (string, time.Duration, error) {
	grant := clientcredentials.Config{TokenURL: t.endpoint.String(), Scopes: strings.Fields(t.scope), AuthStyle: oauth2.AuthStyleInHeader}
	client := &http.Client{Transport: t, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return "", 0, failed.Err
	}
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", refused.Response.StatusCode, oauthErrorCode.FindString(refused.ErrorCode)))
		switch refused.Response.StatusCode {
		case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
			return "", 0, fmt.Errorf("it refused the client (%s): check the client id, the secret and the scope", status)
		}
		return "", 0, fmt.Errorf("it answered %s: check %s", status, keyTokenURL)
	}
	if err != nil || !bearerToken.MatchString(token.AccessToken) {
		return "", 0, fmt.Errorf("its answer has no access_token: check %s", keyTokenURL)
	}
	expiry := cmp.Or(token.Expiry, time.Unix(int64(claim[float64](token.AccessToken, "exp")), 0))
	return token.AccessToken, time.Until(expiry), nil
}

// RoundTrip does as Kafka where the library differs: it encodes no credentials unasked, and takes any answer for JSON.
func (t tokenSource) RoundTrip(request *http.Request) (*http.Response, error) {
	request.SetBasicAuth(t.id(), t.password())
	request.Header.Set("Accept", "application/json")
	transport := &http.Transport{TLSClientConfig: t.tls.config(t.endpoint.Hostname()), DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err == nil {
		response.Header.Set("Content-Type", "application/json")
	}
	return response, err
}

// claim reads a JWT without checking it, which is the broker's job. It returns zero for what is not there.
func claim[T string | float64](token, name string) (value T) {
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, _ := base64.RawURLEncoding.DecodeString(encoded)
	var claims map[string]json.RawMessage
	if json.Unmarshal(payload, &claims) == nil {
		_ = json.Unmarshal(claims[name], &value)
	}
	return value
}

// tokenCache lets all connections share a token. It holds the one entry, and is its lock.
type tokenCache chan cachedToken

type cachedToken struct {
	token   secret
	source  [sha256.Size]byte
	renewAt time.Time
}

func newTokenCache() tokenCache {
	cache := make(tokenCache, 1)
	cache <- cachedToken{}
	return cache
}

func (c tokenCache) get(ctx context.Context, source tokenSource) (string, error) {
	if source.endpoint.Scheme == "file" {
		data, err := readFile(source.endpoint.Path)
		if err == nil && !bearerToken.MatchString(trim(string(data))) {
			err = fmt.Errorf("%s holds no token", units.Text(source.endpoint.Path))
		}
		return trim(string(data)), err
	}
	var cached cachedToken
	select {
	case cached = <-c:
		defer func() { c <- cached }()
	case <-ctx.Done():
		return "", fmt.Errorf("the token endpoint at %s has not answered", source.endpoint.Host)
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", []string{source.endpoint.String(), source.id(), source.password(), source.scope}))
	if cached.source != digest || !time.Now().Before(cached.renewAt) {
		token, lifetime, err := source.fetch(ctx)
		if ctx.Err() != nil {
			return "", fmt.Errorf("the token endpoint at %s has not answered", source.endpoint.Host)
		} else if err != nil {
			return "", fmt.Errorf("no token from the endpoint at %s: %w", source.endpoint.Host, err)
		}
		cached = cachedToken{hide(token), digest, time.Now().Add(max(lifetime, 0) / 5 * 4)}
	}
	return cached.token(), nil
}

func (c tokenCache) forget(ctx context.Context) {
	select {
	case <-c:
		c <- cachedToken{}
	case <-ctx.Done():
	}
}
