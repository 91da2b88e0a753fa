package authz

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"extauthz/internal/scope"
)

// usualPayloadKey is where Istio has jwt_authn put the claims.
const usualPayloadKey = "payload"

// ReadRoute looks in three places, and stops at the first that says anything.
func (r *request) ReadRoute(route *scope.Route) {
	r.readRouteMetadata(route)
	if !route.Says() {
		r.readContextExtensions(route)
	}
	if !route.Says() {
		r.readGatewayAnnotations(route)
	}
}

func (r *request) readRouteMetadata(route *scope.Route) {
	route.Origin = "route metadata"
	ours := r.routeMetadata.entry(metadataFilters, scope.RouteNamespace)
	for key, value := range ours.entries(structFields) {
		known := route.Set(string(key), routeText(value))
		if !known {
			route.StrayKey = max(route.StrayKey, string(key))
		}
	}
}

// readContextExtensions reports no stray key, since other servers share the map.
func (r *request) readContextExtensions(route *scope.Route) {
	route.Origin = "context_extensions"
	for key, value := range r.attributes.entries(attrExtensions) {
		route.Set(string(key), string(value))
	}
}

func (r *request) readGatewayAnnotations(route *scope.Route) {
	route.Origin = "Envoy Gateway annotations"
	gateway := r.routeMetadata.entry(metadataFilters, scope.GatewayNamespace)
	resources := fields{rest: gateway.entry(structFields, "resources").field(valueList)}
	for !route.Says() && resources.nextBytes() {
		annotations := member(resources.content, "annotations").field(valueStruct)
		for key, value := range annotations.entries(structFields) {
			name, ours := strings.CutPrefix(string(key), scope.GatewayPrefix)
			if !ours {
				continue
			}
			known := route.Set(name, routeText(value))
			if !known {
				route.StrayKey = max(route.StrayKey, string(key))
			}
		}
	}
}

// routeText gives an empty value a text, so that it is reported as malformed and not ignored.
func routeText(value message) string {
	if text := valueText(value); text != "" {
		return text
	}
	return "(empty)"
}

// JWTClaim looks in every payload that jwt_authn has left. Each is under a key
// that the operator chose. The usual key wins, and then the first in order.
func (r *request) JWTClaim(name string) string {
	var found, foundUnder string
	for key, payload := range r.metadata.entry(metadataFilters, scope.ClaimsNamespace).entries(structFields) {
		text := valueText(claim(payload, name))
		if text != "" && string(key) == usualPayloadKey {
			return text
		}
		if text != "" && (found == "" || string(key) < foundUnder) {
			found = text
			foundUnder = string(key)
		}
	}
	return found
}

// claim finds the exact name first, since many claims are named by URLs, and
// then takes it as a dotted path.
func claim(payload message, name string) message {
	if exact := member(payload, name); exact != nil {
		return exact
	}
	for dot := range len(name) {
		if name[dot] != '.' {
			continue
		}
		if inner := member(payload, name[:dot]); inner != nil {
			return claim(inner, name[dot+1:])
		}
	}
	return nil
}

// member returns a field of a Value that holds a Struct.
func member(value message, name string) message {
	return value.field(valueStruct).entry(structFields, name)
}

// valueText spells a Value: a number as its digits, a list with commas between.
func valueText(value message) string {
	list := value.field(valueList)
	if list == nil {
		return scalarText(value)
	}
	var items []string
	for f := (fields{rest: list}); f.nextBytes(); {
		if f.number == listValues {
			items = append(items, scalarText(f.content))
		}
	}
	return strings.Join(items, ",")
}

func scalarText(value message) string {
	for f := (fields{rest: value}); f.next(); {
		switch {
		case f.number == valueString && f.kind == protowire.BytesType:
			return string(f.content)
		case f.number == valueNumber && f.kind == protowire.Fixed64Type:
			return strconv.FormatFloat(math.Float64frombits(binary.LittleEndian.Uint64(f.content)), 'f', -1, 64)
		case f.number == valueBool && f.kind == protowire.VarintType:
			return strconv.FormatBool(f.content[0] != 0)
		}
	}
	return ""
}
