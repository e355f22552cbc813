package format

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

type avroKind uint8

const (
	avroNull avroKind = iota
	avroBoolean
	avroLong // and int
	avroFloat
	avroDouble
	avroBytes // and string
	avroFixed
	avroEnum
	avroUnion
	avroRecord
	avroArray
	avroMap
)

var avroKinds = map[string]avroKind{
	"null": avroNull, "boolean": avroBoolean, "int": avroLong, "long": avroLong,
	"float": avroFloat, "double": avroDouble, "bytes": avroBytes, "string": avroBytes,
	"fixed": avroFixed, "enum": avroEnum, "union": avroUnion,
	"record": avroRecord, "error": avroRecord, "array": avroArray, "map": avroMap,
}

// timeUnits is keyed by logical type and by Kafka Connect's connect.name.
var timeUnits = map[string]time.Duration{
	"date":                   24 * time.Hour,
	"timestamp-millis":       time.Millisecond,
	"timestamp-micros":       time.Microsecond,
	"timestamp-nanos":        time.Nanosecond,
	"local-timestamp-millis": time.Millisecond,
	"local-timestamp-micros": time.Microsecond,
	"local-timestamp-nanos":  time.Nanosecond,

	"io.debezium.time.Date":                   24 * time.Hour,
	"io.debezium.time.Timestamp":              time.Millisecond,
	"io.debezium.time.MicroTimestamp":         time.Microsecond,
	"io.debezium.time.NanoTimestamp":          time.Nanosecond,
	"org.apache.kafka.connect.data.Date":      24 * time.Hour,
	"org.apache.kafka.connect.data.Timestamp": time.Millisecond,
}

// avroType says how to walk one value. As parsed it only checks and skips; a
// plan is a copy of the types along the wanted paths, with node set.
type avroType struct {
	kind    avroKind
	empty   bool // its values take no bytes
	decimal bool
	uuid    bool
	size    int         // of a fixed
	parts   []*avroType // a record's fields, a union's branches, or the one type of items
	names   [][]string  // each field's name and aliases
	symbols [][]byte
	scale   int
	unit    time.Duration

	node  *selector.Node
	items []*avroType // plans for the wanted items of an array or a map
	also  []*avroType // a plan for the same field under another of its names
}

// parseAvro returns the last source's schema, which may refer to the others.
func parseAvro(sources []source) (selector.Format, error) {
	// Registries accept names that the specification does not.
	anyName := avro.WithLaxNames(func(string) error { return nil })
	var cache avro.SchemaCache
	parsed := map[string]*avro.Schema{}
	for _, s := range sources {
		if parsed[s.text] != nil {
			continue
		}
		text, err := withoutDefaults(s.text)
		if err == nil {
			parsed[s.text], err = cache.Parse(text, anyName)
		}
		if err != nil {
			return nil, fmt.Errorf("parsing it as Avro: %w", err)
		}
	}
	root, names := parsed[sources[len(sources)-1].text].Root(), avroNames{}
	names.declare(root)
	return names.build(root, "")
}

// withoutDefaults removes what only readers with a schema of their own need.
// Registries hold many defaults of the wrong type, which the parser refuses.
func withoutDefaults(schema string) (string, error) {
	var tree any
	if err := json.Unmarshal([]byte(schema), &tree); err != nil {
		return "", err
	}
	var strip func(any)
	strip = func(v any) {
		switch v := v.(type) {
		case map[string]any:
			delete(v, "default")
			for _, child := range v {
				strip(child)
			}
		case []any:
			for _, child := range v {
				strip(child)
			}
		}
	}
	strip(tree)
	text, err := json.Marshal(tree)
	return string(text), err
}

// avroNames holds records, enums and fixeds by their full names.
type avroNames map[string]*avroDefinition

