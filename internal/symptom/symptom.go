// Package symptom reports the symptoms of a wrong set-up, which would otherwise let
// traffic through, or count it wrongly, without a word.
package symptom

import (
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Kind is one thing that can be wrong.
type Kind uint8

// The kinds of symptom.
const (
	UnknownScope Kind = iota
	MalformedRoute
	NoLimit
	NotHTTP
	MalformedCheck
	CheckTooLarge
	IdentityNeverSet
	IgnoredForwardedFor
	NoForwardedFor
	UnknownPlan
	MalformedRate
	StoreSlow
	StoreError
	StoreEvicts
	BadRecord
	MemoryEvicts
	MemoryFull
	OutageEvicts
	Panic
	// Kinds is the number of kinds.
	Kinds
)

var kinds = [Kinds]struct{ label, advice string }{
	UnknownScope:        {"unknown_scope", "a route names a scope that the policy lacks; add it under scopes, or correct the route, which extauthz validate --envoy finds"},
	MalformedRoute:      {"malformed_route", "a route has a malformed key; its keys are scope, cost (a whole number) and headers (x-rate-limit, github, ietf or none)"},
	NoLimit:             {"no_limit", "no limit applied to a request; set default in the policy, name a scope on the route (none, if that is meant), and check that route_metadata_context_namespaces lists extauthz"},
	NotHTTP:             {"not_http", "a check has no HTTP fields, so only its address is known; attach extauthz to HTTP ports only"},
	MalformedCheck:      {"malformed_check", "a check is not an ext_authz v3 CheckRequest; set transport_api_version: V3, and see what else calls this port"},
	CheckTooLarge:       {"check_too_large", "a check is over 16 MiB, so its request got 413; extauthz reads no body, so remove with_request_body from its filter"},
	IdentityNeverSet:    {"identity_never_set", "an identity has had no value in any request; unless all callers are anonymous, check its name, allowed_headers, metadata_context_namespaces, and that jwt_authn runs before ext_authz"},
	IgnoredForwardedFor: {"ignored_forwarded_for", "x-forwarded-for from a private peer is ignored, so its clients share one count; if that peer is your layer 7 proxy, add it to trusted_proxies"},
	NoForwardedFor:      {"no_forwarded_for", "trusted_proxies is set, but no proxy has named a client in x-forwarded-for; a layer 4 balancer never does, and then clients can choose their address, so remove trusted_proxies and use the PROXY protocol or externalTrafficPolicy: Local"},
	UnknownPlan:         {"unknown_plan", "a caller's plan is under no limit's plans, so the plain rate applies; list the plan"},
	MalformedRate:       {"malformed_rate", "a rate_from value is not a rate that its limit can count, so the next rate applies; send one such as 100/10m"},
	StoreSlow:           {"store_slow", "checks get no answer from their store in time, and follow on_store_error; if it is up, move it nearer, give it or extauthz more CPU, or raise --store-timeout and Envoy's timeout"},
	StoreError:          {"store_error", "a store that is up failed a check, which follows on_store_error; mend what the detail says"},
	StoreEvicts:         {"store_evicts", "a store evicts when it is full, which hands callers a fresh count; set Redis's maxmemory-policy to noeviction, or give Memcached more memory"},
	BadRecord:           {"bad_record", "a stored record cannot be read, so its caller follows on_store_error; run extauthz reset for the caller, and give other programs another prefix"},
	MemoryEvicts:        {"memory_evicts", "the memory store is at its bound and forgets its lightest callers; raise max_bytes, or use a shared store"},
	MemoryFull:          {"memory_full", "the memory store holds only callers at their limit, so newcomers share one count; raise max_bytes, or use a shared store"},
	OutageEvicts:        {"outage_evicts", "a store is away, and this replica has no room for more local counts, so it forgets the lightest, and what they passed is not written back; bring the store back"},
	Panic:               {"panic", "a check panicked; this is a bug in extauthz, please report it"},
}

// String is the kind's label in metrics and logs.
func (k Kind) String() string { return kinds[k].label }

// Advice says what is wrong and how to mend it.
func (k Kind) Advice() string { return kinds[k].advice }

// Symptom is one occurrence. Its Detail never holds a caller's identity.
type Symptom struct {
	Kind   Kind
	Detail string
}

// List collects the symptoms of one request.
type List []Symptom

// Add appends a symptom.
func (l *List) Add(kind Kind, detail string) {
	*l = append(*l, Symptom{kind, detail})
}

// Reporter counts every symptom, and logs each kind at most once in ten seconds.
type Reporter struct {
	log    *zap.Logger
	counts [Kinds]atomic.Uint64
}

// NewReporter returns a Reporter that writes to log.
func NewReporter(log *zap.Logger) *Reporter {
	onceInTenSeconds := zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, 10*time.Second, 1, 0)
	})
	return &Reporter{log: log.WithOptions(onceInTenSeconds)}
}

// Report counts and logs one occurrence.
func (r *Reporter) Report(kind Kind, detail string) {
	r.counts[kind].Add(1)
	if entry := r.log.Check(zap.WarnLevel, kind.Advice()); entry != nil {
		entry.Write(zap.Stringer("sign", kind), zap.String("detail", detail))
	}
}

// Count returns how often kind has been seen.
func (r *Reporter) Count(kind Kind) uint64 { return r.counts[kind].Load() }
