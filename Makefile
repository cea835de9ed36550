# `make demo` and `make test` need only Go and a C compiler.
GO ?= go
FUZZTIME ?= 3m

.PHONY: build demo test test-fast lint fuzz dist surface screenshots clean

build:
	$(GO) build -o bin/rankbook ./cmd/rankbook

# The three reports for the built-in synthetic job.
demo: build
	bin/rankbook analyze --demo
	bin/rankbook report --demo -o out/demo

test:
	$(GO) test -timeout 35m $(TESTFLAGS) ./...

# Leaves out what builds the kernel, starts an outside program or takes seconds.
test-fast:
	$(GO) test -short $(TESTFLAGS) ./...

# The linter caches findings by content but with their paths. Shared between
# checkouts, it reports files of another one, whose nolint lines it cannot read.
lint:
	$(GO) vet ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/.cache/lint" golangci-lint run ./...

# Every fuzz target in turn, for FUZZTIME each.
fuzz:
	@set -e; for dir in $$($(GO) list -f '{{.Dir}}' ./...); do \
		for target in $$(cat $$dir/*_test.go 2>/dev/null | sed -n 's/^func \(Fuzz[A-Za-z0-9]*\)(.*/\1/p'); do \
			echo "$$dir: $$target"; \
			$(GO) test $$dir -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x; \
		done; \
	done

# Release archives in dist/. PLATFORMS=linux/amd64 builds only that one.
dist:
	$(GO) run ./tools/dist -o dist $(PLATFORMS)

# Adds what is new to the record of the public surface.
surface:
	RANKBOOK_RECORD_SURFACE=1 $(GO) test -count=1 -run Surface ./internal/surface ./cmd/rankbook

# The README's pictures. Needs Chromium and pdftoppm.
screenshots: build
	tools/screenshots.sh

clean:
	rm -rf bin dist out .cache

include $(wildcard tools/*.mk)
