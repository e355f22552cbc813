package selector

import (
	"bytes"
	"errors"
	"fmt"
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
	into.json.tooDeep = false
	end := into.pickDocument(payload, start, d.root)
	switch at := ^end; {
	case end >= 0:
		return nil
	case into.json.tooDeep:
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

// jsonPass is the state of the walk over a document. Its functions take the
// position where something starts and return the position after it or, if it
// is malformed, the complement (^) of the position at fault, which is negative.
type jsonPass struct {
	closers [MaxDepth]byte // the bracket that ends each open level
	tooDeep bool
}

func (p *Picks) pickDocument(b []byte, i int, root *Node) int {
	if i = p.pickValue(b, skipSpace(b, i), root, 0); i < 0 {
		return i
	}
	if i = skipSpace(b, i); i < len(b) {
		return ^i
	}
	return i
}

// pickEmbedded follows paths into a string. One that only looks like JSON is
// still a good string, so it has no fields and is no error.
func (p *Picks) pickEmbedded(n *Node, text []byte) {
	if i := skipSpace(text, 0); at(text, i) == '{' && p.pickDocument(text, i, n) < 0 {
		p.Clear(n)
		p.json.tooDeep = false
	}
}

func (p *Picks) pickValue(b []byte, i int, n *Node, depth int) int {
	var end int
	switch c := at(b, i); {
	case c == '"':
		var text []byte
		if text, end = p.readString(b, i+1); end >= 0 {
			p.SetString(n, text)
		}
		return end
	case c == 'n':
		return p.json.skipValue(b, i, depth)
	case c == '{' && len(n.Fields) > 0:
		end = p.pickObject(b, i+1, n, depth+1)
	case c == '[' && len(n.Items) > 0:
		end = p.pickArray(b, i+1, n, depth+1)
	default:
		end = p.json.skipValue(b, i, depth)
	}
	if end >= 0 {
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

func (p *Picks) pickObject(b []byte, i int, n *Node, depth int) int {
	if i = skipSpace(b, i); at(b, i) == '}' {
		return i + 1
	}
	for {
		if at(b, i) != '"' {
			return ^i
		}
		var name []byte
		if name, i = p.readString(b, i+1); i < 0 {
			return i
		}
		if i = skipSpace(b, i); at(b, i) != ':' {
			return ^i
		}
		i = skipSpace(b, i+1)
		if field := n.Field(name); field != nil {
			p.Clear(field) // of a repeated name, only the last counts
			i = p.pickValue(b, i, field, depth)
		} else {
			i = p.json.skipValue(b, i, depth)
		}
		if i < 0 {
			return i
		}
		switch i = skipSpace(b, i); at(b, i) {
		case ',':
			i = skipSpace(b, i+1)
		case '}':
			return i + 1
		default:
			return ^i
		}
	}
}

func (p *Picks) pickArray(b []byte, i int, n *Node, depth int) int {
	if i = skipSpace(b, i); at(b, i) == ']' {
		return i + 1
	}
	for index := 0; ; index++ {
		if item := n.Item(index); item != nil {
			i = p.pickValue(b, i, item, depth)
		} else {
			i = p.json.skipValue(b, i, depth)
		}
		if i < 0 {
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

// skipValue validates a value in which nothing is wanted.
func (j *jsonPass) skipValue(b []byte, i, depth int) int {
	outer := depth
value:
	switch c := at(b, i); c {
	case '"':
		i = stringEnd(b, i+1)
	case '{', '[':
		if depth == MaxDepth {
			j.tooDeep = true
			return ^i
		}
		closer := c + 2 // in ASCII, for both kinds of bracket
		if i = skipSpace(b, i+1); at(b, i) == closer {
			i++
			break
		}
		j.closers[depth] = closer
		depth++
		goto element
	case 't':
		i = wordEnd(b, i, "true")
	case 'f':
		i = wordEnd(b, i, "false")
	case 'n':
		i = wordEnd(b, i, "null")
	default:
		i = numberEnd(b, i)
	}
	for ; ; depth, i = depth-1, i+1 {
		if i < 0 || depth == outer {
			return i
		}
		if i = skipSpace(b, i); at(b, i) != j.closers[depth-1] {
			break
		}
	}
	if at(b, i) != ',' {
		return ^i
	}
	i = skipSpace(b, i+1)
element:
	if j.closers[depth-1] == '}' {
		if at(b, i) != '"' {
			return ^i
		}
		if i = stringEnd(b, i+1); i < 0 {
			return i
		}
		if i = skipSpace(b, i); at(b, i) != ':' {
			return ^i
		}
		i = skipSpace(b, i+1)
	}
	goto value
}
