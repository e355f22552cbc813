package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/rejects"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
	"github.com/dedupconsumer/dedupconsumer/sink"
)

// history is a user's part of the reject topic's end.
type history struct {
	counts    rejects.Counts
	latest    []reject // in order of time
	read      int64
	unscanned int64 // offsets further back
}

type reject struct {
	at    time.Time
	order int64
	cells []string // reason, stage, source and detail, safe to print
}

func (q *inquiry) findRejects(ctx context.Context) (*history, error) {
	h := &history{counts: rejects.Counts{}}
	topic, worker := q.topics[q.cfg.Topics.Rejected], q.rules.NewWorker()
	spans := make([]kafka.Span, topic.Partitions)
	for i, p := range topic.All() {
		var err error
		if spans[i], err = q.client.Bounds(ctx, p, kafka.Decided); err != nil {
			return nil, err
		}
	}
	depth := depthFor(spans, q.Scan)
	for number, span := range spans {
		from := max(span.First, span.End-depth)
		h.unscanned += from - span.First
		err := rejects.Scan(ctx, q.client, topic, int32(number), kafka.Span{First: from, End: span.End}, func(r *rejects.Reject) error {
			h.read++
			if _, ours := r.Origin(q.cfg.Topics.Input); !ours {
				return nil
			}
			user, at, err := r.Identify(worker)
			if string(user) == q.User {
				h.add(r, at, q.Last)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	h.keep(q.Last)
	return h, nil
}

// depthFor returns how far back to read in each partition. What short ones
// leave of the budget goes to the others, since a flood fills only one.
func depthFor(spans []kafka.Span, budget int64) int64 {
	lengths := make([]int64, len(spans))
	for i, span := range spans {
		lengths[i] = span.End - span.First
	}
	slices.Sort(lengths)
	for i, length := range lengths {
		if share := budget / int64(len(lengths)-i); length > share {
			return max(share, 1)
		}
		budget -= length
	}
	return lengths[len(lengths)-1]
}

func (h *history) add(r *rejects.Reject, at time.Time, last int) {
	h.counts[r.Kind()]++
	found := reject{at: at, order: h.read}
	for _, header := range [][]byte{r.Reason, r.Stage, r.Source, r.Detail} {
		found.cells = append(found.cells, display.Text(cmp.Or(string(header), "-")))
	}
	if h.latest = append(h.latest, found); len(h.latest)/2 > last {
		h.keep(last)
	}
}

func (h *history) keep(last int) {
	slices.SortFunc(h.latest, func(a, b reject) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.order, b.order)) })
	h.latest = slices.Delete(h.latest, 0, max(len(h.latest)-last, 0))
}

func (q *inquiry) writeRejects(out *strings.Builder, h *history) {
	scope := "the"
	if h.unscanned > 0 {
		scope = "the last"
	}
	fmt.Fprintf(out, "Rejects: %d among %s %s of %q\n", h.counts.Total(), scope, display.Plural(h.read, "record"), q.cfg.Topics.Rejected)
	display.Table(out, h.counts.Rows())
	if len(h.latest) > 0 {
		fmt.Fprintf(out, "\nThe latest %d, oldest first:\n", len(h.latest))
		rows := [][]string{{"event time", "dedup.reason", "dedup.stage", "dedup.source", "dedup.detail"}}
		for _, r := range h.latest {
			rows = append(rows, append([]string{display.Time(r.at)}, r.cells...))
		}
		display.Table(out, rows)
	}
	if slices.ContainsFunc(q.cfg.Rules.Stages, func(s pipeline.Stage) bool { return s.Shadow }) {
		fmt.Fprintf(out, "\nWhat a shadow stage would drop is not a reject: it is in %q, with the header %s.\n", q.cfg.Topics.Accepted, sink.HeaderShadow)
	}
	if h.unscanned > 0 {
		fmt.Fprintf(out, "\nThe topic holds up to %s; a --scan above %d looks further back.\n", display.Plural(h.unscanned, "older record"), q.Scan)
	}
}
