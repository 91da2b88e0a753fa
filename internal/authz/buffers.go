package authz

import (
	"math/bits"
	"sync"
)

// bufferPool replaces gRPC's own pool. It has a size for every power of two, and it
// does not zero a buffer, since the next check overwrites that. See BenchmarkBufferPool.
type bufferPool [bits.UintSize]sync.Pool

var pool bufferPool

// maxPooledBytes keeps a few large checks from holding memory.
const maxPooledBytes = 1 << 20

func (b *bufferPool) Get(length int) *[]byte {
	class := bits.Len(uint(max(length, 1) - 1))
	buffer, reused := b[class].Get().(*[]byte)
	if !reused {
		buffer = new(make([]byte, 1<<class))
	}
	*buffer = (*buffer)[:length]
	return buffer
}

func (b *bufferPool) Put(buffer *[]byte) {
	if size := cap(*buffer); size > 0 && size <= maxPooledBytes {
		b[bits.Len(uint(size))-1].Put(buffer)
	}
}
