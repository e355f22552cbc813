package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func testdata(name string) string { return string(must(os.ReadFile("testdata/" + name))) }

func framed(id int, body ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...)
}

// newReader reads keys and values in one format.
func newReader(f selector.Format, texts ...string) *selector.Reader {
	var selectors []selector.Selector
	for _, text := range texts {
		selectors = append(selectors, must(selector.Parse(text)))
	}
	return selector.NewSet(selectors, f, f).NewReader()
}

func firstField(r *selector.Reader, payload []byte) (string, error) {
	r.Reset(&record.Record{Value: payload})
	text, err := r.Field(0)
	return string(text), err
}

// checkFields reads all the selectors in one pass. An empty text is missing.
func checkFields(t *testing.T, f selector.Format, payload []byte, want map[string]string) {
	t.Helper()
	var texts []string
	for text := range want {
		texts = append(texts, text)
	}
	r, rec := newReader(f, texts...), &record.Record{Key: payload, Value: payload}
	allocs := testing.AllocsPerRun(1, func() {
		r.Reset(rec)
		for i, text := range texts {
			if got, err := r.Field(i); string(got) != want[text] || err != nil {
				t.Errorf("%s = %q, %v; want %q", text, got, err, want[text])
			}
		}
	})
	if allocs != 0 && !t.Failed() {
		t.Errorf("%v allocations per record", allocs)
	}
}

func readTime(f selector.Format, text string, payload []byte) (int64, bool, error) {
	r := newReader(f, text)
	r.Reset(&record.Record{Value: payload})
	return r.Time(0, eventtime.Format{})
}

func checkInvalid(t *testing.T, f selector.Format, text string, payload []byte, cause string) {
	t.Helper()
	if _, err := firstField(newReader(f, text), payload); errors.Is(err, selector.ErrUnavailable) || !strings.Contains(fmt.Sprint(err), cause) {
		t.Errorf("%.20q: got %v, want invalid because of %q", payload, err, cause)
	}
}

func TestNewExplainsWrongOptions(t *testing.T) {
	for want, o := range map[string]Options{
		`unknown format "xml"`:            {Name: "xml"},
		"set registry.url":                {Name: "avro"},
		"or file to a .proto file":        {Name: "protobuf"},
		"needs name: protobuf and a file": {Name: "avro", File: "event.avsc"},
		"no such file":                    {Name: "protobuf", File: "testdata/absent.proto"},
		"not a descriptor set":            {Name: "protobuf", File: "testdata/event.avsc"},
		`one of ["shop.Event"]`:           {Name: "protobuf", File: "testdata/event.proto", Message: "Event"},
	} {
		if _, err := New(o, nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v: got %v, want %q", o, err, want)
		}
	}
	if f, err := New(Options{}, nil); f != nil || err != nil {
		t.Errorf("the default is %v, %v; want JSON", f, err)
	}
}
