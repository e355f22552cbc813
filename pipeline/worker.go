package pipeline

import (
	"errors"
	"math/bits"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/rolling"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

// Worker is the scratch space for judging. It is for one goroutine.
type Worker struct {
	pipeline *Pipeline
	reader   *selector.Reader

	// The group of records in hand: whether each is judged at all, a bit for each
	// stage that applies to it, and its key and limit in those stages.
	judged  [rolling.GroupLen]bool
	applies [rolling.GroupLen]uint64
	inputs  []stageInputs

	keyText  []byte
	users    []byte // of the last Judge, end to end
	userEnds []int
}

type stageInputs struct {
	keys   [rolling.GroupLen]rolling.Key
	limits [rolling.GroupLen]int
}

// NewWorker returns a worker.
func (p *Pipeline) NewWorker() *Worker {
	return &Worker{pipeline: p, reader: p.selectors.NewReader(), inputs: make([]stageInputs, len(p.stages))}
}

// Judge judges records in order and fills verdicts[:n]. Only with an error, which
// wraps selector.ErrUnavailable, is n less than len(records); the rest are to
// be tried again.
//
// unwritable is nil or parallel to records. Where it is true, a record that
// would have been accepted gets the reason Unwritable and is not remembered.
func (w *Worker) Judge(p *Partition, records []Record, unwritable []bool, wall time.Time, verdicts []Verdict) (n int, err error) {
	p.wall = rolling.Nanos(wall)
	w.users, w.userEnds = w.users[:0], append(w.userEnds[:0], 0)
	for n < len(records) && err == nil {
		// Cache misses are most of the cost, so find a group's keys, set all their
		// loads going at once, and only then judge in order.
		var size int
		size, err = w.readGroup(p, records[n:min(n+rolling.GroupLen, len(records))], verdicts[n:])
		for s := range p.windows {
			p.windows[s].Prepare(w.inputs[s].keys[:size])
		}
		for i := range size {
			v, writable := &verdicts[n+i], unwritable == nil || !unwritable[n+i]
			if w.judged[i] {
				w.judge(p, i, v, writable)
			}
			if !writable && v.Reason == Accepted {
				v.Reason, v.Shadow = Unwritable, 0
			}
		}
		n += size
	}
	return n, err
}

// judge asks the stages about the group's record i, then tells those that are to remember it.
func (w *Worker) judge(p *Partition, i int, v *Verdict, writable bool) {
	var ifAccepted, remember uint64
	for left := w.applies[i]; left != 0; left &= left - 1 {
		s := bits.TrailingZeros64(left)
		stage, in := &w.pipeline.stages[s], &w.inputs[s]
		wait, evidence := p.windows[s].ask(in.keys[i], v.Time, in.limits[i])
		if wait == 0 {
			ifAccepted |= 1 << s
			continue
		}
		if stage.Refresh {
			remember |= 1 << s
		}
		if stage.Shadow {
			v.Shadow |= 1 << s
			continue
		}
		v.Reason, v.Stage, v.Shadow, v.evidence = Duplicate, s, 0, evidence
		if stage.Kind == RateLimit {
			v.Reason, v.RetryAfter = RateLimited, wait
		}
		break
	}
	if v.Reason == Accepted && writable {
		remember |= ifAccepted
	}
	for s := range p.windows {
		if window := &p.windows[s]; remember&(1<<s) != 0 {
			window.remember(w.inputs[s].keys[i], v.Time)
		} else if window.census != nil {
			window.census.Pass(v.Time)
		}
	}

	config := &w.pipeline.config
	v.Late = p.hand.Late(v.Time, int64(config.Grace))
	if !config.Rekeyed {
		p.observe(v.Time)
	}
}

// User returns the user of records[i] in the last Judge, or nil if it could not
// be read. It is valid until the next Judge.
func (w *Worker) User(i int) []byte {
	from, to := w.userEnds[i], w.userEnds[i+1]
	if from == to {
		return nil
	}
	return w.users[from:to:to]
}

// Identify reads a record's user, which is nil if it is unreadable, and its
// time. The user is valid until the worker's next call. An error wraps
// selector.ErrUnavailable.
func (w *Worker) Identify(r *Record) (user []byte, unixNanos int64, timed bool, err error) {
	w.reader.Reset(r)
	if user, err = w.field(w.pipeline.user); errors.Is(err, selector.ErrUnavailable) {
		return nil, 0, false, err
	}
	if unixNanos, err = w.time(); errors.Is(err, selector.ErrUnavailable) {
		return nil, 0, false, err
	}
	return user, unixNanos, err == nil, nil
}
