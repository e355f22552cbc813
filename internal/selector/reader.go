package selector

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

// maxKeptScratch keeps one huge record from holding its memory for ever.
const maxKeptScratch = 1 << 20

// A lookup is one alternative of a selector, resolved against a Set.
type lookup struct {
	source source
	node   *Node // nil unless it looks inside a payload
	header string
}

// Set is a list of selectors, prepared to be read together. It is immutable.
type Set struct {
	lookups [][]lookup
	roots   [2]*Node // by fromKey and fromValue
	formats [2]Format
	slots   int
}

// NewSet prepares selectors for keys and values of the given formats.
func NewSet(selectors []Selector, key, value Format) *Set {
	s := &Set{lookups: make([][]lookup, len(selectors)), roots: [2]*Node{{}, {}}, formats: [2]Format{key, value}}
	for i, selector := range selectors {
		for _, alt := range selector.alternatives {
			l := lookup{source: alt.source, header: alt.header}
			if len(alt.path) > 0 {
				l.node = s.roots[alt.source].add(alt.path)
			}
			s.lookups[i] = append(s.lookups[i], l)
		}
	}
	s.slots = s.roots[fromValue].number(s.roots[fromKey].number(0))
	return s
}

// Reader reads a Set's fields from one record after another, on one goroutine.
type Reader struct {
	set      *Set
	record   *record.Record
	decoders [2]Decoder
	decoded  [2]bool
	errs     [2]error
	envelope value // the last field found outside a payload
	picks    Picks
}

// NewReader returns a Reader, which needs a Reset before use.
func (s *Set) NewReader() *Reader {
	r := &Reader{set: s, picks: Picks{values: make([]value, s.slots)}}
	for i, format := range s.formats {
		if format == nil {
			r.decoders[i] = NewJSONDecoder(s.roots[i])
		} else {
			r.decoders[i] = format.NewDecoder(s.roots[i])
		}
	}
	return r
}

// Reset turns to another record, which must not change while it is read.
// Nothing is parsed until a field needs it.
func (r *Reader) Reset(rec *record.Record) {
	r.record, r.decoded = rec, [2]bool{}
	r.picks.Scratch = r.picks.Scratch[:0]
	if cap(r.picks.Scratch) > maxKeptScratch {
		r.picks.Scratch = nil
	}
}

// Field returns the text by which selector i compares, or nil if the field is
// missing. The text is valid until the next Reset.
func (r *Reader) Field(i int) ([]byte, error) {
	v, err := r.find(i)
	if v == nil {
		return nil, err
	}
	if v.kind == kindText {
		return v.text, nil
	}
	return r.text(v), nil
}

// Time reads selector i as a time. The Kafka timestamp and a schema's own
// timestamp types know their unit, and f does not apply to them.
func (r *Reader) Time(i int, f eventtime.Format) (unixNanos int64, found bool, err error) {
	v, err := r.find(i)
	switch {
	case v == nil || v.kind == kindDefault:
		return 0, false, err
	case v.kind == kindInstant:
		unixNanos, err = eventtime.FromSeconds(v.number, int64(v.unit))
	case v.unit != 0:
		unixNanos, err = eventtime.FromUnits(v.number, v.unit)
	default:
		unixNanos, err = f.Parse(r.text(v))
	}
	if err != nil {
		return 0, false, fmt.Errorf("%s is %w", Quote(r.text(v)), err)
	}
	return unixNanos, true, nil
}

// find returns the first alternative of selector i that is present, or nil.
func (r *Reader) find(i int) (*value, error) {
	var fallback *value
	lookups := r.set.lookups[i]
	for k := range lookups {
		l, v := &lookups[k], &r.envelope
		switch {
		case l.node != nil:
			if !r.decoded[l.source] {
				r.decode(l.source)
			}
			if err := r.errs[l.source]; err != nil {
				return nil, err
			}
			v = &r.picks.values[l.node.slot]
		case l.source == fromHeader:
			*v = value{text: r.record.Headers.Last(l.header)}
		case l.source != fromTimestamp:
			*v = value{text: r.payload(l.source)}
		case r.record.Timestamp == record.NoTimestamp:
			continue
		default:
			*v = value{kind: kindInteger, number: r.record.Timestamp, unit: time.Millisecond}
		}
		if v.kind == kindDefault {
			fallback = cmp.Or(fallback, v)
		} else if len(v.text) > 0 || v.kind != kindText {
			return v, nil
		}
	}
	return fallback, nil
}

func (r *Reader) payload(from source) []byte {
	if from == fromKey {
		return r.record.Key
	}
	return r.record.Value
}

func (r *Reader) decode(from source) {
	r.decoded[from], r.errs[from] = true, nil
	r.picks.Clear(r.set.roots[from])
	payload := r.payload(from)
	if payload == nil {
		return
	}
	err := r.decoders[from].Decode(payload, &r.picks)
	if err != nil && !errors.Is(err, ErrUnavailable) {
		err = fmt.Errorf("the %s is %w", sourceNames[from], err)
	}
	r.errs[from] = err
}

func (r *Reader) text(v *value) []byte {
	if v.text == nil {
		out, start := r.picks.Scratch, len(r.picks.Scratch)
		if v.kind == kindInteger {
			out = strconv.AppendInt(out, v.number, 10)
		} else {
			out = time.Unix(v.number, int64(v.unit)).UTC().AppendFormat(out, time.RFC3339Nano)
		}
		r.picks.Scratch, v.text = out, out[start:]
	}
	return v.text
}
