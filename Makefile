GO      ?= go
PREFIX  ?= /usr/local
VERSION ?= $(shell cat VERSION)
GOBUILD  = CGO_ENABLED=0 $(GO) build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
WRITE_MANUAL = CGO_ENABLED=0 $(GO) run -trimpath -tags manual -ldflags '-X main.version=$(VERSION)' ./cmd/readyd

.PHONY: build manual reference install uninstall packages modules puppet-module ansible-collection demo test race e2e e2e-release bench soak fuzz lint clean

OUTPUT = bin/readyd
build:
	$(GOBUILD) -o '$(OUTPUT)' ./cmd/readyd

# Man pages and completions.
manual:
	rm -rf bin/manual
	$(WRITE_MANUAL) bin/manual

reference:
	CGO_ENABLED=0 $(GO) test ./cmd/readyd -run TestTheReferenceIsCurrent -write-reference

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

# The race detector needs a C compiler. A few cases of each long sweep show a race, and make test
# runs them all. By default each process that a test starts would sleep for a second at its end.
race:
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GO) test -race -short -vet=off ./...

# Needs root, and the servers that .ci/install brings. E2E narrows it: make e2e E2E=./e2e/systemd
e2e:
	GO='$(GO)' .ci/e2e $(E2E)

# Adds the oldest Salt and Ansible, and the lint of the arm64 packages.
e2e-release:
	.ci/install-python oldest
	READYD_E2E_RELEASE=1 GO='$(GO)' .ci/e2e $(E2E)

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
