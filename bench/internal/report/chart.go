package report

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

const (
	chartWidth = 760
	barLeft    = 200
	barWidth   = 480
	rowHeight  = 20
)

// chart draws records per CPU-second as bars on one scale, with a whisker over each one's range.
// It has its own background, so that it reads on light and dark pages alike.
func chart(f *results.File) string {
	longest := 1.0
	for _, s := range f.Series {
		if s.Metric == results.RecordsPerCPUSecond && slices.Contains(everyone, s.Contender) && len(s.Values) > 0 {
			longest = max(longest, slices.Max(s.Values))
		}
	}
	x := func(value float64) float64 { return barLeft + barWidth*value/longest }

	var body strings.Builder
	draw := func(format string, args ...any) { body.WriteString(fmt.Sprintf(format, args...) + "\n") }
	y := 28
	draw(`<text x="16" y="%d" font-size="16" font-weight="bold">Records per CPU-second of the consumer (more is better)</text>`, y)
	for _, w := range workload.All() {
		if w.OursOnly || len(f.Get(w.Name, results.Ours, results.RecordsPerCPUSecond).Values) == 0 {
			continue
		}
		y += rowHeight + 10
		draw(`<text x="16" y="%d" font-weight="bold">%s</text>`, y, html.EscapeString(w.About))
		for _, name := range everyone {
			s := f.Get(w.Name, name, results.RecordsPerCPUSecond)
			if len(s.Values) == 0 {
				continue
			}
			y += rowHeight
			least, most := x(slices.Min(s.Values)), x(slices.Max(s.Values))
			draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, barLeft-8, y, titles[name])
			draw(`<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`, barLeft, y-12, x(s.Median())-barLeft, colour(name))
			draw(`<path d="M%.1f %dH%.1f" stroke="#1f2328"/>`, least, y-5, most)
			draw(`<text x="%.1f" y="%d">%s</text>`, most+6, y, number(s.Median()))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s</svg>
`, chartWidth, y+rowHeight, body.String())
}

func colour(contender string) string {
	switch {
	case contender == results.Ours:
		return "#2f7ed8"
	case slices.Contains(peers, contender):
		return "#e69f00"
	default:
		return "#afb8c1"
	}
}
