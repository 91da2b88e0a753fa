package rig

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
)

// built is one build of extauthz.
type built struct {
	once sync.Once
	path string
	err  error
}

var builds = map[bool]*built{false: {}, true: {}} // by whether it has the race detector

// Binary returns the path of extauthz: the one named by RIG_BINARY, or else one built from the
// checkout, once for each process, and with the race detector if this process has it.
func (r *Rig) Binary() string {
	r.Helper()
	return r.binary(hasRaceDetector())
}

// FastBinary is Binary without the race detector, for a test of the default timeouts under load.
func (r *Rig) FastBinary() string {
	r.Helper()
	return r.binary(false)
}

func (r *Rig) binary(race bool) string {
	r.Helper()
	if path := os.Getenv("RIG_BINARY"); path != "" {
		return path
	}
	root := r.Path(".")
	b := builds[race]
	b.once.Do(func() { b.path, b.err = build(root, race) })
	r.Must(b.err)
	return b.path
}

func build(root string, race bool) (string, error) {
	if err := statSources(root); err != nil {
		return "", err
	}
	path := filepath.Join(root, ".tools", "build", "extauthz")
	if race {
		path += "-race"
	}
	// Other test processes build to the same path, so it must change in one step.
	draft := fmt.Sprintf("%s.%d", path, os.Getpid())
	cmd := exec.Command("go", "build", "-buildvcs=false", fmt.Sprintf("-race=%t", race), "-o", draft, "./cmd/extauthz")
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building extauthz: %w\n%s", err, out)
	}
	return path, os.Rename(draft, path)
}

// statSources shows go test that the result depends on the product's source, which no import
// tells it. Otherwise it would replay a cached pass after the product changed.
func statSources(root string) error {
	for _, name := range []string{"cmd", "internal", "go.mod"} {
		err := filepath.WalkDir(filepath.Join(root, name), func(path string, _ fs.DirEntry, err error) error {
			if err == nil {
				_, err = os.Stat(path)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
