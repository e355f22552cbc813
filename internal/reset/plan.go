package reset

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/rekey"
	"github.com/dedupconsumer/dedupconsumer/internal/statelog"
	"github.com/dedupconsumer/dedupconsumer/internal/topics"
)

// plan is where the group is and where it goes.
type plan struct {
	input topics.Consumed
	was   map[kafka.Partition]kafka.Offset
	next  map[kafka.Partition]int64
	held  []kafka.Span // by input partition

	// Of the records that wait in the re-key topic, some are read again from the input.
	waitingReplayed, waitingDropped int64
	waitingUnread                   error // why they could not all be counted
}

func (r *reset) plan(ctx context.Context, consumed []topics.Consumed) (p *plan, err error) {
	p = &plan{input: consumed[0], next: map[kafka.Partition]int64{}}
	var all []kafka.Partition
	for _, topic := range consumed {
		all = append(all, topic.All()...)
	}
	if p.was, err = r.client.StableOffsets(ctx, r.cfg.Group, all); err != nil {
		return nil, err
	}
	for _, id := range all {
		if id.Topic == p.input.Name {
			err = r.place(ctx, p, id)
		} else {
			p.next[id], err = r.client.OffsetAt(ctx, id, kafka.End, kafka.Written)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, rekeyed := range consumed[1:] {
		p.waitingUnread = r.countWaiting(ctx, p, rekeyed.Topic)
	}
	return p, ctx.Err()
}

// place finds an input partition's new offset.
func (r *reset) place(ctx context.Context, p *plan, id kafka.Partition) error {
	held, err := r.client.Bounds(ctx, id, kafka.Decided)
	if err != nil {
		return err
	}
	next, err := r.client.OffsetAt(ctx, id, r.To, kafka.Decided)
	if next < 0 { // no record is that late
		next = held.End
	}
	p.held, p.next[id] = append(p.held, held), next
	return err
}

func (r *reset) countWaiting(ctx context.Context, p *plan, rekeyed kafka.Topic) error {
	replaced := r.inputReplaced(ctx, p.input)
	return rekey.Waiting(ctx, r.client, rekeyed, p.was, func(_ kafka.Partition, from record.Origin) error {
		next, exists := p.next[kafka.Partition{Topic: p.input.Name, Number: from.Partition}]
		if exists && !replaced && from.Offset >= next {
			p.waitingReplayed++
		} else {
			p.waitingDropped++
		}
		return nil
	})
}

// inputReplaced reports whether the state, if it can be read, is of another
// topic. The offsets that waiting records came from then mean nothing.
func (r *reset) inputReplaced(ctx context.Context, input topics.Consumed) bool {
	if input.State.Partitions == 0 {
		return false
	}
	state := statelog.New(input.State.Topic, 0, nil)
	enough := errors.New("one entry tells")
	_ = state.CatchUp(ctx, r.client, nil, func(float64) error { return enough })
	covered, begun := state.Checkpoint()
	return begun && covered.TopicID != input.ID
}

// describe tells what the plan does. Running is why it cannot be applied now, or nil.
func (r *reset) describe(p *plan, running error) string {
	var out strings.Builder
	if r.DryRun {
		fmt.Fprintf(&out, "Dry run: nothing was changed. A reset would clear the windows of group %q and move its offsets:\n", r.cfg.Group)
	} else {
		fmt.Fprintf(&out, "The windows of group %q are cleared, and its offsets are moved:\n", r.cfg.Group)
	}
	rows := [][]string{{"partition", "from", "to", "end", "effect"}}
	var replayed, skipped, unknown int64
	for i, id := range p.input.All() {
		next, held := p.next[id], p.held[i]
		from, effect := "none", "stays"
		was, known := p.was[id]
		if known {
			from = strconv.FormatInt(was.Next, 10)
		}
		switch {
		case !known || was.Next > held.End:
			unknown += max(held.End-next, 0)
			effect = fmt.Sprintf("reads %d", max(held.End-next, 0))
		case next < was.Next:
			replayed += was.Next - next
			effect = fmt.Sprintf("replays %d", was.Next-next)
		case next > was.Next:
			skipped += next - was.Next
			effect = fmt.Sprintf("skips %d", next-was.Next)
		}
		rows = append(rows, []string{id.String(), from, strconv.FormatInt(next, 10), strconv.FormatInt(held.End, 10), effect})
	}
	display.Table(&out, rows)

	// Markers and compaction leave offsets without a record, hence "up to".
	outputs := fmt.Sprintf("written to %q or %q AGAIN", r.cfg.Topics.Accepted, r.cfg.Topics.Rejected)
	if replayed > 0 {
		fmt.Fprintf(&out, "Replayed: up to %s, judged anew and %s. Readers of the outputs see them twice.\n", display.Plural(replayed, "record"), outputs)
	}
	if unknown > 0 {
		fmt.Fprintf(&out, "To read: up to %s where the group had no valid offset. Any that it judged before are %s.\n", display.Plural(unknown, "record"), outputs)
	}
	if skipped > 0 {
		fmt.Fprintf(&out, "Skipped: up to %s, never judged and written to neither output.\n", display.Plural(skipped, "record"))
	}
	if waiting := p.waitingReplayed + p.waitingDropped; waiting > 0 {
		fmt.Fprintf(&out, "Waiting in the re-key topic: %s, of which %d replayed from the input and %d DROPPED, to reach neither output.\n",
			display.Plural(waiting, "record"), p.waitingReplayed, p.waitingDropped)
	}
	if p.waitingUnread != nil {
		fmt.Fprintf(&out, "Not all that waits in the re-key topic could be counted: %v\n", p.waitingUnread)
	}
	out.WriteString("Every user starts with a full quota, and a repeat of an event from before the new offsets gets through once.\n")
	if running != nil {
		fmt.Fprintf(&out, "It would be refused now: %v\n", running)
	}
	return out.String()
}
