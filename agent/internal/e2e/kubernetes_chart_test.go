//go:build realkafka && kubernetes

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// The subtests share one API server.
func TestKubernetes(t *testing.T) {
	t.Parallel()
	s := startAPIServer(t)
	s.addNamespace("kafka")
	s.addNamespace("guards")
	for name, test := range map[string]func(apiServer){
		"chart":        chartIsAccepted,
		"bad values":   chartRefusesBadValues,
		"restart":      onlySomeKeysReplaceThePod,
		"sidecar":      sidecarIsAccepted,
		"hold with":    holdOutlivesTheOperator,
		"hold without": operatorUndoesTheHold,
		"shed":         shedNeedsNoAPIServer,
	} {
		t.Run(name, func(t *testing.T) { test(s.in(t)) })
	}
}

// guideBlock returns the block of YAML in the guide that starts with a line.
func guideBlock(s apiServer, firstLine string) string {
	s.t.Helper()
	block := regexp.MustCompile("(?s)```yaml\n(" + regexp.QuoteMeta(firstLine) + "\n.*?)```").FindStringSubmatch(s.read("../../../docs/kubernetes.md"))
	if block == nil {
		s.t.Fatalf("the guide has no block that starts with %q", firstLine)
	}
	return block[1]
}

func renderChart(s apiServer, values string) (string, error) {
	return s.helm("guards", []string{"template", "prod"}, guideBlock(s, "# values.yaml"), values)
}

func ofKind(s apiServer, rendered, kind string) manifest {
	s.t.Helper()
	manifests := s.manifestsIn(rendered)
	index := slices.IndexFunc(manifests, func(m manifest) bool { return m.Kind == kind })
	if index < 0 {
		s.t.Fatalf("no %s in %s", kind, rendered)
	}
	return manifests[index]
}

// asFlow is YAML on one line, to put inside other YAML.
func asFlow(s apiServer, node yaml.Node) string {
	var value any
	s.check(node.Decode(&value))
	text, err := json.Marshal(value)
	s.check(err)
	return string(text)
}

func podWith(spec string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: " + spec
}

func configIn(s apiServer, rendered string) string {
	text, err := base64.StdEncoding.DecodeString(ofKind(s, rendered, "Secret").Data["retaind.yaml"])
	s.check(err)
	return string(text)
}

// checkConfig stands a folder in for the mounted login.
func checkConfig(s apiServer, config string) outcome {
	s.t.Helper()
	login := filepath.Dir(s.write("client.properties", "security.protocol=SSL\n"))
	return retaind(s.t, "check-config", s.write("retaind.yaml", strings.ReplaceAll(config, "/etc/retaind-login", login))).exits(0)
}

const everyValue = `
loginSecret: login
extraSecrets: [my-cluster.ca]
extraVolumes: [{name: checkpoints, persistentVolumeClaim: {claimName: spark}}]
extraVolumeMounts: [{name: checkpoints, mountPath: /mnt/checkpoints, readOnly: true}]
imagePullSecrets: [{name: pull}]
persistence: {storageClass: fast}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true}
podLabels: {team: data}
podAnnotations: {a: b}
nodeSelector: {pool: tools}
tolerations: [{key: tools, operator: Exists}]
config:
  mode: enforce
  kafka: {cluster_id: abc}
  doctor: {schedule: off}
  metrics: {max_series: 2000000}
  rules: [{topics: ["*"], hold: {groups: ["a: b"], max_partition_bytes: 200GiB}}]
`

func chartIsAccepted(s apiServer) {
	var rendered string
	for _, values := range []string{"", "persistence: {enabled: false}\nconfig: {strimzi: null, rules: null}", everyValue} {
		var err error
		rendered, err = renderChart(s, values)
		s.check(err)
		s.check(s.validate("guards", rendered))
		var deployment struct{ Template struct{ Spec yaml.Node } }
		spec := ofKind(s, rendered, "Deployment").Spec
		s.check(spec.Decode(&deployment))
		s.check(s.validate("guards", podWith(asFlow(s, deployment.Template.Spec))))
		if usesStrimzi := !strings.Contains(values, "strimzi: null"); strings.Contains(rendered, "kind: Role") != usesStrimzi ||
			strings.Contains(rendered, "automountServiceAccountToken: true") != usesStrimzi {
			s.t.Errorf("the Role or the token does not follow strimzi: %s", rendered)
		}
		checkConfig(s, configIn(s, rendered)).says("The configuration is valid.")
	}

	var rules yaml.Node
	s.check(yaml.Unmarshal([]byte(s.read("../../../deploy/prometheus/retaind.rules.yml")), &rules))
	if asFlow(s, ofKind(s, rendered, "PrometheusRule").Spec) != asFlow(s, rules) {
		s.t.Error("the PrometheusRule differs from the rules")
	}
	if !reflect.DeepEqual(strings.Fields(ofKind(s, rendered, "ConfigMap").Data["retaind.json"]), strings.Fields(s.read("../../../deploy/grafana/retaind.json"))) {
		s.t.Error("the ConfigMap differs from the dashboard")
	}

	wantPhrases(s.t, fmt.Sprint(s.validate("guards", strings.Replace(rendered, "replicas: 1", "replica: 1", 1))), "unknown field")
	wantPhrases(s.t, fmt.Sprint(s.validate("guards", podWith("{containers: [{name: a, image: a}]}"))), "violates PodSecurity")
}

func chartRefusesBadValues(s apiServer) {
	for values, phrase := range map[string]string{
		"config: {kafka: {bootstrap: []}}": "set config.kafka.bootstrap",
		"config: {mode: enforce}":          "needs config.kafka.cluster_id",
		"config: {log_dirs: [/data]}":      "remove config.log_dirs",
		"image: {repository: ''}":          "set image.repository",
		"servicemonitor: {enabled: true}":  "servicemonitor",
	} {
		_, err := renderChart(s, values)
		wantPhrases(s.t, fmt.Sprint(err), phrase)
	}
}

func onlySomeKeysReplaceThePod(s apiServer) {
	deployment := func(values string) string {
		rendered, err := renderChart(s, values)
		s.check(err)
		return ofKind(s, rendered, "Deployment").text
	}
	first := deployment("")
	if deployment("config: {rules: [], warn_before: 2h}") != first || deployment("config: {kafka: {bootstrap: ['b:1']}}") == first {
		s.t.Error("want a new pod for another bootstrap address, and none for other rules")
	}
}

func sidecarIsAccepted(s apiServer) {
	configMap := guideBlock(s, "apiVersion: v1")
	s.check(s.validate("kafka", configMap))
	checkConfig(s, ofKind(s, configMap, "ConfigMap").Data["retaind.yaml"])

	var values struct {
		Sidecars      yaml.Node
		ExtraVolumes  yaml.Node `yaml:"extraVolumes"`
		NetworkPolicy struct {
			ExtraIngress yaml.Node `yaml:"extraIngress"`
		} `yaml:"networkPolicy"`
	}
	s.check(yaml.Unmarshal([]byte(guideBlock(s, "# bitnami-values.yaml")), &values))
	volumes := strings.Replace(asFlow(s, values.ExtraVolumes), "[", "[{name: data, emptyDir: {}}, ", 1)
	s.check(s.validate("kafka", podWith("{containers: "+asFlow(s, values.Sidecars)+", volumes: "+volumes+"}")))
	s.check(s.validate("kafka", "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: p}\n"+
		"spec: {podSelector: {}, ingress: "+asFlow(s, values.NetworkPolicy.ExtraIngress)+"}"))
}
