package rolling

// A log's class says where its times are. Classes 1 to classLargest are blocks
// of 2<<class times in the arena.
const (
	classInline  = 0 // at most two, so the ends say it all
	classLargest = 7
	classLong    = 8 // in a longLog
	classSide    = 9 // beside the slot; this replaces classInline where the table has a side
)

func capacity(class uint8) int { return 2 << class }

// log is one key's sorted times. It repeats the oldest and newest, so that most
// questions need no second cache miss.
type log struct {
	ends  [2]int64 // the oldest and the newest
	block uint32   // offset in the arena
	len   uint16   // not kept for classLong
	skip  uint8    // unused places at the front of the block
	class uint8
}

// logPart is one part of a Logs, with the arena that its blocks are cut from.
type logPart struct {
	table[log]
	arena []int64
	inUse int
	// For each class, one more than the offset of a free block, whose first
	// place links to the next in the same way.
	free [classLargest + 1]uint32
}

func (p *logPart) bytes() int64 { return p.table.bytes() + int64(cap(p.arena))*8 }

func (l *log) inArena() bool { return l.class-1 < classLargest }

// worthSliding reports whether a full block that has this many unused places at
// its front is to be kept. A large one must gain enough to pay for the copy.
func (l *log) worthSliding(unused int) bool {
	return unused > 0 && (l.class == classSide || unused*8 >= capacity(l.class))
}

// tooRoomy reports whether a log of n times should move to a smaller block.
func (l *log) tooRoomy(n int) bool { return l.inArena() && n*4 < capacity(l.class) }

// ref is a key and its log, which is nil if the key has no times. It is good
// until another key is changed.
type ref struct {
	key  Key
	slot uint32
	part *logPart
	log  *log
}

// block returns all the places of a log that is not long.
func (r ref) block() []int64 {
	switch r.log.class {
	case classInline:
		return r.log.ends[:]
	case classSide:
		return r.part.sideOf(int(r.slot))
	}
	return r.part.arena[r.log.block:][:capacity(r.log.class)]
}

func (r ref) times() []int64 { return r.block()[r.log.skip:][:r.log.len] }

// classFor returns the smallest class with room for n times.
func (p *logPart) classFor(n int) (class uint8) {
	if p.width > 0 && n <= p.width {
		return classSide
	}
	for capacity(class) < n {
		class++
	}
	return class
}

// allocate returns a free block. It may move all the others.
func (p *logPart) allocate(class uint8) uint32 {
	size := capacity(class)
	if link := p.free[class]; link != 0 {
		p.free[class] = uint32(p.arena[link-1])
		p.inUse += size
		return link - 1
	}
	if len(p.arena)+size > cap(p.arena) {
		p.compact(size)
	}
	block := len(p.arena)
	p.arena = p.arena[:block+size]
	p.inUse += size
	return uint32(block)
}

func (p *logPart) release(l *log) {
	if !l.inArena() {
		return
	}
	p.arena[l.block], p.free[l.class] = int64(p.free[l.class]), l.block+1
	p.inUse -= capacity(l.class)
}

// compact moves the blocks in use to a new arena, with room to spare. The room
// grows with the table as well, to pay for the walk over it.
func (p *logPart) compact(extra int) {
	arena := make([]int64, 0, (p.inUse+extra)*3/2+len(p.slots)/2)
	for i := range p.slots {
		if l := &p.slots[i].value; l.inArena() {
			block := p.arena[l.block:][:capacity(l.class)]
			l.block = uint32(len(arena))
			arena = append(arena, block...)
		}
	}
	p.arena, p.free = arena, [classLargest + 1]uint32{}
}

// tidy gives back an arena that is mostly free.
func (p *logPart) tidy() {
	if cap(p.arena) > 4*p.inUse+len(p.slots)+64 {
		p.compact(0)
	}
}

// move puts times, which may be the log's own, into a block of another class.
func (r ref) move(times []int64, class uint8) {
	moved := log{ends: r.log.ends, len: uint16(len(times)), class: class}
	if moved.inArena() {
		moved.block = r.part.allocate(class) // times stays good: a compaction leaves the old arena as it was
	}
	old := *r.log
	*r.log = moved
	copy(r.block(), times)
	r.part.release(&old)
}
