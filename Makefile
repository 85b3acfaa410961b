LINT_VERSION = v2.15.0
LINT = .tools/$(LINT_VERSION)/golangci-lint

.PHONY: build test torture lint bench generate packages

build:
	CGO_ENABLED=0 go build -o tenon ./cmd/tenon

packages:
	@.ci/install-packages

# A test that would skip for want of a tool fails here instead.
test: export TENON_TEST_STRICT = 1
test: packages
	CGO_ENABLED=0 go test -count=1 -timeout 40m ./...
	CGO_ENABLED=1 go test -count=1 -race -short .

# All of GCC's execution tests, of which make test runs a sample.
torture: packages
	TENON_TEST_STRICT=1 CGO_ENABLED=0 go test -count=1 -timeout 2h -v -run TestGCCSuite ./cmd/tenon -every 1

lint: $(LINT)
	@test -z "$$(gofmt -l .)" || { echo "gofmt would change:"; gofmt -l .; exit 1; }
	$(LINT) run

$(LINT):
	GOBIN=$(abspath $(dir $@)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

# make bench SUITES="load call" runs only those.
bench: packages
	CGO_ENABLED=0 go run ./bench $(SUITES)

generate: packages
	go generate ./...
