package format

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

const (
	benchAvro = `{"type":"record","name":"Event","fields":[
		{"name":"messageId","type":"string"},{"name":"userId","type":["null","string"]},{"name":"type","type":"string"},
		{"name":"receivedAt","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"properties","type":{"type":"record","name":"Properties","fields":[
			{"name":"path","type":"string"},{"name":"price","type":"double"},{"name":"mobile","type":"boolean"}]}}]}`
	benchProto = `syntax = "proto3"; import "google/protobuf/timestamp.proto";
		message Event { string message_id = 1; string user_id = 2; string type = 3; google.protobuf.Timestamp received_at = 4; Properties properties = 5; }
		message Properties { string path = 1; double price = 2; bool mobile = 3; }`
)

// BenchmarkFormats picks an ID, a user and a time from the same events, which
// take about 200 bytes as JSON.
func BenchmarkFormats(b *testing.B) {
	registry := newTestRegistry(b)
	avroID, protoID := registry.register("a", sr.TypeAvro, benchAvro), registry.register("p", sr.TypeProtobuf, benchProto)
	avroSchema, message := avro.MustParse(benchAvro), protoFormat(benchProto).(indexedProto).file.Messages().Get(0)
	rng := rand.New(rand.NewPCG(1, 2))
	var records [3][4096]record.Record
	for i := range records[0] {
		event := map[string]any{
			"messageId": fmt.Sprintf("%020d%016x", rng.Uint64(), rng.Uint64()), "userId": fmt.Sprint("user-", rng.IntN(1e6)),
			"type": []string{"track", "page", "identify"}[rng.IntN(3)], "receivedAt": time.UnixMilli(1714557600000 + rng.Int64N(1e9)).UTC(),
			"properties": map[string]any{"path": fmt.Sprint("/products/", rng.IntN(1e5)), "price": float64(rng.IntN(200)) + 0.5, "mobile": rng.IntN(2) == 0},
		}
		records[0][i].Value = must(json.Marshal(event))
		records[1][i].Value = framed(avroID, must(avroSchema.Encode(event))...)
		records[2][i].Value = append(framed(protoID, 0), encodeProto(message, string(records[0][i].Value))...)
	}
	for k, name := range []string{"json", "avro", "protobuf"} {
		b.Run(name, func(b *testing.B) {
			f := must(New(Options{Name: name}, registry.client))
			r := newReader(f, "value.messageId", "value.userId", "value.receivedAt")
			b.ReportAllocs()
			for i := range b.N {
				r.Reset(&records[k][i&4095])
				id, _ := r.Field(0)
				user, _ := r.Field(1)
				if _, found, err := r.Time(2, eventtime.Format{}); id == nil || user == nil || !found {
					b.Fatal(id, user, err)
				}
			}
		})
	}
}
