package scope

import "strings"

// Described is a request that someone describes, in place of one that a proxy sends.
type Described struct {
	From, Certificate         string
	Verb, Authority, Resource string
	Headers                   map[string][]string // by lower-case name
	Claims                    map[string]string
	// RouteKeys is what the proxy's route says, by the names in RouteKeys.
	RouteKeys map[string]string
	// RouteOrigin says where that came from.
	RouteOrigin string
}

// HTTP is true.
func (d *Described) HTTP() bool { return true }

// Peer is From.
func (d *Described) Peer() string { return d.From }

// Principal is Certificate.
func (d *Described) Principal() string { return d.Certificate }

// Method is Verb.
func (d *Described) Method() string { return d.Verb }

// Host is Authority.
func (d *Described) Host() string { return d.Authority }

// Path is Resource.
func (d *Described) Path() string { return d.Resource }

// Header looks in Headers.
func (d *Described) Header(name string) (value string, repeated bool) {
	return strings.Join(d.Headers[name], ","), len(d.Headers[name]) > 1
}

// JWTClaim looks in Claims.
func (d *Described) JWTClaim(name string) string { return d.Claims[name] }

// ReadRoute reads RouteKeys.
func (d *Described) ReadRoute(route *Route) {
	route.Origin = d.RouteOrigin
	for _, key := range RouteKeys {
		route.Set(key, d.RouteKeys[key])
	}
}
