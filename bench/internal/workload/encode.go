package workload

import (
	"encoding/binary"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// SchemaID is the registry ID that Avro and Protobuf records carry.
const SchemaID = 1

const avroSchema = `{"type":"record","name":"Event","fields":[
{"name":"messageId","type":"string"},{"name":"userId","type":"string"},
{"name":"type","type":"string"},{"name":"event","type":"string"},
{"name":"receivedAt","type":{"type":"long","logicalType":"timestamp-millis"}},
{"name":"properties","type":{"type":"record","name":"Properties","fields":[
{"name":"path","type":"string"},{"name":"sku","type":"long"},{"name":"cents","type":"long"}]}}]}`

const protobufSchema = `syntax = "proto3";
import "google/protobuf/timestamp.proto";
message Event {
  string messageId = 1;
  string userId = 2;
  string type = 3;
  string event = 4;
  google.protobuf.Timestamp receivedAt = 5;
  Properties properties = 6;
}
message Properties {
  string path = 1;
  int64 sku = 2;
  int64 cents = 3;
}`

// Schema returns the schema that SchemaID stands for, and the registry's name for its type.
func (e Encoding) Schema() (schema, schemaType string) {
	if e == Protobuf {
		return protobufSchema, "PROTOBUF"
	}
	return avroSchema, "AVRO"
}

// details are the fields that no rule reads.
type details struct {
	name, path string
	sku, cents int64
	text       []byte // JSON only
}

func detailsOf(seed uint64, text []byte) details {
	names := [...]string{"Product Viewed", "Product Added", "Cart Viewed", "Order Completed"}
	paths := [...]string{"/shop/shoes", "/shop/books", "/search", "/checkout"}
	return details{names[seed%4], paths[seed>>2%4], int64(seed >> 8 % 100_000), int64(seed >> 32 % 10_000), text}
}

func (e Encoding) appendEvent(dst []byte, event *Event, d details) []byte {
	if e == JSON {
		return appendJSON(dst, event, d)
	}
	dst = binary.BigEndian.AppendUint32(append(dst, 0), SchemaID)
	if e == Avro {
		return appendAvro(dst, event, d)
	}
	return appendProtobuf(append(dst, 0), event, d) // 0 picks the schema's first message
}

func appendJSON(dst []byte, event *Event, d details) []byte {
	dst = append(append(dst, `{"messageId":"`...), event.ID...)
	dst = append(append(dst, `","userId":"`...), event.User...)
	dst = append(append(dst, `","type":"track","event":"`...), d.name...)
	dst = appendTime(append(dst, `","receivedAt":"`...), event.Time)
	dst = append(append(dst, `","properties":{"path":"`...), d.path...)
	dst = strconv.AppendInt(append(dst, `","sku":`...), d.sku, 10)
	dst = strconv.AppendInt(append(dst, `,"cents":`...), d.cents, 10)
	// Short fields, as in real events: a parser crosses one long string much faster.
	const fieldText, fieldOverhead = 24, len(`,"p1800":""`)
	for text := d.text; len(text) >= fieldText+fieldOverhead; text = text[fieldText+fieldOverhead:] {
		dst = strconv.AppendInt(append(dst, `,"p`...), int64(len(text)), 10)
		dst = append(append(append(dst, `":"`...), text[:fieldText]...), '"')
	}
	return append(dst, "}}"...)
}

// appendTime writes RFC 3339 with three decimals. Only the standard layout has a fast path.
func appendTime(dst []byte, millis int64) []byte {
	t := time.UnixMilli(millis).UTC()
	dst = t.AppendFormat(dst, time.RFC3339)
	ms := t.Nanosecond() / 1e6
	return append(dst[:len(dst)-1], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z')
}

func appendAvro(dst []byte, event *Event, d details) []byte {
	dst = appendAvroString(appendAvroString(dst, event.ID), event.User)
	dst = appendAvroString(appendAvroString(dst, "track"), d.name)
	dst = appendAvroString(binary.AppendVarint(dst, event.Time), d.path)
	return binary.AppendVarint(binary.AppendVarint(dst, d.sku), d.cents)
}

func appendAvroString[T string | []byte](dst []byte, s T) []byte {
	return append(binary.AppendVarint(dst, int64(len(s))), s...)
}

func appendProtobuf(dst []byte, event *Event, d details) []byte {
	var scratch [64]byte
	dst = appendProtoBytes(appendProtoBytes(dst, 1, event.ID), 2, event.User)
	dst = appendProtoBytes(appendProtoBytes(dst, 3, "track"), 4, d.name)
	dst = appendProtoBytes(dst, 5, appendProtoInt(appendProtoInt(scratch[:0], 1, event.Time/1000), 2, event.Time%1000*1e6))
	return appendProtoBytes(dst, 6, appendProtoInt(appendProtoInt(appendProtoBytes(scratch[:0], 1, d.path), 2, d.sku), 3, d.cents))
}

func appendProtoBytes[T string | []byte](dst []byte, field protowire.Number, s T) []byte {
	return append(protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.BytesType), uint64(len(s))), s...)
}

func appendProtoInt(dst []byte, field protowire.Number, n int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), uint64(n))
}
