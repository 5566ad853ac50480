# Programs that the scripts install for this checkout.
export PATH := $(PATH):$(CURDIR)/.tools/bin
# With one set of flags, the linters, the binary and the integration tests share what is compiled.
export CGO_ENABLED := 0
export GOFLAGS := $(GOFLAGS) -trimpath
# The linter's cache holds absolute paths, so findings from another checkout would miss this one's exclusions.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

.PHONY: bench build lint soak test release

build:
	go build ./...
	go build -o bin/tidegate ./cmd/tidegate

lint:
	@scripts/install.sh scripts/lint-programs.txt
	golangci-lint run ./...
	go vet ./...
	go mod tidy -diff
	cd scripts/web && npm ci --silent --ignore-scripts && npm run --silent lint
	shellcheck .ci/run scripts/*.sh

test:
	@scripts/install.sh scripts/test-programs.txt
	@if [ "$$(id -u)" = 0 ] && ! docker info >/dev/null 2>&1; then scripts/install.sh scripts/docker-programs.txt; fi
	@scripts/test.sh

# VERSION and PLATFORMS are optional; the script explains them.
release:
	@scripts/release.sh

# Benchmarks want an idle machine. BENCH picks some by name, and each figure is the median of RUNS runs.
BENCH ?= Manifests|Follow|Probes|Locations|Status|Speed|Fleet|Growth|Ingress|Workers|Neighbours
RUNS ?= 3
bench:
	@scripts/install.sh scripts/test-programs.txt
	go test ./integration -run '^$$' -bench '$(BENCH)' -benchtime $(RUNS)x -timeout 4h

soak:
	@$(MAKE) --no-print-directory bench BENCH=Soak RUNS=1
