//go:build (amd64 || arm64) && !purego

package rolling

import "unsafe"

// prefetch starts loading a cache line and does not wait for it. Call it in a
// tight loop: it does wait for the page table, and only those waits that are
// close together overlap.
//
//go:noescape
func prefetch(address unsafe.Pointer)
