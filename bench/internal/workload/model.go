package workload

import "hash/maphash"

// Verdict is what becomes of a record.
type Verdict int

// The verdicts. No workload has a record that deserves Other.
const (
	Accepted Verdict = iota
	Duplicate
	RateLimited
	Other
)

var seed = maphash.MakeSeed()

// Digest stands for a multiset of records, in whatever order they were added.
// It can be compared only within one process.
type Digest struct {
	Count int
	Sum   uint64
}

// Add adds a record.
func (d *Digest) Add(key, value []byte) {
	d.Count++
	d.Sum += pair(maphash.Bytes(seed, key), value)
}

func pair(first uint64, second []byte) uint64 {
	return maphash.Comparable(seed, [2]uint64{first, maphash.Bytes(seed, second)})
}

// Tally holds the records of each verdict.
type Tally [Other + 1]Digest

// Total returns the digest of all records together.
func (t Tally) Total() Digest {
	var total Digest
	for _, d := range t {
		total.Count += d.Count
		total.Sum += d.Sum
	}
	return total
}

// Model judges events that come in time order. It shares no code with the product.
type Model struct {
	rules Rules
	seen  map[uint64]int64
	sent  map[uint64][]int64
}

// NewModel returns a model with room for n events.
func NewModel(rules Rules, n int) *Model {
	return &Model{rules, make(map[uint64]int64, n), map[uint64][]int64{}}
}

// Judge returns the event's verdict, and remembers it if it is accepted.
func (m *Model) Judge(e *Event) Verdict {
	user := maphash.Bytes(seed, e.User)
	id := pair(user, e.ID)
	if first, ok := m.seen[id]; ok && e.Time-first < m.rules.DedupWindow.Milliseconds() {
		return Duplicate
	}
	if m.rules.LimitMax > 0 {
		sent := m.sent[user]
		if n := len(sent) - m.rules.LimitMax; n >= 0 && e.Time-sent[n] < m.rules.LimitWindow.Milliseconds() {
			return RateLimited
		}
		m.sent[user] = append(sent, e.Time)
	}
	m.seen[id] = e.Time
	return Accepted
}
