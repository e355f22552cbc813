package redrive

import (
	"fmt"
	"strings"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/rejects"
)

const shownSkips = 20

// report says what became of each record read.
type report struct {
	read    int64
	copied  rejects.Counts // in committed transactions
	others  rejects.Counts // not chosen
	earlier int64          // chosen, and in the ledger
	foreign int64          // not rejects of this input
	skipped int64          // chosen, but they cannot be copied
	skips   [][]string     // the first few of those
}

func (r *report) skip(reject *rejects.Reject, why string) {
	if r.skipped++; len(r.skips) < shownSkips {
		r.skips = append(r.skips, []string{display.Text(string(reject.Source)), why})
	}
}

func (r *report) describe(names config.Topics, dryRun, finished bool) string {
	var out strings.Builder
	verb := "Copied"
	if dryRun {
		verb = "Dry run: nothing was changed. Would copy"
	}
	copied := r.copied.Total()
	fmt.Fprintf(&out, "%s %s to %q, of %d read from %q.\n", verb, display.Plural(copied, "reject"), names.Accepted, r.read, names.Rejected)
	display.Table(&out, r.copied.Rows())
	if r.earlier > 0 {
		fmt.Fprintf(&out, "Left out %d that an earlier redrive copied.\n", r.earlier)
	}
	if r.foreign > 0 {
		fmt.Fprintf(&out, "Left out %d whose dedup.source is not in %q.\n", r.foreign, names.Input)
	}
	if r.skipped > 0 {
		fmt.Fprintf(&out, "Skipped %d that cannot be copied; the first %d, by their place in the input:\n", r.skipped, len(r.skips))
		display.Table(&out, r.skips)
	}
	if finished && copied+r.earlier+r.skipped == 0 && len(r.others) > 0 {
		out.WriteString("No reject matches the choice. The topic holds:\n")
		display.Table(&out, r.others.Rows())
	}
	return out.String()
}
