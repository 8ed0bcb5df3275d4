.PHONY: dashboard screenshot test-alerts test-grafana test-page browser

# Rewrites deploy/grafana/retaind.json from the Go code beside it.
dashboard:
	go run ./deploy/grafana deploy/grafana/retaind.json

# promtool on the rules, their unit tests and the example config, and amtool on the example's routes.
test-alerts:
	.ci/require promtool amtool
	deploy/alertmanager/check
	promtool check config --lint-fatal deploy/prometheus/prometheus.example.yml
	ls deploy/prometheus/testdata/*.yml | xargs -n 1 -P 4 promtool test rules

# The dashboard's tables through Grafana's own library. Its three versions take 400 MB of the cache, so "test" leaves this out.
test-grafana:
	.ci/require node npm promtool
	go test -tags realkafka,grafana -vet=off -count 1 -timeout 10m -run Grafana $(TESTFLAGS) ./agent/internal/e2e

# The status page in headless Chromium. The other tests run while one waits for the demo.
test-page: browser
	go test -tags realkafka -vet=off -count 1 -timeout 5m -parallel 5 -run Browser $(TESTFLAGS) ./exporter/internal/page

browser:
	.ci/require chromium

# Rewrites docs/page.png, and leaves pictures of every view in bin/screenshots.
screenshot: browser
	mkdir -p bin/screenshots
	go test -tags realkafka -count 1 -timeout 5m -parallel 5 -run Browser ./exporter/internal/page -screenshots '$(CURDIR)/bin/screenshots'
	cp bin/screenshots/page.png docs/page.png
