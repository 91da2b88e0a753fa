# yaml-language-server: $schema=../deploy/policy.schema.json
#
# Login protection: few attempts from each address, and a ceiling for all together.

default: [site]

scopes:
  site: {rate: 600/min, by: address}
  login:
    - {rate: 5/15m, by: address, on_store_error: deny}  # no guessing while the store is down
    - {rate: 50/day, by: address}
    - {rate: 100/s, by: all}  # spares the password hasher

routes:
  - {method: POST, path: /login, format_suffix: true, scope: login}
  - {path: /healthz, scope: none}
