package format

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

func localEvent() localProto {
	return must(New(Options{Name: "protobuf", File: "testdata/event.proto"}, nil)).(localProto)
}

func protoFormat(schema string) selector.Format { return must(parseProto([]source{{text: schema}})) }

func encodeProto(message protoreflect.MessageDescriptor, asJSON string) []byte {
	m := dynamicpb.NewMessage(message)
	if err := protojson.Unmarshal([]byte(asJSON), m); err != nil {
		panic(err)
	}
	return must(proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{}, m))
}

const fullEvent = `{"userId":"ann","id":"-9007199254740993","maybe":0,"kind":"BUY","isBot":true,
	"at":"2024-05-01T10:00:00.5Z","wrapped":"0","props":{"n":42,"list":[true,{"k":"v"}],"none":null},
	"numbers":[1,-2,3],"items":[{"sku":"a"},{"sku":"b","count":-1}],"labels":{"data":"{\"id\":7}","x":"y"},
	"slots":{"-4":{"sku":"s"}},"item":{},"parent":{"userId":"bob"},"ratio":0.1,"price":1e21,"big":"18446744073709551615","small":-5}`

func TestProtoFieldsFromEveryKindOfSchema(t *testing.T) {
	local := localEvent()
	payload := encodeProto(local.message, fullEvent)
	description := protodesc.ToFileDescriptorProto(local.message.ParentFile())
	dir := t.TempDir()
	fromFile := func(name string, content []byte) selector.Format {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		return must(New(Options{Name: "protobuf", File: filepath.Join(dir, name), Message: "shop.Event"}, nil))
	}
	windows := []byte(strings.ReplaceAll(testdata("event.proto"), "\n", "\r\n"))
	for name, c := range map[string]struct {
		format selector.Format
		prefix []byte
	}{
		".proto":         {local, nil},
		".proto, framed": {local, framed(7, 0)},
		"UTF-16":         {fromFile("w.proto", must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(windows))), nil},
		"descriptor set": {fromFile("e.pb", must(proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{description}}))), nil},
		"registry text":  {protoFormat(testdata("event.proto")), []byte{0}},
		"registry bytes": {protoFormat(base64.StdEncoding.EncodeToString(must(proto.Marshal(description)))), []byte{2, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			checkFields(t, c.format, slices.Concat(c.prefix, payload), map[string]string{
				"value.user_id": "ann", "value.userId": "ann", "key.userId": "ann", "value.parent.userId": "bob",
				"value.id": "-9007199254740993", "value.maybe": "0", "value.kind": "BUY", "value.bot": "true", "value.isBot": "true",
				"value.at": "2024-05-01T10:00:00.5Z", "value.at.nanos": "500000000", "value.wrapped or value.id": "0",
				"value.props.n": "42", "value.props.list[0]": "true", "value.props.list[1].k": "v", "value.props.none": "",
				"value.numbers[1]": "-2", "value.numbers[3]": "", "value.numbers": "\x02\x03\x06", "value.items[1].count": "-1",
				"value.labels.data.id": "7", "value.labels.x": "y", "value.labels.z": "", "value.slots.-4.sku": "s",
				"value.item": "{}", "value.url": "", "value.ratio": "0.1", "value.price": "1e+21",
				"value.big": "18446744073709551615", "value.small": "-5", "value.absent": "",
			})
		})
	}
}

func TestProtoDefaults(t *testing.T) {
	f := localEvent()
	payload := encodeProto(f.message, `{"url":"u"}`)
	checkFields(t, f, payload, map[string]string{
		"value.id": "0", "value.bot": "false", "value.kind": "VIEW", "value.price": "0", "value.items": "[]",
		"value.id or value.url": "u", "value.id or value.kind or value.user_id": "0",
		"value.user_id": "", "value.maybe": "", "value.wrapped": "", "value.at": "", "value.parent.id": "",
	})
	if got, found, err := readTime(f, "value.id", payload); found || err != nil {
		t.Errorf("a time that was never set = %d, %v", got, err)
	}
	if got, _, err := readTime(f, "value.at", encodeProto(f.message, `{"at":"1970-01-01T00:00:01.5Z"}`)); got != 15e8 || err != nil {
		t.Errorf("Timestamp = %d, %v", got, err)
	}
}

