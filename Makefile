LINT_VERSION = v2.15.0
LINT = .tools/$(LINT_VERSION)/golangci-lint
NFPM_VERSION = v2.46.3
NFPM = .tools/nfpm-$(NFPM_VERSION)/nfpm

.PHONY: build test torture lint bench fuzz dist generate packages rename

build:
	CGO_ENABLED=0 go build -o tenon ./cmd/tenon

packages:
	@.ci/install-packages

# A test that would skip for want of a tool fails here instead.
test: export TENON_TEST_STRICT = 1
test: packages
	CGO_ENABLED=0 go test -count=1 -timeout 40m ./...
	CGO_ENABLED=1 go test -count=1 -race -short . ./test

# All of GCC's execution tests, of which make test runs a sample.
torture: packages
	TENON_TEST_STRICT=1 CGO_ENABLED=0 go test -count=1 -timeout 2h -v -run TestGCCSuite ./cmd/tenon -every 1

lint: $(LINT)
	@test -z "$$(gofmt -l .)" || { echo "gofmt would change:"; gofmt -l .; exit 1; }
	.ci/line-lengths
	$(LINT) run

$(LINT):
	GOBIN=$(abspath $(dir $@)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

# make bench SUITES="load call" runs only those. A published figure needs three runs or more.
RUNS = 3
bench: packages
	CGO_ENABLED=0 go run ./bench -runs $(RUNS) $(SUITES)

# Every fuzzer in turn, each for FUZZTIME.
FUZZTIME = 2m
fuzz: packages
	@set -e; grep -ro --include='*_test.go' '^func Fuzz[A-Za-z0-9]*' . | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x "$$(dirname "$$file")"; done

dist: $(NFPM)
	NFPM=$(abspath $(NFPM)) packaging/build.sh

$(NFPM):
	GOBIN=$(abspath $(dir $@)) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

generate: packages
	go generate ./...

# make rename MODULE=example.com/you/tenon
rename:
	packaging/rename.sh "$(MODULE)"
