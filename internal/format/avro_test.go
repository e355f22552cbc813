package format

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/avro"

	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

func avroFormat(schema string) selector.Format { return must(parseAvro([]source{{text: schema}})) }

// oneField is a record whose only field, v, has this type.
func oneField(fieldType string) selector.Format {
	return avroFormat(`{"type":"record","name":"R","fields":[{"name":"v","type":` + fieldType + `}]}`)
}

func avroEvent(user, parent any) map[string]any {
	return map[string]any{
		"user": user, "nothing": nil, "count": -3, "ok": true, "ratio": float32(0.1), "price": 1714557600.25,
		"kind": "BUY", "hash": []byte("hi"), "tags": []string{"a", "b"},
		"props": map[string]any{"data": `{"id":"\u0037"}`, "none": nil}, "parent": parent,
	}
}

func TestAvroFields(t *testing.T) {
	schema := testdata("event.avsc")
	payload := must(avro.MustParse(schema).Encode(avroEvent("ann", avroEvent(int64(9007199254740993), nil))))
	checkFields(t, avroFormat(schema), payload, map[string]string{
		"value.user": "ann", "value.user_id": "ann", "key.user": "ann", "value.parent.user": "9007199254740993",
		"value.count": "-3", "value.ok": "true", "value.ratio": "0.1", "value.price": "1714557600.25",
		"value.kind": "BUY", "value.hash": "hi", "value.tags[1]": "b", "value.tags": "\x04\x02a\x02b\x00",
		"value.props.data.id": "7", "value.nothing or value.props.none or value.count": "-3",
		"value.tags[2]": "", "value.props.other": "", "value.parent.parent.user": "", "value.absent": "", "value.count.x": "",
	})
}

func TestAvroBlocks(t *testing.T) {
	checkFields(t, oneField(`{"type":"array","items":"int"}`), []byte{3, 4, 2, 4, 2, 6, 0},
		map[string]string{"value.v[1]": "2", "value.v[2]": "3"})
	checkFields(t, oneField(`{"type":"map","values":["null","int"]}`), []byte{4, 2, 'k', 2, 2, 2, 'k', 0, 0},
		map[string]string{"value.v.k": ""})
}

func TestAvroTimesKnowTheirUnit(t *testing.T) {
	for fieldType, want := range map[string]int64{
		`"long"`: 5e9,
		`{"type":"long","logicalType":"timestamp-millis"}`:                         5e6,
		`{"type":"long","logicalType":"local-timestamp-micros"}`:                   5e3,
		`{"type":"long","logicalType":"timestamp-nanos"}`:                          5,
		`{"type":"int","logicalType":"date"}`:                                      5 * 86400e9,
		`{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}`:         5e3,
		`{"type":"long","connect.name":"org.apache.kafka.connect.data.Timestamp"}`: 5e6,
	} {
		if got, _, err := readTime(oneField(`["null",`+fieldType+`]`), "value.v", []byte{2, 10}); got != want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", fieldType, got, err, want)
		}
	}
}

func TestAvroLogicalText(t *testing.T) {
	checkFields(t, oneField(`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`), []byte("0123456789abcdef"),
		map[string]string{"value.v": "30313233-3435-3637-3839-616263646566"})
	checkFields(t, oneField(`{"type":"bytes","logicalType":"decimal","precision":9,"scale":3}`), []byte{2, 0xfb},
		map[string]string{"value.v": "-0.005"})

	rng := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		unscaled, scale := make([]byte, 1+rng.IntN(12)), rng.IntN(6)
		for i := range unscaled {
			unscaled[i] = []byte{0, 0xff, 0x80, 0x7f}[rng.IntN(4)]
		}
		n := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		want := new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(scale)
		if got := appendDecimal(nil, unscaled, scale); string(got) != want {
			t.Fatalf("%x at scale %d = %s, want %s", unscaled, scale, got, want)
		}
	}
}

func TestAvroSchemasThatOnlyRegistriesAccept(t *testing.T) {
	f := avroFormat(`{"type":"record","name":"Value","namespace":"my-db.public","fields":[
		{"name":"user-id","type":"string","default":null},
		{"name":"n","type":{"type":"long","logicalType":"made-up"}}]}`)
	checkFields(t, f, []byte{2, 'a', 2}, map[string]string{"value.user-id": "a", "value.n": "1"})
}

