package consumer

import (
	"context"
	"testing"
	"time"
)

func TestCommitSizeFollowsTheOutput(t *testing.T) {
	const timeout = 8 * time.Second
	for name, c := range map[string]struct {
		limit int64
		last  transaction
		want  int64
	}{
		"quick":                   {1 << 20, transaction{took: timeout / 10}, 2 << 20},
		"quick at the most":       {largestCommit, transaction{}, largestCommit},
		"in between":              {1 << 20, transaction{took: timeout / 5}, 1 << 20},
		"slow":                    {1 << 20, transaction{took: timeout / 2}, 512 << 10},
		"timed out below it":      {largestCommit, transaction{bytes: 2 << 20, took: timeout, err: context.DeadlineExceeded}, 512 << 10},
		"timed out at very small": {largestCommit, transaction{bytes: 100, took: timeout, err: context.DeadlineExceeded}, smallestCommit},
	} {
		if got := nextCommitSize(c.limit, &c.last, timeout); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
