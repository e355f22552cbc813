package rolling

import "unsafe"

// fitsInCache is the size below which fetching ahead is wasted work.
const fitsInCache = 512 << 10

// prefetchWhole fetches both ends of a small value, which may straddle two cache lines.
func prefetchWhole[T any](p *T) {
	prefetch(unsafe.Pointer(p))
	prefetch(unsafe.Add(unsafe.Pointer(p), unsafe.Sizeof(*p)-1))
}
