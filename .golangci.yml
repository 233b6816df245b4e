version: "2"
run:
  build-tags: [cluster, browser]
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, revive, unconvert, unparam]
  exclusions:
    # Errors from Close, Remove and printing.
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
