package rig

import "go.yaml.in/yaml/v4"

// ParseYAML is YAML for text that is not a file of the checkout. JSON will do.
func (r *Rig) ParseYAML(text string) *YAML {
	r.Helper()
	y := &YAML{rig: r}
	y.root = y.parse(text)
	return y
}

// At returns the part at path. A change to it is a change to the whole.
func (y *YAML) At(path string) *YAML {
	y.rig.Helper()
	return &YAML{y.rig, y.find(path)}
}

// Has reports whether path leads anywhere.
func (y *YAML) Has(path string) bool { return y.follow(path) != nil }

// Text returns the scalar at path.
func (y *YAML) Text(path string) string {
	y.rig.Helper()
	return y.find(path).Value
}

// Items returns the items of the list at path.
func (y *YAML) Items(path string) (items []*YAML) {
	y.rig.Helper()
	for _, item := range y.find(path).Content {
		items = append(items, &YAML{y.rig, item})
	}
	return items
}

// All returns the value of every key of that name, at any depth.
func (y *YAML) All(key string) (values []*YAML) {
	for i, item := range y.root.Content {
		if y.root.Kind == yaml.MappingNode && i%2 == 0 && item.Value == key {
			values = append(values, &YAML{y.rig, y.root.Content[i+1]})
		}
		values = append(values, (&YAML{y.rig, item}).All(key)...)
	}
	return values
}

// Decode reads a part into a Go value.
func Decode[Value any](y *YAML) (value Value) {
	y.rig.Helper()
	y.rig.Must(y.root.Decode(&value))
	return value
}
