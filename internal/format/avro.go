package format

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

var (
	errAvroShort  = errors.New("not valid Avro for its schema: it ends too soon, or a length is wrong")
	errAvroChoice = errors.New("not valid Avro for its schema: a union, enum or boolean is out of range")
	errAvroLong   = errors.New("not valid Avro for its schema: bytes are left over")
)

// avroDecoder's methods take the position where a value starts and return the
// one after it, or a negative one if it is malformed.
type avroDecoder struct {
	plan  []*avroType // just one
	picks *selector.Picks
	err   error // the cause, if it is not errAvroShort
}

func (d *avroDecoder) Decode(payload []byte, into *selector.Picks) error {
	d.picks, d.err = into, nil
	switch end := d.walk(d.plan, payload, 0, 0); {
	case end == len(payload):
		return nil
	case end >= 0:
		return errAvroLong
	case d.err != nil:
		return d.err
	}
	return errAvroShort
}

func (d *avroDecoder) fail(err error) int {
	d.err = err
	return -1
}

// walk walks one value of each type in turn, as a record's fields lie.
func (d *avroDecoder) walk(types []*avroType, b []byte, i, depth int) int {
	if depth > selector.MaxDepth {
		return d.fail(selector.ErrTooDeep)
	}
	for _, t := range types {
		if t.also != nil && d.walk(t.also, b, i, depth) < 0 {
			return -1
		}
		var n uint64
		if t.kind == avroUnion {
			if n, i = uvarint(b, i); i < 0 {
				return i
			}
			if n&1 != 0 || n/2 >= uint64(len(t.parts)) {
				return d.fail(errAvroChoice)
			}
			t = t.parts[n/2]
		}
		start := i
		switch t.kind {
		case avroNull:
			continue
		case avroBytes:
			if n, i = uvarint(b, i); i < 0 || n&1 != 0 || n/2 > uint64(len(b)-i) {
				return -1
			}
			start, i = i, i+int(n/2)
		case avroLong:
			n, i = uvarint(b, i)
		case avroEnum:
			if n, i = uvarint(b, i); i >= 0 && (n&1 != 0 || n/2 >= uint64(len(t.symbols))) {
				return d.fail(errAvroChoice)
			}
		case avroBoolean:
			if i < len(b) && b[i] > 1 {
				return d.fail(errAvroChoice)
			}
			i++
		case avroFloat:
			i += 4
		case avroDouble:
			i += 8
		case avroFixed:
			i += t.size
		case avroRecord:
			i = d.walk(t.parts, b, i, depth+1)
		default: // a union never holds another directly
			i = d.walkBlocks(t, b, i, depth+1)
		}
		if uint(i) > uint(len(b)) {
			return -1
		}
		if t.node != nil {
			d.pick(t, b[start:i], n)
		}
	}
	return i
}

// walkBlocks walks an array or a map.
func (d *avroDecoder) walkBlocks(t *avroType, b []byte, i, depth int) int {
	if depth > selector.MaxDepth {
		return d.fail(selector.ErrTooDeep)
	}
	for index := uint64(0); ; {
		var n uint64
		if n, i = uvarint(b, i); i < 0 || n == 0 {
			return i
		}
		// A negative count is followed by the block's size, for readers that
		// skip without checking.
		if n&1 != 0 {
			if _, i = uvarint(b, i); i < 0 {
				return i
			}
		}
		count := n/2 + n&1
		if t.kind == avroArray && t.parts[0].empty {
			continue // any number of them fit in no bytes, and hold nothing to pick
		}
		for ; count > 0; count, index = count-1, index+1 {
			var key []byte
			if t.kind == avroMap {
				if n, i = uvarint(b, i); i < 0 || n&1 != 0 || n/2 > uint64(len(b)-i) {
					return -1
				}
				key, i = b[i:i+int(n/2)], i+int(n/2)
			}
			item := t.parts
			for k, wanted := range t.items {
				if t.kind == avroMap && wanted.node.Name == string(key) || t.kind == avroArray && uint64(wanted.node.Index) == index {
					item = t.items[k : k+1]
					d.picks.Clear(wanted.node) // of a repeated key, only the last counts
				}
			}
			if i = d.walk(item, b, i, depth); i < 0 {
				return i
			}
		}
	}
}

// pick reports a value, given its bytes and the varint that it starts with.
func (d *avroDecoder) pick(t *avroType, raw []byte, n uint64) {
	p := d.picks
	switch t.kind {
	case avroBytes, avroFixed:
		switch {
		case t.decimal && len(raw) <= maxDecimalBytes:
			setAppended(p, t.node, appendDecimal(p.Scratch, raw, t.scale))
		case t.uuid:
			setAppended(p, t.node, appendUUID(p.Scratch, raw))
		default:
			p.SetString(t.node, raw)
		}
	case avroLong:
		p.SetInt(t.node, unzigzag(n), t.unit)
	case avroEnum:
		p.SetText(t.node, t.symbols[n/2])
	case avroBoolean:
		p.SetText(t.node, boolText(raw[0] == 1))
	case avroFloat:
		setAppended(p, t.node, appendFloat(p.Scratch, float64(math.Float32frombits(binary.LittleEndian.Uint32(raw))), 32))
	case avroDouble:
		setAppended(p, t.node, appendFloat(p.Scratch, math.Float64frombits(binary.LittleEndian.Uint64(raw)), 64))
	default:
		if t.empty {
			raw = textEmptyObject
		}
		p.SetText(t.node, raw)
	}
}
