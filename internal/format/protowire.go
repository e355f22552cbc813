package format

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

var (
	errProtoShort = errors.New("not valid Protobuf: it ends too soon, or a length is wrong")
	errProtoTag   = errors.New("not valid Protobuf: a field's tag is malformed")
)

// Field numbers below this are looked up by position, and the rest in a map.
const denseFields = 256

// messageType says how to check a message. A plan holds a copy in which the
// wanted fields have wants.
type messageType struct {
	dense  []*protoField
	sparse map[uint64]*protoField
}

type protoField struct {
	wire     protowire.Type
	packable bool
	message  *messageType // to check its contents by
	wants    []*want
	rivals   []*want // of the other members of its oneof, which it replaces

	// The two common cases, which scan handles without a call.
	inert bool  // there is nothing to check or to pick
	sole  *want // there is only this to pick, a singular scalar
}

func (f *protoField) classify() {
	plain := f.message == nil && !f.packable && len(f.rivals) == 0
	f.inert, f.sole = plain && len(f.wants) == 0, nil
	if plain && len(f.wants) == 1 && f.wants[0].mode == wantLast {
		f.sole = f.wants[0]
	}
}

// protoTypes holds the types built so far, since messages may be recursive.
type protoTypes map[protoreflect.MessageDescriptor]*messageType

func (types protoTypes) of(message protoreflect.MessageDescriptor) *messageType {
	t := types[message]
	if t != nil {
		return t
	}
	t = &messageType{sparse: map[uint64]*protoField{}}
	types[message] = t
	for i := range message.Fields().Len() {
		described := message.Fields().Get(i)
		field := &protoField{wire: wireType(described.Kind())}
		field.packable = described.IsList() && field.wire != protowire.BytesType && field.wire != protowire.StartGroupType
		if described.Kind() == protoreflect.MessageKind || described.Kind() == protoreflect.GroupKind {
			field.message = types.of(described.Message())
		}
		field.classify()
		t.put(uint64(described.Number()), field)
	}
	return t
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.BoolKind, protoreflect.EnumKind, protoreflect.Int32Kind, protoreflect.Sint32Kind,
		protoreflect.Uint32Kind, protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Uint64Kind:
		return protowire.VarintType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	default:
		return protowire.BytesType
	}
}

func (t *messageType) clone() messageType {
	return messageType{slices.Clone(t.dense), maps.Clone(t.sparse)}
}

func (t *messageType) put(number uint64, field *protoField) {
	if number >= denseFields {
		t.sparse[number] = field
		return
	}
	for uint64(len(t.dense)) <= number {
		t.dense = append(t.dense, nil)
	}
	t.dense[number] = field
}

func (t *messageType) get(number uint64) *protoField {
	if number < uint64(len(t.dense)) {
		return t.dense[number]
	}
	if number < denseFields {
		return nil
	}
	return t.sparse[number]
}

// A wireValue is a field's value as it lies in the payload.
type wireValue struct {
	bits  uint64 // of a number
	bytes []byte // of a string or a message
}

var unknownGroup messageType

// checked stands for the depth when a message has been scanned before, as part
// of its parent, and only its own fields need reading.
const checked = -1

// scan checks a message and hands the wanted fields to their wants. If group
// is not zero the message ends with that group's end tag. It returns where the
// fields end, and the position after that tag.
func (t *messageType) scan(b []byte, group uint64, depth int) (end, next int, err error) {
	if depth >= selector.MaxDepth {
		return 0, 0, selector.ErrTooDeep
	}
	for i := 0; i < len(b); {
		start := i
		var tag uint64
		if tag, i = uvarint(b, i); i < 0 {
			return 0, 0, errProtoShort
		}
		number, wire := tag>>3, protowire.Type(tag&7)
		if number-1 >= uint64(protowire.MaxValidNumber) {
			return 0, 0, errProtoTag
		}
		field := t.get(number)
		var v wireValue
		switch wire {
		case protowire.BytesType:
			var size uint64
			if size, i = uvarint(b, i); i < 0 || size > uint64(len(b)-i) {
				return 0, 0, errProtoShort
			}
			v.bytes, i = b[i:i+int(size)], i+int(size)
		case protowire.VarintType:
			v.bits, i = uvarint(b, i)
		case protowire.Fixed32Type, protowire.Fixed64Type:
			v.bits, i = readNumber(wire, b, i)
		case protowire.StartGroupType:
			inner := &unknownGroup
			if field != nil && field.wire == wire {
				inner = field.message
			}
			end, next, err := inner.scan(b[i:], number, depth+1)
			if err != nil {
				return 0, 0, err
			}
			v.bytes, i = b[i:i+end], i+next
		default:
			if wire != protowire.EndGroupType || number != group {
				return 0, 0, errProtoTag
			}
			return start, i, nil
		}
		switch {
		case i < 0:
			return 0, 0, errProtoShort
		case field == nil || field.inert:
		case field.sole != nil && field.wire == wire:
			field.sole.found, field.sole.count = v, 1
		default:
			if err := field.visit(wire, v, depth); err != nil {
				return 0, 0, err
			}
		}
	}
	if group != 0 {
		return 0, 0, errProtoShort
	}
	return len(b), len(b), nil
}

// visit checks what a field holds, and hands it to the field's wants.
func (f *protoField) visit(wire protowire.Type, v wireValue, depth int) error {
	switch {
	case wire == protowire.BytesType && f.packable:
		return f.unpack(v.bytes)
	case wire != f.wire:
		// Libraries pass over such a field. One that is wanted would then read
		// as its default, and unrelated records as each other's duplicates.
		if len(f.wants) > 0 {
			return f.wants[0].errWireType()
		}
		return nil
	case wire == protowire.BytesType && f.message != nil && depth != checked:
		if _, _, err := f.message.scan(v.bytes, 0, depth+1); err != nil {
			return err
		}
	}
	for _, w := range f.rivals {
		w.count = 0
	}
	for _, w := range f.wants {
		w.take(v)
	}
	return nil
}

func (f *protoField) unpack(b []byte) error {
	for i := 0; i < len(b); {
		var v wireValue
		if v.bits, i = readNumber(f.wire, b, i); i < 0 {
			return errProtoShort
		}
		for _, w := range f.wants {
			w.take(v)
		}
	}
	return nil
}

func readNumber(wire protowire.Type, b []byte, i int) (bits uint64, next int) {
	switch {
	case wire == protowire.VarintType:
		return uvarint(b, i)
	case wire == protowire.Fixed32Type && len(b)-i >= 4:
		return uint64(binary.LittleEndian.Uint32(b[i:])), i + 4
	case wire == protowire.Fixed64Type && len(b)-i >= 8:
		return binary.LittleEndian.Uint64(b[i:]), i + 8
	}
	return 0, -1
}
