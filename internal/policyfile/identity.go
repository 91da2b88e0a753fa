package policyfile

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"extauthz/internal/scope"
)

const maxIdentities = 32

func (c compiler) addIdentities(entries table[[]sourceSpec]) {
	c.policy.Identities = []scope.Identity{{Name: scope.ByAddress}}
	for i, entry := range entries {
		if i == maxIdentities {
			c.fail(entry.Key.position, "there are more than %d identities; remove those that no limit uses", maxIdentities)
			break
		}
		c.addIdentity(entry.Key, entry.Value)
	}
	c.policy.User = c.policy.IdentityNamed(scope.User)
	c.policy.Plan = c.policy.IdentityNamed(scope.Plan)
}

func (c compiler) addIdentity(name text, sources []sourceSpec) {
	c.checkName(name, "an identity", scope.ByAddress, scope.ByAnon, scope.ByAll, preflightKey)
	if len(sources) == 0 {
		c.fail(name.position, "identity %s has no source; give one, such as {header: x-user-id} or {claim: sub}", name.Value)
	}
	identity := scope.Identity{Name: name.Value}
	for i := range sources {
		identity.Sources = append(identity.Sources, c.buildSource(&sources[i]))
	}
	id := scope.IdentityID(len(c.policy.Identities))
	c.policy.Identities = append(c.policy.Identities, identity)
	if name.Value == scope.User || name.Value == scope.Plan {
		c.requireTrusted(name.position, id, name.Value)
	}
}

func (c compiler) buildSource(spec *sourceSpec) scope.Source {
	kind, name := c.sourceKind(spec)
	if kind.Choices != nil {
		name.Value = c.parseChoice(name, kind.Name, kind.Choices...)
	}
	if kind == scope.FromHeader {
		name.Value = c.parseHeaderName(name)
	}
	source := scope.NewSource(kind, name.Value)
	if spec.Secret.written() {
		source.Secret = c.parseBool(spec.Secret, "secret")
	}
	return source
}

// sourceKind returns the one kind of source whose key the spec has, and that key's value.
func (c compiler) sourceKind(spec *sourceSpec) (*scope.SourceKind, text) {
	kind := scope.FromClaim // This is the placeholder for a spec that has no such key.
	var name text
	var allKeys []string
	keysWritten := 0
	for _, candidate := range scope.SourceKinds {
		allKeys = append(allKeys, candidate.Name)
		if value := spec.valueOf(candidate.Name); value.written() {
			kind = candidate
			name = value
			keysWritten++
		}
	}
	if keysWritten != 1 && spec.readCleanly() {
		c.fail(spec.position, "a source has exactly one of %s; write several as a list, such as [{claim: a}, {claim: b}]",
			strings.Join(allKeys, ", "))
	}
	return kind, name
}

// parseHeaderName checks a header's name, and returns it in lower case.
func (c compiler) parseHeaderName(t text) string {
	if t.Value == "" {
		return ""
	}
	name := strings.ToLower(t.Value)
	// A pseudo-header, such as :authority, starts with a colon.
	if !httpguts.ValidHeaderFieldName(strings.TrimPrefix(name, ":")) {
		c.fail(t.position, "%.80q is not a header's name; write one such as x-user-id", t.Value)
		return name
	}
	if rest, isCGIName := strings.CutPrefix(name, "http_"); isCGIName {
		httpName := strings.ReplaceAll(rest, "_", "-")
		c.warn(t.position, "%s is how Django and PHP spell a header, not how it is sent; write %s", t.Value, httpName)
	}
	return name
}

// normalize spells an identity's value as it would be spelt if it came from a request.
func (c compiler) normalize(id scope.IdentityID, value string) string {
	if id == scope.NoIdentity {
		return value
	}
	return c.policy.Identities[id].Normal(value)
}

// untrustedSource returns a source of the identity whose value a client can choose, or nil.
func (c compiler) untrustedSource(id scope.IdentityID) *scope.Source {
	if id == scope.NoIdentity {
		return nil
	}
	for _, source := range c.policy.Identities[id].Sources {
		if !source.Kind.Trusted {
			return &source
		}
	}
	return nil
}

// isUntrusted reports whether a client can choose the identity's value.
func (c compiler) isUntrusted(id scope.IdentityID) bool { return c.untrustedSource(id) != nil }

// requireTrusted reports an error if a client can choose the identity's value.
// usedFor names the setting that the client could then abuse.
func (c compiler) requireTrusted(at position, id scope.IdentityID, usedFor string) {
	if source := c.untrustedSource(id); source != nil {
		c.fail(at, "a client writes its own %s, so that may not feed %s; use a claim, a principal, or a header that the proxy sets",
			source.Kind.Name, usedFor)
	}
}

// findIdentity returns the identity that the file defines under name. If there is
// none, it reports an error and returns NoIdentity. keywords are the other
// words that key accepts, which the error may suggest.
func (c compiler) findIdentity(name text, key string, keywords ...string) scope.IdentityID {
	id := c.policy.IdentityNamed(name.Value)
	if id != scope.NoIdentity && id != scope.Address {
		return id
	}
	known := slices.Clone(keywords)
	for _, identity := range c.policy.Identities[1:] { // The first is the built-in address.
		known = append(known, identity.Name)
	}
	slices.Sort(known)
	known = slices.Compact(known)
	fix := c.list.Suggest(name.Value, slices.Values(known), "define it under identity, or use one that is there")
	c.fail(name.position, "%s names %.80q, which is not an identity; %s", key, name.Value, fix)
	return scope.NoIdentity
}
