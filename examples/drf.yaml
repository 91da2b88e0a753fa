# yaml-language-server: $schema=../deploy/policy.schema.json
#
# Django REST framework's throttles: AnonRateThrottle, a burst and a sustained
# UserRateThrottle, and ScopedRateThrottle.

identity:
  user: {header: x-user-id}

trusted_proxies: 0    # NUM_PROXIES, but without Envoy: 1 behind a layer 7 proxy, never a layer 4 one

always: [anon, user]  # DEFAULT_THROTTLE_CLASSES apply to every view

scopes:               # DEFAULT_THROTTLE_RATES
  anon: {rate: 100/day, by: anon}
  user: [60/min, 1000/day]  # burst and sustained
  contact: 1000/day         # a route names these, as a view sets throttle_scope
  upload: 20/day
  reports: None             # only anon and user hold it

routes:               # for a proxy that names no scope; DRF serves /upload.json too
  - {prefix: /contact, format_suffix: true, scope: contact}
  - {prefix: /upload, format_suffix: true, scope: upload}
  - {prefix: /reports, format_suffix: true, scope: reports}
