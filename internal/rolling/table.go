package rolling

import "unsafe"

type slot[V any] struct {
	key   Key
	value V
}

// table is one part of a map: open addressing with linear probing. A pointer
// into it is good until the next insert or remove. The zero value is empty.
type table[V any] struct {
	slots []slot[V]
	used  int

	// Each slot may have width more words in side. Their address follows from the
	// hash alone, so they can be fetched together with the slot.
	side  []int64
	width int
}

func (t *table[V]) sideOf(i int) []int64 { return t.side[i*t.width:][:t.width] }

// minSlots is the size below which a table is not worth shrinking.
const minSlots = 16

func (t *table[V]) bytes() int64 {
	return int64(len(t.slots))*int64(unsafe.Sizeof(slot[V]{})) + int64(len(t.side))*8
}

// prefetch fetches the key's slot, and the next cache line in case it has been displaced.
func (t *table[V]) prefetch(k Key) {
	if n := len(t.slots); n > 0 {
		prefetch(unsafe.Pointer(&t.slots[k.home(n)]))
		prefetch(unsafe.Pointer(&t.slots[min(k.home(n)+2, n-1)]))
	}
}

// prefetchSide fetches the side of the key's slot and of the two after it.
func (t *table[V]) prefetchSide(k Key) {
	side := t.side[k.home(len(t.slots))*t.width:]
	for i := 0; i < min(3*t.width, len(side)); i += 8 {
		prefetch(unsafe.Pointer(&side[i]))
	}
}

// probe returns the key's slot, or the empty one where it would go.
func (t *table[V]) probe(k Key) (i int, found bool) {
	slots := t.slots
	for i = k.home(len(slots)); uint(i) < uint(len(slots)); {
		have := &slots[i].key
		if have.b == k.b && have.a == k.a && have.c == k.c {
			return i, true
		}
		if have.a|have.b == 0 {
			break
		}
		if i++; i == len(slots) {
			i = 0
		}
	}
	return i, false
}

func (t *table[V]) find(k Key) *V {
	if i, found := t.probe(k); found {
		return &t.slots[i].value
	}
	return nil
}

// insert adds a key that is absent, with a zero value, and returns its slot.
func (t *table[V]) insert(k Key) int {
	if t.used++; t.room()*4 > len(t.slots)*3 {
		t.resize()
	}
	i, _ := t.probe(k)
	t.slots[i].key = k
	return i
}

// room is how many keys the table is sized for. A small one with a side is kept
// sparser: it sits in the cache, so a second probe costs more than its memory.
func (t *table[V]) room() int {
	const spare = 16
	if t.width == 0 {
		return t.used
	}
	return t.used + min(t.used, spare)
}

func (t *table[V]) remove(k Key) {
	if i, found := t.probe(k); found {
		t.removeAt(i)
		t.shrink()
	}
}

// removeAt moves later slots back over the hole, so that no tombstone is needed.
func (t *table[V]) removeAt(hole int) {
	n := len(t.slots)
	for i := hole; ; {
		if i++; i == n {
			i = 0
		}
		k := t.slots[i].key
		if k.a|k.b == 0 {
			break
		}
		// The key may move if the hole lies on its way from home.
		if home := k.home(n); uint(hole-home) < uint(i-home) {
			t.slots[hole] = t.slots[i]
			copy(t.sideOf(hole), t.sideOf(i))
			hole = i
		}
	}
	t.slots[hole] = slot[V]{}
	t.used--
}

// filter calls keep at least once for each value, and removes those that it
// refuses. It returns how many went.
func (t *table[V]) filter(keep func(Key, *V) bool) int {
	before := t.used
	for i := range t.slots {
		for s := &t.slots[i]; s.key != (Key{}) && !keep(s.key, &s.value); {
			t.removeAt(i)
		}
	}
	t.shrink()
	return before - t.used
}

func (t *table[V]) shrink() {
	if len(t.slots) > minSlots && t.room()*5 < len(t.slots) {
		t.resize()
	}
}

func (t *table[V]) resize() {
	old := *t
	t.slots = make([]slot[V], 2*t.room()+2)
	t.side = make([]int64, len(t.slots)*t.width)
	for j := range old.slots {
		if k := old.slots[j].key; k != (Key{}) {
			i, _ := t.probe(k)
			t.slots[i] = old.slots[j]
			copy(t.sideOf(i), old.sideOf(j))
		}
	}
}

// hashMap maps keys to values. The zero value is empty.
type hashMap[V any] struct {
	parts [parts]table[V]
	len   int
	bytes int64
}

func (m *hashMap[V]) find(k Key) *V { return m.parts[k.part()].find(k) }

// put returns the key's value, which is zero if the key is fresh.
func (m *hashMap[V]) put(k Key) (v *V, fresh bool) {
	if v = m.find(k); v != nil {
		return v, false
	}
	m.change(k.part(), func(t *table[V]) {
		i := t.insert(k)
		v = &t.slots[i].value
	})
	return v, true
}

func (m *hashMap[V]) remove(k Key) {
	m.change(k.part(), func(t *table[V]) { t.remove(k) })
}

func (m *hashMap[V]) filter(keep func(Key, *V) bool) (removed int) {
	for part := range uint32(parts) {
		m.change(part, func(t *table[V]) { removed += t.filter(keep) })
	}
	return removed
}

// change keeps the totals right over a change to one part.
func (m *hashMap[V]) change(part uint32, change func(*table[V])) {
	t := &m.parts[part]
	used, bytes := t.used, t.bytes()
	change(t)
	m.len += t.used - used
	m.bytes += t.bytes() - bytes
}
