PYTHON := .venv/bin/python
GOLANGCI_LINT := bin/golangci-lint-v2.15.0
VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
DIST ?= dist
FUZZTIME ?= 10m
FUZZ ?= Fuzz
SOAKTIME ?= 20m

.PHONY: build dist test test-integration fuzz soak lint bench spark

build:
	go build -o bin/flightd ./cmd/flightd

dist:
	set -e; for platform in $(PLATFORMS); do \
		name=flightd-$(VERSION)-$$platform; \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} \
			go build -trimpath -ldflags '-s -w -X main.release=$(VERSION)' -o "$(DIST)/$$name/flightd" ./cmd/flightd; \
		cp -R LICENSE $(wildcard README.md) deploy docs "$(DIST)/$$name"; \
		tar -C "$(DIST)" -czf "$(DIST)/$$name.tar.gz" $$name; \
		rm -r "$(DIST)/$$name"; \
	done
	cd "$(DIST)" && $$(command -v sha256sum || echo shasum -a 256) flightd-$(VERSION)-*.tar.gz > SHA256SUMS

test: build .venv/ready
	RAPID_SEED=1 go test -race ./...
	$(PYTHON) -m pytest

test-integration: build spark bin/weed bin/minio
	$(PYTHON) -m pytest tests/integration

# Minimizing each new input would take nearly all of the time.
fuzz:
	set -e; grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' . | grep 'func $(FUZZ)' | while IFS=': ' read -r file _ target; do \
		echo "$$target in $${file%/*}"; \
		go test "$${file%/*}" -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 0; \
	done

soak:
	go test ./cmd/flightd -count=1 -v -timeout 0 -run '^TestSoak$$' -soak $(SOAKTIME)

lint: $(GOLANGCI_LINT) .venv/pyspark
	$(GOLANGCI_LINT) run
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy

bench: build .venv/ready
	$(PYTHON) -m benchmarks $(ARGS)

spark: .venv/pyspark
	$(PYTHON) -c 'from benchmarks import delta_spark; delta_spark.jars()'

bin/weed:
	micromamba create --yes --quiet --prefix $(CURDIR)/bin/seaweedfs --channel conda-forge --override-channels seaweedfs=4.18
	ln -sf seaweedfs/bin/weed $@

bin/minio:
	micromamba create --yes --quiet --prefix $(CURDIR)/bin/minio-server --channel conda-forge --override-channels minio-server=2025.01.20.14.49.07
	ln -sf minio-server/bin/minio $@

.venv/ready: requirements-dev.txt
	python3 -m venv .venv
	$(PYTHON) -m pip install --quiet --requirement requirements-dev.txt
	touch $@

.venv/pyspark: .venv/ready requirements-spark.txt
	$(PYTHON) -m pip install --quiet --requirement requirements-spark.txt
	touch $@

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(subst bin/golangci-lint-,,$@)
	mv bin/golangci-lint $@
