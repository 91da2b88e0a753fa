package envoylint

// journey is what happens to one header on its way to the check, and after it.
type journey struct {
	// replaced says that a client's own copy never reaches the check. jwt_authn
	// does not count: it leaves the copy on a path with no rule.
	replaced      bool
	before, after effect
	// read says that an earlier filter reads it by name.
	read bool
	// mayBeVerified says that an earlier filter may refuse a value that is made up.
	mayBeVerified bool
}

func (m *manager) journeyOf(header string, f *filter) journey {
	var j journey
	for _, earlier := range m.before(f) {
		j.before = max(j.before, earlier.effectOn(header))
		j.read = j.read || earlier.readsByName(header)
		j.mayBeVerified = j.mayBeVerified || earlier.mayVerify(header)
	}
	for _, mutation := range m.mutationsBefore(f) {
		if mutation.at("remove").is(header) || mutation.at("remove_on_match", "key_matcher").matches(header) {
			j.replaced = true
		}
		if mutation.at("append", "header", "key").is(header) {
			j.before = sets
			j.replaced = j.replaced || mutation.at("append", "append_action").is("OVERWRITE_IF_EXISTS_OR_ADD")
		}
	}
	for _, later := range m.after(f) {
		j.after = max(j.after, later.effectOn(header))
	}
	if m.routesAdd(header) {
		j.after = sets
	}
	return j
}

func (m *manager) mutationsBefore(f *filter) []node {
	var mutations []node
	for _, extension := range m.at("early_header_mutation_extensions").find(has("mutations")) {
		mutations = append(mutations, extension.at("mutations").items()...)
	}
	for _, earlier := range m.before(f) {
		mutations = append(mutations, earlier.at("mutations", "request_mutations").items()...)
	}
	return mutations
}

func (m *manager) routesAdd(header string) bool {
	for _, r := range m.routes {
		for _, level := range r.levels {
			for _, added := range level.at("request_headers_to_add").items() {
				if added.at("header", "key").is(header) {
					return true
				}
			}
		}
	}
	return false
}
