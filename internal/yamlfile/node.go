package yamlfile

import "go.yaml.in/yaml/v4"

// Follow returns the node that an alias stands for. It returns any other node as it is.
func Follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsEmpty reports whether a node is null.
func IsEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// Items returns a sequence's items, which may be aliases. Any other node counts as a list of one.
func Items(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

// Pair is a key of a mapping and its value, with aliases followed.
type Pair struct{ Key, Value *yaml.Node }

// Pairs returns a mapping's own pairs, and then those that it merges in with
// "<<". A merged pair is left out if an earlier pair has the same key.
func Pairs(mapping *yaml.Node) []Pair {
	pairs := make([]Pair, 0, len(mapping.Content)/2)
	var mergeSources []*yaml.Node
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		pair := Pair{Key: Follow(mapping.Content[i]), Value: Follow(mapping.Content[i+1])}
		if isMerge(pair) {
			mergeSources = append(mergeSources, Items(pair.Value)...)
		} else {
			pairs = append(pairs, pair)
		}
	}
	if len(mergeSources) == 0 {
		return pairs
	}

	seen := map[string]bool{}
	for _, pair := range pairs {
		seen[pair.Key.Value] = true
	}
	for _, source := range mergeSources {
		for _, pair := range Pairs(Follow(source)) {
			if !seen[pair.Key.Value] {
				seen[pair.Key.Value] = true
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}

// isMerge reports whether a pair is the key "<<" with a mapping or a list of mappings.
func isMerge(pair Pair) bool {
	if pair.Key.Value != "<<" {
		return false
	}
	for _, source := range Items(pair.Value) {
		if Follow(source).Kind != yaml.MappingNode {
			return false
		}
	}
	return true
}
