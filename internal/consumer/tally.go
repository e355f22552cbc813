package consumer

import (
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
	"github.com/dedupconsumer/dedupconsumer/sink"
)

// Tally counts records.
type Tally struct {
	pipeline.Tally
	Rekeyed int64 // sent to the re-key topic
}

func newTally(rules *pipeline.Pipeline) Tally { return Tally{Tally: rules.NewTally()} }

func (t *Tally) add(other *Tally) {
	t.Add(&other.Tally)
	t.Rekeyed += other.Rekeyed
}

// Commit describes a committed transaction.
type Commit struct {
	Took  time.Duration
	Drops []Drop // all of its rejects if they are few, else an even sample
	Marks []Drop // likewise, the accepted records that shadow stages marked
}

// Drop is a rejected record, or an accepted one that Stage would have dropped.
type Drop struct {
	At     time.Time // by the wall clock
	User   string    // cut to a length fit for display; empty if unreadable
	Reason pipeline.Reason
	Stage  string
	Detail string
	Source string
	Weight int // how many rejects it stands for
}

const (
	sampledDrops = 16 // for each worker and transaction
	longestUser  = 256
)

func (s *session) describeDrop(user []byte, from record.Origin, v *pipeline.Verdict, now time.Time) Drop {
	drop := Drop{
		At: now, User: string(user[:min(len(user), longestUser)]), Reason: v.Reason,
		Detail: "a topic does not take it", Source: string(sink.AppendSource(nil, s.layout.Input.Name, from)),
	}
	if v.Reason == pipeline.Accepted {
		drop.Stage, drop.Detail = string(s.rules.AppendShadow(nil, v.Shadow)), "marked, and accepted"
	} else if v.Reason != pipeline.Unwritable {
		drop.Detail = string(s.rules.AppendDetail(nil, v))
	}
	if v.Stage >= 0 {
		drop.Stage = s.cfg.Rules.Stages[v.Stage].Name
	}
	return drop
}

// dropSample keeps one reject in every 2^sparseness, and gets sparser as it
// fills, so that a flood costs next to nothing to watch.
type dropSample struct {
	drops      []Drop
	seen       int
	sparseness int
}

func (d *dropSample) wantsNext() bool {
	d.seen++
	return d.seen&(1<<d.sparseness-1) == 0
}

func (d *dropSample) add(drop Drop) {
	if d.drops = append(d.drops, drop); len(d.drops) < sampledDrops {
		return
	}
	for i := range sampledDrops / 2 {
		d.drops[i] = d.drops[2*i+1]
	}
	d.drops = d.drops[:sampledDrops/2]
	d.sparseness++
}

func (d *dropSample) take() []Drop {
	drops := d.drops
	for i := range drops {
		drops[i].Weight = 1 << d.sparseness
	}
	*d = dropSample{}
	return drops
}
