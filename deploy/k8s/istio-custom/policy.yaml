# The limits. Istio's CUSTOM action sends no scope, and runs before any token is verified.
# So routes are matched here, and callers are counted by address: never trust a header.

default: [visitor]

scopes:
  visitor: {rate: 100/day, by: address}
  contact: {rate: 200/day, by: address}
  upload: {rate: 20/day, by: address}

path_parameters: anywhere  # safe, since no route of the proxy names a scope
routes:
  - {prefix: /contact, format_suffix: true, scope: contact}
  - {prefix: /upload, format_suffix: true, scope: upload}
