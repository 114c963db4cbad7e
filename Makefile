GOLANGCI_LINT_VERSION := 2.12.2
WORKFLOWCHECK_VERSION := v0.6.0

TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/slipway/tools
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint
WORKFLOWCHECK := $(TOOLS)/workflowcheck-$(WORKFLOWCHECK_VERSION)/workflowcheck
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))

# No test may look for credentials on the network.
export AWS_EC2_METADATA_DISABLED := true

# Between them, these have a worker provision, import, upgrade and destroy, and run the watcher and every controller.
RACED := TestMainPathDriftInTheClusterIsRepairedWithoutHelm|TestServiceGetsALoadBalancerThatFollowsIt|TestDNSInPrivateZonesAndInAnotherAccount|TestVolumesSurviveCrashesAndFollowTheirClass|TestNodesAndRoutesOfASelfManagedCluster|TestBareClusterRunsWorkloadsUntilAControllerManagerComes|TestLaggingNodeGroupIsBroughtLevelFirstAndADestroyInterrupts

# Every released commit. docs/compatibility.md says what else a release needs.
RELEASES := 4edf432

PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: build dist demo test e2e chaos compat race limits conformance bench histories golden docs lint

build: ## bin/slipway
	go build -o bin/slipway .

dist: ## static archives and their checksums, in dist/
	scripts/dist.sh $(PLATFORMS)

demo: build ## a cluster from spec to destroy, in the sandbox; KEEP=1 leaves it up
	@PATH="$(CURDIR)/bin:$$PATH" scripts/demo.sh

test: ## the unit tests, and the main end-to-end paths
	@scripts/test.sh -timeout 20m $$(go list ./... | grep -v -e /test/e2e -e /test/conformance -e /test/chaos -e /test/compat)
	@scripts/test.sh -timeout 20m -run '^TestMainPath' ./test/e2e

e2e: ## the other end-to-end tests
	@scripts/test.sh -timeout 60m -skip '^TestMainPath' ./test/e2e
	@scripts/test.sh -timeout 20m ./test/conformance
	@scripts/test.sh -timeout 30m ./test/chaos

chaos: ## the whole crash sweep; SEED=N chooses other points for its kills
	@scripts/test.sh -count 1 -timeout 60m -parallel 4 ./test/chaos -whole -seed $(or $(SEED),1)

compat: ## today's worker takes over each release's clusters; it needs those commits in git
	@scripts/test.sh -count 1 -timeout 30m -parallel 4 ./test/compat -releases '$(RELEASES)'

race: ## the worker's concurrent code, under the race detector
	@scripts/test.sh -race -timeout 30m ./worker ./internal/watcher ./internal/controller/... ./internal/kube ./internal/helm ./internal/cloud/aws
	@scripts/test.sh -race -timeout 30m -run '^($(RACED))$$' ./test/e2e

limits: ## the largest spec that is allowed, and the most requests that may wait
	@scripts/test.sh -count 1 -timeout 60m -parallel 1 -run '^TestLimit' ./test/e2e -whole

conformance: ## the workload controllers' scenarios, beside kube-controller-manager
	@scripts/test.sh -count 1 -timeout 30m -run '^TestScenarios$$' ./test/conformance -compare

bench: ## the table of docs/performance.md; CHARTS=DIR has the upstream charts, and BENCH=REGEXP picks benchmarks
	go test -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 60m ./bench $(if $(CHARTS),-charts '$(abspath $(CHARTS))')

histories: ## add the set SET=NAME to the recorded histories and the golden files; COMMIT=REV records that commit's binary
	$(if $(SET),,$(error name the new set: make histories SET=NAME))
	go test -count 1 -timeout 30m -run '^TestRecordHistories$$' ./test/e2e -record "$(CURDIR)/workflows/testdata/histories/$(SET)" -commit '$(COMMIT)'

golden: ## add to the golden files of SET=NAME each stored type, with every field filled
	$(if $(SET),,$(error name the set: make golden SET=NAME))
	go test -count 1 -run '^TestGolden' ./test/golden ./internal/lifecycle ./internal/resource -fill '$(SET)'

docs: ## the spec's schema, and the generated parts of docs/spec.md and docs/cli.md
	go generate ./internal/spec
	go test -count 1 -run '^TestReferencesAreCurrent$$' ./test/manual -update

lint: $(GOLANGCI_LINT) $(WORKFLOWCHECK) ## gofmt, go vet, golangci-lint and workflowcheck
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet ./...
	$(GOLANGCI_LINT) run
	$(WORKFLOWCHECK) -config .workflowcheck.yaml ./workflows/...

$(GOLANGCI_LINT):
ifneq ($(CONDA),)
	$(CONDA) create --yes --quiet --prefix $(abspath $(@D)/..) --override-channels --channel conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION)
else
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)
endif

$(WORKFLOWCHECK):
	GOBIN=$(@D) go install go.temporal.io/sdk/contrib/tools/workflowcheck@$(WORKFLOWCHECK_VERSION)
