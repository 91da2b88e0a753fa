package envoylint

import (
	"regexp"
	"slices"
	"strings"
)

// pathFields are the fields of a RouteMatch that look at the path alone, in lower case and without underscores.
var pathFields = []string{"prefix", "path", "pathseparatedprefix", "saferegex", "casesensitive"}

// goesByPathAlone reports whether a RouteMatch has no further condition, such as a header.
func goesByPathAlone(match node) bool {
	for key := range match.pairs() {
		field := strings.ToLower(strings.ReplaceAll(key.Value, "_", ""))
		if !slices.Contains(pathFields, field) {
			return false
		}
	}
	return true
}

func ignoresCase(match node) bool {
	return match.at("case_sensitive").is("false")
}

// pathPattern returns the paths that a RouteMatch takes, or nil if they cannot be told.
func pathPattern(match node) *regexp.Regexp {
	quoted := func(field string) string { return regexp.QuoteMeta(match.at(field).text()) }
	flags := ""
	if ignoresCase(match) {
		flags = "(?i)"
	}
	switch {
	case match.at("safe_regex").present():
		// Envoy does not apply case_sensitive to a regex.
		return compileWhole(match.at("safe_regex", "regex").text())
	case match.at("path").present():
		return compileWhole(flags + quoted("path"))
	case match.at("path_separated_prefix").present():
		return compileWhole(flags + quoted("path_separated_prefix") + "(/.*)?")
	case match.at("prefix").present():
		return compileWhole(flags + quoted("prefix") + ".*")
	}
	return nil
}

// compileWhole compiles a regex that must match a whole text, as Envoy's must.
// It returns nil for a malformed one, which Envoy itself reports.
func compileWhole(regex string) *regexp.Regexp {
	compiled, err := regexp.Compile("^(?:" + regex + ")$")
	if err != nil {
		return nil
	}
	return compiled
}

// listMatches applies one of Envoy's ListStringMatchers to a lower-case name.
func (n node) listMatches(name string) bool {
	return slices.ContainsFunc(n.at("patterns").items(), func(matcher node) bool { return matcher.matches(name) })
}

// listNames reports whether a ListStringMatcher has the name itself, and not only a pattern for it.
func (n node) listNames(name string) bool {
	return slices.ContainsFunc(n.at("patterns").items(), func(matcher node) bool { return matcher.at("exact").is(name) })
}

var stringTests = map[string]func(name, part string) bool{
	"exact":    func(name, part string) bool { return name == part },
	"prefix":   strings.HasPrefix,
	"suffix":   strings.HasSuffix,
	"contains": strings.Contains,
}

// matches applies one of Envoy's StringMatchers to a lower-case name.
func (n node) matches(name string) bool {
	if regex := n.at("safe_regex", "regex"); regex.present() {
		pattern := compileWhole(regex.text())
		return pattern != nil && pattern.MatchString(name)
	}
	for kind, test := range stringTests {
		part := n.at(kind)
		if !part.present() {
			continue
		}
		if n.at("ignore_case").isTrue() {
			return test(name, strings.ToLower(part.text()))
		}
		return test(name, part.text())
	}
	return false
}
