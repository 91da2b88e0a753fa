// Package diagnostic is how a mistake in a file is told: where, what, and the fix.
package diagnostic

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Severity says whether a file can be used in spite of a diagnostic.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Diagnostic is one mistake. Line and Column start at 1, and are 0 when it
// concerns the whole file.
type Diagnostic struct {
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Column   int      `json:"column"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix"`
}

func (d Diagnostic) String() string {
	place := d.File
	if d.Line > 0 {
		place = fmt.Sprintf("%s:%d:%d", d.File, d.Line, d.Column)
	}
	return fmt.Sprintf("%s: %s: %s; %s", place, d.Severity, d.Message, d.Fix)
}

// List is the diagnostics of one or more files.
type List []Diagnostic

// Add appends a diagnostic whose text is "what is wrong; the fix".
func (l *List) Add(file string, line, column int, severity Severity, text string) {
	message, fix := text, "correct it"
	if at := strings.LastIndex(text, "; "); at >= 0 {
		message, fix = text[:at], text[at+2:]
	}
	*l = append(*l, Diagnostic{file, line, column, severity, message, fix})
}

// maxShown is how many diagnostics of one file are worth reading.
const maxShown = 1000

// Sorted returns the list in the order of the file, with no repeats, which
// aliases cause. One last diagnostic stands for those past maxShown.
func (l List) Sorted() List {
	slices.SortFunc(l, func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	})
	l = slices.Compact(l)
	if len(l) <= maxShown+1 {
		return l
	}
	rest := l[maxShown]
	rest.Message = fmt.Sprintf("%d more problems start here", len(l)-maxShown)
	rest.Fix = "mend those above to see them"
	if l[maxShown:].Failed() {
		rest.Severity = Error
	}
	return append(slices.Clone(l[:maxShown]), rest)
}

// Failed reports whether the list has an error.
func (l List) Failed() bool {
	return slices.ContainsFunc(l, func(d Diagnostic) bool { return d.Severity == Error })
}

// String has a line for each diagnostic.
func (l List) String() string {
	lines := make([]string, len(l))
	for i, d := range l {
		lines[i] = d.String()
	}
	return strings.Join(lines, "\n")
}

const (
	maxListed = 12
	// maxSuggestions keeps a file with thousands of wrong names from being
	// compared with thousands of right ones.
	maxSuggestions = 100
	maxNameLength  = 100
)

// Suggest words the fix for a name that is not among the known ones: the
// nearest if one is near, else all of them if they are few, else otherwise.
func (l List) Suggest(name string, known iter.Seq[string], otherwise string) string {
	if len(l) >= maxSuggestions || len(name) > maxNameLength {
		return otherwise
	}
	names := slices.Sorted(known)
	nearest, least := "", min(3, 2+len(name)/10, len(name)-1)
	for _, candidate := range names {
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance <= least {
			nearest, least = candidate, distance-1
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(names) > 0 && len(names) <= maxListed:
		return otherwise + " (" + strings.Join(names, ", ") + ")"
	}
	return otherwise
}
