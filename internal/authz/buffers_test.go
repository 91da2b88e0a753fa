package authz

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/mem"
)

// BenchmarkBufferPool compares our pool with gRPC's own, for a usual check and
// a large one. gRPC takes a buffer for each frame, and one more for a check of several frames.
func BenchmarkBufferPool(b *testing.B) {
	for _, size := range []int{1500, 60_000} {
		for name, pool := range map[string]mem.BufferPool{"ours": new(bufferPool), "gRPC's": mem.DefaultBufferPool()} {
			b.Run(fmt.Sprint(size, " bytes, ", name), func(b *testing.B) {
				for b.Loop() {
					pool.Put(pool.Get(size))
				}
			})
		}
	}
}
