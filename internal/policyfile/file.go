package policyfile

import (
	"bytes"
	"context"
	"errors"
	"os"
	"time"

	"extauthz/internal/diagnostic"
	"extauthz/internal/scope"
	"extauthz/internal/yamlfile"
)

const pollEvery = 400 * time.Millisecond

// File is a policy file as it was read at one moment.
type File struct {
	path       string
	Content    []byte
	unreadable diagnostic.List
}

// Read reads the file at path.
func Read(path string) File {
	content, problems := yamlfile.Read(path, MaxBytes)
	return File{path, content, problems}
}

// Policy returns the file's policy, which is nil if the diagnostics have an error.
func (f File) Policy() (*scope.Policy, diagnostic.List) {
	if f.unreadable != nil {
		return nil, f.unreadable
	}
	return Parse(f.path, f.Content)
}

// Usable is Policy for a caller that cannot go on without one. The list has only warnings.
func (f File) Usable() (*scope.Policy, diagnostic.List, error) {
	p, problems := f.Policy()
	if p == nil {
		return nil, nil, errors.New("the policy cannot be used:\n" + problems.String())
	}
	return p, problems, nil
}

func (f File) equal(other File) bool {
	return bytes.Equal(f.Content, other.Content) && f.unreadable.String() == other.unreadable.String()
}

// Watch calls changed whenever the file comes to differ from f, and at each
// signal, until ctx ends. It compares content, so it does not matter how the
// file was replaced. A change counts once two reads agree, which leaves out a
// file that is half written.
func (f File) Watch(ctx context.Context, signals <-chan os.Signal, changed func(File)) {
	if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
		return // a pipe can be read only once
	}
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for previous := f; ; {
		var asked bool
		select {
		case <-ctx.Done():
			return
		case <-signals:
			asked = true
		case <-ticker.C:
		}
		now := Read(f.path)
		if asked || now.equal(previous) && !now.equal(f) {
			f = now
			changed(f)
		}
		previous = now
	}
}
