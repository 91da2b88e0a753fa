package main

import (
	"strings"

	"extauthz/test/load"
)

// groups is all that the benchmark measures. Rows that name the same server
// and work share one turn a round.
func groups() []group {
	return []group{
		// These targets are finer than one round's noise.
		{name: "Headline targets", rows: closeTargets(), moreRounds: 2, about: "Unless a row says otherwise: one limit on Redis, 10,000 callers, " +
			"128 checks in flight, browser-sized headers. A ratio is extauthz over the best of the others."},
		{name: "Other targets", rows: targets(), about: "As above, but for what the row says."},
		// The variants are in three groups, so that each runs soon after its plain case.
		{name: "Variants of the policy", rows: policyVariants(), about: aboutVariants},
		{name: "Variants of identity", rows: identityVariants(), about: aboutVariants},
		{name: "Variants of the traffic", rows: trafficVariants(), about: aboutVariants},
		{name: "Costs", rows: costs(), moreRounds: 2, about: "What limiting adds to a request through Envoy, and what a caller takes of Redis."},
		{name: "Stores", rows: storeRows(), about: "Each store, against `memory:` under the same load."},
		{name: "Commands", rows: commandRows(), about: "At 10,000 scopes, 10,000 routes, 100,000 `callers` and 200,000 overrides, against a tenth of each."},
		{name: "Exactness", rows: exactness(), about: "How many requests of one caller pass a limit of 100."},
	}
}

const aboutVariants = "Each row changes one thing in the plain case: a window on Redis, the user in a header, " +
	"10,000 callers, raw header encoding. A ratio is the variant over the plain case."

// headline names the row that the chart shows.
const headline = "Allowed checks a second"

func closeTargets() []row {
	return []row{
		{headline, perSecond, onRedis.on(plain), each(plain, tuned, limitador), ratio(2, 3)},
		{"CPU a check, server + Redis", cpuPerCheck, onRedis.on(plain), each(plain, tuned, limitador), ratio(1./2, 1./3)},
		{"1,000 scopes, 1,000 routes and 200,000 overrides, against one scope", perSecond, onRedis.on(crowded()), each(plain, onRedis), ratio(0.85, 0.95)},
		{"With metrics and `top`, against neither", perSecond, onRedis.on(plain), each(plain, unobserved), ratio(0.95, 0.98)},
		{"Peak resident memory", resident, onRedis.on(plain), each(plain, tuned, limitador), bound(100, 50)},
	}
}

func targets() []row {
	flood := vary(func(w *work) { w.limit, w.callers, w.prepare, w.expect = 10, 100, useUpLimits, allRefused })
	alone := vary(func(w *work) { w.conns, w.inFlight = 1, 1 })
	paced := vary(func(w *work) { w.halfOf, w.inFlight = each(plain, tuned, limitador), 512 })
	threeLimits := vary(func(w *work) { w.scope, w.records = "[5000/hour, 10000/day, 10000/week]", 3 })
	oneList := vary(func(w *work) { w.drive = func(t *turn) { buildList(t, 1000) } })
	proxied := throughEnvoy(constantServer)
	return []row{
		{"p99 at half the best peer's rate, open loop", p99, onRedis.on(paced), each(paced, tuned, untuned, limitador), ratio(1, 1./2)},
		{"A flood of refusals from 100 callers", perSecond, onRedis.on(flood), each(flood, cached, limitador), ratio(2, 3)},
		{"Redis's CPU in that flood", redisBusy, onRedis.on(flood), each(flood, cached, limitador), bound(10, 2)},
		{"One check at a time, p50", p50, onRedis.on(alone), each(alone, tuned, untuned, limitador), ratio(1, 0.7)},
		{"`memory:`, against a constant", perSecond, inMemory.on(plain), each(plain, constantServer), ratio(0.8, 0.95)},
		{"Through Envoy, on `memory:`", perSecond, throughEnvoy(inMemory).on(plain), each(plain, proxied), ratio(0.85, 0.95)},
		{"Through Envoy, on Redis", perSecond, throughEnvoy(onRedis).on(plain), each(plain, proxied), ratio(0.85, 0.95)},
		{"Three limits, against one", perSecond, onRedis.on(threeLimits), each(plain, onRedis), ratio(0.6, 0.8)},
		{"Lists of 9,900 entries and up, against 10 and up", perSecond, onRedis.on(listsOf(9900)), each(listsOf(10), onRedis), ratio(0.7, 0.9)},
		{"Redis bytes a timestamp, at 1,000", bytesPerCheck, onRedis.on(oneList), nil, bound(16, 12)},
	}
}

