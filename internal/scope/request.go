package scope

// Request is what the proxy says of a request. Its parts are fetched on
// demand, since a policy needs few of them.
type Request interface {
	// HTTP is false for a check of a TCP connection.
	HTTP() bool
	Peer() string
	// Principal is the name in the peer's certificate.
	Principal() string
	Method() string
	Host() string
	// Path includes the query.
	Path() string
	// Header takes a lower-case name, and joins repeats with commas.
	Header(name string) (value string, repeated bool)
	// Claim returns a claim of the verified JWT.
	Claim(name string) string
	Route() Route
}

// Where Envoy's metadata has what a Request tells. Package authz reads it
// there, and package envoylint checks that it is sent.
const (
	RouteNamespace   = "extauthz"
	GatewayNamespace = "envoy-gateway"
	GatewayPrefix    = "extauthz-" // of a route's annotations
	ClaimsNamespace  = "envoy.filters.http.jwt_authn"
)

// MaxCheckBytes is the size of the largest check. It is above the 8 MiB of
// headers that Envoy can be set to allow.
const MaxCheckBytes = 16 << 20

// Route is what a route says of its requests, as text. Lists have commas between.
type Route struct {
	Scope, Cost, Headers string
	Stray                string // a key that is none of those
	Origin               string // where it was said
}

// RouteKeys are the keys that Set takes.
var RouteKeys = []string{"scope", "cost", "headers"}

// Set sets the key of that name, and reports whether there is one.
func (r *Route) Set(key, text string) bool {
	switch key {
	case "scope":
		r.Scope = text
	case "cost":
		r.Cost = text
	case "headers":
		r.Headers = text
	default:
		return false
	}
	return true
}

// Says reports whether the route has any of its keys.
func (r Route) Says() bool { return r.Scope != "" || r.Cost != "" || r.Headers != "" }
