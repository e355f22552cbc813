package workload

import (
	"encoding/binary"
	"encoding/hex"
	"iter"
	"math/rand/v2"
	"strconv"
	"time"
)

// Span is the event time that a generated input covers, whatever its size, so
// that even a small run has to forget.
const Span = 3 * time.Hour

const (
	users       = 1_000_000
	repeatOneIn = 10
	repeatReach = 1 << 14 // a repeat copies one of this many latest events
	floodEvery  = 10_000  // events from one burst's start to the next
	floodLength = 300
)

// message is what a repeat has in common with its first copy.
type message struct {
	user int
	id   [2]uint64
}

func (w Workload) generate(n int, end time.Time) iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		random := rand.New(rand.NewPCG(1, 2))
		text := prose(random, w.padding+1<<20)
		recent := make([]message, repeatReach)
		start := end.Add(-Span).UnixMilli()
		var event Event
		for i := range n {
			m := message{random.IntN(users), [2]uint64{random.Uint64(), random.Uint64()}}
			switch {
			case w.distinct:
			case i > 0 && random.IntN(repeatOneIn) == 0:
				m = recent[random.IntN(min(i, repeatReach))]
			case i%floodEvery < floodLength:
				m.user = i / floodEvery % users
			case w.hotUser && random.IntN(2) == 0:
				m.user = 0
			}
			recent[i%repeatReach] = m

			event.User = strconv.AppendInt(append(event.User[:0], "user-"...), int64(users+m.user), 10)
			event.ID = appendUUID(event.ID[:0], m.id)
			event.Time = start + int64(i)*Span.Milliseconds()/int64(n)
			at := int(m.id[1] >> 44)
			event.Value = w.Encoding.appendEvent(event.Value[:0], &event, detailsOf(m.id[0], text[at:at+w.padding]))
			if !yield(&event) {
				return
			}
		}
	}
}

func appendUUID(dst []byte, id [2]uint64) []byte {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], id[0])
	binary.BigEndian.PutUint64(raw[8:], id[1])
	for _, part := range [...][]byte{raw[:4], raw[4:6], raw[6:8], raw[8:10]} {
		dst = append(hex.AppendEncode(dst, part), '-')
	}
	return hex.AppendEncode(dst, raw[10:])
}

// prose returns at least size bytes of made-up words.
func prose(random *rand.Rand, size int) []byte {
	var text []byte
	for len(text) < size {
		for range 2 + random.IntN(8) {
			text = append(text, byte('a'+random.IntN(26)))
		}
		text = append(text, ' ')
	}
	return text
}
