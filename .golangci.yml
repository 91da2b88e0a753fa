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
        only-authz-knows-envoy:
          list-mode: lax
          files: ["${base-path}/cmd/**", "${base-path}/internal/**", "!${base-path}/internal/authz/**"]
          deny:
            - pkg: github.com/envoyproxy/go-control-plane
              desc: only internal/authz knows Envoy's types
        throttle-needs-only-the-standard-library:
          list-mode: strict
          files: ["${base-path}/internal/throttle/*.go", "!$test"]
          allow: [$gostd]
        # A check flows authz -> engine -> scope -> throttle -> a store, and nothing points back.
        stores-know-no-policy:
          list-mode: lax
          files: ["${base-path}/internal/throttle/**", "!$test"]
          allow: [extauthz/internal/throttle, extauthz/internal/sign, extauthz/internal/storeurl, extauthz/internal/certs]
          deny: [{pkg: extauthz/, desc: a store knows only the contract and its own URL}]
        scope-does-no-io:
          list-mode: lax
          files: ["${base-path}/internal/scope/**", "!$test"]
          allow: [extauthz/internal/throttle$, extauthz/internal/sign, extauthz/internal/diagnostic]
          deny: [{pkg: extauthz/, desc: scope knows only throttle}, {pkg: os, desc: scope does no I/O}]
        engine-knows-no-edge:
          list-mode: lax
          files: ["${base-path}/internal/engine/**", "${base-path}/internal/policy/**", "${base-path}/internal/envoylint/**", "${base-path}/internal/override/**", "!$test"]
          allow: [extauthz/internal/scope, extauthz/internal/throttle$, extauthz/internal/sign, extauthz/internal/diagnostic, extauthz/internal/yamlfile, extauthz/internal/storeurl]
          deny: [{pkg: extauthz/, desc: the edges and the stores depend on these packages and never the reverse}]
        authz-asks-the-engine:
          list-mode: lax
          files: ["${base-path}/internal/authz/**", "!$test"]
          allow: [extauthz/internal/engine, extauthz/internal/scope, extauthz/internal/throttle$, extauthz/internal/sign]
          deny: [{pkg: extauthz/, desc: authz only translates for the engine}]
        only-the-command-runs-the-server:
          list-mode: lax
          files: ["${base-path}/internal/**", "!$test"]
          deny: [{pkg: extauthz/internal/server, desc: server sits on top}, {pkg: extauthz/test, desc: the product needs no test code}]
        leaves:
          list-mode: lax
          files: ["${base-path}/internal/{sign,diagnostic,storeurl,certs,gctune}/**", "!$test"]
          deny: [{pkg: extauthz/, desc: a leaf imports nothing of ours}]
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
