.PHONY: dashboard test-alerts

# Rewrites deploy/grafana/retaind.json from the Go code beside it.
dashboard:
	go run ./deploy/grafana deploy/grafana/retaind.json

