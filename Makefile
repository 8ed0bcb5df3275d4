VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

LINT_VERSION := 2.12.2
LINT := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/retaind/golangci-lint-$(LINT_VERSION)/bin/golangci-lint

# Extra flags for go test, such as TESTFLAGS='-run Adapter -v'.
TESTFLAGS ?=

# Targets run in order: brokers keep time badly on a busy machine.
.NOTPARALLEL:

.PHONY: build
build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/ ./cmd/...

# Makes lists of targets at once, each list in quotes, and fails if any does.
side_by_side = printf '%s\n' $(1) | xargs -L 1 -P 0 $(MAKE) --no-print-directory

# Every check. The C compiler comes first, as the linter's cgo must not meet a half-installed one.
.PHONY: test in-order in-spare-time lint cross-build compile-race test-unit test-kafka kafka clients
test: export GOFLAGS := $(shell go env GOFLAGS) -gcflags=all=-dwarf=false
test:
	.ci/require cc java mvn
	+$(call side_by_side,in-order in-spare-time)

# What is missing is installed while the linter compiles. Tests that keep time then take turns.
in-order:
	+$(call side_by_side,'clients browser' kafka lint)
	$(MAKE) --no-print-directory test-kafka test-page test-alerts test-unit

# Work that keeps no time gets what the rest leaves of the cores.
in-spare-time:
	nice -n 19 $(MAKE) --no-print-directory compile-race cross-build

# The compiler and the linter are a fifth quicker when they collect garbage less often.
ROOMY := GOGC=400 GOMEMLIMIT=3GiB

# It includes go vet's checks, so the tests leave them out.
lint: $(LINT)
	$(ROOMY) $(LINT) run ./...

# The offline commands are promised for these systems too. Nothing runs the result, so it is not optimised.
CROSS_BUILD := $(ROOMY) CGO_ENABLED=0 go build -gcflags 'all=-N -l -dwarf=false' -o /dev/null ./cmd/...
cross-build:
	GOOS=darwin GOARCH=arm64 $(CROSS_BUILD)
	GOOS=windows GOARCH=amd64 $(CROSS_BUILD)

# These compute on one goroutine, so the race detector would only make them many times slower.
# It does get a few of the simulator's seeds, in which agents ask several brokers at once.
SEQUENTIAL := ./policy/... ./agent/internal/loop ./agent/internal/sim/... ./cmd/retaind/internal/sizing ./deploy/...
CONCURRENT = $(filter-out $(shell go list $(SEQUENTIAL)),$(shell go list ./...))

compile-race:
	@$(ROOMY) CGO_ENABLED=1 go list -race -export -deps -test $(CONCURRENT) >/dev/null

# Many packages' tests mostly wait, so more run at once than there are cores.
test-unit:
	.ci/require cc
	go test -vet=off -timeout 5m $(TESTFLAGS) $(SEQUENTIAL)
	@CGO_ENABLED=1 go test -race -vet=off -p 3 -timeout 5m $(TESTFLAGS) $(CONCURRENT)
	CGO_ENABLED=1 go test -race -vet=off -timeout 5m -run TestSeeds $(TESTFLAGS) ./agent/internal/sim -first-seed 2 -seeds 4

# These need several brokers, kill processes over and over, or measure a rate. test-slow runs them.
SLOW := GuidesWork ManyAgents BaselineSurvivesKill LedgerOutlasts CrowdThatLoses ShortestSoak RescueAndVerifyBeside StandaloneOutlastsKills \
	PrometheusThroughAStall DoctorTellsHowLong NoRecordOutlivesDeleteBy BoundsAtRest BoundsInFlow
SLOW_PATTERN := $(subst $() ,|,$(SLOW))

test-kafka: kafka clients
	go test -tags realkafka -vet=off -count 1 -timeout 15m -skip 'TestDrills|$(SLOW_PATTERN)' $(TESTFLAGS) ./disk/properties ./agent/internal/e2e/...

# Java, Maven, and the jars of each Kafka version under test, with an archive of their classes.
kafka:
	.ci/require java mvn
	$(ROOMY) go run ./agent/internal/kafkatest/fetch

# Other programs that tests run. They put librdkafka's wheel and kafkajs in the user's cache themselves.
clients:
	.ci/require kcat python3-venv node npm promtool amtool krb5kdc kadmin.local kinit openssl

# Compiling it takes minutes, so a package comes first.
$(LINT):
	{ command -v micromamba && timeout 3m micromamba create -q -y -p $(@D:/bin=) -c conda-forge golangci-lint=$(LINT_VERSION); } || \
		GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

# Runs that are too long for "test".

E2E := go test -tags realkafka -count 1 -v ./agent/internal/e2e

.PHONY: test-slow test-readers drills estate sim test-kills soak

