.PHONY: soak bench-traffic

# The timeout is off, since SOAK_FOR may be days. Every wait in the test has its own.
SOAK_FOR ?= 20m
soak: kafka
	go test -tags realkafka -count 1 -timeout 0 -v -run 'TestSoak$$' ./agent/internal/e2e -soak $(SOAK_FOR)

TRAFFIC_BROKERS ?= 100
bench-traffic:
	go test -count 1 -timeout 30m -v -run TestTraffic ./agent/internal/sim -traffic-brokers $(TRAFFIC_BROKERS)
