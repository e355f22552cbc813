package format

import (
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

// messagePlan picks the paths under one node from one type of message. Its
// wants hold what the last scan found, so each decoder has plans of its own.
type messagePlan struct {
	messageType
	node  *selector.Node
	wants []*want

	seenThrough    bool  // a wrapper or Value, which stands for what it holds
	seconds, nanos *want // of a Timestamp
}

type wantMode uint8

const (
	wantLast   wantMode = iota // a singular field
	wantMerged                 // a singular message, whose occurrences add up
	wantItem                   // one position of a repeated field
	wantEntry                  // one key of a map
	wantAll                    // a repeated field or a map as a whole
)

// A want is one thing to be picked from a field.
type want struct {
	mode     wantMode
	field    protoreflect.FieldDescriptor // for wantEntry, the entry's value
	kind     protoreflect.Kind
	node     *selector.Node // nil if a plan reads the value itself
	message  *messagePlan
	symbols  map[int32][]byte
	fallback []byte // the text of its default, if it has one
	implied  bool   // absent means that it was set to zero

	entry      *messagePlan // for wantEntry
	key, value *want        // the entry's

	count  int // occurrences; for wantEntry, those with the wanted key
	found  wireValue
	buffer []byte
}

func (types protoTypes) newPlan(message protoreflect.MessageDescriptor, node *selector.Node) *messagePlan {
	return &messagePlan{messageType: types.of(message).clone(), node: node}
}

func (types protoTypes) plan(message protoreflect.MessageDescriptor, node *selector.Node) *messagePlan {
	// A schema may bring its own idea of a standard type, which the cases
	// below could not trust.
	standard := ""
	if message.FullName().Parent() == "google.protobuf" {
		if known, err := protoregistry.GlobalTypes.FindMessageByName(message.FullName()); err == nil {
			message, standard = known.Descriptor(), string(message.Name())
		}
	}
	p, fields := types.newPlan(message, node), message.Fields()
	switch standard {
	case "Struct", "ListValue":
		types.addWants(p, fields.ByNumber(1), node, false)
		return p
	case "Value":
		p.seenThrough = true
		for i := range fields.Len() {
			if field := fields.Get(i); field.Name() != "null_value" {
				types.addWants(p, field, node, false)
			}
		}
		return p
	case "BoolValue", "BytesValue", "DoubleValue", "FloatValue", "Int32Value", "Int64Value", "StringValue", "UInt32Value", "UInt64Value":
		p.seenThrough = true
		w := types.newWant(wantLast, fields.ByNumber(1), node)
		w.implied = true
		p.attach(w.field, w)
		return p
	case "Timestamp":
		p.seconds, p.nanos = p.read(fields.ByNumber(1)), p.read(fields.ByNumber(2))
	}
	for _, wanted := range node.Fields {
		field := fields.ByName(protoreflect.Name(wanted.Name))
		if field == nil {
			field = fields.ByJSONName(wanted.Name)
		}
		if field != nil {
			types.addWants(p, field, wanted, wanted.Selected)
		}
	}
	return p
}

// addWants has p pick node from field. With whole, that includes the text of
// a repeated field or a map.
func (types protoTypes) addWants(p *messagePlan, field protoreflect.FieldDescriptor, node *selector.Node, whole bool) {
	switch {
	case field.IsMap():
		for _, wanted := range node.Fields {
			w := types.newWant(wantEntry, field.MapValue(), wanted)
			w.entry = types.newPlan(field.Message(), nil)
			w.key, w.value = w.entry.read(field.MapKey()), w.entry.read(field.MapValue())
			p.attach(field, w)
		}
	case field.IsList():
		for _, wanted := range node.Items {
			p.attach(field, types.newWant(wantItem, field, wanted))
		}
	default:
		w := types.newWant(singularMode(field), field, node)
		if !field.HasPresence() || field.HasDefault() {
			w.fallback = defaultText(field)
		}
		p.attach(field, w)
		return
	}
	if whole {
		p.attach(field, &want{mode: wantAll, field: field, kind: field.Kind(), node: node, fallback: textEmptyArray})
	}
}

func singularMode(field protoreflect.FieldDescriptor) wantMode {
	if field.Message() != nil {
		return wantMerged
	}
	return wantLast
}

func (types protoTypes) newWant(mode wantMode, field protoreflect.FieldDescriptor, node *selector.Node) *want {
	w := &want{mode: mode, field: field, kind: field.Kind(), node: node}
	switch w.kind {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		w.message = types.plan(field.Message(), node)
	case protoreflect.EnumKind:
		w.symbols = map[int32][]byte{}
		values := field.Enum().Values()
		for i := values.Len() - 1; i >= 0; i-- { // of aliases, the first counts
			w.symbols[int32(values.Get(i).Number())] = []byte(values.Get(i).Name())
		}
	default:
	}
	return w
}

func defaultText(field protoreflect.FieldDescriptor) []byte {
	switch field.Kind() {
	case protoreflect.EnumKind:
		if value := field.DefaultEnumValue(); value != nil {
			return []byte(value.Name())
		}
		if value := field.Enum().Values().ByNumber(0); value != nil {
			return []byte(value.Name())
		}
		return []byte("0")
	case protoreflect.BytesKind:
		return field.Default().Bytes()
	case protoreflect.FloatKind:
		return appendFloat(nil, field.Default().Float(), 32)
	case protoreflect.DoubleKind:
		return appendFloat(nil, field.Default().Float(), 64)
	case 0: // its type is not defined
		return nil
	default:
		return []byte(field.Default().String())
	}
}

// read returns a want that only holds the field's value after a scan.
func (p *messagePlan) read(field protoreflect.FieldDescriptor) *want {
	w := &want{mode: singularMode(field), field: field, kind: field.Kind()}
	p.attach(field, w)
	return w
}

func (p *messagePlan) attach(field protoreflect.FieldDescriptor, w *want) {
	p.wants = append(p.wants, w)
	own := p.edit(field)
	own.wants = append(own.wants, w)
	own.classify()
	if oneof := field.ContainingOneof(); oneof != nil {
		for i := range oneof.Fields().Len() {
			if other := oneof.Fields().Get(i); other != field {
				rival := p.edit(other)
				rival.rivals = append(rival.rivals, w)
				rival.classify()
			}
		}
	}
}

// edit replaces a field with a copy, since plans share the original.
func (p *messagePlan) edit(field protoreflect.FieldDescriptor) *protoField {
	copied := *p.get(uint64(field.Number()))
	copied.wants, copied.rivals = slices.Clip(copied.wants), slices.Clip(copied.rivals)
	p.put(uint64(field.Number()), &copied)
	return &copied
}
