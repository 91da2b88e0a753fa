package rig

import "runtime"

// LiveHeap collects the garbage, and returns the bytes that this process still uses.
func LiveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
