version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [errorlint, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    errcheck:
      # Writes go through a buffer whose Flush is checked.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: indent-error-flow
        - name: superfluous-else
        - name: unreachable-code
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
