package format

import (
	"errors"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

var errProtoIndex = errors.New("not valid Protobuf for its schema: its message indexes name no message")

// firstMessage is what the usual short form of the indexes, one zero, means.
var firstMessage = []byte{0}

// cutIndexes splits off the varints that say which of a file's messages a
// record is: the position of a top-level one, then of one nested in it, and so on.
func cutIndexes(payload []byte) (indexes, body []byte, err error) {
	count, start := uvarint(payload, 0)
	if start < 0 || count&1 != 0 {
		return nil, nil, errProtoIndex
	}
	if count == 0 {
		return firstMessage, payload[start:], nil
	}
	end := start
	for range count / 2 {
		if _, end = uvarint(payload, end); end < 0 {
			return nil, nil, errProtoIndex
		}
	}
	return payload[start:end], payload[end:], nil
}

// indexedProto is a registry's schema, whose records start with indexes.
type indexedProto struct {
	file protoreflect.FileDescriptor
}

func (f indexedProto) NewDecoder(root *selector.Node) selector.Decoder {
	return &indexedDecoder{file: f.file, root: root, types: protoTypes{}, plans: map[protoreflect.MessageDescriptor]*messagePlan{}}
}

type indexedDecoder struct {
	file        protoreflect.FileDescriptor
	root        *selector.Node
	types       protoTypes
	plans       map[protoreflect.MessageDescriptor]*messagePlan
	lastIndexes []byte
	last        *messagePlan
}

func (d *indexedDecoder) Decode(payload []byte, into *selector.Picks) error {
	indexes, body, err := cutIndexes(payload)
	if err != nil {
		return err
	}
	if string(indexes) != string(d.lastIndexes) {
		var message protoreflect.MessageDescriptor
		for i, messages := 0, d.file.Messages(); i < len(indexes); messages = message.Messages() {
			var n uint64
			if n, i = uvarint(indexes, i); n&1 != 0 || n/2 >= uint64(messages.Len()) {
				return errProtoIndex
			}
			message = messages.Get(int(n / 2))
		}
		if d.last = d.plans[message]; d.last == nil {
			d.last = d.types.plan(message, d.root)
			d.plans[message] = d.last
		}
		d.lastIndexes = append(d.lastIndexes[:0], indexes...)
	}
	return d.last.pick(body, into, 0)
}

// localProto is one message from a local file.
type localProto struct {
	message protoreflect.MessageDescriptor
}

func (f localProto) NewDecoder(root *selector.Node) selector.Decoder {
	return localDecoder{protoTypes{}.plan(f.message, root)}
}

type localDecoder struct {
	plan *messagePlan
}

func (d localDecoder) Decode(payload []byte, into *selector.Picks) error {
	// No message starts with a zero byte, so a registry's prefix is unmistakable.
	if _, body, err := cutPrefix(payload); err == nil {
		if _, payload, err = cutIndexes(body); err != nil {
			return err
		}
	}
	return d.plan.pick(payload, into, 0)
}
