package filter

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dedupconsumer/dedupconsumer/internal/display"
)

const (
	progressInterval = 250 * time.Millisecond
)

// progress keeps one line of a terminal up to date. A quick job shows none.
type progress struct {
	terminal     io.Writer // nil for no progress line
	total        int64     // negative if unknown
	start, drawn time.Time
	visible      bool
}

func newProgress(terminal io.Writer, inputs []Input) *progress {
	now := time.Now()
	p := &progress{terminal: terminal, start: now, drawn: now}
	for _, input := range inputs {
		if input.Size < 0 {
			p.total = -1
			break
		}
		p.total += input.Size
	}
	return p
}

func (p *progress) update(offset, records int64) {
	if p.terminal == nil || time.Since(p.drawn) < progressInterval {
		return
	}
	p.drawn, p.visible = time.Now(), true
	elapsed := p.drawn.Sub(p.start)
	line := fmt.Sprintf("%s records, %s, %s/s", humanize.Comma(records), humanize.Bytes(uint64(offset)),
		humanize.Comma(int64(float64(records)/elapsed.Seconds())))
	if 0 < offset && offset <= p.total {
		left := time.Duration(float64(elapsed) * float64(p.total-offset) / float64(offset))
		line = fmt.Sprintf("%d%%: %s, %v left", 100*offset/p.total, line, left.Round(time.Second))
	}
	_, _ = io.WriteString(p.terminal, display.EraseLine+line) // the job matters more than its display
}

func (p *progress) clear() {
	if p.visible {
		p.visible = false
		_, _ = io.WriteString(p.terminal, display.EraseLine)
	}
}
