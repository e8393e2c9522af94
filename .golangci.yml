version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
  settings:
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-naming
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
        - name: var-naming
  exclusions:
    presets:
      - std-error-handling
    rules:
      # This helper checks the error, and returns it only as data.
      - {path: _test\.go, linters: [errcheck], source: "^\\s*pause\\("}
      # Helpers return responses that their callers close, which the linter cannot follow.
      - {path: _test\.go, linters: [bodyclose]}
      # The peer's loop is written as its own docs do.
      - {path: eino_test\.go, linters: [errorlint]}
formatters:
  enable:
    - gofmt
