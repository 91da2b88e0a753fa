package authz

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"extauthz/internal/scope"
)

// wireOf returns the wire form of a CheckRequest with these attributes, given as JSON.
func wireOf(tb testing.TB, attributes string) []byte {
	tb.Helper()
	var check authv3.CheckRequest
	if err := protojson.Unmarshal([]byte(`{"attributes": {`+attributes+`}}`), &check); err != nil {
		tb.Fatal(err)
	}
	wire, err := proto.Marshal(&check)
	if err != nil {
		tb.Fatal(err)
	}
	return wire
}

func decoded(t *testing.T, attributes string) *request {
	t.Helper()
	r := new(request)
	if !r.decode(wireOf(t, attributes)) {
		t.Fatal("the request is taken for malformed")
	}
	return r
}

const (
	peer       = `"source": {"address": {"socketAddress": {"address": "203.0.113.9", "portValue": 4000}}, "principal": "spiffe://a/b"}`
	joined     = `"request": {"http": {"method": "GET", "host": "h", "path": "/p?q=1", "headers": {"x-user-id": "alice", "x-twice": "a,b"}}}`
	raw        = `"request": {"http": {"headerMap": {"headers": [{"key": "x-comma", "rawValue": "YSxi"}, {"key": "x-twice", "rawValue": "YQ=="}, {"key": "x-twice", "value": "b"}]}}}`
	metadata   = `"routeMetadataContext": {"filterMetadata": {"extauthz": {"scope": ["a", "b"], "cost": 5, "headers": "none"}}}`
	extensions = `"contextExtensions": {"scope": "c", "tenant": "x"}`
	gateway    = `"routeMetadataContext": {"filterMetadata": {"envoy-gateway": {"resources": [{"kind": "Gateway"}, {"annotations": {"extauthz-scope": "d", "other": "x"}}]}}}`
	claims     = `"metadataContext": {"filterMetadata": {"envoy.filters.http.jwt_authn": {
		"payload": {"sub": "alice", "id": 12345678901, "org": {"id": "acme", "a.b": true}, "https://x.test/plan": "pro", "org.name": "exact"},
		"issuer": {"sub": "other", "only": "here"}}}}`
)

func routeOf(r *request) *scope.Route {
	route := new(scope.Route)
	r.ReadRoute(route)
	return route
}

func TestTheFirstPlaceThatSaysAnythingSuppliesTheRoute(t *testing.T) {
	for attributes, want := range map[string]scope.Route{
		metadata + "," + extensions: {Scopes: []string{"a", "b"}, Cost: 5, HasCost: true, HasHeaders: true, Origin: "route metadata"},
		gateway + "," + extensions:  {Scopes: []string{"c"}, Origin: "context_extensions"},
		gateway:                     {Scopes: []string{"d"}, Origin: "Envoy Gateway annotations"},
		`"routeMetadataContext": {"filterMetadata": {"extauthz": {"scopes": "a", "cost": {}}}}`: {
			Malformed: []string{`cost: "(empty)" is not a whole number; write digits only, such as 100`}, StrayKey: "scopes", Origin: "route metadata",
		},
	} {
		if got := routeOf(decoded(t, attributes)); !reflect.DeepEqual(*got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", attributes, got, want)
		}
	}
}

func TestClaims(t *testing.T) {
	r := decoded(t, claims)
	for name, want := range map[string]string{
		"sub": "alice", "id": "12345678901", "org.id": "acme", "org.a.b": "true", "org.name": "exact",
		"https://x.test/plan": "pro", "only": "here", "org": "", "missing.too": "",
	} {
		if got := r.JWTClaim(name); got != want {
			t.Errorf("claim %s is %q, want %q", name, got, want)
		}
	}
}

