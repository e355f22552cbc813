//go:build (!amd64 && !arm64) || purego

package rolling

import "unsafe"

func prefetch(unsafe.Pointer) {}
