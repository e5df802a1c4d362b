GO      ?= go
PREFIX  ?= /usr/local
VERSION ?= $(shell cat VERSION)
GOBUILD  = CGO_ENABLED=0 $(GO) build -trimpath -tags nethttpomithttp2 -ldflags '-s -w -X main.version=$(VERSION)'

.PHONY: build install demo test e2e lint clean

build:
	$(GOBUILD) -o bin/readyd ./cmd/readyd

install: build
	install -D -m 0755 bin/readyd $(DESTDIR)$(PREFIX)/bin/readyd

demo: build
	CGO_ENABLED=0 $(GO) run ./examples/demo bin/readyd

test:
	CGO_ENABLED=0 $(GO) test ./...

# Needs root, and the servers that .ci/install brings. E2E narrows it: make e2e E2E=./e2e/systemd
E2E ?= ./e2e/...
e2e: build
	CGO_ENABLED=0 $(GO) test -tags e2e -count=1 -p 2 -timeout 20m $(E2E)

lint:
	.ci/lint

clean:
	rm -rf bin dist