func costs() []row {
	alone := func(w *work) { w.conns, w.inFlight = 1, 1 }
	listOf := func(entries int) entry {
		return onRedis.on(vary(func(w *work) { w.drive = func(t *turn) { buildList(t, entries) } }))
	}
	allowance := vary(func(w *work) { w.scope, w.count, w.drive = "{rate: 10000/day, algorithm: allowance}", 1, sendAll })
	return []row{
		{
			"Through Envoy, one request at a time, p50", p50, throughEnvoy(onRedis).on(vary(alone)),
			each(vary(alone, func(w *work) { w.headers = nil }), unfiltered),
			target{},
		},
		{"Redis bytes for a window of 1 request", bytesPerRecord, listOf(1), nil, target{}},
		{"Redis bytes for a window of 100", bytesPerRecord, listOf(100), nil, target{}},
		{"Redis bytes for an allowance", bytesPerRecord, onRedis.on(allowance), nil, target{}},
	}
}

func policyVariants() []row {
	return []row{
		variant("Algorithm `allowance`", func(w *work) { w.scope = "{rate: 10000/day, algorithm: allowance}" }),
		variant("Algorithm `calendar`", func(w *work) { w.scope = "{rate: 10000/day, algorithm: calendar}" }),

		variant("Headers `github`", func(w *work) {
			w.policy, w.headers = "headers: github", []string{"x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset"}
		}),
		variant("Headers `ietf`", func(w *work) { w.policy, w.headers = "headers: ietf", []string{"ratelimit", "ratelimit-policy"} }),
		variant("Headers `none`", func(w *work) { w.policy, w.headers = "headers: none", nil }),

		variant("A cost of 5", func(w *work) { w.request.Route["cost"] = "5" }),
		variant("Scope from `context_extensions`", func(w *work) { w.request.Route, w.request.Extensions = nil, w.request.Route }),
		variant("Scope from `routes`", func(w *work) {
			w.request.Route = nil
			w.policy = "routes: [{method: POST, path: /login, scope: none}, {host: api.example.com, prefix: /*/contacts, scope: api}]"
		}),
	}
}

func identityVariants() []row {
	const spiffe = "spiffe://cluster.local/ns/shop/sa/" + load.User
	return []row{
		variant("Identity from a claim", func(w *work) {
			w.source = "{claim: sub}"
			w.request.Claims = map[string]string{"iss": "https://issuer.example.com", "aud": "api", "sub": load.User}
		}),
		variant("Identity from the mTLS peer", func(w *work) { w.source, w.request.Principal = "{principal: peer}", spiffe }),
		variant("Identity from XFCC", func(w *work) {
			w.source = "{principal: xfcc}"
			w.request.Headers["x-forwarded-client-cert"] = "Hash=" + strings.Repeat("f", 64) + `;Subject="";URI=` + spiffe
		}),
		variant("Identity from the query", func(w *work) {
			w.by, w.source = "key", "{query: key}"
			w.request.Headers[":path"] += "&key=" + load.User
		}),
		variant("Identity from a cookie", func(w *work) {
			w.by, w.source = "session", "{cookie: session}"
			w.request.Headers["cookie"] += "; session=" + load.User
		}),
		variant("Identity from the address", func(w *work) {
			w.by, w.source, w.request.Peer, w.request.Headers["x-forwarded-for"] = "address", "", load.Address, load.Address
		}),
		variant("Identity from `x-forwarded-for`", func(w *work) {
			w.by, w.source, w.policy = "address", "", "trusted_proxies: [203.0.113.0/24]"
			w.request.Headers["x-forwarded-for"] = load.Address + ", " + w.request.Peer
		}),
	}
}

func trafficVariants() []row {
	return []row{
		variant("One hot caller, limit 10^9", func(w *work) { w.callers, w.limit = 1, 1e9 }),
		variant("A skewed crowd, limit 10^9", func(w *work) { w.pick, w.limit = load.Skewed, 1e9 }),
		variant("Callers drawn from a million", func(w *work) { w.callers = 1e6 }),

		variant("Small requests", func(w *work) { w.request = load.Small(scopeName) }),
		variant("60 KB requests", func(w *work) { w.request.Headers["cookie"] += strings.Repeat("c", 59_000) }),
		variant("Envoy's default header encoding", func(w *work) { w.request.JoinedHeaders = true }),

		{"Checks over mutual TLS", perSecond, checksOverTLS.on(plain), each(plain, onRedis), target{}},
		{"Redis over TLS", perSecond, onRedisOverTLS.on(plain), each(plain, onRedis), target{}},
		{"A Redis Cluster of three shards", perSecond, onCluster.on(plain), each(plain, onRedis), target{}},
	}
}

func variant(name string, change func(*work)) row {
	return row{name, perSecond, onRedis.on(vary(change)), each(plain, onRedis), target{}}
}

func exactness() []row {
	oneCaller := func(w *work) { w.callers, w.limit, w.expect = 1, 100, someAllowed }
	edge := vary(oneCaller, func(w *work) { w.period, w.drive = second, burstAcrossEdge })
	parallel := vary(oneCaller, func(w *work) { w.conns, w.inFlight, w.count, w.drive = 50, 20, 1000, sendAll })
	return []row{
		{"100/s: two bursts of 100, across a window's edge", passed, onRedis.on(edge), each(edge, tuned, limitador), exactly(100)},
		{"100/day: 1,000 in parallel over 50 connections", passed, onRedis.on(parallel), each(parallel, tuned, limitador), exactly(100)},
	}
}
