package login

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	password   = "hunter2"
	plainClass = "org.apache.kafka.common.security.plain.PlainLoginModule"
	plainStart = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.jaas.config=" + plainClass
	plainLogin = plainStart + ` required username="alice" password="` + password + "\";\n"
)

func save(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, text string) (*Login, error) {
	t.Helper()
	return Load(save(t, filepath.Join(t.TempDir(), "client.properties"), text))
}

func mustLoad(t *testing.T, text string) *Login {
	t.Helper()
	l, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// logIn returns the last message to a broker that answers with refusal.
func logIn(t *testing.T, l *Login, refusal error) (sent string, err error) {
	t.Helper()
	credentials, err := l.Credentials()
	if err != nil {
		return "", err
	}
	err = credentials.LogIn(t.Context(), "broker", func(message []byte) ([]byte, error) {
		sent = string(message)
		return nil, refusal
	})
	return sent, err
}

func wantProblem(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), password) {
		t.Errorf("got %v, want %q and no password", err, phrase)
	}
}

func TestJAASIsReadAsJavaReadsIt(t *testing.T) {
	for options, want := range map[string]string{
		` required username=alice password=a-b_c$;`:                         "a-b_c$",
		` REQUIRED username = 'alice' /* why */ password = ' a;b=c ' ;`:     " a;b=c ",
		" required \\\n  username=\"alice\" \\\n  password=\"a//b\"; // so": "a//b",
		` required username="alice" password="a\\"b\\\\c\\101\\t";`:         "a\"b\\cA\t",
		` required username="alice" password="caf\u00e9";`:                  "café",
	} {
		if sent, err := logIn(t, mustLoad(t, plainStart+options), nil); err != nil || sent != "\x00alice\x00"+want {
			t.Errorf("%s: sent %q, %v", options, sent, err)
		}
	}
}

func TestMistakesNameLineAndKeyButNoValue(t *testing.T) {
	const providers = "config.providers=p\nconfig.providers.p.class=" + providerPackage
	dir := t.TempDir()
	secrets := save(t, filepath.Join(dir, "secrets"), "key="+password)
	provided := func(placeholder string) string {
		return strings.Replace(plainLogin, password, placeholder, 1) + providers
	}
	t.Setenv("RETAIND_TEST_SECRET", password)
	for _, test := range [][2]string{
		{"security.protocol=" + password, ":1: security.protocol: the value is not supported"},
		{"sasl.mechanism=PLAIN", "security.protocol: is missing"},
		{"\xef\xbb\xbf" + plainLogin, "byte order mark"},
		{"s\x00e\x00c\x00", "UTF-16"},
		{"SECURITY.PROTOCOL=SSL", ":1: letter case"},
		{"security.protocol\u00a0=SSL", "no-break space hides security.protocol"},
		{plainLogin + "sasl.mechanism=SCRAM-SHA-512", "needs the class ScramLoginModule"},
		{strings.Replace(plainLogin, "sasl.mechanism=PLAIN\n", "", 1), "sasl.mechanism is missing, and its default, GSSAPI,"},
		{plainLogin + "sasl.password=" + password, ":4: sasl.password: this is librdkafka's key"},
		{plainLogin + "sasl.client.callback.handler.class=a.B", "cannot run Java classes"},
		{plainStart + " required\nusername=alice password=" + password + ";", ":3: sasl.jaas.config: it does not end in a semicolon"},
		{plainStart + ` required username=alice password="` + password + ";", "a quote is not closed"},
		{plainStart + " required username=alice " + password + ";", "option 2 is not"},
		{plainStart + " required username=alice;", "password: is missing"},
		{plainLogin + "ssl.truststore.location=/" + password, "does not exist"},
		{plainLogin + "ssl.truststore.location=" + dir, "not a regular file"},
		{plainLogin + "ssl.truststore.location=" + secrets, "not PEM, JKS or PKCS12"},
		{plainLogin + "ssl.truststore.location=" + save(t, filepath.Join(dir, "huge"), strings.Repeat("x", maxFileBytes+1)), "larger than the limit"},
		{plainLogin + "ssl.keystore.key=-----BEGIN PRIVATE KEY-----\n" + password, "in a backslash"},
		{plainLogin + "ssl.enabled.protocols=TLSv1.1", "only TLSv1.2 and TLSv1.3"},
		{provided("${other:a:b}") + "FileConfigProvider", "does not list that provider"},
		{provided("${p:"+secrets+":absent}") + "FileConfigProvider", "no such key"},
		{provided("${p:"+secrets+":key}") + "FileConfigProvider\nconfig.providers.p.param.allowed.paths=" + dir + "/sub", "outside"},
		{provided("${p:"+dir+"/sub:../secrets}") + "DirectoryConfigProvider", "no directory in FILE"},
		{provided("${p:RETAIND_TEST_UNSET}") + "EnvVarConfigProvider", "not set"},
		{provided("${p:RETAIND_TEST_SECRET}") + "EnvVarConfigProvider\nconfig.providers.p.param.allowlist.pattern=RETAIND", "does not match"},
	} {
		_, err := load(t, test[0])
		wantProblem(t, err, test[1])
	}
}

