package pipeline

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/dedupconsumer/dedupconsumer/internal/rolling"
)

// MaxPiece is the most bytes in one piece of saved state.
const MaxPiece = 256 << 10

// sectionOverhead bounds what a stage adds to a piece however full that is.
const sectionOverhead = 8 + 4 + rolling.SectionOverhead

var pieceBuffers = sync.Pool{New: func() any { return new([MaxPiece]byte) }}

// Save emits what has changed since the last Save or Restore, as one or more
// pieces. With whole, it emits everything held, which replaces all earlier
// pieces. A piece is valid only until emit returns.
//
// Each piece repeats the hash key, the clocks and each stage's identity, so a
// log may be cut before the first piece of any Save.
// docs/state-log.md gives the format.
func (p *Partition) Save(whole bool, emit func(piece []byte)) {
	if whole {
		p.wholeSaves++
		for i := range p.windows {
			p.windows[i].Unsave()
		}
	}
	buffer := pieceBuffers.Get().(*[MaxPiece]byte)
	defer pieceBuffers.Put(buffer)
	for more := true; more; whole = false {
		piece := binary.LittleEndian.AppendUint64(buffer[:0], p.hashKey[0])
		piece = binary.LittleEndian.AppendUint64(piece, p.hashKey[1])
		piece = binary.LittleEndian.AppendUint64(piece, uint64(p.wall))
		piece = p.clock.Append(p.hand.Append(piece), whole)
		piece, more = p.appendSections(piece)
		emit(piece)
	}
}

func (p *Partition) appendSections(piece []byte) (_ []byte, more bool) {
	for i := range p.windows {
		room := MaxPiece - len(piece) - (len(p.windows)-i)*sectionOverhead
		piece = append(binary.LittleEndian.AppendUint64(piece, p.pipeline.stages[i].id), 0, 0, 0, 0)
		start := len(piece)
		var unfinished bool
		piece, unfinished = p.windows[i].AppendSection(piece, room)
		binary.LittleEndian.PutUint32(piece[start-4:], uint32(len(piece)-start))
		p.windows[i].logged = true
		more = more || unfinished
	}
	return piece, more
}

// Restore applies the next piece of a log, on a new partition or on one that has
// saved or restored everything before it. It passes over stages that this
// pipeline lacks. After an error the partition must not be used.
func (p *Partition) Restore(piece []byte) error {
	r := rolling.NewReader(piece)
	if hashKey := [2]uint64{r.Uint64(), r.Uint64()}; hashKey != p.hashKey {
		// What was hashed under another key can never match again.
		p.hashKey, p.clock = hashKey, rolling.Clock{}
		for i := range p.windows {
			p.windows[i].Clear()
			p.windows[i].logged = false
		}
	}
	p.wall = int64(r.Uint64())
	p.hand.Restore(r)
	p.clock.Restore(r)
	for r.Len() > 0 {
		id, section := r.Uint64(), r.Bytes(uint64(r.Uint32()))
		i := slices.IndexFunc(p.pipeline.stages, func(s stage) bool { return s.id == id })
		if i < 0 {
			continue
		}
		if err := p.windows[i].RestoreSection(section); err != nil {
			return fmt.Errorf("stage %q: %w", p.pipeline.stages[i].Name, err)
		}
		p.windows[i].logged = true
	}
	return r.Err()
}

// Fresh returns the names of the stages that no piece so far has had.
func (p *Partition) Fresh() (names []string) {
	for i := range p.windows {
		if !p.windows[i].logged {
			names = append(names, p.pipeline.stages[i].Name)
		}
	}
	return names
}

// Mark stands for the pieces that a partition had saved or restored at some
// point. The zero value stands for none.
type Mark struct {
	stages     []rolling.Mark
	wholeSaves uint64
	clockBlock uint64
	clockTimes int
}

// Mark returns the mark of all pieces so far.
func (p *Partition) Mark() Mark {
	m := Mark{stages: make([]rolling.Mark, len(p.windows)), wholeSaves: p.wholeSaves}
	m.clockBlock, m.clockTimes = p.clock.Position()
	for i := range p.windows {
		m.stages[i] = p.windows[i].Mark()
	}
	return m
}

// Needs reports whether a restore would need any of the marked pieces, given all
// that have been saved since. Once it is false, and those later pieces are
// safely stored, the marked ones may be trimmed, except the very last of a log.
func (p *Partition) Needs(m Mark) bool {
	if m.wholeSaves != p.wholeSaves {
		return false
	}
	for i, stage := range m.stages {
		if p.windows[i].Needs(stage) {
			return true
		}
	}
	block, _ := p.clock.Position()
	return m.clockTimes > 0 && m.clockBlock == block
}

// SavedSize returns about how many bytes a whole Save would emit.
func (p *Partition) SavedSize() int64 {
	const header, perStage, perEntry, perClockTime = 48, 48, 14, 2
	_, clockTimes := p.clock.Position()
	size := int64(header + perClockTime*clockTimes)
	for i := range p.windows {
		entries := int64(p.windows[i].Len())
		if p.windows[i].counts != nil {
			entries *= 2 // each has its count as well
		}
		size += perStage + perEntry*entries
	}
	return size
}
