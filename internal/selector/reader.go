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

type payloadState uint8

const (
	unread payloadState = iota
	decoded
	failed
)

// Reader reads a Set's fields from one record after another, on one goroutine.
type Reader struct {
	set      *Set
	record   *record.Record
	first    []*value // where each selector's first alternative is picked
	decoders [2]Decoder
	state    [2]payloadState
	errs     [2]error
	envelope value // the last field found outside a payload
	picks    Picks
}

// NewReader returns a Reader, which needs a Reset before use.
func (s *Set) NewReader() *Reader {
	r := &Reader{set: s, picks: Picks{values: make([]value, s.slots)}}
	for _, lookups := range s.lookups {
		first := new(value) // stays missing
		if len(lookups) > 0 && lookups[0].node != nil {
			first = &r.picks.values[lookups[0].node.slot]
		}
		r.first = append(r.first, first)
	}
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
	r.record, r.state = rec, [2]payloadState{}
	for i := range r.picks.values {
		r.picks.values[i].kind = kindMissing
	}
	r.picks.Scratch = r.picks.Scratch[:0]
	if cap(r.picks.Scratch) > maxKeptScratch {
		r.picks.Scratch = nil
	}
}

// Field returns the text by which selector i compares, or nil if the field is
// missing. The text is valid until the next Reset.
func (r *Reader) Field(i int) ([]byte, error) {
	if v := r.first[i]; v.kind == kindText {
		return v.text, nil
	}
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
	v := r.first[i]
	if v.kind == kindMissing || v.kind == kindDefault {
		v, err = r.find(i)
	}
	switch {
	case v != nil && v.kind == kindText:
		unixNanos, err = f.Parse(v.text)
	case v == nil || v.kind == kindDefault:
		return 0, false, err
	case v.kind == kindInstant:
		unixNanos, err = eventtime.FromSeconds(v.number, int64(v.unit))
	case v.kind == kindInteger && v.unit != 0:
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
			if r.state[l.source] == unread {
				r.decode(l.source)
			}
			if r.state[l.source] == failed {
				return nil, r.errs[l.source]
			}
			v = &r.picks.values[l.node.slot]
		case l.source == fromHeader:
			v.setText(r.record.Headers.Last(l.header))
		case l.source != fromTimestamp:
			v.setText(r.payload(l.source))
		case r.record.Timestamp == record.NoTimestamp:
			continue
		default:
			*v = value{kind: kindInteger, number: r.record.Timestamp, unit: time.Millisecond}
		}
		if v.kind == kindDefault {
			fallback = cmp.Or(fallback, v)
		} else if v.kind != kindMissing {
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

// decode picks from a payload, or notes why nothing in it can be trusted.
func (r *Reader) decode(from source) {
	r.state[from] = decoded
	payload := r.payload(from)
	if payload == nil {
		return
	}
	if err := r.decoders[from].Decode(payload, &r.picks); err != nil {
		if !errors.Is(err, ErrUnavailable) {
			err = fmt.Errorf("the %s is %w", sourceNames[from], err)
		}
		r.state[from], r.errs[from] = failed, err
		r.picks.Clear(r.set.roots[from])
	}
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
