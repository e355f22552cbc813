package selector

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/go-faster/jx"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
)

func pickOne(rng *rand.Rand, choices ...string) string { return choices[rng.IntN(len(choices))] }

func benchFields(rng *rand.Rand) []string {
	return []string{
		fmt.Sprintf(`"messageId":"%08x-%04x-4%03x-a%03x-%012x"`, rng.Uint32(), rng.IntN(1<<16), rng.IntN(1<<12), rng.IntN(1<<12), rng.Int64N(1<<48)),
		fmt.Sprintf(`"userId":"user-%d"`, rng.IntN(1e6)),
		fmt.Sprintf(`"type":%q`, pickOne(rng, "track", "page", "identify")),
		fmt.Sprintf(`"receivedAt":%q`, time.UnixMilli(1714557600000+rng.Int64N(1e9)).UTC().Format("2006-01-02T15:04:05.000Z")),
		fmt.Sprintf(`"properties":{"path":"/products/%d","price":%d.99,"mobile":%t}`, rng.IntN(1e5), rng.IntN(200), rng.IntN(2) == 0),
	}
}

func object(fields []string) []byte { return []byte("{" + strings.Join(fields, ",") + "}") }

func prose(rng *rand.Rand, words int, vocabulary ...string) string {
	var text strings.Builder
	for range words {
		text.WriteString(pickOne(rng, vocabulary...) + " ")
	}
	return text.String()
}

var benchShapes = []struct {
	name  string
	event func(*rand.Rand) []byte
}{
	{"small", func(rng *rand.Rand) []byte { return object(benchFields(rng)) }},
	{"shuffled", func(rng *rand.Rand) []byte {
		fields := benchFields(rng)
		rng.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
		return object(fields)
	}},
	{"pretty", func(rng *rand.Rand) []byte {
		var out bytes.Buffer
		if err := json.Indent(&out, object(benchFields(rng)), "", "    "); err != nil {
			panic(err)
		}
		return out.Bytes()
	}},
	{"2kB_fields", func(rng *rand.Rand) []byte {
		fields := benchFields(rng)
		for i := range 19 {
			fields = append(fields, fmt.Sprintf(`"context_%d":{"name":%q,"version":"%d.%d","enabled":true,"sizes":[%d,%d],"parent":null}`,
				i, pickOne(rng, "analytics.js", "Chrome", "en-US"), rng.IntN(130), rng.IntN(10), rng.IntN(2000), rng.IntN(2000)))
		}
		return object(fields)
	}},
	{"2kB_text", func(rng *rand.Rand) []byte {
		return object(append(benchFields(rng), `"text":"`+prose(rng, 300, "the", "window", "forgets", "slowly", "naïve")+`"`))
	}},
	{"2kB_escapes", func(rng *rand.Rand) []byte {
		return object(append(benchFields(rng), `"text":"`+prose(rng, 180, "window", `\"forgets\"`, `line\n`, `\u4e16\u754c`)+`"`))
	}},
	{"2kB_numbers", func(rng *rand.Rand) []byte {
		numbers := make([]string, 95)
		for i := range numbers {
			numbers[i] = fmt.Sprint(rng.NormFloat64())
		}
		return object(append(benchFields(rng), `"vector":[`+strings.Join(numbers, ",")+`]`))
	}},
}

// BenchmarkJSON picks an ID, a user and a time, beside the fastest library
// that validates. The events differ, so that branches are not learnt by heart.
func BenchmarkJSON(b *testing.B) {
	for _, shape := range benchShapes {
		rng := rand.New(rand.NewPCG(1, 2))
		records := make([]record.Record, 4096)
		for i := range records {
			records[i].Value = shape.event(rng)
		}
		run := func(name string, read func(*record.Record) (id, user []byte, err error)) {
			b.Run(shape.name+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(records[0].Value)))
				b.ReportAllocs()
				for i := range b.N {
					if id, user, err := read(&records[i&4095]); id == nil || user == nil || err != nil {
						b.Fatal(id, user, err)
					}
				}
			})
		}

		r := newReader(b, "value.messageId", "value.userId", "value.receivedAt")
		run("selector", func(rec *record.Record) (id, user []byte, err error) {
			r.Reset(rec)
			id, _ = r.Field(0)
			user, _ = r.Field(1)
			_, _, err = r.Time(2, eventtime.Format{})
			return id, user, err
		})

		var d jx.Decoder
		run("jx", func(rec *record.Record) (id, user []byte, err error) {
			var when []byte
			d.ResetBytes(rec.Value)
			err = d.ObjBytes(func(d *jx.Decoder, name []byte) (err error) {
				switch string(name) {
				case "messageId":
					id, err = d.StrBytes()
				case "userId":
					user, err = d.StrBytes()
				case "receivedAt":
					when, err = d.StrBytes()
				default:
					err = d.Skip()
				}
				return err
			})
			if err == nil {
				_, err = eventtime.Format{}.Parse(when)
			}
			return id, user, err
		})
	}
}
