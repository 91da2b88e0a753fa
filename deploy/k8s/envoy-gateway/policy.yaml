# The limits. Each route names a scope here, or gets the default.

identity:
  # Envoy Gateway cannot send claims. This header is safe only because identity.yaml removes a
  # client's own copy, and security-policy.yaml sets it from a verified token.
  user: {header: x-user-id}

always: [anon]   # for every request
default: [user]  # for a request whose route names no scope

scopes:
  anon: {rate: 100/day, by: anon}
  user: 1000/day
  contact: 200/day
  upload: 20/day

# Repeat each scoped route of the proxy here. These catch the spellings that an application takes
# for the same path and the proxy does not, such as /upload.json, /upload;x and /UPLOAD.
routes:
  - {prefix: /contact, format_suffix: true, scope: contact}
  - {prefix: /upload, format_suffix: true, scope: upload}