func TestAvroRefusesBadBytes(t *testing.T) {
	checkInvalid(t, oneField(`"string"`), "value.v", []byte{4, 'a'}, "ends too soon")
	checkInvalid(t, oneField(`"string"`), "value.v", []byte{1}, "a length is wrong")
	checkInvalid(t, oneField(`"string"`), "value.v", []byte{2, 'a', 0}, "left over")
	checkInvalid(t, oneField(`"long"`), "value.v", append(bytes.Repeat([]byte{0xff}, 9), 2), "not valid Avro")
	checkInvalid(t, oneField(`"boolean"`), "value.other", []byte{2}, "out of range")
	checkInvalid(t, oneField(`["null","int"]`), "value.other", []byte{4}, "out of range")
	checkInvalid(t, oneField(`["null","R"]`), "value.v", bytes.Repeat([]byte{2}, 10<<20), "nested more than 1024")
	checkFields(t, oneField(`["null","R"]`), append(bytes.Repeat([]byte{2}, selector.MaxDepth-1), 0), map[string]string{"value.x": ""})
}

// Neither case would ever finish if each value were visited.
func TestAvroValuesOfNoBytesCostNothing(t *testing.T) {
	doubling := `{"type":"record","name":"E0","fields":[]}`
	for i := 1; i < 60; i++ {
		doubling = fmt.Sprintf(`{"type":"record","name":"E%d","fields":[{"name":"a","type":%s},{"name":"b","type":"E%d"}]}`, i, doubling, i-1)
	}
	countless := append(binary.AppendVarint(nil, 1<<60), 0)
	for _, items := range []string{`"null"`, doubling} {
		checkFields(t, oneField(`{"type":"array","items":`+items+`}`), countless, map[string]string{"value.v[0]": ""})
	}
}

var avroModelPaths = [][]any{
	{"user"}, {"count"}, {"ok"}, {"kind"}, {"hash"}, {"tags", 1}, {"props", "data"}, {"props", "data", "count"}, {"parent", "parent", "user"},
}

// pathSelectors spells paths of names and positions.
func pathSelectors(paths [][]any) (texts []string) {
	for _, path := range paths {
		text := "value"
		for _, step := range path {
			text += fmt.Sprintf("[%#v]", step)
		}
		texts = append(texts, text)
	}
	return texts
}

// avroModel checks the walk against the library's own decoder.
func avroModel() (check func(*testing.T, []byte), seeds [][]byte) {
	schema := avro.MustParse(testdata("event.avsc"))
	r := newReader(avroFormat(testdata("event.avsc")), pathSelectors(avroModelPaths)...)
	nested := avroEvent(nil, avroEvent("bob", avroEvent(int64(7), nil)))
	nested["props"] = map[string]any{"data": avroEvent("eve", nil)}
	seeds = [][]byte{must(schema.Encode(avroEvent("ann", nil))), must(schema.Encode(nested))}
	return func(t *testing.T, payload []byte) {
		r.Reset(&record.Record{Value: append([]byte{}, payload...)})
		_, err := r.Field(0)
		var decoded any
		rest, modelErr := schema.Decode(payload, &decoded)
		if len(rest) > 0 && modelErr == nil && err == nil {
			t.Fatalf("%q: bytes left over were accepted", payload)
		}
		if modelErr != nil || len(rest) > 0 {
			return // the library also refuses some values that do the walk no harm
		}
		if err != nil {
			// It takes any byte for a boolean.
			if !bytes.Contains([]byte(err.Error()), []byte("boolean")) {
				t.Fatalf("%q: %v, but the library reads it", payload, err)
			}
			return
		}
	paths:
		for i, path := range avroModelPaths {
			v := decoded
			for _, step := range path {
				if _, isText := v.(string); isText {
					continue paths
				}
				fields, _ := v.(map[string]any)
				items, _ := v.([]any)
				if name, ok := step.(string); ok {
					v = fields[name]
				} else if v = nil; step.(int) < len(items) {
					v = items[step.(int)]
				}
			}
			var want string
			switch v := v.(type) {
			case nil:
			case map[string]any:
				continue
			case []byte:
				want = string(v)
			default:
				want = fmt.Sprint(v)
			}
			if got, _ := r.Field(i); string(got) != want {
				t.Fatalf("%v of %q = %q, want %s", path, payload, got, strconv.Quote(want))
			}
		}
	}, seeds
}

// checkDamaged tries each seed cut short, and with bytes changed or added.
func checkDamaged(t *testing.T, check func(*testing.T, []byte), seeds [][]byte) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, seed := range seeds {
		check(t, seed)
		for at := range seed {
			check(t, seed[:at])
			for range 20 {
				check(t, slices.Concat(seed[:at], []byte{byte(rng.IntN(1 << rng.IntN(9)))}, seed[at+rng.IntN(2):]))
			}
		}
	}
}

func TestAvroAgreesWithTheLibrary(t *testing.T) {
	check, seeds := avroModel()
	checkDamaged(t, check, seeds)
}

func FuzzAvro(f *testing.F) {
	check, seeds := avroModel()
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(check)
}
