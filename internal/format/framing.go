package format

import (
	"encoding/binary"
	"errors"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

// prefixLen covers the zero byte and the schema ID that start a record.
const prefixLen = 5

var errNoPrefix = errors.New("not in the Schema Registry wire format, which starts with a zero byte and a schema ID")

func cutPrefix(payload []byte) (id uint32, body []byte, err error) {
	if len(payload) < prefixLen || payload[0] != 0 {
		return 0, nil, errNoPrefix
	}
	return binary.BigEndian.Uint32(payload[1:]), payload[prefixLen:], nil
}

// framedFormat is the Confluent wire format: each record names its schema.
type framedFormat struct {
	registry *Registry
}

func (f framedFormat) NewDecoder(root *selector.Node) selector.Decoder {
	return &framedDecoder{registry: f.registry, root: root, byID: map[uint32]selector.Decoder{}}
}

// framedDecoder keeps plans of its own, so that a known schema takes no lock.
type framedDecoder struct {
	registry *Registry
	root     *selector.Node
	byID     map[uint32]selector.Decoder
	lastID   uint32
	last     selector.Decoder
}

func (d *framedDecoder) Decode(payload []byte, into *selector.Picks) error {
	id, body, err := cutPrefix(payload)
	if err != nil {
		return err
	}
	if d.last == nil || id != d.lastID {
		decoder, ok := d.byID[id]
		if !ok {
			schema, err := d.registry.schema(id)
			if err != nil {
				return err
			}
			decoder = schema.NewDecoder(d.root)
			putBounded(d.byID, id, decoder)
		}
		d.lastID, d.last = id, decoder
	}
	return d.last.Decode(body, into)
}

// jsonSchema reads records as JSON. Holding them to their schema is the
// producer's job.
type jsonSchema struct{}

func (jsonSchema) NewDecoder(root *selector.Node) selector.Decoder {
	return selector.NewJSONDecoder(root)
}
