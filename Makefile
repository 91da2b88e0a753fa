.DEFAULT_GOAL := help
.PHONY: help build dist fuzz image demo test test-mesh soak lint fmt bench

NEED := scripts/install-tool.sh
# The programs that the tests start. Some systems have no package of the optional ones.
NEED_TEST_TOOLS := $(NEED) redis-server memcached postgres envoy kustomize --optional valkey-server redis-server@7.2.4 chromium
# On Linux the race detector needs a C compiler, which a machine with only Go lacks.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
PKGS ?= ./...
# RIG_STRICT turns a test that would skip into a failure. Packages compile together but run one at
# a time, so that nothing but its fault slows a test that has the shipped timeouts.
GO_TEST = go build $(RACE) $(PKGS) && RIG_STRICT=1 go test $(RACE) -count=1 -p 1 -parallel 4 -timeout 30m
LINT := PATH="$$PATH:$(CURDIR)/.tools/bin" golangci-lint
VERSION := $(shell sed -n 's/^const version = "\(.*\)"/\1/p' cmd/extauthz/version.go)
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
FUZZTIME ?= 2m
ARCH ?= $(shell go env GOARCH)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-9s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/extauthz
	CGO_ENABLED=0 go build -trimpath -o bin/extauthz ./cmd/extauthz

dist: ## Build the release archives and their checksums, in dist/ (PLATFORMS=linux/amd64)
	@scripts/dist.sh $(VERSION) $(DIST) $(PLATFORMS)

image: ## Build dist/extauthz_VERSION_image_ARCH.tar, an OCI archive, with no container engine (ARCH=arm64)
	CGO_ENABLED=0 GOOS=linux GOARCH=$(ARCH) go build -trimpath -ldflags='-s -w' -o bin/linux_$(ARCH)/extauthz ./cmd/extauthz
	@mkdir -p dist
	go run ./tools/image -binary bin/linux_$(ARCH)/extauthz -arch $(ARCH) -tag $(VERSION) -out dist/extauthz_$(VERSION)_image_$(ARCH).tar

demo: ## Watch requests through real Envoy turn from 200 to 429 (STORE=redis://... counts there)
	@$(NEED) envoy
	@go build -o bin/demo ./test/demo
	@exec bin/demo

test: ## Run every test, installing the servers that are missing (PKGS=./test/e2e ARGS='-run Name')
	@$(NEED_TEST_TOOLS)
	$(GO_TEST) $(PKGS) $(ARGS)

test-mesh: build ## Send requests through deploy/k8s on real control planes (Linux; the first run builds them)
	@$(NEED) redis-server envoy kustomize etcd kube-apiserver kubectl pilot-discovery egctl
	go mod download -C test/mesh/tools/istio istio.io/api istio.io/istio
	go mod download -C test/mesh/tools/envoy-gateway github.com/envoyproxy/gateway
	cd test/mesh && export RIG_BINARY="$(CURDIR)/bin/extauthz" && $(GO_TEST) -exec ./isolate.sh . $(ARGS)

soak: ## Run the tests at their long settings
	@$(NEED_TEST_TOOLS)
	export RIG_SOAK=1 && $(GO_TEST) -timeout 2h $(PKGS) $(ARGS)

# Left alone, Go spends up to a minute shrinking each new input, and fuzzes nothing meanwhile.
fuzz: ## Fuzz each parser in turn (FUZZTIME=2m)
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' internal | while IFS=': ' read -r file _ name; do \
		echo "$$name, in $$file"; go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x "./$${file%/*}" || exit 1; done

lint: ## Check the code and its formatting
	@$(NEED) golangci-lint
	$(LINT) run $(PKGS)
	cd test/mesh && $(LINT) run ./...

fmt: ## Format the code
	@$(NEED) golangci-lint
	$(LINT) fmt $(PKGS)
	cd test/mesh && $(LINT) fmt ./...

bench: ## Measure checks a second, CPU and latency (ARGS=-h lists the options)
	@$(NEED) redis-server memcached postgres envoy
	go run ./test/bench $(ARGS)
