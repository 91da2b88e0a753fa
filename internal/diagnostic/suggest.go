package diagnostic

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxListed is the most known names that a fix lists.
const maxListed = 12

// These bounds keep Suggest cheap. Without them, a file with thousands of wrong
// names would have each one compared with thousands of right ones.
const (
	maxSuggestions = 100
	maxNameLength  = 100
)

// Suggest returns the fix for a name that is not among the known ones. If a known
// name is close, the fix offers it. If not, the fix is fallback, followed by the
// known names if they are few. Once l is long, the fix is always just fallback.
func (l List) Suggest(name string, known iter.Seq[string], fallback string) string {
	if len(l) >= maxSuggestions || len(name) > maxNameLength {
		return fallback
	}
	names := slices.Sorted(known)
	if closest := closestName(name, names); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	if len(names) > 0 && len(names) <= maxListed {
		return fallback + " (" + strings.Join(names, ", ") + ")"
	}
	return fallback
}

// closestName returns the first of the candidates that are the fewest edits from
// name, ignoring letter case. It returns "" if none is close enough to be a typo.
func closestName(name string, candidates []string) string {
	maxEdits := 2
	if len(name) >= 10 {
		maxEdits = 3
	}
	// A very short name must not match by having all its letters replaced.
	maxEdits = min(maxEdits, len(name)-1)

	closest := ""
	fewestEdits := maxEdits + 1
	for _, candidate := range candidates {
		edits := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if edits < fewestEdits {
			closest = candidate
			fewestEdits = edits
		}
	}
	return closest
}
