package kafka

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// pollWait is how long a broker may hold a fetch that has nothing to return.
	pollWait = 500 * time.Millisecond
	// settleWait gathers partitions that are followed in quick succession, so
	// that they interrupt a waiting fetch once.
	settleWait = 10 * time.Millisecond
	// errorWait spaces out the fetches of a partition that is failing.
	errorWait = 50 * time.Millisecond
)

// Fetcher reads ahead in a changing set of partitions, with one request at a
// time to each broker. It holds at most one response for each, so a caller that
// stops receiving stops the fetching.
type Fetcher struct {
	client  *Client
	results chan []*Fetched
	changed chan struct{}

	mu      sync.Mutex
	cursors map[Partition]*cursor
	polls   map[string]*poll // by the broker's address
	turn    int64
}

type cursor struct {
	Position
	busy      bool      // in a poll
	answered  bool      // since it was followed
	atEnd     bool      // the last response left nothing more
	served    int64     // the turn at which it last got records; the longest wait goes first
	notBefore time.Time // after an error
	failing   time.Time // since when
}

// poll is a request in flight, or a response that has not been received yet.
type poll struct {
	cursors   []*cursor
	wait      time.Duration
	interrupt context.CancelFunc // set if the broker is expected to hold the request
}

// NewFetcher starts a fetcher, which runs until ctx ends.
func (c *Client) NewFetcher(ctx context.Context) *Fetcher {
	f := &Fetcher{
		client: c, results: make(chan []*Fetched), changed: make(chan struct{}, 1),
		cursors: map[Partition]*cursor{}, polls: map[string]*poll{},
	}
	go f.run(ctx)
	return f
}

// Results yields each response, empty ones too. An Err in it is one that
// fetching again does not mend, and that partition is no longer followed.
// After Follow or Drop, responses from before may still arrive.
func (f *Fetcher) Results() <-chan []*Fetched { return f.results }

// Follow starts reading a partition, or moves to another offset in it.
func (f *Fetcher) Follow(position Position) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cursors[position.Partition] = &cursor{Position: position}
	f.wake()
}

// Drop stops reading a partition.
func (f *Fetcher) Drop(p Partition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.cursors, p)
}

func (f *Fetcher) wake() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// run places the partitions that no poll picks up by itself: new ones, and
// those whose leader is in doubt.
func (f *Fetcher) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.changed:
		}
		pause := settleWait
		if leaderless := f.place(ctx); len(leaderless) > 0 {
			_, _ = f.client.describeOnce(ctx, leaderless) // a failure leaves them leaderless, and is reported as that
			f.wake()
			pause = errorWait
		}
		Sleep(ctx, pause)
	}
}

// place starts polling the brokers that have waiting partitions, and returns
// the topics with a partition that has no known leader.
func (f *Fetcher) place(ctx context.Context) (leaderless []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for p, c := range f.cursors {
		if c.busy {
			continue
		}
		l, known := f.client.knownLeader(p)
		running := f.polls[l.address]
		switch {
		case !known:
			if !slices.Contains(leaderless, p.Topic) {
				leaderless = append(leaderless, p.Topic)
			}
			f.noteFailure(c, errNoLeader(p))
		case time.Now().Before(c.notBefore):
			f.wake()
		case running == nil:
			f.polls[l.address] = &poll{}
			go f.pollBroker(ctx, l.address)
		case running.interrupt != nil:
			running.interrupt()
		}
	}
	return leaderless
}

func (f *Fetcher) noteFailure(c *cursor, err error) {
	if c.failing.IsZero() {
		c.failing = time.Now()
	}
	f.client.warnIfLong(c.failing, err)
}

// pollBroker fetches from one broker for as long as it leads a followed partition.
func (f *Fetcher) pollBroker(ctx context.Context, address string) {
	for ctx.Err() == nil {
		request, interrupt := context.WithCancel(ctx)
		p, positions := f.claim(address, interrupt)
		if len(positions) == 0 {
			interrupt()
			return
		}
		results, err := f.client.fetch(request, address, positions, p.wait)
		if request.Err() != nil {
			err = nil // an interruption is no fault of the broker's
		}
		interrupt()
		if results = f.advance(p, results, err); len(results) > 0 {
			select {
			case f.results <- results:
			case <-ctx.Done():
			}
		}
		f.release(p)
	}
}

// claim takes the waiting partitions that a broker leads.
func (f *Fetcher) claim(address string, interrupt context.CancelFunc) (*poll, []Position) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p, now := &poll{wait: pollWait, interrupt: interrupt}, time.Now()
	for partition, c := range f.cursors {
		if l, ok := f.client.knownLeader(partition); ok && l.address == address && !c.busy && !now.Before(c.notBefore) {
			c.busy = true
			p.cursors = append(p.cursors, c)
			if !c.atEnd {
				p.interrupt = nil
			}
			if !c.answered { // the caller learns at once where a partition stands
				p.wait = 0
			}
		}
	}
	if len(p.cursors) == 0 {
		delete(f.polls, address)
		return nil, nil
	}
	f.polls[address] = p
	slices.SortFunc(p.cursors, func(a, b *cursor) int {
		return cmp.Or(cmp.Compare(a.served, b.served), a.Partition.Compare(b.Partition))
	})
	positions := make([]Position, len(p.cursors))
	for i, c := range p.cursors {
		positions[i] = c.Position
	}
	return p, positions
}

// advance moves the cursors past a response, and returns what the caller should see of it.
func (f *Fetcher) advance(p *poll, results []*Fetched, requestErr error) []*Fetched {
	f.mu.Lock()
	defer f.mu.Unlock()
	p.interrupt = nil
	f.turn++
	if requestErr != nil {
		for _, c := range p.cursors {
			results = append(results, &Fetched{Partition: c.Partition, From: c.Offset, Err: requestErr})
		}
	}
	return slices.DeleteFunc(results, func(result *Fetched) bool {
		c := f.cursors[result.Partition]
		switch {
		case c == nil || !slices.Contains(p.cursors, c): // dropped or moved meanwhile
		case result.Err == nil:
			if result.To > c.Offset {
				c.served = f.turn
			}
			c.Offset, c.answered, c.atEnd, c.failing = result.To, true, result.To >= result.Decided, time.Time{}
			return false
		case passing(result.Err):
			f.client.forgetLeader(c.Partition)
			c.notBefore = time.Now().Add(errorWait)
			f.noteFailure(c, result.Err)
		default:
			delete(f.cursors, c.Partition)
			return false
		}
		result.Release()
		return true
	})
}

// release frees a poll's partitions only once its response has been received,
// so that a new leader's response cannot overtake it.
func (f *Fetcher) release(p *poll) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range p.cursors {
		c.busy = false
		if l, ok := f.client.knownLeader(c.Partition); !ok || f.polls[l.address] != p || !c.failing.IsZero() {
			f.wake()
		}
	}
}
