package filter

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/sink"
)

const (
	fields = "event: {user: value.u, time: value.t}\n"
	dedup  = "stages: [{name: d, dedup: {window: 1m}}]\n"
)

func newFilter(t testing.TB, yaml string, options Options) *Filter {
	t.Helper()
	c, err := config.Parse("c.yaml", []byte(yaml), config.ForFilter)
	if err != nil {
		t.Fatal(err)
	}
	f, err := New(c, options)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func inputs(readers ...io.Reader) []Input {
	var inputs []Input
	for i, r := range readers {
		inputs = append(inputs, Input{Name: fmt.Sprint("in", i), Size: -1, Open: func() (io.ReadCloser, error) { return io.NopCloser(r), nil }})
	}
	return inputs
}

type result struct {
	accepted, rejected, verdicts, summary, report string
	err                                           error
}

func run(t *testing.T, yaml string, options Options, readers ...io.Reader) result {
	t.Helper()
	var accepted, rejected, verdicts, summary, report strings.Builder
	f := newFilter(t, yaml, options)
	err := f.Run(t.Context(), inputs(readers...), sink.LineWriters{Accepted: &accepted, Rejected: &rejected, Verdicts: &verdicts})
	err = errors.Join(err, f.WriteSummary(&summary))
	if options.Report {
		err = errors.Join(err, f.WriteReport(&report))
	}
	return result{accepted.String(), rejected.String(), verdicts.String(), summary.String(), report.String(), err}
}

func text(s string) io.Reader { return strings.NewReader(s) }

// events makes n lines, each from a user and a time in seconds.
func events(n int, event func(i int) (user, seconds int)) string {
	var b strings.Builder
	for i := range n {
		user, seconds := event(i)
		fmt.Fprintf(&b, `{"u":%d,"t":%d}`+"\n", user, seconds)
	}
	return b.String()
}

func distinct(i int) (user, seconds int) { return i, i }

func gzipped(t *testing.T, s string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	if _, err := io.WriteString(w, s); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	return b.String()
}

func contains(t *testing.T, got any, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("want %q in:\n%.2000v", want, fmt.Sprint(got))
		}
	}
}

const sample = `{"u":"zoë", "t":1}

{"u":"zoë","t":2}
 	
{"t":3}
  {"u":"b","t":4}  
`

func TestEachLineGoesOneWayUnchanged(t *testing.T) {
	got := run(t, fields+dedup, Options{}, text(sample))
	if want := `{"u":"zoë", "t":1}` + "\n" + `  {"u":"b","t":4}  ` + "\n"; got.accepted != want || got.err != nil {
		t.Errorf("accepted %q, %v; want %q", got.accepted, got.err, want)
	}
	if want := `{"u":"zoë","t":2}` + "\n" + `{"t":3}` + "\n"; got.rejected != want {
		t.Errorf("rejected %q, want %q", got.rejected, want)
	}
	contains(t, got.verdicts, `{"line":1,"verdict":"accepted"}`, `{"line":3,"verdict":"duplicate","stage":"d","detail":"`, `{"line":5,"verdict":"invalid"`, `{"line":6,`)
	contains(t, got.summary, "4 records: 2 accepted, 1 duplicate, 0 rate_limited, 1 invalid; 0 late\n", "d  dedup 1m  dropped 1\n", "First invalid record: line 5: value.u")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		s, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	want := run(t, fields+dedup, Options{}, text(sample))
	for name, file := range map[string]string{
		"CRLF":             crlf,
		"byte-order mark":  byteOrderMark + crlf,
		"joined with cat":  byteOrderMark + strings.Replace(sample, "\n\n", "\n\n"+byteOrderMark, 1),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"no last newline":  strings.TrimSuffix(sample, "\n"),
		"gzip":             gzipped(t, sample),
		"gzip in members":  gzipped(t, sample[:25]) + gzipped(t, sample[25:]),
		"gzip over UTF-16": gzipped(t, utf16(unicode.LittleEndian)),
	} {
		for _, r := range []io.Reader{text(file), iotest.OneByteReader(text(file)), iotest.DataErrReader(text(file))} {
			if got := run(t, fields+dedup, Options{}, r); got != want {
				t.Errorf("%s through %T:\n got %+v\nwant %+v", name, r, got, want)
			}
		}
	}
}

