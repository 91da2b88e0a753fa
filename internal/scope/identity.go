package scope

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// Identity is a named fact about the caller. The first source with a value wins.
type Identity struct {
	Name    string
	Sources []Source
	Exempt  map[string]bool // values that no limit applies to
}

// Secret reports whether any source is one whose values are never shown.
func (i *Identity) Secret() bool {
	for _, source := range i.Sources {
		if source.Secret {
			return true
		}
	}
	return false
}

// SourceKind is a part of a request that an identity can come from.
type SourceKind string

// The kinds of source.
const (
	FromHeader    SourceKind = "header"
	FromClaim     SourceKind = "claim"
	FromPrincipal SourceKind = "principal"
	FromQuery     SourceKind = "query"
	FromCookie    SourceKind = "cookie"
)

// Source is one place to look for an identity.
type Source struct {
	Kind   SourceKind
	Name   string // for FromPrincipal: peer or xfcc
	Secret bool
}

func (s *Source) String() string { return string(s.Kind) + " " + s.Name }

// Normal spells a value that an operator or the policy gives as a request's would be.
func (i *Identity) Normal(value string) string {
	if len(i.Sources) == 0 {
		return value
	}
	return i.Sources[0].normal(value)
}

// normal gives one spelling to the values that applications take as the same.
func (s *Source) normal(value string) string {
	switch {
	case s.Kind == FromHeader && (s.Name == "authorization" || s.Name == "proxy-authorization"):
		return normalCredential(value)
	case s.Kind == FromCookie:
		return normalCookie(value)
	}
	return value
}

// sourceValue is what a request has in one source.
type sourceValue struct {
	value string
	// second is another value, if the request may honestly have two.
	second string
	// ambiguous means that it has several, of which the application might believe any.
	ambiguous bool
}

func (s *Source) read(req Request) sourceValue {
	switch s.Kind {
	case FromHeader:
		value, repeated := req.Header(s.Name)
		return sourceValue{value: strings.Trim(value, " \t"), ambiguous: repeated}
	case FromClaim:
		return sourceValue{value: req.Claim(s.Name)}
	case FromQuery:
		return queryValue(req.Path(), s.Name)
	case FromCookie:
		cookies, _ := req.Header("cookie")
		return cookieValue(cookies, s.Name)
	case FromPrincipal:
		if s.Name == "xfcc" {
			certificates, _ := req.Header("x-forwarded-client-cert")
			name, ambiguous := forwardedPrincipal(certificates)
			return sourceValue{value: name, ambiguous: ambiguous}
		}
	}
	return sourceValue{value: req.Principal()}
}

// queryValue does not use url.ParseQuery, which a client could make skip the
// parameter, with a semicolon or with very many others.
func queryValue(path, name string) sourceValue {
	_, query, _ := strings.Cut(path, "?")
	var value string
	found := false
	for pair := range strings.SplitSeq(query, "&") {
		key, text, _ := strings.Cut(pair, "=")
		if decodeQuery(key) != name {
			continue
		}
		text = decodeQuery(text)
		if found && text != value {
			return sourceValue{ambiguous: true}
		}
		value, found = text, true
	}
	return sourceValue{value: value}
}

func decodeQuery(text string) string {
	return decodeEscapes(strings.ReplaceAll(text, "+", " "), "")
}

// cookieValue returns the cookie of that name. A browser sends two if they
// were set for different paths or domains. Commas separate too, since that is
// how Envoy joins cookie headers.
func cookieValue(cookies, name string) sourceValue {
	var found sourceValue
	for pair := range strings.FieldsFuncSeq(cookies, func(r rune) bool { return r == ';' || r == ',' }) {
		key, value, _ := strings.Cut(pair, "=")
		if strings.TrimSpace(key) != name {
			continue
		}
		value = strings.Trim(value, "\" \t")
		switch {
		case value == "" || value == found.value || value == found.second:
		case found.value == "":
			found.value = value
		case found.second == "":
			found.second = value
		default:
			return sourceValue{ambiguous: true}
		}
	}
	return found
}

// normalCookie decodes %41, as Express, PHP and Rails do, and \101, as Django does.
func normalCookie(value string) string {
	if strings.Contains(value, `\`) {
		value = cookieEscape.ReplaceAllStringFunc(value, func(escape string) string {
			if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil && len(escape) == 4 {
				return string(rune(code))
			}
			return escape[1:]
		})
	}
	return decodeEscapes(value, "")
}

var cookieEscape = regexp.MustCompile(`\\([0-3][0-7][0-7]|.)`)

// forwardedPrincipal names the client in the last element of an
// x-forwarded-client-cert header, which is the one that the nearest proxy added.
// A quote that a client left open would hide where that element starts.
func forwardedPrincipal(header string) (name string, ambiguous bool) {
	var uri, dns, subject string
	start, quoted := 0, false
	for i := 0; i <= len(header); i++ {
		switch {
		case i == len(header) || !quoted && (header[i] == ';' || header[i] == ','):
			key, value, _ := strings.Cut(strings.TrimSpace(header[start:i]), "=")
			value = strings.TrimSuffix(strings.TrimPrefix(value, `"`), `"`)
			switch strings.ToLower(key) {
			case "uri":
				uri = cmp.Or(uri, value)
			case "dns":
				dns = cmp.Or(dns, value)
			case "subject":
				subject = value
			}
			if start = i + 1; i < len(header) && header[i] == ',' {
				uri, dns, subject = "", "", ""
			}
		case quoted && header[i] == '\\' && i+1 < len(header):
			i++
		case header[i] == '"':
			quoted = !quoted
		}
	}
	return cmp.Or(uri, dns, subject), quoted
}
