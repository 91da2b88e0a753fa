// Package gctune makes the garbage collector run less often on a small heap.
package gctune

const ballastBytes = 40 << 20

// The server's live heap is a few megabytes, and each check leaves a few
// kilobytes of gRPC's garbage, so by default the collector would run some
// hundred times a second. The ballast raises the heap size that triggers it.
// It is never touched, so it takes no physical memory, and unlike a large GOGC
// it does not multiply a big heap. GOGC and GOMEMLIMIT still apply.
var ballast []byte

// Start applies the tuning to this process.
func Start() {
	if ballast == nil {
		ballast = make([]byte, ballastBytes)
	}
}