func TestWarnings(t *testing.T) {
	for line, want := range map[string]string{
		"ssl.endpoint.identification.algorithm=": "can pose as the broker",
		"security.protocol=SASL_PLAINTEXT":       "shows its secret to the network",
		"security.protocol=SSL":                  "sasl.jaas.config: has no effect",
		"ssl." + password + "=x":                 ":4: this key is not known",
	} {
		if got := strings.Join(mustLoad(t, plainLogin+line).Warnings(), "\n"); !strings.Contains(got, want) || strings.Contains(got, password) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestNothingPrintsThePassword(t *testing.T) {
	l := mustLoad(t, plainLogin)
	credentials, err := l.Credentials()
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := json.Marshal(credentials)
	if text := fmt.Sprintf("%[1]v %+[1]v %#[1]v %+[2]v %#[2]v %[3]s", l, credentials, encoded); err != nil || strings.Contains(text, password) {
		t.Errorf("%s, %v", text, err)
	}
	_, err = logIn(t, l, RefusedError("no alice with "+password))
	wantProblem(t, err, "no alice with [hidden]")
}

func TestRewrittenFileCannotTurnOffTLS(t *testing.T) {
	l := mustLoad(t, plainLogin)
	save(t, l.path, "")
	_, err := l.Credentials()
	wantProblem(t, err, "from SASL_SSL to PLAINTEXT")
}

func TestTokenInAFileIsReadForEachLogin(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	l := mustLoad(t, "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n"+keyTokenURL+"=file://"+path+
		"\nsasl.jaas.config=a.OAuthBearerLoginModule required extension_pool=blue;")
	_, err := logIn(t, l, nil)
	wantProblem(t, err, "does not exist")
	for _, token := range []string{"first", password} {
		save(t, path, token+"\n")
		if sent, err := logIn(t, l, nil); err != nil || sent != "n,,\x01auth=Bearer "+token+"\x01pool=blue\x01\x01" {
			t.Errorf("sent %q, %v", sent, err)
		}
	}
	_, err = logIn(t, l, RefusedError("bad token "+password))
	wantProblem(t, err, "the broker refused the token")
}

func TestDamagedStoresAreRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	starts := []string{"\xfe\xed\xfe\xed\x00\x00\x00\x02\x00\x00\x00\x01\x00\x00\x00\x02\x00\x01a", "\x30\x82\x00\x20\x02\x01\x03", "\x30"}
	for range 300 {
		data := []byte(starts[random.IntN(len(starts))])
		for range random.IntN(64) {
			data = append(data, byte(random.IntN(3)*random.IntN(128)))
		}
		if found, err := openStore(data, passwords{hide(password), hide(""), true}); err == nil {
			t.Errorf("%x opens as %+v", data, found)
		}
	}
}
