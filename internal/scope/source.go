package scope

import "strings"

// SourceKind is a part of a request that an identity can come from.
//
// To add a kind, add it to SourceKinds, and give it a key in policyfile's
// sourceSpec. Every field may be left out but Name and read. A kind is
// untrusted until it says otherwise.
type SourceKind struct {
	// Name is the kind's key in the policy file.
	Name string
	// Choices, if there are any, are the only names that a source of this kind can have.
	Choices []string
	// Trusted says that a proxy can vouch for the value. An untrusted kind may
	// not feed user, plan, rate_from or exempt.
	Trusted bool

	read func(req Request, name string) sourceValue
	// public reports whether a source's values may be shown. Without it they are secret.
	public func(name string) bool
	// normal gives one spelling to the values that applications take as the same.
	normal func(name, value string) string
	// header returns the request header that holds the value, if one does.
	header func(name string) string
}

// The kinds of source.
var (
	FromHeader = &SourceKind{
		Name:    "header",
		Trusted: true, // if the proxy removes a client's own copy, which validate --envoy checks
		read:    headerValue,
		public:  func(name string) bool { return !IsCredentialHeader(name) },
		normal:  normalHeader,
		header:  func(name string) string { return name },
	}
	FromClaim = &SourceKind{
		Name:    "claim",
		Trusted: true,
		read:    func(req Request, name string) sourceValue { return sourceValue{value: req.JWTClaim(name)} },
		public:  always,
	}
	FromPrincipal = &SourceKind{
		Name:    "principal",
		Choices: []string{"peer", "xfcc"},
		Trusted: true,
		read:    principalValue,
		public:  always,
		header:  principalHeader,
	}
	FromQuery = &SourceKind{
		Name: "query",
		read: func(req Request, name string) sourceValue { return queryValue(req.Path(), name) },
	}
	FromCookie = &SourceKind{
		Name:   "cookie",
		read:   cookieValue,
		normal: func(_, value string) string { return normalCookie(value) },
		header: func(string) string { return "cookie" },
	}
)

// SourceKinds lists every kind.
var SourceKinds = []*SourceKind{FromHeader, FromClaim, FromPrincipal, FromQuery, FromCookie}

func always(string) bool { return true }

// Source is one place to look for an identity, such as the header x-user-id.
type Source struct {
	Kind *SourceKind
	Name string
	// Secret says that its values are shown only as digests.
	Secret bool
}

// NewSource returns the source of that kind and name, secret or not as is usual for it.
func NewSource(kind *SourceKind, name string) Source {
	public := kind.public != nil && kind.public(name)
	return Source{Kind: kind, Name: name, Secret: !public}
}

func (s *Source) String() string { return s.Kind.Name + " " + s.Name }

// Header returns the request header that the proxy must send for this source, or "".
func (s *Source) Header() string {
	if s.Kind.header == nil {
		return ""
	}
	return s.Kind.header(s.Name)
}

func (s *Source) normal(value string) string {
	if s.Kind.normal == nil {
		return value
	}
	return s.Kind.normal(s.Name, value)
}

// sourceValue is what a request has in one source.
type sourceValue struct {
	value string
	// second is another value. A browser sends two if a cookie is set for both a domain and its parent.
	second string
	// ambiguous means that there are several values, and the application might believe any.
	ambiguous bool
}

func headerValue(req Request, name string) sourceValue {
	value, repeated := req.Header(name)
	return sourceValue{value: strings.Trim(value, " \t"), ambiguous: repeated}
}

func normalHeader(name, value string) string {
	if name == "authorization" || name == "proxy-authorization" {
		return normalCredential(value)
	}
	return value
}
