package load

import (
	"maps"
	"slices"
	"strings"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	auth "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// A Request describes a client's HTTP request as Envoy sees it. Any string in
// it may hold the placeholders User, Address and Group.
type Request struct {
	Headers    map[string]string // by lower-case name, pseudo-headers too
	Peer       string            // the client's IP address
	Principal  string            // its mTLS identity
	Route      map[string]string // route metadata: scope, cost, headers
	Extensions map[string]string // context_extensions
	Claims     map[string]string // the verified JWT payload
	// JoinedHeaders uses Envoy's default encoding, a map, in place of encode_raw_headers.
	JoinedHeaders bool
}

// Anonymous is a GET with no credentials, for a proxy.
func Anonymous(path string) Request {
	return Request{Headers: map[string]string{":method": "GET", ":scheme": "http", ":authority": "api.example.com", ":path": path}}
}

// Small is the least that a limiter needs: the user in x-user-id, on a route with the scope.
func Small(scope string) Request {
	return Request{
		Peer:  "203.0.113.9",
		Route: map[string]string{"scope": scope},
		Headers: map[string]string{
			":method": "GET", ":scheme": "https", ":authority": "api.example.com", ":path": "/v1/contacts?page=2",
			"x-user-id": User,
		},
	}
}

// Browser is Small with the kilobyte of headers that a signed-in browser sends.
func Browser(scope string) Request {
	r := Small(scope)
	maps.Copy(r.Headers, map[string]string{
		"accept":                   "application/json",
		"accept-encoding":          "gzip, deflate, br",
		"accept-language":          "en-US,en;q=0.9",
		"authorization":            "Bearer " + strings.Repeat("t", 500),
		"cookie":                   "theme=" + strings.Repeat("c", 144),
		"traceparent":              strings.Repeat("2", 55),
		"user-agent":               strings.Repeat("a", 110),
		"x-envoy-external-address": r.Peer,
		"x-forwarded-for":          r.Peer,
		"x-forwarded-proto":        "https",
		"x-request-id":             strings.Repeat("1", 36),
	})
	return r
}

func (r Request) message() *auth.CheckRequest {
	http := &auth.AttributeContext_HttpRequest{
		Id: "1234567890123456789", Protocol: "HTTP/1.1",
		Method: r.Headers[":method"], Scheme: r.Headers[":scheme"], Host: r.Headers[":authority"], Path: r.Headers[":path"],
	}
	if r.JoinedHeaders {
		http.Headers = r.Headers
	} else {
		http.HeaderMap = &core.HeaderMap{}
		for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
			http.HeaderMap.Headers = append(http.HeaderMap.Headers, &core.HeaderValue{Key: name, RawValue: []byte(r.Headers[name])})
		}
	}
	attributes := &auth.AttributeContext{
		Source:               &auth.AttributeContext_Peer{Address: socket(r.Peer), Principal: r.Principal},
		Destination:          &auth.AttributeContext_Peer{Address: socket("192.0.2.1")},
		Request:              &auth.AttributeContext_Request{Time: timestamppb.Now(), Http: http},
		ContextExtensions:    r.Extensions,
		RouteMetadataContext: &core.Metadata{},
		MetadataContext:      &core.Metadata{},
	}
	if r.Route != nil {
		attributes.RouteMetadataContext.FilterMetadata = map[string]*structpb.Struct{"extauthz": object(r.Route)}
	}
	if r.Claims != nil {
		attributes.MetadataContext.FilterMetadata = map[string]*structpb.Struct{
			"envoy.filters.http.jwt_authn": {Fields: map[string]*structpb.Value{"payload": structpb.NewStructValue(object(r.Claims))}},
		}
	}
	return &auth.CheckRequest{Attributes: attributes}
}

func socket(ip string) *core.Address {
	return &core.Address{Address: &core.Address_SocketAddress{SocketAddress: &core.SocketAddress{
		Address: ip, PortSpecifier: &core.SocketAddress_PortValue{PortValue: 40000},
	}}}
}

func object(fields map[string]string) *structpb.Struct {
	s := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	for name, value := range fields {
		s.Fields[name] = structpb.NewStringValue(value)
	}
	return s
}
