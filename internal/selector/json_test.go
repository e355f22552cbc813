package selector

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

var modelSelectors = []string{
	"value.a", "value.a.b", "value.a.a.b", "value.b[1]", "value.b[0].a", "value[0]",
	"value.name_of_twenty_bytes", "value.userId", "value.properties.price", "value.text",
}

// modelField follows a path with encoding/json.
func modelField(raw []byte, path []step) []byte {
	var text string
	raw = bytes.TrimSpace(raw)
	isString := len(raw) > 0 && raw[0] == '"' && json.Unmarshal(raw, &text) == nil
	switch {
	case len(raw) == 0 || string(raw) == "null":
		return nil
	case len(path) == 0 && isString:
		return []byte(text)
	case len(path) == 0:
		return raw
	case path[0].index >= 0:
		var items []json.RawMessage
		if json.Unmarshal(raw, &items) != nil || path[0].index >= len(items) {
			return nil
		}
		return modelField(items[path[0].index], path[1:])
	case isString:
		raw = []byte(text)
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(raw, &fields) != nil {
		return nil
	}
	return modelField(fields[path[0].name], path[1:])
}

func checkAgainstModel(t *testing.T, r *Reader, payload []byte) {
	t.Helper()
	r.Reset(&record.Record{Value: append([]byte{}, payload...)})
	payload = bytes.TrimPrefix(payload, byteOrderMark)
	valid := json.Valid(payload)
	for i, text := range modelSelectors {
		got, err := r.Field(i)
		if errors.Is(err, ErrTooDeep) && bytes.Count(payload, []byte("["))+bytes.Count(payload, []byte("{")) > MaxDepth {
			return
		}
		if (err == nil) != valid || err != nil && got != nil {
			t.Fatalf("%q: got %q, %v, but json.Valid says %t", payload, got, err, valid)
		}
		if !valid {
			continue
		}
		s, _ := Parse(text)
		want := modelField(payload, s.alternatives[0].path)
		// The model writes U+FFFD for what we keep as it is.
		if !bytes.Equal(got, want) && (got == nil || !bytes.Contains(want, []byte("\ufffd"))) {
			t.Fatalf("%s of %q = %q, want %q", text, payload, got, want)
		}
	}
}

func randomJSON(rng *rand.Rand, depth int) string {
	space := func() string { return pickOne(rng, "", "", "", "", " ", "\n    ") }
	var parts []string
	switch kind := rng.IntN(4) + depth; {
	case kind < 3:
		for range rng.IntN(5) {
			name := pickOne(rng, "a", "b", `\u0061`, "", "name_of_twenty_bytes", "name_of_thirty_bytes", strings.Repeat("long", 9))
			parts = append(parts, space()+`"`+name+`"`+space()+":"+space()+randomJSON(rng, depth+1)+space())
		}
		text := "{" + strings.Join(parts, ",") + "}"
		if rng.IntN(5) == 0 {
			quoted, _ := json.Marshal(text)
			return string(quoted)
		}
		return text
	case kind == 3:
		for range rng.IntN(4) {
			parts = append(parts, space()+randomJSON(rng, depth+1)+space())
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	return pickOne(rng, "null", "true", "false", "0", "-12.5e+3", "12345678901234567890", `""`, `"é\n\ud83d\ude00"`,
		`"`+strings.Repeat("x", rng.IntN(200))+pickOne(rng, "", `\"`)+strings.Repeat("ü", rng.IntN(80))+`"`)
}

// Each document is followed by damaged copies, which meet its names as guesses.
func TestJSONAgreesWithTheStandardLibrary(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	r := newReader(t, modelSelectors...)
	for range 1500 {
		document := []byte(randomJSON(rng, 0))
		checkAgainstModel(t, r, document)
		for range 6 {
			const telling = "\"\\{}[],: \x00\x1f\x80a0-e."
			at, c := rng.IntN(len(document)), telling[rng.IntN(len(telling))]
			checkAgainstModel(t, r, slices.Concat(document[:at], []byte{c}, document[at+rng.IntN(2):]))
			checkAgainstModel(t, r, document[:at])
		}
	}
}

func TestEveryByteAtEveryPlaceInAString(t *testing.T) {
	r := newReader(t, "value.a")
	for at := range 200 {
		for c := range 256 {
			payload := []byte(`{"b":"` + strings.Repeat("x", 200) + `","a":1}`)
			payload[6+at] = byte(c)
			r.Reset(&record.Record{Value: payload})
			if _, err := r.Field(0); (err == nil) != (c >= ' ' && c != '"' && c != '\\') {
				t.Fatalf("byte %#x at %d: %v", c, at, err)
			}
		}
	}
}

func FuzzJSON(f *testing.F) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		document := []byte(randomJSON(rng, 0))
		f.Add(document, document)
	}
	f.Add(benchShapes[0].event(rng), benchShapes[2].event(rng))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		r := newReader(t, modelSelectors...)
		checkAgainstModel(t, r, first)
		checkAgainstModel(t, r, second)
	})
}
