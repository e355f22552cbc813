package filter

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
	"github.com/dedupconsumer/dedupconsumer/sink"
)

// MaxLine is the longest line, in bytes. Kafka's default limit for a record is 1 MiB.
const MaxLine = 64 << 20

// batchSize keeps a batch in the processor's cache from reading to writing.
const batchSize = 256 << 10

const (
	gzipMagic     = "\x1f\x8b"
	byteOrderMark = "\xef\xbb\xbf"
)

// Input is one source of lines.
type Input struct {
	Name string
	Size int64 // for the progress line; negative if unknown
	Open func() (io.ReadCloser, error)
}

// batch is a run of whole lines from one input.
type batch struct {
	text    []byte
	decoded []byte // what envelopes hold, unescaped

	lines      []sink.Line
	records    []pipeline.Record
	partitions []int32 // where each envelope came from
	verdicts   []pipeline.Verdict

	file   string // empty if there is only one input
	offset int64  // bytes of all inputs read so far, before decompression
	err    error  // set on a last, empty batch; io.EOF if all went well
}

type reader struct {
	envelope  bool
	envelopes envelopeParser
	free      <-chan *batch
	full      chan<- *batch

	source io.Reader
	offset int64
	line   int64
	rest   []byte // the start of a line whose end has not been read yet
}

func (r *reader) readAll(ctx context.Context, inputs []Input) {
	end := io.EOF
	for _, input := range inputs {
		file := ""
		if len(inputs) > 1 {
			file = input.Name
		}
		if err := r.readInput(ctx, input, file); err != nil {
			end = err
			break
		}
	}
	select {
	case r.full <- &batch{err: end}:
	case <-ctx.Done():
	}
}

// Read counts the bytes that come from the current input.
func (r *reader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	r.offset += int64(n)
	return n, err
}

func (r *reader) readInput(ctx context.Context, input Input, file string) error {
	source, err := input.Open()
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	r.source, r.line, r.rest = source, 0, r.rest[:0]

	raw := bufio.NewReaderSize(r, batchSize)
	text, err := decode(raw)
	for err == nil {
		var b *batch
		select {
		case b = <-r.free:
		case <-ctx.Done():
			return ctx.Err()
		}
		err = r.fill(b, text, raw)
		r.split(b)
		b.file, b.offset = file, r.offset
		r.full <- b
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the gzip data is cut short")
	}
	return fmt.Errorf("%q, line %d: %w", input.Name, r.line+1, err)
}

// decode undoes gzip and UTF-16. Other bytes pass as they are, valid UTF-8 or not.
func decode(raw *bufio.Reader) (io.Reader, error) {
	var source io.Reader = raw
	magic, err := raw.Peek(len(gzipMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic) == gzipMagic {
		if source, err = gzip.NewReader(raw); err != nil {
			return nil, err
		}
	}
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop)), nil
}

var errLongLine = fmt.Errorf("the line is longer than %d MiB; JSON Lines has one record on each line", MaxLine>>20)

// fill reads whole lines into b.text. It stops early when the next read may
// block, so that a slow pipe's lines are not held back.
func (r *reader) fill(b *batch, text io.Reader, raw *bufio.Reader) (err error) {
	if cap(b.text) > 4*batchSize {
		b.text, b.decoded = nil, nil // give back what one huge line took
	}
	buf := append(slices.Grow(b.text[:0], batchSize), r.rest...)
	whole := 0 // where the last line that has its ending ends
	for err == nil {
		if len(buf) == cap(buf) {
			buf = slices.Grow(buf, min(len(buf), MaxLine+batchSize-len(buf)))
		}
		var n int
		start := len(buf)
		n, err = text.Read(buf[start:cap(buf)])
		buf = buf[:start+n]

		lineEnd := len(buf)
		if i := bytes.IndexByte(buf[start:], '\n'); i >= 0 {
			lineEnd = start + i
		}
		if len(bytes.TrimSuffix(buf[whole:lineEnd], []byte("\r"))) > MaxLine {
			err = errLongLine
		} else if lineEnd < len(buf) {
			whole = bytes.LastIndexByte(buf, '\n') + 1
		}
		if whole > 0 && (len(buf) >= batchSize || raw.Buffered() == 0) {
			break
		}
	}
	if errors.Is(err, io.EOF) {
		whole = len(buf)
	}
	if err == nil {
		r.rest = append(r.rest[:0], buf[whole:]...)
	}
	b.text = buf[:whole]
	return err
}

// split makes a record of each line that is not blank.
func (r *reader) split(b *batch) {
	b.lines, b.records, b.partitions, b.decoded = b.lines[:0], b.records[:0], b.partitions[:0], b.decoded[:0]
	for text := range bytes.Lines(b.text) {
		r.line++
		text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
		// Files that were joined with cat have a mark wherever one of them began.
		text = bytes.TrimPrefix(text, []byte(byteOrderMark))
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		line := sink.Line{Text: text, Number: r.line}
		if r.envelope {
			line.Fault = r.envelopes.add(b, text)
		} else {
			b.records = append(b.records, pipeline.Record{Value: text, Timestamp: record.NoTimestamp})
		}
		b.lines = append(b.lines, line)
	}
}
