package policyfile

import (
	"fmt"

	"extauthz/internal/diagnostic"
)

// report collects a file's diagnostics. Each message has the form "what is wrong; the fix".
type report struct {
	file string
	list diagnostic.List
}

func (r *report) fail(at position, format string, args ...any) {
	r.list.Add(r.file, at.Line, at.Column, diagnostic.Error, fmt.Sprintf(format, args...))
}

func (r *report) warn(at position, format string, args ...any) {
	r.list.Add(r.file, at.Line, at.Column, diagnostic.Warning, fmt.Sprintf(format, args...))
}
