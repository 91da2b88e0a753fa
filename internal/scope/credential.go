package scope

import (
	"encoding/base64"
	"regexp"
	"strings"
)

var credentialHeader = regexp.MustCompile(`key|token|auth(orization|entication|$)|secret|passw|session|cookie`)

// IsCredentialHeader reports whether a header's lower-case name suggests that its value is a secret.
func IsCredentialHeader(name string) bool { return credentialHeader.MatchString(name) }

// usualSchemes spells the schemes that are not written as one capitalised word.
var usualSchemes = map[string]string{
	"jwt": "JWT", "apikey": "ApiKey", "api-key": "Api-Key", "oauth": "OAuth", "dpop": "DPoP", "ntlm": "NTLM", "ssws": "SSWS",
}

// normalCredential gives one spelling to the values of an Authorization header
// that applications take as the same. Otherwise each spelling would have a
// count of its own. The usual spellings, such as "Bearer abc", stay as they are.
func normalCredential(value string) string {
	end := strings.IndexAny(value, " \t")
	if end <= 0 {
		return value // a bare key has no scheme
	}
	scheme := normalScheme(value[:end])
	credentials := strings.TrimSpace(value[end:])
	switch scheme {
	case "Basic":
		credentials = normalBase64(credentials)
	case "Bearer", "Token":
		credentials = normalToken(credentials)
	}
	return scheme + " " + credentials
}

func normalScheme(scheme string) string {
	lower := strings.ToLower(scheme)
	if usual, known := usualSchemes[lower]; known {
		return usual
	}
	return strings.ToUpper(lower[:1]) + lower[1:]
}

// firstItem drops what follows the credential, which many servers ignore.
func firstItem(credentials string) string {
	if end := strings.IndexAny(credentials, " \t,;"); end > 0 {
		return credentials[:end]
	}
	return credentials
}

// normalToken reads abc, and also token="abc", which Rails takes as the same.
func normalToken(credentials string) string {
	token, named := strings.CutPrefix(firstItem(credentials), "token=")
	if !named && strings.Contains(strings.TrimRight(token, "="), "=") {
		return credentials // a list of parameters, whose first need not tell callers apart
	}
	return strings.Trim(token, `"`)
}

// normalBase64 undoes what lenient decoders overlook: stray characters, the
// padding, and the spare bits of the last character.
func normalBase64(text string) string {
	text, _, _ = strings.Cut(text, "=")
	decoded, err := base64.RawStdEncoding.DecodeString(strings.Map(base64Digit, text))
	if err != nil {
		return text
	}
	return base64.StdEncoding.EncodeToString(decoded)
}

func base64Digit(r rune) rune {
	switch {
	case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9', r == '+', r == '/':
		return r
	}
	return -1
}

// hidesJWT reports whether an Authorization header has a JWT that the proxy
// did not look for. jwt_authn knows a scheme only as it is listed, letter for
// letter, while applications take it in any case. The shipped files list the
// three spellings that real clients send.
func hidesJWT(authorization string) bool {
	const scheme = "bearer"
	if len(authorization) <= len(scheme) || !strings.EqualFold(authorization[:len(scheme)], scheme) {
		return false
	}
	switch authorization[:len(scheme)+1] {
	case "Bearer ", "bearer ", "BEARER ":
		return false
	}
	return strings.Count(authorization, ".") == 2
}
