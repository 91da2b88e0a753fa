package policyfile

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestWatchSkipsAHalfWrittenFileAndTellsEachChangeOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.yaml")
	synctest.Test(t, func(t *testing.T) {
		leave := func(content string, lasting time.Duration) {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(lasting)
			synctest.Wait()
		}
		leave("first", 0)
		var seen []string
		signals := make(chan os.Signal)
		go Read(path).Watch(t.Context(), signals, func(f File) { seen = append(seen, string(f.Content)) })

		leave("first", time.Minute+pollEvery/2)
		leave("sec", pollEvery)
		leave("second", time.Second)
		signals <- syscall.SIGHUP
		time.Sleep(time.Minute)
		synctest.Wait()
		if !slices.Equal(seen, []string{"second", "second"}) {
			t.Errorf("saw %q, want the second file once for its change and once for the signal", seen)
		}
	})
}
