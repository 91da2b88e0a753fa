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
	readErrors diagnostic.List
}

// Read reads the file at path.
func Read(path string) File {
	content, problems := yamlfile.Read(path, MaxBytes)
	return File{path: path, Content: content, readErrors: problems}
}

// Policy returns the file's policy, which is nil if the diagnostics have an error.
func (f File) Policy() (*scope.Policy, diagnostic.List) {
	if f.readErrors != nil {
		return nil, f.readErrors
	}
	return Parse(f.path, f.Content)
}

// Usable returns the file's policy and its warnings. If the file has an error, it
// returns all the diagnostics as one error instead.
func (f File) Usable() (*scope.Policy, diagnostic.List, error) {
	p, problems := f.Policy()
	if p == nil {
		return nil, nil, errors.New("the policy cannot be used:\n" + problems.String())
	}
	return p, problems, nil
}

func (f File) equal(other File) bool {
	return bytes.Equal(f.Content, other.Content) && f.readErrors.String() == other.readErrors.String()
}

// Watch calls changed whenever the file's content changes, and at each signal,
// until ctx ends. It compares content, so it does not matter how the file was
// replaced. A change counts only once two reads in a row agree, so that a
// half-written file is not loaded.
func (f File) Watch(ctx context.Context, signals <-chan os.Signal, changed func(File)) {
	if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
		return // A pipe can be read only once.
	}
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()

	lastReported := f
	lastRead := f
	for {
		signalled := false
		select {
		case <-ctx.Done():
			return
		case <-signals:
			signalled = true
		case <-ticker.C:
		}
		current := Read(f.path)
		hasStableChange := current.equal(lastRead) && !current.equal(lastReported)
		if signalled || hasStableChange {
			lastReported = current
			changed(current)
		}
		lastRead = current
	}
}
