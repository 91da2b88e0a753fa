package scope

import (
	"regexp"
	"strconv"
	"strings"
)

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
func cookieValue(req Request, name string) sourceValue {
	cookies, _ := req.Header("cookie")
	var found sourceValue
	for pair := range strings.FieldsFuncSeq(cookies, func(r rune) bool { return r == ';' || r == ',' }) {
		key, value, _ := strings.Cut(pair, "=")
		if decodeEscapes(strings.TrimSpace(key), "") != name {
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
