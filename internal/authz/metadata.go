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

// Route returns the first that says anything of the route's metadata, its
// context extensions, and Envoy Gateway's annotations.
func (r *request) Route() scope.Route {
	route := scope.Route{Origin: "route metadata"}
	for key, value := range r.routeMetadata.entry(metadataFilters, scope.RouteNamespace).entries(structFields) {
		if !route.Set(string(key), routeText(value)) {
			route.Stray = max(route.Stray, string(key))
		}
	}
	if route.Says() {
		return route
	}

	// Other keys here are other servers'.
	route.Origin = "context_extensions"
	for key, value := range r.attributes.entries(attrExtensions) {
		route.Set(string(key), string(value))
	}
	if route.Says() {
		return route
	}

	route.Origin = "Envoy Gateway annotations"
	resources := r.routeMetadata.entry(metadataFilters, scope.GatewayNamespace).entry(structFields, "resources")
	for list := (fields{rest: resources.field(valueList)}); !route.Says() && list.nextBytes(); {
		for key, value := range member(list.content, "annotations").field(valueStruct).entries(structFields) {
			if name, ours := strings.CutPrefix(string(key), scope.GatewayPrefix); ours && !route.Set(name, routeText(value)) {
				route.Stray = max(route.Stray, string(key))
			}
		}
	}
	return route
}

// routeText spells a value that has no text so that it is reported, not ignored.
func routeText(value message) string {
	if text := valueText(value); text != "" {
		return text
	}
	return "(empty)"
}

// Claim looks in every payload that jwt_authn left, each under a key of the
// operator's choosing: first the usual one, then in the order of their keys.
func (r *request) Claim(name string) string {
	var found, foundUnder string
	for key, payload := range r.metadata.entry(metadataFilters, scope.ClaimsNamespace).entries(structFields) {
		text := valueText(claim(payload, name))
		if text != "" && string(key) == usualPayloadKey {
			return text
		}
		if text != "" && (found == "" || string(key) < foundUnder) {
			found, foundUnder = text, string(key)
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