type avroDefinition struct {
	node  *avro.SchemaNode
	built *avroType
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func isNamed(n *avro.SchemaNode) bool {
	kind := avroKinds[n.Type]
	return kind == avroRecord || kind == avroEnum || kind == avroFixed
}

func avroParts(n *avro.SchemaNode) (parts []*avro.SchemaNode) {
	switch avroKinds[n.Type] {
	case avroRecord:
		for i := range n.Fields {
			parts = append(parts, &n.Fields[i].Type)
		}
	case avroUnion:
		for i := range n.Branches {
			parts = append(parts, &n.Branches[i])
		}
	case avroArray:
		parts = append(parts, n.Items)
	case avroMap:
		parts = append(parts, n.Values)
	default:
	}
	return parts
}

// declare comes first because a name may be used ahead of its definition.
func (names avroNames) declare(n *avro.SchemaNode) {
	if isNamed(n) {
		names[fullName(n.Name, n.Namespace)] = &avroDefinition{node: n}
	}
	for _, part := range avroParts(n) {
		names.declare(part)
	}
}

func (names avroNames) build(n *avro.SchemaNode, namespace string) (*avroType, error) {
	t := &avroType{}
	if _, builtin := avroKinds[n.Type]; !builtin || isNamed(n) {
		definition := names[fullName(n.Type, namespace)]
		if builtin {
			definition = names[fullName(n.Name, n.Namespace)]
		} else if definition == nil {
			definition = names[n.Type]
		}
		if definition == nil {
			return nil, fmt.Errorf("the Avro type %q is not defined", n.Type)
		}
		if definition.built != nil {
			return definition.built, nil
		}
		n, definition.built = definition.node, t
		name := fullName(n.Name, n.Namespace)
		namespace = name[:max(strings.LastIndexByte(name, '.'), 0)]
	}

	t.kind, t.size, t.scale = avroKinds[n.Type], n.Size, n.Scale
	t.decimal = n.LogicalType == "decimal" && n.Type != "string" && n.Scale >= 0 && n.Scale <= maxDecimalScale
	t.uuid = n.LogicalType == "uuid" && t.kind == avroFixed && n.Size == 16
	if t.unit = timeUnits[n.LogicalType]; t.unit == 0 {
		connectName, _ := n.Props["connect.name"].(string)
		t.unit = timeUnits[connectName]
	}
	for _, symbol := range n.Symbols {
		t.symbols = append(t.symbols, []byte(symbol))
	}
	for i, part := range avroParts(n) {
		built, err := names.build(part, namespace)
		if err != nil {
			return nil, err
		}
		if t.kind == avroRecord {
			// Leaving out fields of no bytes keeps the work in step with the
			// payload's size, and they could only be missing or constant.
			if built.empty {
				continue
			}
			t.names = append(t.names, append([]string{n.Fields[i].Name}, n.Fields[i].Aliases...))
		}
		t.parts = append(t.parts, built)
	}
	t.empty = t.kind == avroNull || t.kind == avroFixed && t.size == 0 || t.kind == avroRecord && len(t.parts) == 0
	return t, nil
}

func (t *avroType) NewDecoder(root *selector.Node) selector.Decoder {
	return &avroDecoder{plan: []*avroType{avroPlans{}.plan(t, root)}}
}

// avroPlans remembers plans, or unions of recursive types would multiply at
// each step of a path.
type avroPlans map[avroPlace]*avroType

type avroPlace struct {
	t    *avroType
	node *selector.Node
}

func (plans avroPlans) plan(t *avroType, node *selector.Node) *avroType {
	if p := plans[avroPlace{t, node}]; p != nil {
		return p
	}
	p := *t
	p.node, p.parts = node, slices.Clone(t.parts)
	switch t.kind {
	case avroUnion:
		for i, branch := range t.parts {
			p.parts[i] = plans.plan(branch, node)
		}
	case avroRecord:
		for _, wanted := range node.Fields {
			i := slices.IndexFunc(t.names, func(names []string) bool { return names[0] == wanted.Name })
			if i < 0 {
				i = slices.IndexFunc(t.names, func(names []string) bool { return slices.Contains(names, wanted.Name) })
			}
			if i < 0 {
				continue
			}
			field := *plans.plan(t.parts[i], wanted)
			if p.parts[i].node != nil {
				field.also = []*avroType{p.parts[i]}
			}
			p.parts[i] = &field
		}
	case avroArray:
		for _, wanted := range node.Items {
			p.items = append(p.items, plans.plan(t.parts[0], wanted))
		}
	case avroMap:
		for _, wanted := range node.Fields {
			p.items = append(p.items, plans.plan(t.parts[0], wanted))
		}
	default:
	}
	plans[avroPlace{t, node}] = &p
	return &p
}
