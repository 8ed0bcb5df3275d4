VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

LINT_VERSION := v2.15.0
LINT := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/retaind/golangci-lint-$(LINT_VERSION)/golangci-lint

# Extra flags for go test, such as TESTFLAGS='-run Adapter -v'.
TESTFLAGS ?=

.PHONY: build test lint vet cross-build test-unit test-kafka drills kafka
.PHONY: sim clients test-kills fuzz-standalone bench-standalone

# The steps of "test" run in order: brokers keep time badly on a busy machine.
.NOTPARALLEL:

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/ ./cmd/...

# Every check. It installs what is missing first.
test: $(LINT) kafka clients lint vet cross-build test-unit test-kafka

lint: $(LINT)
	$(LINT) run ./...

vet:
	go vet -tags realkafka ./...

# The offline commands are promised for these systems too.
cross-build:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/...
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build -o /dev/null ./cmd/...

test-unit:
	.ci/require cc
	CGO_ENABLED=1 go test -race -timeout 5m $(TESTFLAGS) ./...

test-kafka: kafka clients
	go test -tags realkafka -count 1 -timeout 15m -skip 'TestDrills/^[23567]' $(TESTFLAGS) ./disk/properties ./agent/internal/e2e/...

# All seven. test-kafka has time only for 1 and 4.
drills: kafka
	go test -tags realkafka -count 1 -timeout 20m -v -run TestDrills $(TESTFLAGS) ./agent/internal/e2e

# Java, Maven, and the jars of each Kafka version under test.
kafka:
	.ci/require java mvn
	go run ./agent/internal/kafkatest/fetch

# Other programs that tests run. They put librdkafka's wheel in a cached venv themselves.
clients:
	.ci/require kcat python3-venv promtool chromium krb5kdc kadmin.local kinit openssl

KILL_ROUNDS ?= 200
test-kills:
	go test -tags realkafka -count 1 -timeout 30m -v -run StandaloneOutlastsKills ./agent/internal/e2e -kill-rounds $(KILL_ROUNDS)

SEEDS ?= 10000
FIRST_SEED ?= 1
sim:
	go test -count 1 -timeout 60m -v -run TestSeeds ./agent/internal/sim -seeds $(SEEDS) -first-seed $(FIRST_SEED) $(TESTFLAGS)

fuzz-standalone:
	go test -run '^$$' -fuzz FuzzRequest -fuzztime 1m -fuzzminimizetime 10x ./agent/standalone

BENCH_RECORDS ?= 1000000
BENCH_ROUNDS ?= 3
BENCH_PRODUCER ?=
bench-standalone: kafka
	go test -tags realkafka -count 1 -timeout 30m -v -run StandaloneBesideKafka ./agent/internal/e2e \
		-bench-records $(BENCH_RECORDS) -bench-rounds $(BENCH_ROUNDS) -bench-producer '$(BENCH_PRODUCER)'

.PHONY: fuzz-dump bench-dump
FUZZ_TIME ?= 1m
fuzz-dump:
	go test -run '^$$' -fuzz FuzzEntries -fuzztime $(FUZZ_TIME) -fuzzminimizetime 10x ./disk/segment
	go test -run '^$$' -fuzz FuzzIndexes -fuzztime $(FUZZ_TIME) -fuzzminimizetime 10x ./disk/segment
	go test -run '^$$' -fuzz FuzzDecoders -fuzztime $(FUZZ_TIME) -fuzzminimizetime 10x ./disk/inspect/internal/schema
	go test -run '^$$' -fuzz FuzzDump -fuzztime $(FUZZ_TIME) -fuzzminimizetime 10x ./disk/inspect

DUMP_BENCH_MIB ?= 1024
bench-dump: kafka
	CGO_ENABLED=0 go test -tags realkafka -count 1 -timeout 15m -v -run DumpBesideKafka ./agent/internal/e2e -dump-bench-mib $(DUMP_BENCH_MIB)

.PHONY: fuzz-verify bench-verify
fuzz-verify:
	go test -run '^$$' -fuzz FuzzVerify -fuzztime $(FUZZ_TIME) -fuzzminimizetime 10x ./disk/inspect
	go test -run '^$$' -fuzz FuzzMetadataRecord -fuzztime $(FUZZ_TIME) -fuzzminimizetime 10x ./disk/rescue

VERIFY_MIB ?= 1024
bench-verify:
	CGO_ENABLED=0 go test -tags realkafka -count 1 -timeout 10m -v -run VerifyBesideCat ./agent/internal/e2e -verify-bench-mib $(VERIFY_MIB)

include deploy/*.mk

$(LINT):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
