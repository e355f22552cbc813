package window_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/window"
)

func TestShardedUniqueCountsBackFromTheLatestTimeOfAnyCall(t *testing.T) {
	u, err := window.NewShardedUnique(time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	first := time.Unix(1_700_000_000, 0)
	for i := range 101 {
		if err := u.Add(strconv.Itoa(i), first.Add(time.Duration(i/100)*time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	if got := u.Count(first); got != 1 {
		t.Errorf("got %d, want 1", got)
	}
}
