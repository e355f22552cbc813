package filter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/go-faster/jx"

	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// envelopeParser reads records as kcat -J prints them:
//
//	{"partition":0,"ts":1700000000000,"headers":["name","value"],"key":null,"payload":"{}"}
//
// kcat copies bytes above 127 into strings as they are, so a string need not
// be UTF-8, and a binary payload survives.
type envelopeParser struct {
	json      jx.Decoder
	text      []byte // the batch's room for unescaped text
	part      []byte // a header's name or value
	record    pipeline.Record
	partition int32
}

// add appends the line's record to the batch, and says what is wrong with the
// line, if anything. The record is then one that has no field at all, which
// every pipeline finds invalid.
func (p *envelopeParser) add(b *batch, line []byte) (fault string) {
	p.text, p.partition = b.decoded, 0
	p.record = pipeline.Record{Timestamp: record.NoTimestamp}
	if fault = p.parse(line); fault != "" {
		p.record = pipeline.Record{Value: []byte{}, Timestamp: record.NoTimestamp}
	}
	b.decoded = p.text
	b.records = append(b.records, p.record)
	b.partitions = append(b.partitions, p.partition)
	return fault
}

func (p *envelopeParser) parse(line []byte) (fault string) {
	hasPayload := false
	p.json.ResetBytes(line)
	err := p.json.ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		switch name := string(key); {
		case name == "payload":
			hasPayload = true
			p.record.Value, err = p.field()
		case d.Next() == jx.Null:
			err = d.Null()
		case name == "key":
			p.record.Key, err = p.field()
		case name == "headers":
			err = p.headers()
		case name == "ts":
			p.record.Timestamp, err = d.Int64()
		case name == "partition":
			p.partition, err = d.Int32()
		default:
			err = d.Skip()
		}
		return err
	})
	switch {
	case err != nil || !errors.Is(p.json.Skip(), io.EOF):
		return "the line is not a well-formed record as kcat -J prints it"
	case !hasPayload:
		return `the line has no "payload"; if it is a bare value, leave out --envelope`
	}
	return ""
}

// field reads a key or a payload.
func (p *envelopeParser) field() (field []byte, err error) {
	start := len(p.text)
	var null bool
	switch p.text, null, err = p.appendValue(p.text); {
	case null || err != nil:
		return nil, err
	case len(p.text) == start:
		return []byte{}, nil
	}
	return p.text[start:len(p.text):len(p.text)], nil
}

// appendValue appends a string's text. Anything else is taken as written,
// which is how kcat prints what it has decoded from Avro.
func (p *envelopeParser) appendValue(dst []byte) (_ []byte, null bool, err error) {
	switch p.json.Next() {
	case jx.Null:
		return dst, true, p.json.Null()
	case jx.String:
		text, err := p.json.StrAppend(dst)
		if err != nil {
			return dst, false, err
		}
		return text, false, nil
	}
	raw, err := p.json.Raw()
	return append(dst, bytes.TrimSpace(raw)...), false, err
}

// headers reads names and values in turn from an array, or from an object as
// people and other tools write them.
func (p *envelopeParser) headers() (err error) {
	start, parts := len(p.text), 0
	part := func(*jx.Decoder) (err error) {
		var null bool
		if p.part, null, err = p.appendValue(p.part[:0]); null {
			p.text = record.AppendBytes(p.text, nil)
		} else {
			p.text = append(binary.AppendVarint(p.text, int64(len(p.part))), p.part...)
		}
		parts++
		return err
	}
	if p.json.Next() == jx.Object {
		err = p.json.ObjBytes(func(d *jx.Decoder, name []byte) error {
			p.text = record.AppendBytes(p.text, name)
			parts++
			return part(d)
		})
	} else {
		err = p.json.Arr(part)
	}
	p.record.Headers = p.text[start:len(p.text):len(p.text)]
	if err == nil && parts%2 != 0 {
		return errors.New("a header has no value")
	}
	return err
}
