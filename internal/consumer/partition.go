package consumer

import (
	"sync/atomic"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/rekey"
	"github.com/dedupconsumer/dedupconsumer/internal/statelog"
	"github.com/dedupconsumer/dedupconsumer/internal/topics"
)

// Phase is where a partition is in its life.
type Phase string

// The phases.
const (
	Restoring Phase = "restoring" // its state is being read, by a goroutine that has it on loan
	Running   Phase = "running"
	Waiting   Phase = "waiting" // it is being re-keyed, and lets slower partitions catch up
	Blocked   Phase = "blocked" // its next record cannot be read for now
	Full      Phase = "full"    // its windows do not fit into max_memory
)

// partition is one partition that this member holds.
type partition struct {
	id     kafka.Partition
	topic  topics.Consumed
	phase  Phase
	fenced bool // its transactional ID has been taken since it was assigned

	// The state, which only a failed transaction or a lack of memory discards.
	state  *statelog.Log
	born   int           // see statelog.Checkpoint
	source *rekey.Source // if its records are re-keyed
	clocks rekey.Clocks  // if it is in the re-key topic

	next       int64 // the first offset not judged
	committed  int64 // the first not committed
	changed    bool  // since the last transaction was cut
	committing bool

	queue   []*kafka.Fetched
	fetched int64     // where the queue ends
	heard   time.Time // when its leader last answered
	lagging bool      // its leader had more than it sent
	failure error     // what a worker ran into

	why     string    // of Blocked and Full
	retryAt time.Time // of Blocked, or when a Waiting one next says so
	needs   int64     // of Full, in bytes

	// Shared with other goroutines.
	end      atomic.Int64 // the offset at which it ends
	bytes    atomic.Int64 // of its windows
	progress atomic.Int64 // of its restore, in thousandths
}

// enqueue adds a response to the queue if it continues it. Around a pause,
// responses may overlap or come from too far on.
func (p *partition) enqueue(f *kafka.Fetched) bool {
	if p.phase != Running && p.phase != Waiting || f.From > p.fetched || f.To < p.fetched {
		f.Release()
		return false
	}
	f.From, p.fetched = p.fetched, f.To
	p.heard, p.lagging = time.Now(), f.To < f.Decided
	p.end.Store(f.Decided)
	p.queue = append(p.queue, f)
	return true
}

func (p *partition) dropQueue() {
	for _, f := range p.queue {
		f.Release()
	}
	p.queue, p.fetched, p.lagging = nil, p.next, false
}

// advance notes that everything before an offset has been judged.
func (p *partition) advance(next int64) {
	if next > p.next {
		p.next, p.changed, p.why = next, true, ""
	}
}

// discard drops the state, which will have to be restored.
func (p *partition) discard() {
	p.state, p.source, p.clocks = nil, nil, nil
	p.changed, p.committing = false, false
	p.bytes.Store(0)
}

// measure publishes the size of the windows.
func (p *partition) measure() int64 {
	if p.state != nil && p.state.Windows != nil {
		p.bytes.Store(p.state.Windows.Bytes())
	}
	return p.bytes.Load()
}
