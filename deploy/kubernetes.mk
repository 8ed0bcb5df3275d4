# The chart and the pausing of KafkaTopics, against a real API server.

KUBERNETES_VERSION := 1.34.3
KUBERNETES := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/retaind/kubernetes-$(KUBERNETES_VERSION)

.PHONY: test-kubernetes

# The programs take 585 MB of the cache, so "test" leaves this out.
test-kubernetes: kafka $(KUBERNETES)/bin/kube-apiserver
	go test -tags realkafka,kubernetes -vet=off -count 1 -timeout 10m -run Kubernetes $(TESTFLAGS) ./agent/internal/e2e -kubernetes-bin '$(KUBERNETES)/bin'

$(KUBERNETES)/bin/kube-apiserver:
	@command -v micromamba >/dev/null || { echo "This needs micromamba, to get kube-apiserver, etcd and helm from conda-forge." >&2; exit 1; }
	timeout 10m micromamba create -q -y -p '$(KUBERNETES)' --override-channels -c conda-forge \
		kubernetes-server=$(KUBERNETES_VERSION) etcd=3.4.16 kubernetes-helm=4.2.0
