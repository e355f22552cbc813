package gcpace

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Start()
	waitFor := func(want uint64) {
		t.Helper()
		pace := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for range 1000 {
			runtime.GC()
			time.Sleep(time.Millisecond)
			if metrics.Read(pace); pace[0].Value.Uint64() == want {
				return
			}
		}
		t.Fatalf("GOGC is %d, want %d", pace[0].Value.Uint64(), want)
	}
	windows := make([]byte, 1<<30)
	waitFor(slackPercent)
	runtime.KeepAlive(windows)
	waitFor(100)
}