func TestRepeatedHeadersInBothEncodings(t *testing.T) {
	for _, c := range []struct {
		attributes, name, value string
		repeated                bool
	}{
		{joined, "x-user-id", "alice", false},
		{joined, "x-twice", "a,b", true},
		{joined, "x-absent", "", false},
		{raw, "x-comma", "a,b", false},
		{raw, "x-twice", "a,b", true},
	} {
		if value, repeated := decoded(t, c.attributes).Header(c.name); value != c.value || repeated != c.repeated {
			t.Errorf("%s is %q, repeated %v; want %q, %v", c.name, value, repeated, c.value, c.repeated)
		}
	}
}

// FuzzDecode demands that no bytes cause a panic, and that whatever the stock
// decoder accepts reads the same here. That is compared after encoding it
// again, as Envoy never sends one field in several pieces.
func FuzzDecode(f *testing.F) {
	for _, attributes := range []string{peer, joined, raw, metadata, extensions, gateway, claims, strings.Join([]string{peer, joined, metadata, claims}, ",")} {
		wire := wireOf(f, attributes)
		f.Add(wire)
		f.Add(wire[:len(wire)/2])
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		var r request
		ours := r.decode(wire)
		_, _, _, _ = r.Peer(), r.Principal(), routeOf(&r), r.JWTClaim("org.id")

		var stock authv3.CheckRequest
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(wire, &stock) != nil {
			return
		}
		canonical, err := proto.Marshal(&stock)
		if err != nil || !ours || !r.decode(canonical) {
			t.Fatalf("a request that the stock decoder takes is refused (%v)", err)
		}
		compare(t, &r, stock.GetAttributes())
	})
}

func compare(t *testing.T, r *request, stock *authv3.AttributeContext) {
	same := func(what, got, want string) {
		if got != want {
			t.Fatalf("%s is %q, and %q by the stock decoder", what, got, want)
		}
	}
	sameScopes := func(text string) {
		var want scope.Route
		want.Set("scope", text)
		same("scope", strings.Join(routeOf(r).Scopes, ","), strings.Join(want.Scopes, ","))
	}
	http := stock.GetRequest().GetHttp()
	same("http", strconv.FormatBool(r.HTTP()), strconv.FormatBool(http != nil))
	same("peer", r.Peer(), stock.GetSource().GetAddress().GetSocketAddress().GetAddress())
	same("principal", r.Principal(), stock.GetSource().GetPrincipal())
	same("method", r.Method(), http.GetMethod())
	same("host", r.Host(), http.GetHost())
	same("path", r.Path(), http.GetPath())
	for name, values := range stockHeaders(http) {
		got, _ := r.Header(name)
		same("header "+name, got, strings.Join(values, ","))
	}
	fields := stock.GetRouteMetadataContext().GetFilterMetadata()[scope.RouteNamespace].GetFields()
	if text := stockText(fields["scope"]); text != "" {
		sameScopes(text)
	} else if text := stock.GetContextExtensions()["scope"]; text != "" && len(fields) == 0 {
		sameScopes(text)
	}
	payload := stock.GetMetadataContext().GetFilterMetadata()[scope.ClaimsNamespace].GetFields()[usualPayloadKey].GetStructValue().GetFields()
	for _, name := range slices.Sorted(maps.Keys(payload)) {
		if text := stockText(payload[name]); text != "" {
			same("claim "+name, r.JWTClaim(name), text)
		}
	}
}

func stockHeaders(http *authv3.AttributeContext_HttpRequest) map[string][]string {
	headers := map[string][]string{}
	if http.GetHeaderMap() == nil { // Envoy sends one or the other
		for name, value := range http.GetHeaders() {
			headers[name] = []string{value}
		}
	}
	for _, h := range http.GetHeaderMap().GetHeaders() {
		value := string(h.GetRawValue())
		if value == "" {
			value = h.GetValue()
		}
		headers[h.GetKey()] = append(headers[h.GetKey()], value)
	}
	return headers
}

func stockText(value *structpb.Value) string {
	switch kind := value.GetKind().(type) {
	case *structpb.Value_NumberValue:
		return strconv.FormatFloat(kind.NumberValue, 'f', -1, 64)
	case *structpb.Value_BoolValue:
		return strconv.FormatBool(kind.BoolValue)
	}
	return value.GetStringValue()
}
