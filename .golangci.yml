version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - nosprintfhostport
    - predeclared
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        # A check flows protocol -> engine -> scope and throttle -> a store, and nothing points back.
        # In each rule, "allow" lists the only packages of ours that those files may import.
        throttle:
          list-mode: strict
          files: ["${base-path}/internal/throttle/*.go", "!$test"]
          allow: [$gostd]
        scope:
          list-mode: lax
          files: ["${base-path}/internal/scope/**", "!$test"]
          allow: [extauthz/internal/throttle, extauthz/internal/symptom, extauthz/internal/diagnostic]
          deny: [{pkg: extauthz/, desc: scope knows only throttle}, {pkg: os, desc: scope does no I/O}]
        stores:
          list-mode: lax
          files: ["${base-path}/internal/store/*/**", "!$test"]
          allow: [extauthz/internal/throttle, extauthz/internal/store/, extauthz/internal/symptom, extauthz/internal/certs]
          deny: [{pkg: extauthz/, desc: a store knows no policy}]
        core:
          list-mode: lax
          files: ["${base-path}/internal/{engine,override,policyfile,envoylint}/**", "!$test"]
          allow: [extauthz/internal/scope, extauthz/internal/throttle, extauthz/internal/symptom, extauthz/internal/diagnostic, extauthz/internal/yamlfile, extauthz/internal/store/storeurl]
          deny: [{pkg: extauthz/, desc: the core knows no protocol and no store}]
        protocols:
          list-mode: lax
          files: ["${base-path}/internal/{authz,reply}/**", "!$test"]
          allow: [extauthz/internal/engine, extauthz/internal/reply, extauthz/internal/scope, extauthz/internal/throttle, extauthz/internal/symptom]
          deny: [{pkg: extauthz/, desc: a protocol only translates for the engine}]
        leaves:
          list-mode: lax
          files: ["${base-path}/internal/{symptom,diagnostic,certs,gctune}/**", "!$test"]
          deny: [{pkg: extauthz/, desc: a leaf imports nothing of ours}]
        envoy:
          list-mode: lax
          files: ["${base-path}/{cmd,internal}/**", "!${base-path}/internal/authz/**"]
          deny: [{pkg: github.com/envoyproxy/go-control-plane, desc: only a protocol knows Envoy's types}]
        server:
          list-mode: lax
          files: ["${base-path}/internal/**", "!$test"]
          deny: [{pkg: extauthz/internal/server, desc: only the command runs the server}, {pkg: extauthz/test, desc: the product needs no test code}]
    errcheck:
      # Errors that nobody can act on: closing a reader, or printing to a terminal or a reply.
      exclude-functions:
        - (io.Closer).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (*os.File).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable: [gofumpt, gci]
  settings:
    gci:
      sections: [standard, default, localmodule]
    gofumpt:
      module-path: extauthz

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
