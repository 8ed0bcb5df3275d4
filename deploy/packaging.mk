# Packages, and their checks under a real systemd.

NFPM_VERSION := v2.48.0
NFPM := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/retaind/nfpm-$(NFPM_VERSION)/nfpm
DIST_ARCHS ?= amd64 arm64

.PHONY: dist test-systemd

dist: $(NFPM)
	rm -rf dist
	deploy/packaging/build $(NFPM) dist '$(VERSION)' $(DIST_ARCHS)

# Needs root. CHECKS='upgrade removal' picks some of deploy/packaging/test/checks.
test-systemd: $(NFPM)
	.ci/require debootstrap systemd-nspawn prometheus openssl
	deploy/packaging/test/boot $(NFPM) $(CHECKS)

$(NFPM):
	GOBIN=$(dir $@) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)
