package policyfile

import (
	"cmp"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"extauthz/internal/scope"
	"extauthz/internal/store/storeurl"
	"extauthz/internal/throttle"
)

// compiler checks a document and builds its policy. It goes on after a
// mistake, with a stand-in, and says nothing of what follows from one.
type compiler struct {
	*report
	policy *scope.Policy
}

func compile(r *report, doc *document) *scope.Policy {
	c := compiler{r, &scope.Policy{
		IPv6Prefix: 64, Headers: scope.XRateLimit,
		Scopes: map[string]*scope.Scope{}, Plans: map[string]bool{}, Stores: map[string]scope.Store{},
	}}
	p := c.policy
	c.identities(doc.Identity)
	c.proxies(doc.TrustedProxies)
	c.exempt(doc.Exempt)
	c.stores(doc.Stores)
	if doc.IPv6Prefix.Value != "" {
		p.IPv6Prefix = c.number(text{doc.IPv6Prefix.position, strings.TrimPrefix(doc.IPv6Prefix.Value, "/")}, "ipv6_prefix", 1, 128)
	}
	p.Headers = c.styles(doc.Headers, p.Headers)
	p.OnError = c.onError(doc.OnStoreError, throttle.CountLocally)
	p.DenyUnknown = c.choice(doc.UnknownScope, "unknown_scope", "default", "deny") == "deny"

	parameters := c.choice(doc.PathParameters, "path_parameters", string(scope.InLastSegment), string(scope.Anywhere), string(scope.Nowhere))
	p.PathParameters = cmp.Or(scope.PathParameters(parameters), scope.InLastSegment)

	for _, entry := range doc.Scopes {
		c.scope(entry.Key, entry.Value)
	}
	c.addPreflightScope()
	p.Always, p.Default = c.scopeList(doc.Always), c.scopeList(doc.Default)
	for _, entry := range doc.Scopes {
		c.warnOfChosenCounts(p.Scopes[entry.Key.Value], entry.Value)
	}
	for i := range doc.Routes {
		c.route(&doc.Routes[i])
	}

	switch {
	case doc.Line == 0:
	case len(doc.Scopes) == 0:
		c.fail(doc.position, "the policy has no scopes, so it limits nothing; add one, such as scopes: {user: 1000/day}")
	case len(doc.Always)+len(doc.Default) == 0:
		c.warn(doc.position, "a request whose route names no scope is not limited; add default: [SCOPE] or always: [SCOPE]")
	}
	return p
}

var nameShape = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_./-]{0,63}$`)

// name checks a name that goes into keys, headers and metrics as it is.
func (c compiler) name(name text, what string, reserved ...string) {
	switch {
	case name.Value == "":
	case slices.Contains(reserved, name.Value):
		c.fail(name.position, "%q has a meaning of its own, and cannot name %s; choose another name", name.Value, what)
	case !nameShape.MatchString(name.Value):
		c.fail(name.position, "%.80q cannot name %s; use up to 64 letters, digits and _ . / -", name.Value, what)
	}
}

// choice returns the one of choices that t is, in any letter case, or else "".
func (c compiler) choice(t text, key string, choices ...string) string {
	value := strings.ToLower(t.Value)
	if value == "" || slices.Contains(choices, value) {
		return value
	}
	c.fail(t.position, "%s cannot be %.80q; %s", key, t.Value, c.list.Suggest(value, slices.Values(choices), "use one of its values"))
	return ""
}

func (c compiler) flag(t text, key string) bool {
	switch strings.ToLower(t.Value) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off", "":
	default:
		c.fail(t.position, "%s cannot be %.80q; write true or false", key, t.Value)
	}
	return false
}

func (c compiler) number(t text, key string, least, most int) int {
	n, err := strconv.Atoi(t.Value)
	if err != nil || n < least || n > most {
		c.fail(t.position, "%s cannot be %.80q; write a whole number from %d to %d", key, t.Value, least, most)
	}
	return n
}

func (c compiler) cost(t text) int64 {
	cost, err := throttle.ParseAmount(t.Value)
	if err != nil && t.Value != "" {
		c.fail(t.position, "cost: %v", err)
	}
	return cost
}

func (c compiler) onError(t text, otherwise throttle.OnError) throttle.OnError {
	names := []string{throttle.CountLocally.String(), throttle.Allow.String(), throttle.Deny.String()}
	if at := slices.Index(names, c.choice(t, "on_store_error", names...)); at >= 0 {
		return throttle.OnError(at)
	}
	return otherwise
}

func (c compiler) styles(list []text, otherwise scope.Styles) scope.Styles {
	var names []string
	for _, item := range splitCommas(list) {
		if name := c.choice(item, "headers", scope.StyleNames...); name != "" {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		if list != nil && len(list) == 0 {
			return 0
		}
		return otherwise
	}
	styles, err := scope.ParseStyles(strings.Join(names, ","))
	if err != nil {
		c.fail(list[0].position, "%v; keep none alone, or remove it", err)
	}
	return styles
}

// splitCommas lets "a, b" stand for [a, b], and leaves out items already reported.
func splitCommas(list []text) []text {
	var items []text
	for _, item := range list {
		for value := range strings.SplitSeq(item.Value, ",") {
			if value = strings.TrimSpace(value); value != "" {
				items = append(items, text{item.position, value})
			}
		}
	}
	return items
}

func (c compiler) stores(stores table[text]) {
	for _, store := range stores {
		c.name(store.Key, "a store", "default")
		c.policy.Stores[store.Key.Value] = scope.Store{URL: store.Value.Value, Line: store.Value.Line, Column: store.Value.Column}
		if _, err := storeurl.Parse(store.Value.Value); err != nil && store.Value.Value != "" {
			c.fail(store.Value.position, "store %s: %v", store.Key.Value, err)
		}
	}
}

func (c compiler) scopeList(list []text) []*scope.Scope {
	var scopes []*scope.Scope
	for _, name := range c.scopeNames(list) {
		if found := c.findScope(name, maps.Keys(c.policy.Scopes)); found != nil {
			scopes = append(scopes, found)
		}
	}
	return scopes
}

func (c compiler) scopeNames(list []text) []text {
	names := splitCommas(list)
	if len(names) > scope.MaxScopesInList {
		c.fail(names[0].position, "this list has more than %d scopes; merge some", scope.MaxScopesInList)
	}
	return names
}

func (c compiler) findScope(name text, known iter.Seq[string]) *scope.Scope {
	found := c.policy.Scopes[name.Value]
	if found == nil {
		c.fail(name.position, "there is no scope %.80q; %s", name.Value,
			c.list.Suggest(name.Value, known, "define it under scopes, or use one that is there"))
	}
	return found
}
