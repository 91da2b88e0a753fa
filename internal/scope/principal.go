package scope

import (
	"cmp"
	"strings"
)

// principalHeader returns the header that holds a principal. The peer's own is in none.
func principalHeader(name string) string {
	if name == "xfcc" {
		return "x-forwarded-client-cert"
	}
	return ""
}

func principalValue(req Request, name string) sourceValue {
	header := principalHeader(name)
	if header == "" {
		return sourceValue{value: req.Principal()}
	}
	certificates, _ := req.Header(header)
	return forwardedPrincipal(certificates)
}

// forwardedPrincipal names the client in an x-forwarded-client-cert header.
//
// The header has an element for each proxy, with commas between. The last is
// from the nearest proxy, so only that one is believed. An element is pairs of
// KEY=VALUE, with semicolons between.
func forwardedPrincipal(header string) sourceValue {
	var uri, dns, subject string
	for rest := header; ; {
		end, closed := endOfPair(rest)
		if !closed {
			// A quote that a client left open would hide where the last element starts.
			return sourceValue{ambiguous: true}
		}
		key, value, _ := strings.Cut(strings.TrimSpace(rest[:end]), "=")
		value = strings.TrimSuffix(strings.TrimPrefix(value, `"`), `"`)
		switch strings.ToLower(key) {
		case "uri":
			uri = cmp.Or(uri, value)
		case "dns":
			dns = cmp.Or(dns, value)
		case "subject":
			subject = value
		}

		if end == len(rest) {
			return sourceValue{value: cmp.Or(uri, dns, subject)}
		}
		if rest[end] == ',' {
			uri, dns, subject = "", "", ""
		}
		rest = rest[end+1:]
	}
}

// endOfPair finds the first separator that is not in quotes, or else the end of
// the text. It also reports whether every quote before that is closed.
func endOfPair(text string) (end int, closed bool) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch char := text[i]; {
		case quoted && char == '\\':
			i++ // the next character is escaped
		case char == '"':
			quoted = !quoted
		case !quoted && (char == ';' || char == ','):
			return i, true
		}
	}
	return len(text), !quoted
}
