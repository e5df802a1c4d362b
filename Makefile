GO      ?= go
PREFIX  ?= /usr/local
VERSION ?= $(shell cat VERSION)
# Aligning functions to 16 bytes saves 120 KB. So does each handful of types that
# sort.Slice sorts in place of slices.SortFunc, which is compiled once per type.
GOBUILD  = CGO_ENABLED=0 $(GO) build -trimpath -ldflags '-s -w -funcalign=16 -X main.version=$(VERSION)'
WRITE_MANUAL = CGO_ENABLED=0 $(GO) run -trimpath -tags manual -ldflags '-X main.version=$(VERSION)' ./cmd/readyd

.PHONY: build manual install uninstall packages modules puppet-module ansible-collection demo test race e2e bench soak fuzz lint clean

OUTPUT = bin/readyd
build:
	$(GOBUILD) -o '$(OUTPUT)' ./cmd/readyd

# Man pages and completions.
manual:
	rm -rf bin/manual
	$(WRITE_MANUAL) bin/manual

# Files rather than names, so that after "make build manual", "sudo make install" needs no Go.
SOURCES = $(shell find . -name '*.go' ! -name '*_test.go') go.mod go.sum VERSION
bin/readyd: $(SOURCES)
	$(MAKE) build
bin/manual/readyd.1: $(SOURCES)
	$(MAKE) manual

INSTALLER = PREFIX='$(PREFIX)' DESTDIR='$(DESTDIR)' SYSTEM='$(SYSTEM)' BIN=bin packaging/install.sh
install: bin/readyd bin/manual/readyd.1
	$(INSTALLER) install

uninstall:
	$(INSTALLER) uninstall

ARCHES   ?= amd64 arm64
DIST     ?= dist
NFPM     ?= $(GO) run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
PACKAGER ?= readyd maintainers <maintainers@readyd.invalid>
packages puppet-module: export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)
packages:
	set -e; bin=$$(mktemp -d); trap 'rm -rf "$$bin"' EXIT; \
	$(WRITE_MANUAL) "$$bin/manual"; \
	for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch $(GOBUILD) -o "$$bin/readyd" ./cmd/readyd; \
		CGO_ENABLED=0 GO='$(GO)' NFPM='$(NFPM)' VERSION='$(VERSION)' PACKAGER='$(PACKAGER)' \
			packaging/build.sh $$arch "$$bin" '$(DIST)'; \
	done

# One prerequisite for each tool.
modules: puppet-module ansible-collection

puppet-module:
	packaging/puppet/build.sh '$(VERSION)' '$(DIST)'

ansible-collection:
	packaging/ansible/build.sh '$(VERSION)' '$(DIST)'

demo: build
	CGO_ENABLED=0 $(GO) run ./examples/demo bin/readyd

test:
	CGO_ENABLED=0 $(GO) test ./...

# The race detector needs a C compiler.
race:
	CGO_ENABLED=1 $(GO) test -race ./...

# Needs root, and the servers that .ci/install brings. E2E narrows it: make e2e E2E=./e2e/systemd
# The longest parts start first, so that none is left to run alone at the end.
E2E ?= $(addprefix ./e2e/,puppet deploy packages systemd clusters salt ...)
e2e: build
	CGO_ENABLED=0 $(GO) test -tags e2e -count=1 -p 2 -timeout 30m $(E2E)

# Needs root and an idle machine; docs/performance.md says what else.
BENCH ?= ./bench/...
bench:
	CGO_ENABLED=0 $(GO) test -tags bench -count=1 -p 1 -timeout 1h -v $(BENCH)

soak:
	CGO_ENABLED=0 $(GO) test -tags soak -count=1 -timeout 40m -v -run 'Kill|Soak' ./e2e/faults -kills 1000

FUZZTIME ?= 2m
fuzz:
	.ci/fuzz $(FUZZTIME)

lint:
	.ci/lint

clean:
	rm -rf bin dist
