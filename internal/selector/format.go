package selector

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// MaxDepth is how deeply a payload's objects, arrays and messages may nest.
const MaxDepth = 1024

var (
	// ErrUnavailable means that a record's schema cannot be had now, so the
	// record is to be tried again. Any other error means that it is invalid.
	ErrUnavailable = errors.New("the schema registry is unavailable")

	// ErrTooDeep refuses a payload that nests past MaxDepth.
	ErrTooDeep = fmt.Errorf("nested more than %d levels deep", MaxDepth)
)

// Format is an encoding of payloads. A nil Format is JSON.
type Format interface {
	// NewDecoder returns a decoder that picks the paths under root.
	NewDecoder(root *Node) Decoder
}

// Decoder walks payloads, on one goroutine at a time.
type Decoder interface {
	// Decode checks the whole payload and reports the fields that it finds.
	// An error other than ErrUnavailable completes "the value is ...".
	Decode(payload []byte, into *Picks) error
}

// Node is a place in a payload that some selector names or passes through.
// Decoders must not change it.
type Node struct {
	Name     string  // in its parent's Fields
	Index    int     // in its parent's Items
	Fields   []*Node // wanted if this is an object
	Items    []*Node // wanted if this is an array
	Selected bool    // some path ends here

	// Nodes are numbered depth first, so that a subtree is slots [slot, end).
	slot, end int
	// Bit n%64 is set if a field's name has n bytes, which rules out most
	// other names without comparing them.
	nameLengths uint64
}

// field returns the wanted field of this name, or nil.
func (n *Node) field(name []byte) *Node {
	if n.nameLengths>>(len(name)&63)&1 != 0 {
		for _, field := range n.Fields {
			if field.Name == string(name) {
				return field
			}
		}
	}
	return nil
}

// item returns the wanted item at this position, or nil.
func (n *Node) item(index int) *Node {
	for _, item := range n.Items {
		if item.Index == index {
			return item
		}
	}
	return nil
}

// add returns the node at the end of path, making those that are missing.
func (n *Node) add(path []step) *Node {
	for _, next := range path {
		children := &n.Items
		if next.index < 0 {
			children = &n.Fields
			n.nameLengths |= 1 << (len(next.name) & 63)
		}
		at := slices.IndexFunc(*children, func(c *Node) bool { return c.Name == next.name && c.Index == next.index })
		if at < 0 {
			at, *children = len(*children), append(*children, &Node{Name: next.name, Index: next.index})
		}
		n = (*children)[at]
	}
	n.Selected = true
	return n
}

// number gives out slots from first on, and returns the next free one.
func (n *Node) number(first int) int {
	n.slot, n.end = first, first+1
	for _, child := range slices.Concat(n.Fields, n.Items) {
		n.end = child.number(n.end)
	}
	return n.end
}

type valueKind uint8

const (
	kindMissing valueKind = iota
	kindText              // text, which is not empty
	kindInteger           // number, counting units since 1970 if unit is set
	kindInstant           // number seconds since 1970, plus unit
	kindDefault           // text that the schema gives to a field which the payload leaves out
)

// A value is a picked field. Binary numbers become text only when asked for.
type value struct {
	text   []byte
	number int64
	unit   time.Duration
	kind   valueKind
}

func (v *value) setText(text []byte) {
	if v.text, v.kind = text, kindText; len(text) == 0 {
		v.kind = kindMissing
	}
}

// Picks collects the fields that a Decoder finds in one record.
type Picks struct {
	// Scratch is room for text that is not in the payload as it stands.
	// Decoders may append to it; it is emptied for each record.
	Scratch []byte

	values []value

	// The state of the JSON pass, which any format may need for a string.
	tooDeep bool
	guesses [guessCount]nameGuess
}

// Clear forgets what was picked at n and below it.
func (p *Picks) Clear(n *Node) {
	for slot := n.slot; slot < n.end; slot++ {
		p.values[slot].kind = kindMissing
	}
}

// SetText picks text, which must stay unchanged until the next record.
func (p *Picks) SetText(n *Node, text []byte) { p.values[n.slot].setText(text) }

// SetString is SetText for a string, through which paths go on if it holds a
// JSON object.
func (p *Picks) SetString(n *Node, text []byte) {
	if len(n.Fields) > 0 {
		p.walkEmbedded(n, text)
	}
	p.SetText(n, text)
}

// SetDefault picks the value of a field that the payload leaves out. Since it
// may never have been set, a later alternative goes before it, and it is no time.
func (p *Picks) SetDefault(n *Node, text []byte) {
	p.values[n.slot] = value{kind: kindDefault, text: text}
}

// SetInt picks an integer. If the schema says that it counts time since 1970,
// unit is what it counts; otherwise unit is zero.
func (p *Picks) SetInt(n *Node, number int64, unit time.Duration) {
	p.values[n.slot] = value{kind: kindInteger, number: number, unit: unit}
}

// SetInstant picks a time whose text is RFC 3339.
func (p *Picks) SetInstant(n *Node, seconds int64, nanos int32) {
	p.values[n.slot] = value{kind: kindInstant, number: seconds, unit: time.Duration(nanos)}
}