func TestProtoTimeFallsBackPastADefault(t *testing.T) {
	f := localEvent()
	r := newReader(f, "value.kind", "value.id or timestamp")
	r.Reset(&record.Record{Value: []byte{}, Timestamp: 5})
	// Reading another field first leaves the default already picked.
	must(r.Field(0))
	if got, _, err := r.Time(1, eventtime.Format{}); got != 5e6 || err != nil {
		t.Errorf("got %d, %v; want the record's timestamp", got, err)
	}
}

func TestProtoLaterFieldsMergeOrReplace(t *testing.T) {
	f := localEvent()
	payload := slices.Concat(
		encodeProto(f.message, `{"id":1,"url":"u","parent":{"id":1,"numbers":[1]},"labels":{"k":"old"}}`),
		encodeProto(f.message, `{"id":2,"item":{"sku":"s"},"parent":{"userId":"bob","numbers":[2]},"labels":{"k":"new"}}`),
		[]byte{4 << 3, 9},
	)
	checkFields(t, f, payload, map[string]string{
		"value.id": "2", "value.url": "", "value.item.sku": "s", "value.labels.k": "new", "value.kind": "9",
		"value.parent.id": "1", "value.parent.userId": "bob", "value.parent.numbers[1]": "2",
	})
}

func TestProtoAsConfluentServesIt(t *testing.T) {
	f := protoFormat(`syntax = "proto3";
		import "confluent/meta.proto";
		import "google/type/money.proto";
		message First { string a = 1; }
		message Second {
			int32 id = 1 [(confluent.field_meta) = { params: [{ key: "connect.type", value: "int16" }] }];
			repeated LabelsEntry labels = 2;
			google.type.Money price = 3;
			message LabelsEntry { option map_entry = true; string key = 1; string value = 2; }
			message Inner { string b = 1; }
		}`)
	second := []byte("\x02\x02" + "\x08\x07" + "\x12\x06\x0a\x01k\x12\x01v" + "\x1a\x02\x10\x05")
	checkFields(t, f, second, map[string]string{"value.id": "7", "value.labels.k": "v", "value.price": "\x10\x05"})
	checkInvalid(t, f, "value.price.units", second, `define the type of field "Second.price"`)

	r := newReader(f, "value.a or value.b or value.id")
	for _, c := range [][2]string{{"\x00\x0a\x01x", "x"}, {"\x04\x02\x02\x0a\x01y", "y"}, {string(second), "7"}, {"\x00\x0a\x01z", "z"}} {
		if got, err := firstField(r, []byte(c[0])); got != c[1] || err != nil {
			t.Errorf("%q = %q, %v; want %q", c[0], got, err, c[1])
		}
	}
	for _, indexes := range []string{"", "\x01", "\x02", "\x02\x04", "\x02\x01", "\x04\x00\x00", "\xfe\xff\xff\xff\x7f\x00"} {
		checkInvalid(t, f, "value.a", append([]byte{}, indexes...), "indexes name no message")
	}
}

func TestProto2AndEditions(t *testing.T) {
	checkFields(t, protoFormat(`syntax = "proto2";
		message M { optional int32 a = 1; optional int32 b = 2 [default = 5]; optional group G = 3 { optional int32 c = 1; } }`),
		[]byte("\x00\x1b\x08\x09\x1c"), map[string]string{"value.a": "", "value.b": "5", "value.g.c": "9"})
	checkFields(t, protoFormat(`edition = "2023";
		message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; }`),
		[]byte{0}, map[string]string{"value.a": "", "value.b": "0"})
}

func TestProtoSchemaCannotRedefineAStandardType(t *testing.T) {
	f := protoFormat(`syntax = "proto3"; package google.protobuf; message M { Value v = 1; } message Value { Value again = 1; }`)
	checkFields(t, f, []byte("\x00\x0a\x03\x1a\x01x"), map[string]string{"value.v": "x"})
}

