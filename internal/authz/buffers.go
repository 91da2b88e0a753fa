package authz

import (
	"math/bits"
	"sync"
)

// buffers is gRPC's pool of buffers, but for two things that show in a profile:
// it has a size for every power of two, and it does not zero what the next
// request overwrites at once.
type buffers [bits.UintSize]sync.Pool

var pool buffers

// maxPooledBytes keeps a few large checks from holding memory.
const maxPooledBytes = 1 << 20

func (b *buffers) Get(length int) *[]byte {
	class := bits.Len(uint(max(length, 1) - 1))
	buffer, reused := b[class].Get().(*[]byte)
	if !reused {
		buffer = new(make([]byte, 1<<class))
	}
	*buffer = (*buffer)[:length]
	return buffer
}

func (b *buffers) Put(buffer *[]byte) {
	if size := cap(*buffer); size > 0 && size <= maxPooledBytes {
		b[bits.Len(uint(size))-1].Put(buffer)
	}
}