func TestBytesThatAreNotUTF8PassUnchanged(t *testing.T) {
	const latin1 = "{\"u\":\"\xe9\",\"t\":1}\n{\"u\":\"\xe8\",\"t\":1}\n"
	if got := run(t, fields+dedup, Options{}, text(latin1)); got.accepted != latin1 {
		t.Errorf("got %+v", got)
	}
}

func TestSeveralInputsAreOneStream(t *testing.T) {
	got := run(t, fields+dedup, Options{}, text(`{"u":1,"t":1}`), text(""), text(gzipped(t, `{"u":1,"t":2}`)))
	contains(t, got.verdicts, `{"file":"in0","line":1,"verdict":"accepted"}`, `{"file":"in2","line":1,"verdict":"duplicate"`)
}

func TestLinesOfEverySizeCrossBatches(t *testing.T) {
	var b strings.Builder
	for i, size := range []int{10, batchSize - 50, 10, batchSize, 5 * batchSize, 10, 3*batchSize + 1, 10} {
		fmt.Fprintf(&b, `{"u":"big%d","t":1,"pad":"%s"}`+"\n", i, strings.Repeat("x", size))
		b.WriteString(events(9000, func(j int) (int, int) { return i*9000 + j, 1 }))
	}
	if got := run(t, fields+dedup, Options{}, text(b.String())); got.accepted != b.String() || got.err != nil {
		t.Errorf("%d bytes of %d came through: %s%v", len(got.accepted), b.Len(), got.summary, got.err)
	}
}

// endless is a line that never ends.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return copy(p, bytes.Repeat([]byte("x"), len(p))), nil
}

func TestLongLineIsRefusedInBoundedMemory(t *testing.T) {
	line := new(endless)
	got := run(t, fields+dedup, Options{}, io.MultiReader(text(events(2, distinct)), line))
	contains(t, got.err, `"in0", line 3: the line is longer than 64 MiB`)
	if got.accepted != events(2, distinct) || line.read > MaxLine+2*batchSize {
		t.Errorf("accepted %q after reading %d bytes", got.accepted, line.read)
	}
}

func TestDamagedGzipFailsAfterItsWholeLines(t *testing.T) {
	plain := events(20_000, distinct)
	file := gzipped(t, plain)
	got := run(t, fields+dedup, Options{}, text(file[:len(file)/2]))
	contains(t, got.err, "the gzip data is cut short")
	if got.accepted == "" || !strings.HasPrefix(plain, got.accepted) || got.rejected != "" {
		t.Errorf("accepted %d bytes, rejected %q", len(got.accepted), got.rejected)
	}
}

func TestSlowPipeIsNotHeldBack(t *testing.T) {
	in, feed := io.Pipe()
	drain, out := io.Pipe()
	defer func() { _ = feed.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	f, done := newFilter(t, fields+dedup, Options{}), make(chan error)
	go func() { done <- f.Run(ctx, inputs(in), sink.LineWriters{Accepted: out}) }()

	lines := bufio.NewReader(drain)
	for _, step := range []struct{ write, want string }{
		{`{"u":1,"t":1}` + "\n" + `{"u":2,`, `{"u":1,"t":1}` + "\n"},
		{`"t":1}` + "\n", `{"u":2,"t":1}` + "\n"},
	} {
		if _, err := io.WriteString(feed, step.write); err != nil {
			t.Fatal(err)
		}
		if got, err := lines.ReadString('\n'); got != step.want {
			t.Fatalf("got %q, %v; want %q", got, err, step.want)
		}
	}
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("interrupting a silent pipe gave %v", err)
	}
}

