// Package diagnostic describes mistakes in a file: where each is, what is wrong, and the fix.
package diagnostic

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	const separator = "; "
	d := Diagnostic{File: file, Line: line, Column: column, Severity: severity, Message: text, Fix: "correct it"}
	if at := strings.LastIndex(text, separator); at >= 0 {
		d.Message = text[:at]
		d.Fix = text[at+len(separator):]
	}
	*l = append(*l, d)
}

// maxShown is how many diagnostics of one file are worth reading.
const maxShown = 1000

// Sorted returns the list in the order of the file. It drops duplicates, which
// arise when YAML aliases repeat a mistake. It replaces the diagnostics past
// maxShown with one summary. It reuses l's memory, so l must not be used afterwards.
func (l List) Sorted() List {
	slices.SortFunc(l, func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	})
	l = slices.Compact(l)
	if len(l) <= maxShown+1 {
		return l
	}
	summary := l[maxShown]
	summary.Message = fmt.Sprintf("%d more problems start here", len(l)-maxShown)
	summary.Fix = "fix those above to see them"
	if l[maxShown:].Failed() {
		summary.Severity = Error
	}
	return append(slices.Clone(l[:maxShown]), summary)
}

// Failed reports whether the list has an error.
func (l List) Failed() bool {
	return slices.ContainsFunc(l, func(d Diagnostic) bool { return d.Severity == Error })
}

// String returns one line for each diagnostic.
func (l List) String() string {
	lines := make([]string, len(l))
	for i, d := range l {
		lines[i] = d.String()
	}
	return strings.Join(lines, "\n")
}
