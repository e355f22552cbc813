//go:build integration

package format

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// writeDescriptorSet stands in for protoc. The second version widens the ID,
// adds a map and an imported type, and moves the event to another index.
func writeDescriptorSet(t *testing.T, version int) string {
	before, idType, added := "", "int32", ""
	if version == 2 {
		before, idType, added = `import "device.proto"; message Other {}`, "int64", `Device device = 6; map<string, string> labels = 7;`
	}
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	write("device.proto", []byte(`syntax = "proto3"; package shop; message Device { string id = 1; }`))
	file := must(compileProto(Options{File: write("event.proto", fmt.Appendf(nil, `
		syntax = "proto3"; package shop; import "google/protobuf/timestamp.proto"; %s
		message Event {
			message Key { string tenant = 1; }
			enum Kind { VIEW = 0; COMMENT = 1; }
			string user_id = 1; optional %s id = 2; google.protobuf.Timestamp at = 3; Kind kind = 4; bool bot = 5; %s
		}`, before, idType, added))}))[0]
	var set descriptorpb.FileDescriptorSet
	for i := range file.Imports().Len() {
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file.Imports().Get(i)))
	}
	set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
	return write("set.pb", must(proto.Marshal(&set)))
}

// twinEvents starts with the first version, mixes both, and ends with the second.
func twinEvents(n int) (lines []byte, asJSON []record.Record) {
	rng := rand.New(rand.NewPCG(1, 2))
	at := time.Date(2024, 5, 1, 10, 0, 0, 0, time.UTC)
	for i := range n {
		at = at.Add(time.Duration(rng.IntN(200)) * time.Millisecond)
		event := map[string]any{
			"tenant": fmt.Sprint("tenant-", rng.IntN(2)), "at": at.Format("2006-01-02T15:04:05.000Z"),
			"kind": []string{"VIEW", "COMMENT"}[rng.IntN(2)], "bot": rng.IntN(5) == 0,
		}
		if rng.IntN(10) > 0 {
			event["userId"] = fmt.Sprint("üser-", rng.IntN(5))
		}
		if rng.IntN(20) > 0 {
			event["id"] = rng.IntN(20) - 5
		}
		version := 1
		if i > n/3+rng.IntN(n/3) {
			version = 2
			event["device"] = map[string]any{"id": fmt.Sprint("device-", rng.IntN(2))}
			event["labels"] = map[string]any{"plan": []string{"free", "paid"}[rng.IntN(2)]}
		}
		lines = append(append(lines, must(json.Marshal(map[string]any{"version": version, "event": event}))...), '\n')
		asJSON = append(asJSON, record.Record{Key: fmt.Appendf(nil, `{"tenant":%q}`, event["tenant"]), Value: must(json.Marshal(event))})
	}
	return lines, asJSON
}

func judge(t *testing.T, f selector.Format, records []record.Record) []pipeline.Verdict {
	field := func(text string) selector.Selector { return must(selector.Parse(text)) }
	p := must(pipeline.New(pipeline.Config{
		User: field("value.userId or value.device.id"), Time: field("value.at"), KeyFormat: f, ValueFormat: f, KeepAll: true,
		Stages: []pipeline.Stage{
			{Name: "retries", Kind: pipeline.Dedup, Window: 30 * time.Second, By: []selector.Selector{field("key.tenant"), field("value.id")}},
			{
				Name: "flood", Kind: pipeline.RateLimit, Window: 10 * time.Second, Max: 2,
				When: []pipeline.Condition{
					{Field: field("value.kind"), Values: []string{"VIEW"}},
					{Field: field("value.bot"), Values: []string{"false"}},
				},
				Unless: []pipeline.Condition{{Field: field("value.labels.plan"), Values: []string{"paid"}}},
			},
		},
	}))
	verdicts := make([]pipeline.Verdict, len(records))
	if _, err := p.NewWorker().Judge(p.NewPartition(), records, nil, time.Now(), verdicts); err != nil {
		t.Fatal(err)
	}
	return verdicts
}

func TestConfluentRecordsGetTheVerdictsOfTheirJSONTwins(t *testing.T) {
	python := os.Getenv("PYTHON")
	if python == "" {
		t.Fatal("set PYTHON to the path that .ci/install-python prints")
	}
	registry := newTestRegistry(t)
	lines, asJSON := twinEvents(3000)
	cmd := exec.CommandContext(t.Context(), python, "testdata/confluent.py", registry.url, writeDescriptorSet(t, 1), writeDescriptorSet(t, 2))
	cmd.Stdin, cmd.Stderr = bytes.NewReader(lines), t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	written := map[string][]record.Record{}
	for line := range bytes.Lines(output) {
		var formats map[string][2][]byte
		if err := json.Unmarshal(line, &formats); err != nil {
			t.Fatal(err)
		}
		for name, parts := range formats {
			written[name] = append(written[name], record.Record{Key: parts[0], Value: parts[1]})
		}
	}

	want := judge(t, nil, asJSON)
	reasons := map[pipeline.Reason]int{}
	for _, v := range want {
		reasons[v.Reason]++
	}
	if t.Log(reasons); len(reasons) != 4 {
		t.Fatal("the events must meet every verdict")
	}
	for _, name := range []string{"avro", "protobuf", "json_schema"} {
		records := written[name]
		if len(records) != len(want) {
			t.Fatalf("%s: %d records, want %d", name, len(records), len(want))
		}
		if binary.BigEndian.Uint32(records[0].Value[1:]) == binary.BigEndian.Uint32(records[len(records)-1].Value[1:]) {
			t.Errorf("%s: the schema did not change", name)
		}
		for i, got := range judge(t, must(New(Options{Name: name}, registry.client)), records) {
			if w := want[i]; got.Reason != w.Reason || got.Stage != w.Stage || got.Time != w.Time || got.RetryAfter != w.RetryAfter {
				t.Fatalf("%s: %s got %+v, want %+v", name, asJSON[i].Value, got, w)
			}
		}
	}
}
