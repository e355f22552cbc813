package selector

import (
	"errors"
	"strings"
	"testing"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

func newReader(t testing.TB, texts ...string) *Reader {
	t.Helper()
	selectors := make([]Selector, len(texts))
	for i, text := range texts {
		var err error
		if selectors[i], err = Parse(text); err != nil {
			t.Fatal(err)
		}
	}
	return NewSet(selectors, nil, nil).NewReader()
}

func TestFieldsOfJSON(t *testing.T) {
	const missing = ""
	for _, c := range []struct{ selector, payload, want string }{
		{"value.a", `{"a":"x"}`, "x"},
		{"value.a", " {\r\n\t\"a\" : \"x\" } \n", "x"},
		{"value.a", "\ufeff" + `{"a":"x"}`, "x"},
		{"value.a", `{"\u0061":"\u00e9\n\/\ud83d\ude00"}`, "é\n/😀"},
		{"value.a", `{"a":9007199254740993}`, "9007199254740993"},
		{"value.a", `{"a":-1.50E+3}`, "-1.50E+3"},
		{"value.a", `{"a":false}`, "false"},
		{"value.a", `{"a":{ "b":[1, 2]} }`, `{ "b":[1, 2]}`},
		{"value.a", `{"a":[]}`, `[]`},
		{"value.a", `{"a":null}`, missing},
		{"value.a", `{"a":""}`, missing},
		{"value.a", `{"A":1,"x":{"a":1}}`, missing},
		{"value.a", `[{"a":1}]`, missing},
		{"value.a", `{"a":1,"a":2}`, "2"},
		{"value.a", `{"a":1,"a":null}`, missing},
		{"value.a.b", `{"a":{"b":1},"a":{"c":2}}`, missing},
		{"value.a", "{\"a\":\"\xff\\n\"}", "\xff\n"},
		{"value.a", `{"a":"\ud800"}`, "\xed\xa0\x80"},
		{"value.a", `{"a":"\udc01\u0041"}`, "\xed\xb0\x81A"},
		{`value["a.b"]`, `{"a":{"b":1},"a.b":2}`, "2"},
		{`value[""]`, `{"":2}`, "2"},
		{"value.a[1].b", `{"a":[{"b":1},{"b":2}]}`, "2"},
		{"value.a[2]", `{"a":[0,1]}`, missing},
		{"value[0]", `{"0":1}`, missing},
		{"value.a.b", `{"a":" {\"b\":7}"}`, "7"},
		{"value.a.b.c", `{"a":"{\"b\":\"{\\\"c\\\":\\\"\\\\u00e9\\\"}\"}"}`, "é"},
		{"value.b", `"{\"b\":7}"`, "7"},
		{"value.a.b or value.a", `{"a":"{\"b\":7"}`, `{"b":7`},
		{"value.a[0]", `{"a":"[7]"}`, missing},
		{"value.a or value.b or value.c", `{"a":null,"b":"","c":0}`, "0"},
		{"value", `not JSON`, "not JSON"},
		{"value", ``, missing},
	} {
		r := newReader(t, c.selector)
		r.Reset(&record.Record{Value: []byte(c.payload)})
		if got, err := r.Field(0); string(got) != c.want || (got == nil) != (c.want == missing) || err != nil {
			t.Errorf("%s of %s = %q, %v; want %q", c.selector, c.payload, got, err, c.want)
		}
	}
}

func TestMalformedJSONNamesItsCause(t *testing.T) {
	deep := strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth)
	r := newReader(t, "value.a")
	for payload, want := range map[string]string{
		``:                          "the value is empty, which is not JSON",
		`{"a":1`:                    "the value is not valid JSON: it ends too soon",
		`{"a":1} x`:                 `the value is not valid JSON: unexpected "x" at byte 9`,
		"{\"a\":1,\"b\":\"\x1b\"}":  `the value is not valid JSON: unexpected "\x1b" at byte 13`,
		"\x00\x00\x00\x00\x01{}":    "the value is not JSON: it starts with a zero byte, as Schema Registry records do",
		`{"b":` + deep + `}`:        "the value is nested more than 1024 levels deep",
		strings.Repeat("[", 10<<20): "the value is nested more than 1024 levels deep",
	} {
		r.Reset(&record.Record{Value: []byte(payload)})
		if _, err := r.Field(0); err == nil || err.Error() != want || errors.Is(err, ErrUnavailable) {
			t.Errorf("%.40q: got %v, want %s", payload, err, want)
		}
	}
	r.Reset(&record.Record{Value: []byte(deep)})
	if _, err := r.Field(0); err != nil {
		t.Errorf("nesting at the limit: %v", err)
	}
}

func TestEnvelope(t *testing.T) {
	r := newReader(t, "key", "key.id", "header.a.b", "header.null or header.none or timestamp", "key.id or value.id", "value.id")
	r.Reset(&record.Record{
		Key: []byte(`{"id":7}`), Value: []byte("not JSON"), Timestamp: 5,
		Headers: record.Headers{}.Append("a.b", []byte("first")).Append("null", nil).Append("a.b", []byte("last")),
	})
	for i, want := range []string{`{"id":7}`, "7", "last", "5", "7"} {
		if got, err := r.Field(i); string(got) != want || err != nil {
			t.Errorf("field %d = %q, %v; want %q", i, got, err, want)
		}
	}
	if _, err := r.Field(5); err == nil {
		t.Error("a selector looked inside a malformed value")
	}
	if got, found, err := r.Time(3, eventtime.Format{}); got != 5e6 || !found || err != nil {
		t.Errorf("timestamp = %d, %t, %v; want 5 ms", got, found, err)
	}

	r.Reset(&record.Record{Timestamp: record.NoTimestamp})
	for i := range 6 {
		if got, err := r.Field(i); got != nil || err != nil {
			t.Errorf("field %d of a null record = %q, %v", i, got, err)
		}
	}
}

func TestTimeErrorIsEscapedAndShort(t *testing.T) {
	r := newReader(t, "value.t")
	r.Reset(&record.Record{Value: []byte(`{"t":"\u001b` + strings.Repeat("x", 1000) + `"}`)})
	want := `"\x1b` + strings.Repeat("x", 63) + `"... is not an RFC 3339 time or an epoch number`
	if _, _, err := r.Time(0, eventtime.Format{}); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestFieldsOutliveLaterOnesWithoutAllocating(t *testing.T) {
	r := newReader(t, "key.id", "value.a.b", "timestamp", "header.h", "value.t")
	long := strings.Repeat("x", 5000)
	rec := &record.Record{
		Key: []byte(`{"id":"\u0041"}`), Timestamp: 1714557600000, Headers: record.Headers{}.Append("h", []byte("v")),
		Value: []byte(`{"a":"{\"b\":\"` + long + `\"}","t":"2024-05-01 02:00:00 -0800"}`),
	}
	allocs := testing.AllocsPerRun(100, func() {
		r.Reset(rec)
		var got [4][]byte
		for i := range got {
			got[i], _ = r.Field(i)
		}
		when, _, _ := r.Time(4, eventtime.Format{})
		if string(got[0]) != "A" || string(got[1]) != long || string(got[2]) != "1714557600000" || string(got[3]) != "v" || when != 1714557600e9 {
			t.Fatalf("got %.20q and %d", got, when)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations per record", allocs)
	}
}
