version: "2"

run:
  timeout: 10m
  build-tags: [realkafka, manpages, grafana, kubernetes]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
  settings:
    exhaustive:
      default-signifies-exhaustive: true
  exclusions:
    # Unchecked Close, Flush, os.Remove and print calls.
    presets: [std-error-handling]
    rules:
      # A test helper may take a parameter that has only one value so far.
      - path: _test\.go
        linters: [unparam]
      # In the core, a new state or reason must be decided on and worded.
      - path-except: ^policy/internal/
        linters: [exhaustive]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
