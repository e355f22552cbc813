package rolling

import (
	"encoding/binary"
	"math"
)

// SectionOverhead bounds the bytes of a section that do not depend on its room.
const SectionOverhead = 256

// savedMarks says how much of a Queue is in the state log.
type savedMarks struct{ head, tail, stamped uint64 }

// Mark stands for the sections saved or restored up to some point.
type Mark struct{ rewrites, tail uint64 }

// Mark returns the mark of all sections so far.
func (q *Queue) Mark() Mark { return Mark{q.rewrites, q.saved.tail} }

// Needs reports whether those sections hold an entry that was live as of the last one.
func (q *Queue) Needs(m Mark) bool { return m.rewrites == q.rewrites && q.saved.head < m.tail }

// Unsave makes the next sections hold everything.
func (q *Queue) Unsave() {
	q.saved = savedMarks{}
	q.rewrites++
	if c, ok := q.contents.(*Counts); ok {
		c.unsave()
	}
}

// AppendSection encodes what has changed since the last section, as far as it
// fits in room bytes, and reports whether there is more. The layout is in
// docs/state-log.md.
func (q *Queue) AppendSection(dst []byte, room int) (_ []byte, more bool) {
	end := len(dst) + room
	pos := max(q.saved.tail, q.head)
	dst = appendUvarints(dst, pos, pos-q.head, q.tail-max(q.pending, q.head), q.tail-pos, q.age, q.credit)
	dst = q.shed.Append(q.hand.Append(dst))
	dst = q.contents.appendHeader(dst)

	countAt, first := len(dst), pos
	dst = append(dst, 0, 0, 0, 0)
	var previous int64
	for ; pos < q.tail && len(dst) < end; pos++ {
		e := q.at(pos)
		dst = appendDelta(appendKey(dst, e.key), e.time()-previous)
		previous = e.time()
	}
	binary.LittleEndian.PutUint32(dst[countAt:], uint32(pos-first))
	q.saved.head, q.saved.tail = q.head, pos

	for _, s := range q.stamps {
		if s.end > q.saved.stamped && s.end <= pos && len(dst) < end {
			dst = appendUvarints(dst, pos-s.end+1, s.age)
			q.saved.stamped = s.end
		}
	}
	dst = append(dst, 0)

	if pos < q.tail {
		end = 0 // a trailer may speak of entries that are still to come
	}
	dst, more = q.contents.appendTrailer(dst, end)
	return dst, more || pos < q.tail || q.saved.stamped < q.stamped()
}

// RestoreSection undoes AppendSection.
func (q *Queue) RestoreSection(section []byte) error {
	r := NewReader(section)
	first, older, unticked, newer := r.Uvarint(), r.Uvarint(), r.Uvarint(), r.Uvarint()
	if first > math.MaxInt64 || older > first || newer > math.MaxUint32 || unticked > older+newer {
		return ErrDamaged
	}
	// After a gap, or a start from nothing elsewhere, what is held is out of date.
	if first != q.tail || older == 0 {
		q.restartAt(first)
		q.rewrites++
	}
	q.forgetAllUpTo(first - older)
	q.age, q.credit = r.Uvarint(), r.Uvarint()
	q.hand.Restore(r)
	ownShed := q.shed
	if q.shed.Restore(r); ownShed.Set && q.head > first-older {
		q.shed = ownShed // more has been shed here than by the writer
	}
	q.contents.restoreHeader(r)

	q.restoreEntries(r)
	q.pending = min(first+newer-unticked, q.tail)
	for back := r.Uvarint(); back != 0; back = r.Uvarint() {
		s := stamp{q.tail + 1 - back, r.Uvarint()}
		if back <= uint64(q.len()) && s.end > q.stamped() {
			q.stamp(s)
		}
	}
	q.contents.restoreTrailer(r)
	q.saved = savedMarks{q.head, q.tail, q.stamped()}
	if r.Len() > 0 {
		return ErrDamaged
	}
	return r.Err()
}

func (q *Queue) restoreEntries(r *Reader) {
	var t int64
	var times [GroupLen]int64
	for left := r.Uint32(); left > 0; {
		keys := q.keys[:min(left, GroupLen)]
		left -= uint32(len(keys))
		for i := range keys {
			keys[i] = r.key()
			t += r.delta()
			times[i] = t
		}
		if r.failed {
			return
		}
		q.contents.prepare(keys)
		for i, k := range keys {
			q.contents.replay(makeEntry(k, times[i]))
		}
	}
}
