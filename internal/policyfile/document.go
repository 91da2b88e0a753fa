package policyfile

import "reflect"

// These types are the policy file's shape. The reader fills them in by their
// tags, and policy.schema.json is generated from the same tags:
//
//	key    the key in the file
//	doc    what an editor shows
//	enum   the only values, for an editor
//	short  a plain value in place of the mapping goes to this field
//
// A slice is a list, or one item written alone. Each struct embeds position as
// its first field.

type document struct {
	position
	Identity       table[[]sourceSpec] `key:"identity" doc:"Named values that describe the caller. The first source with a value wins."`
	TrustedProxies []text              `key:"trusted_proxies" doc:"Address ranges of the proxies in front of Envoy, or how many there are."`
	IPv6Prefix     text                `key:"ipv6_prefix" doc:"How many bits of an IPv6 address name a caller. Default 64."`
	Exempt         table[[]text]       `key:"exempt" doc:"Callers that no limit applies to: address ranges, values of an identity, and preflight: true."`
	Always         []text              `key:"always" doc:"Scopes for every request."`
	Default        []text              `key:"default" doc:"Scopes for a request whose route names none."`
	Scopes         table[[]limitSpec]  `key:"scopes" doc:"Named lists of limits."`
	Routes         []routeSpec         `key:"routes" doc:"For proxies that cannot send a scope. The first match wins."`
	PathParameters text                `key:"path_parameters" enum:"last,anywhere,refuse" doc:"Where a path may have a ; parameter. Any other gets 400. Default last: in its last segment."`
	Stores         table[text]         `key:"stores" doc:"Store URLs by name, beside --store. A change needs a restart."`
	Headers        []text              `key:"headers" enum:"x-rate-limit,github,ietf,none" doc:"Styles of rate-limit headers. Default x-rate-limit."`
	OnStoreError   text                `key:"on_store_error" enum:"local,allow,deny" doc:"What a limit does while its store gives no answer. Default local."`
	UnknownScope   text                `key:"unknown_scope" enum:"default,deny" doc:"Whether a route that does not fit the policy gets the defaults, or a 500."`
}

type sourceSpec struct {
	position
	Header    text `key:"header" doc:"A header that the proxy sets, and removes from clients' requests."`
	Claim     text `key:"claim" doc:"A claim of the verified JWT: its exact name, or a dotted path."`
	Principal text `key:"principal" enum:"peer,xfcc" doc:"The mTLS caller: the connection's, or the one in x-forwarded-client-cert."`
	Query     text `key:"query" doc:"A query parameter, which the client writes."`
	Cookie    text `key:"cookie" doc:"A cookie, which the client writes."`
	Secret    text `key:"secret" doc:"true hides the values from top, overrides and explain."`
}

// valueOf returns the value of the key of that name. Each of scope.SourceKinds has a key here.
func (s *sourceSpec) valueOf(key string) text {
	for field, value := range reflect.ValueOf(*s).Fields() {
		if field.Tag.Get("key") == key {
			found, _ := reflect.TypeAssert[text](value)
			return found
		}
	}
	return text{}
}

type limitSpec struct {
	position
	Rate         text        `key:"rate" short:"true" doc:"N/period, such as 100/10m or 1000/day, or unlimited."`
	By           []text      `key:"by" doc:"What has a count of its own: user (default), anon, address, all, an identity, or a list."`
	IfMissing    text        `key:"if_missing" enum:"address,skip" doc:"For a caller who lacks the identity. Default address."`
	Algorithm    text        `key:"algorithm" enum:"window,allowance,calendar" doc:"Default window, or calendar for a month."`
	Plans        table[text] `key:"plans" doc:"Rates by the value of the identity named plan."`
	Callers      table[text] `key:"callers" doc:"Rates by the value of by. Addresses may be ranges."`
	RateFrom     text        `key:"rate_from" doc:"An identity whose value is the caller's rate."`
	Cost         text        `key:"cost" doc:"What each request counts as, whatever the route's cost."`
	Shadow       text        `key:"shadow" doc:"true reports what the limit would refuse, and refuses nothing."`
	Store        text        `key:"store" doc:"A name under stores. Default: --store."`
	OnStoreError text        `key:"on_store_error" enum:"local,allow,deny" doc:"As the policy's, for this limit."`
}

type routeSpec struct {
	position
	Host         []text `key:"host" doc:"Default: any."`
	Method       []text `key:"method" doc:"Default: any."`
	Path         text   `key:"path" doc:"The whole path. * matches one segment."`
	Prefix       text   `key:"prefix" doc:"A path and all that lies under it. * matches one segment."`
	FormatSuffix text   `key:"format_suffix" doc:"true also matches the path with any suffix, such as /upload.json."`
	Scope        []text `key:"scope" doc:"Scopes, or default, or none."`
	Cost         text   `key:"cost" doc:"What one request counts as. Default 1."`
	Headers      []text `key:"headers" enum:"x-rate-limit,github,ietf,none" doc:"As the policy's, for this route."`
}

// position is a place in the file. It is zero for what the file leaves out.
type position struct{ Line, Column int }

// positioned is any struct that embeds a position.
type positioned interface{ setPosition(position) }

func (p *position) setPosition(to position) { *p = to }

// readCleanly reports whether the reader found no mistake in the struct that
// embeds p. The compiler reports a missing key only in such a struct, because in
// any other the key is most likely there but misspelt, which is already reported.
func (p position) readCleanly() bool { return p.Line > 0 }

// text is a plain value. Value is empty if it was left out, or already reported as wrong.
type text struct {
	position
	Value string
}

// written reports whether the file has this key, even with a wrong value.
func (t text) written() bool { return t.Line > 0 }

// table is a mapping whose keys the user chooses, in the order of the file.
type table[T any] []entry[T]

type entry[T any] struct {
	Key   text
	Value T
}

// anyTable lets reflection recognise a table, whatever its type of value.
type anyTable interface{ isTable() }

func (table[T]) isTable() {}
