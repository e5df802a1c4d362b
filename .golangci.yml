version: "2"
run:
  build-tags: [e2e, bench, soak, manual]
linters:
  default: standard
  enable: [bodyclose, errorlint, nolintlint, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    staticcheck:
      # Messages are read by operators, and some end in a question.
      checks: [all, -ST1005, -ST1000, -ST1003, -QF1001, -QF1008]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
