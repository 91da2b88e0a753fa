package authz

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// request is a CheckRequest as a scope.Request. It points into the check's
// bytes, and copies out only what is asked for.
type request struct {
	attributes    message
	source        message
	http          message
	metadata      message
	routeMetadata message
	method        message
	host          message
	path          message
	// rawHeaders is set under encode_raw_headers. Otherwise the headers are a map in http.
	rawHeaders message
}

// decode finds the parts of a CheckRequest, and reports whether it is one.
func (r *request) decode(wire message) bool {
	*r = request{}
	if !findParts(wire, part{checkAttributes, &r.attributes}) {
		return false
	}
	var inner message
	found := findParts(r.attributes,
		part{attrSource, &r.source},
		part{attrRequest, &inner},
		part{attrMetadata, &r.metadata},
		part{attrRouteMetadata, &r.routeMetadata})
	if !found || !findParts(inner, part{requestHTTP, &r.http}) {
		return false
	}
	return findParts(r.http,
		part{httpMethod, &r.method},
		part{httpHost, &r.host},
		part{httpPath, &r.path},
		part{httpHeaderMap, &r.rawHeaders})
}

// part is a field to look for, and where to put it.
type part struct {
	number protowire.Number
	into   *message
}

// findParts finds the wanted fields of m in one pass, and reports whether m is well formed.
func findParts(m message, wanted ...part) bool {
	f := fields{rest: m}
	for f.nextBytes() {
		for _, p := range wanted {
			if f.number == p.number {
				*p.into = f.content
			}
		}
	}
	return !f.malformed
}

func (r *request) HTTP() bool        { return r.http != nil }
func (r *request) Host() string      { return string(r.host) }
func (r *request) Path() string      { return string(r.path) }
func (r *request) Method() string    { return string(r.method) }
func (r *request) Principal() string { return string(r.source.field(peerPrincipal)) }

func (r *request) Peer() string {
	return string(r.source.field(peerAddress).field(addressSocket).field(socketAddress))
}

// Header reads either encoding. An entry of the map and a HeaderValue look
// alike: both have the name in field 1, and the text in field 2.
func (r *request) Header(name string) (value string, repeated bool) {
	f := fields{rest: r.rawHeaders}
	number := headerMapHeaders
	if r.rawHeaders == nil {
		f.rest = r.http
		number = httpHeaders
	}

	var joined []byte
	found := 0
	for f.nextBytes() {
		if f.number != number || !f.content.hasKey(name) {
			continue
		}
		text := f.content.field(headerRawValue)
		if len(text) == 0 {
			text = f.content.field(headerValue)
		}
		if found == 0 {
			joined = slices.Clip(text) // so that an append cannot overwrite the check
		} else {
			joined = append(joined, ',')
			joined = append(joined, text...)
		}
		found++
	}
	// In the map, Envoy has already joined repeats with commas.
	mayBeJoined := r.rawHeaders == nil && slices.Contains(joined, ',')
	return string(joined), found > 1 || mayBeJoined
}
