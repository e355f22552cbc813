package rolling

// A log's class says where its times are: in the slot itself, in a block of
// 2<<class times in the arena, or in a longLog.
const (
	classInline  = 0
	classLargest = 7
	classLong    = 8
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

// times returns the times of a log that is not long.
func (p *logPart) times(l *log) []int64 {
	if l.class == classInline {
		return l.ends[:l.len]
	}
	return p.arena[int(l.block)+int(l.skip):][:l.len]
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
	if l.class == classInline || l.class == classLong {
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
		if l := &p.slots[i].value; l.class != classInline && l.class != classLong {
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

// move puts times, which may be the log's own, into a block of this class.
func (p *logPart) move(l *log, times []int64, class uint8) {
	var block uint32
	if class != classInline { // inline, the ends already say it all
		block = p.allocate(class) // times stays good: a compaction leaves the old arena as it was
		copy(p.arena[block:], times)
	}
	p.release(l)
	l.block, l.len, l.skip, l.class = block, uint16(len(times)), 0, class
}