func TestProtoImportPaths(t *testing.T) {
	path := filepath.Join(t.TempDir(), "outer.proto")
	if err := os.WriteFile(path, []byte(`syntax = "proto3"; import "event.proto"; message Outer { shop.Event e = 1; }`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := New(Options{Name: "protobuf", File: path}, nil); !strings.Contains(fmt.Sprint(err), "import_paths") {
		t.Errorf("a missing import gave %v", err)
	}
	f := must(New(Options{Name: "protobuf", File: path, ImportPaths: []string{"testdata"}}, nil))
	checkFields(t, f, []byte("\x0a\x02\x10\x07"), map[string]string{"value.e.id": "7"})
}

func TestProtoRefusesBadBytes(t *testing.T) {
	f := localEvent()
	checkInvalid(t, f, "value.id", []byte("\x0a\x05a"), "ends too soon")
	checkInvalid(t, f, "value.id", []byte("\x7a\x02\x0a\x05"), "ends too soon")
	checkInvalid(t, f, "value.id", []byte("\x0f"), "tag is malformed")
	checkInvalid(t, f, "value.id", []byte("\x12\x01a"), `field "shop.Event.id" has another type`)
	checkInvalid(t, f, "value.id", []byte(strings.Repeat("\x0b", 10<<20)), "nested more than 1024")
	var nested []byte
	for range selector.MaxDepth - 1 {
		nested = protowire.AppendBytes([]byte{0x7a}, nested)
	}
	checkFields(t, f, nested, map[string]string{"value.parent.id": "0"})
	checkInvalid(t, f, "value.id", protowire.AppendBytes([]byte{0x7a}, nested), "nested more than 1024")
}

var protoModelPaths = [][]any{
	{"user_id"}, {"id"}, {"maybe"}, {"bot"}, {"numbers", 2}, {"items", 1, "count"}, {"labels", "x"}, {"url"}, {"item", "count"},
	{"parent", "user_id"}, {"parent", "item", "sku"}, {"at", "seconds"}, {"big"}, {"small"},
}

func modelProtoField(m protoreflect.Message, path []any) string {
	field := m.Descriptor().Fields().ByName(protoreflect.Name(path[0].(string)))
	v, rest := m.Get(field), path[1:]
	switch {
	case field.HasPresence() && !m.Has(field), field.IsList() && rest[0].(int) >= v.List().Len():
		return ""
	case field.IsList():
		v, rest = v.List().Get(rest[0].(int)), rest[1:]
	case field.IsMap():
		if v, rest = v.Map().Get(protoreflect.ValueOfString(rest[0].(string)).MapKey()), rest[1:]; !v.IsValid() {
			return ""
		}
	}
	if len(rest) > 0 {
		return modelProtoField(v.Message(), rest)
	}
	return v.String()
}

// protoModel checks the walk against the library's own decoder.
func protoModel() (check func(*testing.T, []byte), seeds [][]byte) {
	f := localEvent()
	// The selectors after the model's only have to be read without a panic.
	r := newReader(f, append(pathSelectors(protoModelPaths), "value.props.list[1].k", "value.slots.-4.sku", "value.items", "value.wrapped")...)
	full := encodeProto(f.message, fullEvent)
	seeds = [][]byte{full, slices.Concat(full, encodeProto(f.message, `{"url":"u","at":"2000-01-01T00:00:00Z","parent":{"item":{"sku":"p"}}}`), full)}
	return func(t *testing.T, payload []byte) {
		r.Reset(&record.Record{Value: append([]byte{}, payload...)})
		_, err := r.Field(0)
		if len(payload) > 0 && payload[0] == 0 {
			return // framed
		}
		m := dynamicpb.NewMessage(f.message)
		modelErr := unmarshalModel(payload, m)
		if text := fmt.Sprint(err, modelErr); strings.Contains(text, "UTF-8") || strings.Contains(text, "another type") ||
			strings.Contains(text, "nested more") || strings.Contains(text, "model panicked") {
			return // where the two are meant to differ
		}
		if (err == nil) != (modelErr == nil) {
			// The library does not bound field numbers inside unknown groups.
			if modelErr == nil && strings.Contains(err.Error(), "tag is malformed") {
				return
			}
			t.Fatalf("%q: got %v, but the library says %v", payload, err, modelErr)
		}
		for i, path := range protoModelPaths {
			if got, _ := r.Field(i); err == nil && string(got) != modelProtoField(m, path) {
				t.Fatalf("%v of %q = %q, want %q", path, payload, got, modelProtoField(m, path))
			}
		}
	}, seeds
}

// unmarshalModel survives the library's panic on a map key of the wrong type.
func unmarshalModel(payload []byte, m proto.Message) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("model panicked: %v", cause)
		}
	}()
	return proto.Unmarshal(payload, m)
}

func TestProtoAgreesWithTheLibrary(t *testing.T) {
	check, seeds := protoModel()
	checkDamaged(t, check, seeds)
}

func FuzzProto(f *testing.F) {
	check, seeds := protoModel()
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(check)
}
