package scope

import (
	"fmt"
	"slices"
	"strings"
)

// Styles is a set of styles of rate-limit headers.
type Styles uint8

// The styles. No style at all is `none`.
const (
	XRateLimit Styles = 1 << iota
	GitHub
	IETF
)

// StyleNames has the name of each style, in the order of their bits, then none.
var StyleNames = []string{"x-rate-limit", "github", "ietf", "none"}

// ParseStyles reads names of styles, with commas between.
func ParseStyles(text string) (Styles, error) {
	none := len(StyleNames) - 1
	var styles Styles
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		bit := slices.Index(StyleNames, strings.TrimSpace(name))
		switch {
		case bit < 0:
			return 0, fmt.Errorf("%.80q is not a style of headers", name)
		case bit != none:
			styles |= 1 << bit
		case strings.Contains(text, ","):
			return 0, fmt.Errorf("none stands beside other styles in %.80q", text)
		}
	}
	return styles, nil
}

func (s Styles) String() string {
	if s == 0 {
		return "none"
	}
	var names []string
	for bit, name := range StyleNames {
		if s&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}
