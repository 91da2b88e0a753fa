// Package rig starts real programs on loopback (Redis, Envoy, the built extauthz and a small
// app) and ends them again. The tests, the demo and the benchmark all share it.
//
//	r := rig.New(t)
//	limiter := r.Extauthz("--rate", "2/min", "--store", r.Redis().URL)
//	reply := r.Envoy(limiter.Addr).Client().Get("/")
//
// A method returns once its program is ready, and fails the test if it cannot.
package rig

import (
	"os"
	"path/filepath"
	"time"
)

// Patience bounds every wait. It is long because it only has to catch a hang: a busy machine
// must not fail a test.
const Patience = 60 * time.Second

// T is the part of *testing.T that a Rig needs.
type T interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
	Logf(format string, args ...any)
	TempDir() string
}

// A Rig owns the processes, ports and files of one test or program, and frees them at its end.
type Rig struct {
	T
}

// New returns a Rig that lives as long as t.
func New(t T) *Rig {
	return &Rig{T: t}
}

// Soak reports whether RIG_SOAK=1 asks for the long version of a test.
func Soak() bool {
	return os.Getenv("RIG_SOAK") == "1"
}

// Must fails the test if err is not nil.
func (r *Rig) Must(err error) {
	r.Helper()
	if err != nil {
		r.Fatalf("%v", err)
	}
}

// Await polls until done returns true, and fails the test after Patience, or ten times that in a soak.
func (r *Rig) Await(what string, done func() bool) {
	r.Helper()
	patience := Patience
	if Soak() {
		patience *= 10
	}
	deadline := time.Now().Add(patience)
	for !done() {
		if time.Now().After(deadline) {
			r.Fatalf("gave up after %v waiting for %s", patience, what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// File writes a file in a new temporary directory, and returns its path.
func (r *Rig) File(name, content string) string {
	r.Helper()
	path := filepath.Join(r.TempDir(), name)
	r.Must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.Must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Path returns the absolute path of a file of the checkout, such as "deploy/policy.yaml".
func (r *Rig) Path(name string) string {
	r.Helper()
	dir, err := os.Getwd()
	r.Must(err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		// Not go.mod, because a test may sit in a module of its own.
		if _, err := os.Stat(filepath.Join(dir, "test", "rig")); err == nil {
			return filepath.Join(dir, name)
		}
	}
	r.Fatalf("cannot find %s: run this from inside the extauthz checkout", name)
	return ""
}
