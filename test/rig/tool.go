package rig

import (
	"os"
	"os/exec"
)

// Tool returns the path of a program on PATH or in the checkout's .tools/bin. A missing one
// skips the test, or fails it under RIG_STRICT=1.
func (r *Rig) Tool(name string) string {
	r.Helper()
	return r.findTool(name, r.lacks)
}

// OptionalTool is Tool for a program that some systems have no package of. A missing one only skips.
func (r *Rig) OptionalTool(name string) string {
	r.Helper()
	return r.findTool(name, func(reason string) { r.Skipf("%s", reason) })
}

func (r *Rig) findTool(name string, giveUp func(reason string)) string {
	r.Helper()
	for _, candidate := range []string{name, r.Path(".tools/bin/" + name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	giveUp(name + " is not on PATH or in .tools/bin. Run: scripts/install-tool.sh " + name)
	return ""
}

// lacks gives up on a test that this machine is not set up for.
func (r *Rig) lacks(reason string) {
	r.Helper()
	if os.Getenv("RIG_STRICT") == "1" {
		r.Fatalf("%s", reason)
	}
	r.Skipf("%s", reason)
}
