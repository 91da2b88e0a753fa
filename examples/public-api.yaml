# yaml-language-server: $schema=../deploy/policy.schema.json
#
# A public API in the style of GitHub's: plans, a monthly quota for each
# organisation, and searches that cost more.

identity:
  user: {claim: sub}
  plan: {claim: plan}
  org: {claim: org}

headers: github
exempt: {preflight: true}

always: [anon, quota]
default: [core]

scopes:
  anon: {rate: 60/hour, by: anon}
  core:
    rate: 1000/hour
    plans: {free: 1000/hour, pro: 5000/hour, enterprise: unlimited}
  search: {rate: 30/min, cost: 1}  # counts requests, whatever they cost
  quota:
    rate: 50_000/month
    by: org
    if_missing: skip
    plans: {pro: 1_000_000/month, enterprise: unlimited}

routes:
  - {prefix: /search, format_suffix: true, scope: [default, search], cost: 5}
