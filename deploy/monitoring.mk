.PHONY: dashboard test-alerts

# Rewrites deploy/grafana/retaind.json from the Go code beside it.
dashboard:
	go run ./deploy/grafana deploy/grafana/retaind.json

test: test-alerts

# promtool on the rules, their unit tests and the example config.
test-alerts:
	.ci/require promtool
	promtool check config --lint-fatal deploy/prometheus/prometheus.example.yml
	promtool test rules deploy/prometheus/testdata/*.yml
