version: "2"
run:
  build-tags: [e2e, bench, soak, manual]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, nolintlint, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    # Imports point down the list in docs/architecture.md. Each rule keeps one layer out of all
    # that are below it. Tests may import anything.
    depguard:
      rules:
        below-ui:
          files: ["${config-path}/internal/{operate,daemon,judge,traffic,remote,host,base}/**", "${config-path}/{agent,probe,report,config,readiness}/**", "!$test"]
          deny: [{pkg: github.com/readyd/readyd/internal/ui, desc: it is a layer above}]
        below-operate:
          files: ["${config-path}/internal/{daemon,judge,traffic,remote,host,base}/**", "${config-path}/{agent,probe,report,config,readiness}/**", "!$test"]
          deny: [{pkg: github.com/readyd/readyd/internal/operate, desc: it is a layer above}]
        below-agent:
          files: ["${config-path}/internal/{daemon,judge,traffic,remote,host,base}/**", "${config-path}/{probe,report,config,readiness}/**", "!$test"]
          deny: [{pkg: github.com/readyd/readyd/agent, desc: it is a layer above}]
        below-daemon:
          files: ["${config-path}/internal/{judge,traffic,remote,host,base}/**", "${config-path}/{probe,report,config,readiness}/**", "!$test"]
          deny: [{pkg: github.com/readyd/readyd/internal/daemon, desc: it is a layer above}]
        below-judge:
          files: ["${config-path}/internal/{traffic,remote,host,base}/**", "${config-path}/{probe,report,config,readiness}/**", "!$test"]
          deny: [{pkg: github.com/readyd/readyd/internal/judge, desc: it is a layer above}]
        below-probe:
          files: ["${config-path}/internal/{traffic,remote,host,base}/**", "${config-path}/{config,readiness}/**", "!$test"]
          deny: [{pkg: github.com/readyd/readyd/probe, desc: it is a layer above}, {pkg: github.com/readyd/readyd/report, desc: it is a layer above}]
        below-traffic:
          files: ["${config-path}/internal/{remote,host,base}/**", "${config-path}/{config,readiness}/**", "!$test"]
          deny: [{pkg: github.com/readyd/readyd/internal/traffic, desc: it is a layer above}]
        below-remote:
          files: ["${config-path}/internal/{host,base}/**", "${config-path}/{config,readiness}/**", "!$test"]
          deny: [{pkg: github.com/readyd/readyd/internal/remote, desc: it is a layer above}]
        below-config:
          files: ["${config-path}/internal/{host,base}/**", "${config-path}/readiness/**", "!$test"]
          deny: [{pkg: github.com/readyd/readyd/config, desc: it is a layer above}]
        below-host:
          files: ["${config-path}/internal/base/**", "${config-path}/readiness/**", "!$test"]
          deny: [{pkg: github.com/readyd/readyd/internal/host, desc: it is a layer above}]
        below-readiness:
          files: ["${config-path}/internal/base/**", "!$test"]
          deny: [{pkg: github.com/readyd/readyd/readiness, desc: it is a layer above}]
        readiness:
          files: ["${config-path}/readiness/**", "!$test"]
          deny: [{pkg: github.com/readyd/readyd, desc: readiness imports nothing else of ours}]
        testkit:
          files: ["${config-path}/{cmd,internal,agent,probe,report,config}/**", "!**/testkit/**", "!$test"]
          deny: [{pkg: github.com/readyd/readyd/internal/testkit, desc: it is for tests}]
    staticcheck:
      # Messages are read by operators, and some end in a question.
      checks: [all, -ST1005, -ST1000, -ST1003, -QF1001, -QF1008]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
