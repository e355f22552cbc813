package kafka

import (
	"math/bits"
	"sync"
)

// Buffers are pooled in powers of two, from 4 KiB to 16 MiB. Larger ones are
// rare and left to the collector.
const (
	smallestBufferBits = 12
	largestBufferBits  = 24
)

var bufferPools [largestBufferBits + 1]sync.Pool

// getBuffer returns an empty slice with room for size bytes.
func getBuffer(size int) []byte {
	class := bits.Len(uint(max(size, 1<<smallestBufferBits) - 1))
	if class > largestBufferBits {
		return make([]byte, 0, size)
	}
	if pooled, ok := bufferPools[class].Get().(*[]byte); ok {
		return (*pooled)[:0]
	}
	return make([]byte, 0, 1<<class)
}

func putBuffer(b []byte) {
	if class := bits.Len(uint(cap(b))) - 1; class >= smallestBufferBits && class <= largestBufferBits {
		bufferPools[class].Put(&b)
	}
}
