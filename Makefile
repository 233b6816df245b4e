# `make help` lists the targets. Prerequisites: Go, make and micromamba, on Linux.
.DEFAULT_GOAL := help
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
MAKEFLAGS += --no-print-directory

ifeq ($(shell command -v go),)
$(error go is not on PATH: install it from https://go.dev/dl)
endif

MODULE := github.com/driftsafe/driftsafe
VERSION ?= $(shell sed -n 's/^appVersion: //p' charts/driftsafe/Chart.yaml)
LDFLAGS = -s -w -X $(MODULE)/internal/version.Version=$(VERSION)
SEED ?= 1
FAULTS ?= 200
FUZZTIME ?= 20s
STEPS ?= 1000000

# Everything but `make test` shares one build configuration, and so one set of compiled packages.
export CGO_ENABLED := 0
export PATH := $(CURDIR)/.tools/bin:$(PATH)
export VERSION LDFLAGS
IN_CLUSTER := KUBECONFIG=$(CURDIR)/.dev/kubeconfig
TEST_TOOLS := system kube engines providers servers

.PHONY: help tools build generate lint test fuzz simulate dev-up dev-down old-release demo e2e test-upgrade test-browser test-alerts chaos bench dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' Makefile

tools: ## Install the pinned tools into .tools/ (other targets install what they need)
	@hack/tools.sh $(TEST_TOOLS) lint generate promtool

build: ## Build bin/manager, bin/runner and bin/kubectl-driftsafe
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/manager ./cmd/runner ./cmd/kubectl-driftsafe

generate: ## Write deep copies, CRDs, RBAC, the kustomize base and docs/api.md
	@hack/generate.sh

lint: ## Run the linters and check that generated files are current
	@hack/tools.sh lint
	shellcheck --external-sources hack/*.sh .ci/run
	@hack/generate.sh --check
	helm lint --quiet --strict charts/driftsafe
	go vet -tags cluster,browser ./...
	golangci-lint run

test: ## Run unit, property and API-server tests with real engines; needs no root
	@hack/tools.sh $(TEST_TOOLS)
	CGO_ENABLED=1 go test -race -vet=off -timeout 30m $$(go list ./... | grep -Ev '/test/(e2e|upgrade|chaos|bench)(/|$$)')

# Nearly all tests of these packages start an engine or an API server. In the other packages, only these tests do.
SLOW_PACKAGES := /internal/(runner|runner/install|plugin/cli)$$
SLOW_TESTS = TestEnginesFetchModulesWithGitEnv|$(shell grep -ohP '^func \KTest\w+' internal/runner/describe/{engine,helm}_test.go | paste -sd '|')

.PHONY: test-unit
test-unit: ## Run the quick tests, which need no engine, API server or browser
	@hack/tools.sh system servers
	@go test -vet=off -skip '^($(SLOW_TESTS))$$' $$(go list ./controllers/... ./internal/... ./test/layout | grep -Ev '$(SLOW_PACKAGES)')

fuzz: ## Run every fuzz target for FUZZTIME
	@hack/tools.sh $(TEST_TOOLS)
	@hack/fuzz.sh $(FUZZTIME)

simulate: ## Simulate STEPS random steps of the policy, chosen by SEED, and check the promises
	go test -vet=off -count 1 -timeout 1h -v -run RandomLives ./test/simulation -args -seed $(SEED) -steps $(STEPS)

dev-up: ## Start the local cluster and install or update driftsafe in it
	@hack/dev.sh up

dev-down: ## Remove the local cluster
	@hack/dev.sh down

old-release: dev-up ## Build release 0.1.0 from the git history, for the upgrade test
	@hack/dev.sh old-release

demo: dev-up build ## Show the main job on the local cluster
	@$(IN_CLUSTER) hack/demo.sh

e2e: test-alerts test-browser dev-up old-release build ## Test real pods through the chart, with an upgrade and a short chaos run
	@hack/tools.sh $(TEST_TOOLS)
	$(IN_CLUSTER) go test -tags cluster -vet=off -p 1 -count 1 -timeout 40m ./test/chart/monitoring ./test/e2e/... ./test/upgrade ./test/chaos/...

test-upgrade: dev-up old-release build ## Test a helm upgrade from release 0.1.0 on the local cluster
	$(IN_CLUSTER) go test -tags cluster -vet=off -count 1 -timeout 20m ./test/upgrade

test-browser: ## Test the dashboard in a browser; needs chromium on PATH
	@hack/tools.sh $(TEST_TOOLS)
	go test -tags browser -vet=off $$(grep -rlE --include '*_test.go' '^//go:build.*browser' cmd internal test | xargs dirname | sort -u | sed 's|^|./|')

test-alerts: ## Test the alert rules with promtool
	@hack/tools.sh promtool
	promtool test rules test/chart/testdata/alerts_test.yaml

chaos: dev-up build ## Inject FAULTS faults, chosen by SEED, and check the promises
	$(IN_CLUSTER) go test -tags cluster -vet=off -count 1 -timeout 4h -v ./test/chaos/... -args -seed $(SEED) -faults $(FAULTS)

bench: export DEV_BENCH := 1
bench: dev-up build ## Run the benchmark on the local cluster
	$(IN_CLUSTER) go run -tags cluster ./test/bench $(BENCH_ARGS)

dist: ## Build the chart, install manifest, images and plugin archives into dist/
	@hack/dist.sh
