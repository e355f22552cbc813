package pipeline

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// unparsed reads nothing but the key, the whole value and the timestamp, so
// that the benchmarks measure hashing, the windows and saving.
func unparsed(stages ...Stage) Config {
	for i := range stages {
		if stages[i].By != nil {
			stages[i].By = append(stages[i].By[:0:0], sel("value"))
		}
	}
	return Config{User: sel("key"), Time: sel("timestamp"), Grace: 2 * time.Minute, Stages: stages}
}

// load runs n records over 8 partitions: a million users, 36-byte IDs of which
// a tenth repeat, and perMilli records in each millisecond of event time.
func load(b *testing.B, c Config, n, perMilli int, emit func(partition int, piece []byte)) []*Partition {
	const batch, usersEach = 2000, 125_000
	p, err := New(c)
	if err != nil {
		b.Fatal(err)
	}
	partitions := make([]*Partition, 8)
	for i := range partitions {
		partitions[i] = p.NewPartition()
	}
	records, verdicts, w := make([]Record, batch), make([]Verdict, batch), p.NewWorker()
	for i := range records {
		records[i] = Record{Key: make([]byte, 12), Value: make([]byte, 36)}
	}
	for round := range n / batch {
		at := round % len(partitions)
		for i := range records {
			serial := uint64(round/len(partitions)*batch + i)
			id := serial
			if mixed := serial * 0x9e3779b97f4a7c15 >> 32; mixed%10 == 0 {
				id -= min(id, 1+mixed/10%5000)
			}
			user := id * 0xd6e8feb86659fd93
			binary.LittleEndian.PutUint64(records[i].Key, (user^user>>32)*0xd6e8feb86659fd93>>32*usersEach>>32)
			binary.LittleEndian.PutUint64(records[i].Value, id)
			records[i].Timestamp = start/1e6 + int64(serial)*int64(len(partitions))/int64(perMilli)
		}
		if _, err := w.Judge(partitions[at], records, nil, wall, verdicts); err != nil {
			b.Fatal(err)
		}
		partitions[at].Save(false, func(piece []byte) { emit(at, piece) })
	}
	return partitions
}

func BenchmarkJudgeAndSave(b *testing.B) {
	const n = 22_000_000
	both := unparsed(dedup(24*time.Hour), limit(100, time.Minute))
	for _, test := range []struct {
		name     string
		config   Config
		perMilli int
	}{
		{"no stages", unparsed(), 10},
		{"dedup", unparsed(dedup(24 * time.Hour)), 10},
		{"both at 1000 per second", both, 1},
		{"both at 10000 per second", both, 10},
		{"both at 100000 per second", both, 100},
	} {
		b.Run(test.name, func(b *testing.B) {
			var saved, held, ids int64
			for b.Loop() {
				saved, held, ids = 0, 0, 0
				for _, p := range load(b, test.config, n, test.perMilli, func(_ int, piece []byte) { saved += int64(len(piece)) }) {
					if held += p.Bytes(); len(test.config.Stages) > 0 {
						ids += p.Stats(nil)[0].Entries
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/n, "ns/record")
			b.ReportMetric(float64(saved)/n, "saved-B/record")
			b.ReportMetric(float64(held)/float64(max(ids, 1)), "held-B/ID")
		})
	}
}

func BenchmarkRestore(b *testing.B) {
	c := unparsed(dedup(24*time.Hour), limit(100, time.Hour))
	var pieces [][]byte
	p := load(b, c, 22_000_000, 10, func(partition int, piece []byte) {
		if partition == 0 {
			pieces = append(pieces, append([]byte(nil), piece...))
		}
	})[0]
	stats, shared := p.Stats(nil), p.pipeline
	for b.Loop() {
		p = shared.NewPartition()
		for _, piece := range pieces {
			if err := p.Restore(piece); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(stats[0].Entries+stats[1].Entries)*float64(b.N)/b.Elapsed().Seconds()/1e6, "M-entries/s")
}

// BenchmarkHotKey shows that the cost of a record hardly depends on how many
// came before, for one key in any order with nothing forgotten.
func BenchmarkHotKey(b *testing.B) {
	refresh := dedup(time.Millisecond * 5)
	refresh.Refresh = true
	for _, test := range []struct {
		name  string
		stage Stage
	}{
		{"limit 1000", limit(1000, 5*time.Second)},
		{"limit 2", limit(2, 10*time.Millisecond)},
		{"dedup", dedup(5 * time.Millisecond)},
		{"refresh", refresh},
	} {
		for _, order := range []string{"forward", "reverse", "random"} {
			for _, n := range []int{200_000, 2_000_000} {
				b.Run(fmt.Sprintf("%s/%s/%d", test.name, order, n), func(b *testing.B) {
					c := unparsed(test.stage)
					c.KeepAll = true
					records, key, r := make([]Record, n), []byte("hot"), rand.New(rand.NewPCG(1, 1))
					for i := range records {
						at := map[string]int{"forward": i, "reverse": -i, "random": r.IntN(n)}[order]
						records[i] = Record{Key: key, Value: key, Timestamp: start/1e6 + int64(at)}
					}
					for b.Loop() {
						j := newJudge(b, c)
						for i := 0; i < n; i += 1000 {
							j.records(b, records[i:i+1000]...)
						}
					}
					b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/record")
				})
			}
		}
	}
}
