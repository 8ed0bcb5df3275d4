package kafkatest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Issuer is an OAuth token endpoint on loopback, with the name "test". A
// token's subject is the client's id, and its audience is the scope asked for.
type Issuer struct {
	TokenURL string
	// KeysURL names a file with its public key.
	KeysURL string
}

// StartIssuer starts one that takes any client id with that secret, and lasts until the test ends.
func StartIssuer(t testing.TB, secret string) Issuer {
	t.Helper()
	encode := base64.RawURLEncoding.EncodeToString
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	keys := filepath.Join(t.TempDir(), "jwks.json")
	if err := os.WriteFile(keys, fmt.Appendf(nil, `{"keys":[{"kty":"RSA","kid":"k1","n":%q,"e":"AQAB"}]}`, encode(key.N.Bytes())), 0o600); err != nil {
		t.Fatal(err)
	}
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, given, _ := r.BasicAuth()
		if given != secret || r.PostFormValue("grant_type") != "client_credentials" {
			// Real ones can be this careless.
			http.Error(w, fmt.Sprintf(`{"error":"invalid_client","error_description":%q}`, given), http.StatusUnauthorized)
			return
		}
		now := time.Now().Unix()
		claims := fmt.Appendf(nil, `{"sub":%q,"aud":%q,"iss":"test","iat":%d,"exp":%d}`, id, r.PostFormValue("scope"), now, now+3600)
		token := encode([]byte(`{"alg":"RS256","kid":"k1"}`)) + "." + encode(claims)
		digest := sha256.Sum256([]byte(token))
		signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
		if err != nil {
			t.Error(err)
		}
		fmt.Fprintf(w, `{"access_token":"%s.%s","expires_in":3600}`, token, encode(signature))
	}))
	t.Cleanup(endpoint.Close)
	return Issuer{TokenURL: endpoint.URL, KeysURL: "file://" + keys}
}