func TestFailedWriteEndsTheRun(t *testing.T) {
	drain, out := io.Pipe()
	_ = drain.Close()
	err := newFilter(t, fields+dedup, Options{}).Run(t.Context(), inputs(text(events(200_000, distinct))), sink.LineWriters{Accepted: out})
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestForgetsOnlyWithGrace(t *testing.T) {
	const n = 20_000
	input := events(n, distinct) + events(1, distinct)
	contains(t, run(t, fields+dedup, Options{}, text(input)).summary, "1 duplicate", "run would have found 1 record late", "several partitions overstates that")
	contains(t, run(t, fields+dedup+"grace: 1s", Options{}, text(input)).summary, "0 duplicate", "1 record came late")
}

func TestMaxMemory(t *testing.T) {
	const yaml = fields + dedup + "max_memory: 1MiB\n"
	input := events(200_000, func(i int) (int, int) { return i, i / 10_000 })

	got := run(t, yaml, Options{}, text(input))
	contains(t, got.err, "max_memory (1.0 MiB) is full after ", "set grace")
	contains(t, got.err, fmt.Sprintf("after %d records", strings.Count(got.accepted, "\n")))

	got = run(t, yaml+"on_full: shrink", Options{}, text(input))
	if got.err != nil || got.accepted != input {
		t.Errorf("with shrink: %s%v", got.summary, got.err)
	}
	contains(t, got.summary, "max_memory shrank the window to ")
	contains(t, run(t, yaml+"on_full: shrink", Options{Report: true}, text(input)).err, "run --report on a part of the input")
}

func TestSummaryOfShadowUniqueAndAcceptedInvalid(t *testing.T) {
	got := run(t, `event: {user: value.u, time: value.t, on_invalid: accept}
stages:
- {name: trial, shadow: true, rate_limit: {max: 1, window: 1h}}
- {name: active, count_unique: {window: 10s}}
`, Options{}, text(events(3, distinct)+`{"u":0,"t":100}`+"\nnonsense"))
	contains(t, got.summary, "5 accepted", "trial   rate_limit 1/1h   would have dropped 1 (shadow)",
		"1 user at the end, 3 at the peak", "let 1 invalid record through")
}

func TestValueOnlyInputRefusesOtherSelectors(t *testing.T) {
	for yaml, want := range map[string]string{
		dedup:                            "--user value.userId --time value.ts",
		dedup + "event: {user: value.u}": "the time is `timestamp`",
		dedup + "event: {user: value.u or key, time: value.t}":                  "the user is `value.u or key`",
		fields + "stages: [{name: d, dedup: {window: 1m, by: [header.id]}}]":    "stage \"d\" is `header.id`",
		fields + "stages: [{name: d, dedup: {window: 1m}, unless: {key: [a]}}]": "stage \"d\" is `key`",
	} {
		c, err := config.Parse("c.yaml", []byte(yaml), config.ForFilter)
		if err != nil {
			t.Fatal(err)
		}
		_, err = New(c, Options{})
		if _, ok := errors.AsType[*config.Error](err); !ok {
			t.Errorf("%s: got %v, want a usage error", yaml, err)
		}
		contains(t, err, want, "--envelope")
	}
}

func TestWaitsForTheRegistry(t *testing.T) {
	var requests atomic.Int32
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, `{"schema":"{\"type\":\"record\",\"name\":\"E\",\"fields\":[{\"name\":\"u\",\"type\":\"long\"}]}"}`)
	}))
	defer registry.Close()
	yaml := dedup + "event: {user: value.u, format: avro}\nregistry: {url: '" + registry.URL + "'}"
	avro := `{"ts":1,"payload":"\u0000\u0000\u0000\u0000\u0001` + "\xff" + `\u0001"}` + "\n"

	var log strings.Builder
	got := run(t, yaml, Options{Envelope: true, Logger: slog.New(slog.NewTextHandler(&log, nil))}, text(`{"payload":null}`+"\n"+avro+avro))
	contains(t, got.summary, "3 records: 2 accepted, 1 duplicate, 0 rate_limited, 0 invalid")
	contains(t, log.String(), `msg="waiting for the schema registry" line=2`)
}

func TestProgressLine(t *testing.T) {
	var terminal strings.Builder
	p := newProgress(&terminal, []Input{{Size: 3_000_000}, {Size: 1_000_000}})
	p.clear()
	p.start = p.start.Add(-10 * time.Second)
	p.drawn = p.start
	p.update(1_000_000, 5000)
	p.clear()
	contains(t, terminal.String(), display.EraseLine+"25%: 5,000 records, 1.0 MB, ", "s left"+display.EraseLine)
}

func TestNoAllocationPerLine(t *testing.T) {
	const lines = 100_000
	value := events(lines, func(i int) (int, int) { return i % 100, 1 })
	envelope := strings.Repeat(`{"topic":"t","partition":0,"ts":1,"headers":["a","b"],"key":"k","payload":"{\"u\":1,\"t\":1}"}`+"\n", lines)
	for input, options := range map[string]Options{value: {}, envelope: {Envelope: true}} {
		allocations := testing.AllocsPerRun(1, func() {
			to := sink.LineWriters{Accepted: io.Discard, Rejected: io.Discard, Verdicts: io.Discard}
			if err := newFilter(t, fields+dedup, options).Run(t.Context(), inputs(text(input)), to); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > lines/50 {
			t.Errorf("%+v: %v allocations for %d lines", options, allocations, lines)
		}
	}
}
