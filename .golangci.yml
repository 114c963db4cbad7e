version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - noctx
    - revive
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      # Nothing useful can be done when a terminal or a client has gone away.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    revive:
      enable-default-rules: true
      rules:
        # A method expression puts the receiver before the context.
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,Cluster,*starter.Client,testing.TB"}]
  exclusions:
    presets: [std-error-handling]
    rules:
      # These tests misspell keys on purpose.
      - {path: "internal/spec/.*_test.go", linters: [misspell]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
