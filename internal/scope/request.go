package scope

// Request is what the proxy says of a request. Its parts are fetched on
// demand, since a policy needs few of them.
type Request interface {
	// HTTP is false for a check of a TCP connection.
	HTTP() bool
	// Peer is the address of the connection's other end.
	Peer() string
	// Principal is the name in the peer's certificate.
	Principal() string
	Method() string
	Host() string
	// Path includes the query.
	Path() string
	// Header takes a lower-case name, and joins repeats with commas.
	Header(name string) (value string, repeated bool)
	// JWTClaim returns a claim of the verified JWT.
	JWTClaim(name string) string
	// ReadRoute sets what the proxy's route says on an empty Route.
	ReadRoute(route *Route)
}

// The places in Envoy's metadata that hold a route's keys and a token's claims.
// Package authz reads them, and package envoylint checks that they are sent.
const (
	RouteNamespace   = "extauthz"
	GatewayNamespace = "envoy-gateway"
	GatewayPrefix    = "extauthz-" // of a route's annotations
	ClaimsNamespace  = "envoy.filters.http.jwt_authn"
)

// MaxCheckBytes is the size of the largest check. It is above the 8 MiB of
// headers that Envoy can be set to allow.
const MaxCheckBytes = 16 << 20
