// Package display words things for people at a terminal.
package display

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// EraseLine clears the terminal's current line, so that it can be drawn again.
const EraseLine = "\r\x1b[K"

// longestText is above any sentence that the consumer writes into a header.
const longestText = 512

// Text makes a sentence from outside safe to print: what is not printable is
// escaped, and a long one is cut short.
func Text(text string) string {
	if len(text) > longestText {
		text = text[:longestText] + "..."
	}
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return text
	}
	return strconv.Quote(text)
}

// Table writes rows indented, in aligned columns.
func Table(out io.Writer, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(table, "  "+strings.Join(row, "\t")) // callers write to memory first
	}
	_ = table.Flush()
}

// Plural counts a regular noun.
func Plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Time writes a time in UTC to the millisecond, in a form that flags take back.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// Rule sums up a stage, as in "rate_limit 100/1m".
func Rule(stage *pipeline.Stage) string {
	if stage.Kind == pipeline.RateLimit {
		return fmt.Sprintf("%v %d/%s", stage.Kind, stage.Max, eventtime.FormatDuration(stage.Window))
	}
	return fmt.Sprintf("%v %s", stage.Kind, eventtime.FormatDuration(stage.Window))
}
