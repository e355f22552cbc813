package selector

import "encoding/binary"

// The events of a stream mostly repeat the same names in the same order. So
// the JSON pass guesses each member's name from the one before it, and a few
// word comparisons replace scanning the name and looking it up. Guesses are
// only a cache: a wrong one is overwritten, and no result depends on them.

const (
	guessBits    = 12 // enough that the names of a wide event seldom collide
	guessCount   = 1 << guessBits
	maxGuessSize = 32
)

type guessIndex uint32

// nameGuess is the text of an object's member from just after the comma or
// brace up to its value, spaces included, which was valid when last seen. It
// is held as words that may overlap.
type nameGuess struct {
	size       int // zero if there is no guess
	head, tail uint64
	tailAt     int
	mask       uint64    // of the bytes that count, if there are fewer than eight
	middle     [2]uint64 // the words after head and before tail, if there are more than 16

	parent, field *Node      // the object, and what the name means there
	next          guessIndex // of the member after this one
}

// The two halves of the comparison are apart so that each is inlined.
func (g *nameGuess) matchesEnds(b []byte, i int) bool {
	return g.size != 0 && i+g.tailAt+8 <= len(b) &&
		((binary.LittleEndian.Uint64(b[i:i+8])^g.head)|(binary.LittleEndian.Uint64(b[i+g.tailAt:i+g.tailAt+8])^g.tail))&g.mask == 0
}

func (g *nameGuess) matchesMiddle(b []byte, i int) bool {
	return g.size <= 16 ||
		binary.LittleEndian.Uint64(b[i+8:i+16]) == g.middle[0] && binary.LittleEndian.Uint64(b[i+g.tailAt-8:i+g.tailAt]) == g.middle[1]
}

// learn takes the first size bytes of b, from the object whose first guess is
// given, as the guess.
func (g *nameGuess) learn(b []byte, size int, object guessIndex) {
	if len(b) < 8 {
		g.size = 0
		return
	}
	g.size, g.tailAt, g.mask = size, max(size-8, 0), ^uint64(0)>>(max(8-size, 0)*8&63)
	g.head, g.tail = binary.LittleEndian.Uint64(b)&g.mask, binary.LittleEndian.Uint64(b[g.tailAt:])&g.mask
	g.next = guessIndex((g.head*3 + g.tail + uint64(object)<<8) * 0x9e3779b97f4a7c15 >> (64 - guessBits))
	if size > maxGuessSize {
		g.size = 0
	} else if size > 16 {
		g.middle = [2]uint64{binary.LittleEndian.Uint64(b[8:]), binary.LittleEndian.Uint64(b[g.tailAt-8:])}
	}
}
