package format

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

// collect scans a message and leaves what it finds in the plan's wants.
func (p *messagePlan) collect(b []byte, depth int) error {
	for _, w := range p.wants {
		w.count, w.found = 0, wireValue{}
	}
	_, _, err := p.scan(b, 0, depth)
	return err
}

// pick reports the wanted fields only once the message has ended, because any
// later field may replace an earlier one or add to it.
func (p *messagePlan) pick(b []byte, into *selector.Picks, depth int) error {
	if err := p.collect(b, depth); err != nil {
		return err
	}
	for _, w := range p.wants {
		switch {
		case w.node == nil:
		case w.count > 0 && (w.mode != wantItem || w.count > w.node.Index) || w.implied:
			if err := w.report(into); err != nil {
				return err
			}
		case len(w.fallback) > 0:
			into.SetDefault(w.node, w.fallback)
		}
	}
	switch {
	case p.seconds != nil:
		into.SetInstant(p.node, int64(p.seconds.found.bits), int32(p.nanos.found.bits))
	case p.seenThrough || !p.node.Selected:
	case len(b) == 0:
		into.SetText(p.node, textEmptyObject)
	default:
		into.SetText(p.node, b)
	}
	return nil
}

// take notes one occurrence of the field.
func (w *want) take(v wireValue) {
	switch w.mode {
	case wantLast:
		w.found = v
	case wantMerged:
		// Merging two messages is the same as joining their bytes.
		if w.count == 1 {
			w.buffer = append(w.buffer[:0], w.found.bytes...)
		}
		if w.count > 0 {
			w.buffer = append(w.buffer, v.bytes...)
			v.bytes = w.buffer
		}
		w.found = v
	case wantItem:
		if w.count == w.node.Index {
			w.found = v
		}
	case wantEntry:
		if w.entry.collect(v.bytes, checked) != nil || !w.key.spells(w.node.Name) {
			return
		}
		if w.found = w.value.found; w.value.count > 1 {
			w.buffer = append(w.buffer[:0], w.found.bytes...) // the next entry reuses the value's
			w.found.bytes = w.buffer
		}
	case wantAll:
		if w.count == 0 {
			w.buffer = w.buffer[:0]
		}
		w.buffer = binary.AppendUvarint(w.buffer, v.bits|uint64(len(v.bytes)))
		w.buffer = append(w.buffer, v.bytes...)
	}
	w.count++
}

// spells reports whether the map key that w found is written as name.
func (w *want) spells(name string) bool {
	var digits [20]byte
	switch w.kind {
	case protoreflect.StringKind:
		return string(w.found.bytes) == name
	case protoreflect.BoolKind:
		return string(boolText(w.found.bits != 0)) == name
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return string(strconv.AppendUint(digits[:0], w.found.bits, 10)) == name
	default:
		return string(strconv.AppendInt(digits[:0], w.integer(), 10)) == name
	}
}

func (w *want) integer() int64 {
	switch bits := w.found.bits; w.kind {
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind:
		return int64(int32(bits))
	case protoreflect.Uint32Kind:
		return int64(uint32(bits))
	case protoreflect.Sint32Kind:
		return unzigzag(uint64(uint32(bits)))
	case protoreflect.Sint64Kind:
		return unzigzag(bits)
	default:
		return int64(bits)
	}
}

func (w *want) report(into *selector.Picks) error {
	if w.mode == wantAll {
		into.SetText(w.node, w.buffer)
		return nil
	}
	switch v := w.found; w.kind {
	case protoreflect.StringKind, protoreflect.BytesKind:
		into.SetString(w.node, v.bytes)
	case protoreflect.MessageKind, protoreflect.GroupKind:
		if len(w.message.wants) == 0 && w.field.Message().IsPlaceholder() && len(w.node.Fields) > 0 {
			return w.errUndefined()
		}
		return w.message.pick(v.bytes, into, checked)
	case protoreflect.BoolKind:
		into.SetText(w.node, boolText(v.bits != 0))
	case protoreflect.FloatKind:
		setAppended(into, w.node, appendFloat(into.Scratch, float64(math.Float32frombits(uint32(v.bits))), 32))
	case protoreflect.DoubleKind:
		setAppended(into, w.node, appendFloat(into.Scratch, math.Float64frombits(v.bits), 64))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		setAppended(into, w.node, strconv.AppendUint(into.Scratch, v.bits, 10))
	case protoreflect.EnumKind:
		if symbol, ok := w.symbols[int32(v.bits)]; ok {
			into.SetText(w.node, symbol)
		} else {
			into.SetInt(w.node, w.integer(), 0)
		}
	case 0: // its type is not defined
		if len(w.node.Fields) > 0 {
			return w.errUndefined()
		}
		into.SetText(w.node, v.bytes)
	default:
		into.SetInt(w.node, w.integer(), 0)
	}
	return nil
}

func (w *want) errWireType() error {
	if w.kind == 0 {
		return w.errUndefined()
	}
	return fmt.Errorf("not valid Protobuf for its schema: field %s has another type", selector.Quote([]byte(w.field.FullName())))
}

func (w *want) errUndefined() error {
	return fmt.Errorf("unreadable: neither its schema nor the references define the type of field %s", selector.Quote([]byte(w.field.FullName())))
}
