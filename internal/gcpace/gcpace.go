// Package gcpace keeps the process little larger than its windows.
//
// Left alone, the collector lets the heap double between two runs. Windows have
// no pointers, so collecting sooner costs next to nothing, however large they are.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Garbage may grow to the larger of these before it is collected.
const (
	slackBytes   = 48 << 20
	slackPercent = 8
)

// Start paces the collector from now on, unless GOGC is set.
func Start() {
	if os.Getenv("GOGC") == "" {
		adjust(0)
	}
}

// adjust runs after each collection, as the clean-up of an object that nothing holds.
func adjust(int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*int), adjust, 0)
}

func percent(live uint64) int {
	return int(min(max(100*slackBytes/max(live, 1), slackPercent), 100))
}
