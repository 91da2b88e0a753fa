package yamlfile

import "go.yaml.in/yaml/v4"

// These bounds stop the "billion laughs" attack, in which a small file of
// aliases to aliases expands to a huge tree.
const (
	maxAliasDepth = 8
	// maxAliasValues is how many values aliases may add to those that are written out.
	maxAliasValues = 2_000_000
)

// findExcessiveAlias returns the first alias that passes a bound or forms a cycle, or nil.
func findExcessiveAlias(root *yaml.Node) *yaml.Node {
	meter := aliasMeter{anchorSizes: map[*yaml.Node]expandedSize{}}
	meter.measure(root)
	return meter.excessive
}

// aliasMeter works out how large a tree is with its aliases expanded, without expanding them.
type aliasMeter struct {
	anchorSizes map[*yaml.Node]expandedSize // holds each anchored node once it is fully measured
	addedValues int
	excessive   *yaml.Node
}

type expandedSize struct {
	values     int
	aliasDepth int
}

func (m *aliasMeter) measure(node *yaml.Node) expandedSize {
	if m.excessive != nil {
		return expandedSize{}
	}
	size := expandedSize{values: 1}
	if node.Kind == yaml.AliasNode {
		size = m.measureAlias(node)
	}
	for _, child := range node.Content {
		childSize := m.measure(child)
		size.values += childSize.values
		size.aliasDepth = max(size.aliasDepth, childSize.aliasDepth)
	}
	if node.Anchor != "" {
		m.anchorSizes[node] = size
	}
	return size
}

func (m *aliasMeter) measureAlias(alias *yaml.Node) expandedSize {
	size, measured := m.anchorSizes[alias.Alias]
	// An anchor comes before its aliases. So if it is not measured yet, this alias is inside it.
	isCycle := !measured
	size.aliasDepth++
	m.addedValues += size.values
	if isCycle || size.aliasDepth > maxAliasDepth || m.addedValues > maxAliasValues {
		m.excessive = alias
	}
	return size
}
