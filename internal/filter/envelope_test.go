package filter

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

func TestEnvelope(t *testing.T) {
	const start = `{"topic":"t","partition":3,"offset":0,"tstype":"create","ts":1700000000123,"broker":1,`
	const ts = 1700000000123
	headers := record.Headers(nil).Append("a", []byte("b")).Append("null", nil).Append("empty", []byte{})
	for line, want := range map[string]record.Record{
		// As kcat 1.7.1 prints them.
		start + `"headers":["a","b","null",null,"empty",""],"key":"k","payload":"{\"a\":\"é\\n\"}"}`: {
			Key: []byte("k"), Value: []byte(`{"a":"é\n"}`), Headers: headers, Timestamp: ts,
		},
		start + `"key":"","payload":""}`:                             {Key: []byte{}, Value: []byte{}, Timestamp: ts},
		start + `"key":null,"payload":null}`:                         {Timestamp: ts},
		start + `"key":null,"payload":"` + "\xff" + `\u0000\u0001"}`: {Value: []byte("\xff\x00\x01"), Timestamp: ts},
		// As people write them, or jq leaves them.
		`{"payload": {"a": 1}, "key": 7, "headers": {"a": "b", "null": null, "empty": ""}} `: {
			Key: []byte("7"), Value: []byte(`{"a": 1}`), Headers: headers, Timestamp: record.NoTimestamp,
		},
	} {
		var b batch
		if fault := new(envelopeParser).add(&b, []byte(line)); fault != "" || !reflect.DeepEqual(b.records[0], want) {
			t.Errorf("%s:\n got %#v, %q\nwant %#v", line, b.records[0], fault, want)
		}
	}
}

func TestBrokenEnvelopeIsInvalid(t *testing.T) {
	const good = `{"ts":1,"key":"k","payload":"v"}`
	for line, want := range map[string]string{
		`{"ts":1,"key":"k"}`:                   "leave out --envelope",
		good[:len(good)-3]:                     "not a well-formed record",
		good + good:                            "not a well-formed record",
		good + "{":                             "not a well-formed record",
		`[]`:                                   "not a well-formed record",
		`{"ts":"noon","key":"k","payload":""}`: "not a well-formed record",
		`{"headers":["a"],"key":"k","payload":""}`:     "not a well-formed record",
		`{"payload":` + strings.Repeat("[", 1_000_000): "not a well-formed record",
	} {
		got := run(t, dedup, Options{Envelope: true}, text(line+"\n"+good))
		contains(t, got.summary, "1 accepted, 0 duplicate, 0 rate_limited, 1 invalid", want)
		contains(t, got.verdicts, want)
	}
}

func TestEachPartitionOfADumpHasItsOwnLateness(t *testing.T) {
	var dump strings.Builder
	line := func(partition, seconds int) {
		fmt.Fprintf(&dump, `{"partition":%d,"ts":%d000,"key":"k","payload":""}`+"\n", partition, seconds)
	}
	for i := range 2000 {
		line(0, 100_000+i)
		line(1, 1+i)
	}
	line(0, 2000)
	contains(t, run(t, dedup, Options{Envelope: true}, text(dump.String())).summary, "run would have found 1 record late")
}