test-slow: kafka clients
	$(E2E) -timeout 25m -run '$(SLOW_PATTERN)' $(TESTFLAGS)

# The tests put MirrorMaker's jars and pyspark in the user's cache.
test-readers: kafka
	.ci/require python3-venv
	$(E2E) -timeout 40m -run TestPrograms -programs $(TESTFLAGS)

drills: kafka
	$(E2E) -timeout 20m -run TestDrills $(TESTFLAGS)

# A healthy cluster at default settings wakes nobody, and a stall does.
estate: kafka
	.ci/require promtool amtool
	$(E2E) -timeout 20m -run TestEstate -estate

SEEDS ?= 10000
FIRST_SEED ?= 1
sim:
	go test -count 1 -timeout 60m -v -run TestSeeds ./agent/internal/sim -seeds $(SEEDS) -first-seed $(FIRST_SEED) $(TESTFLAGS)

KILL_ROUNDS ?= 200
test-kills:
	$(E2E) -timeout 30m -run StandaloneOutlastsKills -kill-rounds $(KILL_ROUNDS)

# The timeout is off, since SOAK_FOR may be days. Every wait in the test has its own.
SOAK_FOR ?= 20m
soak: kafka
	$(E2E) -timeout 0 -run 'TestSoak$$' -soak $(SOAK_FOR)

# Each fuzzer of FUZZ_PACKAGES in turn, as Go runs only one at a time.
FUZZ_TIME ?= 1m
FUZZ_PACKAGES ?= ./...
.PHONY: fuzz
fuzz:
	@set -e; packages=$$(go list $(FUZZ_PACKAGES)); \
	for package in $$packages; do \
		listed=$$(go test -vet=off -list '^Fuzz' $$package); \
		for fuzzer in $$(echo "$$listed" | grep '^Fuzz'); do \
			echo "$$fuzzer in $$package"; \
			go test -vet=off -run '^$$' -fuzz "^$$fuzzer\$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 10x $$package; \
		done; \
	done

# Benchmarks, of a static binary as "build" makes it. docs/performance.md explains them.

BENCHMARKS := bench-scan bench-peers bench-no-disk bench-requests bench-size bench-groups bench-holds bench-sources bench-features bench-broker bench-forecast bench-traffic bench-dump bench-verify bench-standalone
.PHONY: bench $(BENCHMARKS)
bench: $(BENCHMARKS)
$(BENCHMARKS): export CGO_ENABLED = 0

bench-scan:
	go test -count 1 -timeout 20m -run '^$$' -bench 'Scan$$' -benchtime 9x ./disk

COST_ROUNDS ?= 6
COST_INTERVAL ?= 30s
COST := $(E2E) -timeout 60m -cost-rounds $(COST_ROUNDS) -cost-interval $(COST_INTERVAL) -run

bench-peers: kafka
	$(COST) CostBesidePeers

bench-no-disk: kafka
	$(COST) CostWithNoDisk

bench-requests: kafka
	$(COST) CostInRequests

bench-size:
	$(COST) CostAtFullSize

bench-groups:
	$(COST) CostOfManyGroups

bench-holds:
	go test -count 1 -timeout 10m -run '^$$' -bench 'Holds$$' -benchtime 15x ./agent/internal/loop

FEATURE_ROUNDS ?= 30
bench-features:
	$(E2E) -timeout 20m -cost-rounds $(FEATURE_ROUNDS) -cost-interval 1500ms -run CostOfFeatures

bench-sources:
	$(COST) CostOfSources

bench-broker: kafka
	$(COST) CostToTheBroker

FORECAST_SEEDS ?= 60
bench-forecast: kafka
	$(E2E) -timeout 20m -run ForecastBesideTheTruth -forecast-seeds $(FORECAST_SEEDS)

TRAFFIC_BROKERS ?= 100
bench-traffic:
	go test -count 1 -timeout 30m -v -run TestTraffic ./agent/internal/sim -traffic-brokers $(TRAFFIC_BROKERS)

DUMP_BENCH_MIB ?= 1024
bench-dump: kafka
	$(E2E) -timeout 15m -run DumpBesideKafka -dump-bench-mib $(DUMP_BENCH_MIB)

VERIFY_MIB ?= 1024
bench-verify:
	$(E2E) -timeout 10m -run VerifyBesideCat -verify-bench-mib $(VERIFY_MIB)

BENCH_RECORDS ?= 1000000
BENCH_ROUNDS ?= 3
BENCH_PRODUCER ?=
bench-standalone: kafka
	$(E2E) -timeout 30m -run StandaloneBesideKafka -bench-records $(BENCH_RECORDS) -bench-rounds $(BENCH_ROUNDS) -bench-producer '$(BENCH_PRODUCER)'

include deploy/*.mk
