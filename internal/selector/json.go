package selector

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

var (
	byteOrderMark = []byte("\xef\xbb\xbf")

	errEmptyJSON = errors.New("empty, which is not JSON")
	errShortJSON = errors.New("not valid JSON: it ends too soon")
	errFramed    = errors.New("not JSON: it starts with a zero byte, as Schema Registry records do")
)

// NewJSONDecoder returns the decoder for JSON, for formats that wrap it.
func NewJSONDecoder(root *Node) Decoder { return &jsonDecoder{root: root} }

type jsonDecoder struct {
	root *Node
}

func (d *jsonDecoder) Decode(payload []byte, into *Picks) error {
	start := 0
	if bytes.HasPrefix(payload, byteOrderMark) {
		start = len(byteOrderMark)
	}
	into.tooDeep = false
	end := into.walkDocument(payload, start, d.root)
	switch at := ^end; {
	case end >= 0:
		return nil
	case into.tooDeep:
		return ErrTooDeep
	case len(payload) == 0:
		return errEmptyJSON
	case at >= len(payload):
		return errShortJSON
	case payload[0] == 0:
		return errFramed
	default:
		return fmt.Errorf("not valid JSON: unexpected %q at byte %d", payload[at:at+1], at+1)
	}
}

// The functions of the JSON pass take the position where something starts and
// return the one after it or, if it is malformed, the complement (^) of the
// position at fault, which is negative. A nil node means that nothing is wanted,
// and guess is where to find the first name of an object (see nameGuess).

func (p *Picks) walkDocument(b []byte, i int, root *Node) int {
	if i = p.walkValue(b, skipSpace(b, i), root, 0, guessIndex(root.slot)); i < 0 {
		return i
	}
	if i = skipSpace(b, i); i < len(b) {
		return ^i
	}
	return i
}

// walkEmbedded follows paths into a string. One that only looks like JSON is
// still a good string, so it has no fields and is no error.
func (p *Picks) walkEmbedded(n *Node, text []byte) {
	if i := skipSpace(text, 0); at(text, i) == '{' && p.walkDocument(text, i, n) < 0 {
		p.Clear(n)
		p.tooDeep = false
	}
}

func (p *Picks) walkValue(b []byte, i int, n *Node, depth int, guess guessIndex) int {
	var end int
	switch at(b, i) {
	case '"':
		if n == nil {
			return stringEnd(b, i+1)
		}
		var text []byte
		if text, end = p.readString(b, i+1); end >= 0 {
			p.SetString(n, text)
		}
		return end
	case '{':
		end = p.walkObject(b, i+1, n, depth+1, guess)
	case '[':
		end = p.walkArray(b, i+1, n, depth+1, guess)
	case 'n':
		return wordEnd(b, i, "null")
	case 't':
		end = wordEnd(b, i, "true")
	case 'f':
		end = wordEnd(b, i, "false")
	default:
		end = numberEnd(b, i)
	}
	if n != nil && end >= 0 {
		p.SetText(n, b[i:end])
	}
	return end
}

// readString decodes the string whose first character is at i.
func (p *Picks) readString(b []byte, i int) (text []byte, end int) {
	if end = plainEnd(b, i); at(b, end) == '"' {
		return b[i:end], end + 1
	}
	if end = stringEnd(b, end); end < 0 {
		return nil, end
	}
	start := len(p.Scratch)
	p.Scratch = appendUnescaped(p.Scratch, b[i:end-1])
	return p.Scratch[start:], end
}

// walkObject is where the time goes, so it handles the commonest member
// without a call: the name that was expected, and a short string.
func (p *Picks) walkObject(b []byte, i int, n *Node, depth int, firstGuess guessIndex) int {
	if depth > MaxDepth {
		p.tooDeep = true
		return ^i
	}
	b = b[:len(b):len(b)] // lets the compiler merge bounds checks
	for open, guess := i, firstGuess; ; i++ {
		g := &p.guesses[guess%guessCount]
		if g.parent == n && g.matchesEnds(b, i) && g.matchesMiddle(b, i) {
			i += g.size
		} else {
			if end := skipSpace(b, i); i == open && at(b, end) == '}' {
				return end + 1
			}
			if i = p.readName(b, i, n, g, firstGuess); i < 0 {
				return i
			}
		}
		field := g.field
		guess = g.next
		if field != nil {
			p.Clear(field) // of a repeated name, only the last counts
		}

		if at(b, i) == '"' {
			start := i + 1
			for i = start; i+8 <= len(b) && i-start < longString; i += 8 {
				if stops := stopBytes(binary.LittleEndian.Uint64(b[i : i+8])); stops != 0 {
					i += bits.TrailingZeros64(stops) >> 3
					break
				}
			}
			switch {
			case at(b, i) == '"' && field == nil:
				i++
			case field == nil:
				i = stringEnd(b, i)
			case at(b, i) == '"' && len(field.Fields) == 0:
				p.SetText(field, b[start:i])
				i++
			default:
				i = p.walkValue(b, start-1, field, depth, guess+1)
			}
		} else {
			i = p.walkValue(b, skipSpace(b, i), field, depth, guess+1)
		}

		if at(b, i) != ',' {
			if i < 0 {
				return i
			}
			if i = skipSpace(b, i); at(b, i) == '}' {
				return i + 1
			} else if at(b, i) != ',' {
				return ^i
			}
		}
	}
}

// readName reads a member up to its value, and makes it the guess g.
func (p *Picks) readName(b []byte, start int, parent *Node, g *nameGuess, object guessIndex) int {
	i := skipSpace(b, start)
	if at(b, i) != '"' {
		return ^i
	}
	name, i := p.readString(b, i+1)
	if i < 0 {
		return i
	}
	if i = skipSpace(b, i); at(b, i) != ':' {
		return ^i
	}
	i = skipSpace(b, i+1)
	g.parent, g.field = parent, nil
	if parent != nil {
		g.field = parent.field(name)
	}
	g.learn(b[start:], i-start, object)
	return i
}

func (p *Picks) walkArray(b []byte, i int, n *Node, depth int, guess guessIndex) int {
	if depth > MaxDepth {
		p.tooDeep = true
		return ^i
	}
	if i = skipSpace(b, i); at(b, i) == ']' {
		return i + 1
	}
	for index := 0; ; index++ {
		var item *Node
		if n != nil {
			item = n.item(index)
		}
		if i = p.walkValue(b, i, item, depth, guess); i < 0 {
			return i
		}
		switch i = skipSpace(b, i); at(b, i) {
		case ',':
			i = skipSpace(b, i+1)
		case ']':
			return i + 1
		default:
			return ^i
		}
	}
}
