//go:build realkafka && kubernetes

package e2e

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/retaind/retaind/agent/internal/kafkatest"
)

var kubernetesBin = flag.String("kubernetes-bin", "", "the folder with etcd, kube-apiserver and helm")

// apiServer is a real kube-apiserver on loopback, with no nodes.
type apiServer struct {
	t               *testing.T
	dir, url, token string
	client          *http.Client
}

func startAPIServer(t *testing.T) apiServer {
	t.Helper()
	if *kubernetesBin == "" {
		t.Fatal("run this with `make test-kubernetes`")
	}
	port := unusedPort(t)
	s := apiServer{t: t, dir: t.TempDir(), url: "https://127.0.0.1:" + port, token: rand.Text()}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	s.check(err)
	keyFile := s.write("accounts.key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	clients, peers := "http://127.0.0.1:"+unusedPort(t), "http://127.0.0.1:"+unusedPort(t)
	s.launch("etcd", "--data-dir="+filepath.Join(s.dir, "etcd"), "--initial-cluster=default="+peers,
		"--listen-client-urls="+clients, "--advertise-client-urls="+clients, "--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers)
	s.launch("kube-apiserver", "--etcd-servers="+clients, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port,
		"--cert-dir="+s.dir, "--token-auth-file="+s.write("tokens", s.token+",admin,1,system:masters\n"), "--authorization-mode=RBAC",
		"--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile, "--service-account-issuer=test",
		"--service-cluster-ip-range=10.0.0.0/24", "--endpoint-reconciler-type=none", "--disable-admission-plugins=ServiceAccount")
	kafkatest.Eventually(t, 3*time.Minute, func() error {
		authority, _ := os.ReadFile(s.authorityFile())
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(authority)
		s.client = &http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
		_, err := s.try(http.MethodGet, "/readyz", "")
		return err
	})
	for _, manifest := range s.manifestsIn(s.read("testdata/crds.yaml")) {
		s.do(http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", manifest.text)
	}
	for _, kind := range []string{"kafka.strimzi.io/v1/kafkatopics", "monitoring.coreos.com/v1/servicemonitors", "monitoring.coreos.com/v1/prometheusrules"} {
		kafkatest.Eventually(t, patience, func() error { _, err := s.try(http.MethodGet, "/apis/"+kind, ""); return err })
	}
	return s
}

func unusedPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// in returns the same server for use in a subtest.
func (s apiServer) in(t *testing.T) apiServer {
	s.t = t
	return s
}

func (s apiServer) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s apiServer) authorityFile() string { return filepath.Join(s.dir, "apiserver.crt") }

func (s apiServer) read(path string) string {
	s.t.Helper()
	text, err := os.ReadFile(path)
	s.check(err)
	return string(text)
}

// write puts the file in a new folder.
func (s apiServer) write(name, text string) (path string) {
	path = filepath.Join(s.t.TempDir(), name)
	s.check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s apiServer) launch(program string, arguments ...string) {
	var log bytes.Buffer
	process := exec.Command(filepath.Join(*kubernetesBin, program), arguments...)
	process.Stdout, process.Stderr, process.SysProcAttr, process.Env = &log, &log, dieWithParent(), []string{}
	s.check(process.Start())
	s.t.Cleanup(func() {
		_ = process.Process.Kill() // it may have ended already
		if _ = process.Wait(); s.t.Failed() {
			s.t.Logf("the end of the log of %s:\n%s", program, log.Bytes()[max(0, log.Len()-1000):])
		}
	})
}

func (s apiServer) try(method, path, body string) ([]byte, error) {
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	s.check(err)
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/yaml")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if warning := response.Header.Get("Warning"); err == nil && (response.StatusCode >= http.StatusMultipleChoices || warning != "") {
		err = fmt.Errorf("%s %s: %s %s %s", method, path, response.Status, warning, answer)
	}
	return answer, err
}

func (s apiServer) do(method, path, body string) []byte {
	s.t.Helper()
	answer, err := s.try(method, path, body)
	s.check(err)
	return answer
}

func answerOf[T any](s apiServer, method, path, body string) (answer T) {
	s.t.Helper()
	s.check(json.Unmarshal(s.do(method, path, body), &answer))
	return answer
}

// addNamespace makes one that refuses pods which are not "restricted".
func (s apiServer) addNamespace(name string) {
	s.t.Helper()
	s.do(http.MethodPost, "/api/v1/namespaces", "metadata: {name: "+name+", labels: {pod-security.kubernetes.io/enforce: restricted}}")
}

type manifest struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct{ Namespace string }
	Data       map[string]string
	Spec       yaml.Node
	text       string
}

func (s apiServer) manifestsIn(text string) (manifests []manifest) {
	s.t.Helper()
	for document := range strings.SplitSeq(text, "\n---\n") {
		parsed := manifest{text: document}
		if s.check(yaml.Unmarshal([]byte(document), &parsed)); parsed.Kind != "" {
			manifests = append(manifests, parsed)
		}
	}
	return manifests
}

// validate returns a warning as an error too.
func (s apiServer) validate(namespace, text string) error {
	var failures []error
	for _, manifest := range s.manifestsIn(text) {
		root := "/api/"
		if strings.Contains(manifest.APIVersion, "/") {
			root = "/apis/"
		}
		plural := strings.Replace(strings.ToLower(manifest.Kind)+"s", "policys", "policies", 1)
		in := cmp.Or(manifest.Metadata.Namespace, namespace)
		_, err := s.try(http.MethodPost, root+manifest.APIVersion+"/namespaces/"+in+"/"+plural+"?dryRun=All&fieldValidation=Strict", manifest.text)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// helm knows no cluster but this one. Later values replace earlier ones.
func (s apiServer) helm(namespace string, arguments []string, values ...string) (string, error) {
	kubeconfig := s.write("kubeconfig", fmt.Sprintf(`current-context: test
contexts: [{name: test, context: {cluster: test, user: admin}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: admin, user: {token: %q}}]
`, s.url, s.authorityFile(), s.token))
	arguments = append(arguments, "../../../deploy/helm", "--namespace", namespace, "--kubeconfig", kubeconfig)
	for _, text := range values {
		arguments = append(arguments, "--values", s.write("values.yaml", text))
	}
	var stderr bytes.Buffer
	command := exec.CommandContext(s.t.Context(), filepath.Join(*kubernetesBin, "helm"), arguments...)
	command.Env, command.Stderr = []string{"HOME=" + s.t.TempDir()}, &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w\n%s", arguments[0], err, &stderr)
	}
	return string(output), nil
}
