package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

var (
	readmeCommand = regexp.MustCompile("(?m)(?:^|`)dedupconsumer ([a-z]+ [^`\n]+)")
	readmeHeaders = regexp.MustCompile("(?s)```text\n(dedup\\..*?)\n```")
)

// reader follows the README, with a broker, topics and files of the test's own.
type reader struct {
	*testGroup
	page, binary, dir string
	unused            []string // the README's command lines
}

func newReader(t *testing.T) *reader {
	r := &reader{testGroup: newGroup(t, 2, ""), binary: testbroker.Binary(t), dir: t.TempDir()}
	r.page = strings.NewReplacer("\\\n", "", "localhost:9092", r.Addrs[0], "spam-filter", r.name, "events-dedup", r.input+"-dedup",
		"input events", "input "+r.input, "input: events", "input: "+r.input, "=events/", "="+r.input+"/",
	).Replace(contentOf(t, "../../README.md"))
	for _, line := range readmeCommand.FindAllStringSubmatch(r.page, -1) {
		r.unused = append(r.unused, line[1])
	}
	return r
}

func (r *reader) save(name, content string) {
	r.must(os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

// command prepares the README's command line that begins so.
func (r *reader) command(beginning string, more ...string) *exec.Cmd {
	r.t.Helper()
	for _, line := range readmeCommand.FindAllStringSubmatch(r.page, -1) {
		if strings.HasPrefix(line[1], beginning) {
			r.unused = slices.DeleteFunc(r.unused, func(other string) bool { return other == line[1] })
			cmd := exec.CommandContext(r.t.Context(), r.binary, append(strings.Fields(line[1]), more...)...)
			cmd.Dir = r.dir
			return cmd
		}
	}
	r.t.Fatalf("the README has no command %q", beginning)
	return nil
}

func (r *reader) do(beginning string) outcome {
	r.t.Helper()
	cmd := r.command(beginning)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		r.t.Fatal(err)
	}
	return outcome{status: cmd.ProcessState.ExitCode(), stdout: string(out)}
}

// run lets the consumer work until its metrics and status page hold all the texts, and returns its log.
func (r *reader) run(beginning string, texts []string, more ...string) outcome {
	r.t.Helper()
	var log strings.Builder
	address := testbroker.FreeAddr(r.t)
	cmd := r.command(beginning, append(more, "--http", address)...)
	cmd.Stderr = &log
	r.must(cmd.Start())
	eventually(r.t, fmt.Sprint(texts), func() bool {
		served := bodyOf("http://"+address+"/metrics") + bodyOf("http://"+address+"/status.json")
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(served, text) })
	})
	// As timeout(1) does, which must not count as a second request to stop.
	r.must(cmd.Process.Signal(syscall.SIGTERM))
	time.Sleep(time.Millisecond)
	_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
	_ = cmd.Wait()                          // the status tells
	return outcome{status: cmd.ProcessState.ExitCode(), stderr: log.String()}
}

// bodyOf is empty while the server does not answer.
func bodyOf(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// track makes n events of one user, shaped as Segment's, with an id besides.
func (r *reader) track(field, user, batch string, n int, at time.Time) (records []*kgo.Record) {
	for i := range n {
		records = append(records, &kgo.Record{Topic: r.input, Partition: int32(i % 2), Timestamp: time.Now(), Value: fmt.Appendf(nil,
			`{%q:%q,"messageId":"%s%d","id":"%[3]s%[4]d","receivedAt":%q}`, field, user, batch, i, at.Format(time.RFC3339))})
	}
	return records
}

// dump writes records as kcat -J does.
func (r *reader) dump(records []*kgo.Record) string {
	var lines strings.Builder
	for _, record := range records {
		r.must(json.NewEncoder(&lines).Encode(map[string]any{
			"partition": record.Partition, "ts": record.Timestamp.UnixMilli(), "key": nil, "payload": string(record.Value),
		}))
	}
	return lines.String()
}

func TestReadme(t *testing.T) {
	t.Parallel()
	r, now := newReader(t), time.Now()
	then := time.Date(2024, 5, 1, 10, 0, 0, 0, time.UTC) // as in the README's headers
	sent := slices.Concat(r.track("userId", "ada", "a", 1, then), r.track("userId", "ada", "a", 1, then),
		r.track("anonymousId", "guest", "g", 2, now), r.track("userId", "user-42", "f", 130, now),
		r.track("userId", "healthcheck", "h", 110, now), []*kgo.Record{{Topic: r.input, Value: []byte(`{"userId":`)}})
	r.Produce(t, sent...)

	outputs := []string{r.input + "-dedup.accepted", r.input + "-dedup.rejected"}
	admin := r.Admin(t)
	t.Cleanup(func() {
		group := r.input + "-dedup"
		_, _ = admin.DeleteTopics(context.Background(), append(outputs, group+".state", group+".rekey", group+".rekey.state")...)
	})
	r.run("run --brokers", []string{`"accepted"} 201`}).says(t, exitDone, "msg=starting", "limit: rate_limit 100/1m", "msg=judged")
	for _, topic := range outputs {
		if !strings.Contains(r.page, "`"+topic+"`") || !slices.Contains(r.allTopics(), topic) {
			t.Errorf("the README and the cluster should both have %s", topic)
		}
	}

	// The first week, in shadow.
	yaml := yamlBlock.FindStringSubmatch(r.page)[1]
	r.save("dedup.yaml", yaml)
	r.save("events.jsonl", r.dump(sent))
	r.do("filter").says(t, exitDone, "245 records: 243 accepted, 1 duplicate, 0 rate_limited, 1 invalid", "would have dropped 30", "Peak rates")
	r.do("check").says(t, exitDone, "stage flood would have dropped 30", "Ready to run, with 1 warning")
	r.run("run -c", []string{`"accepted"} 243`, `"duplicate"} 1`, `"invalid"} 1`, `"user":"user-42","reason":"shadow","stage":"flood"`}).
		says(t, exitDone, "flood: rate_limit 100/1m (shadow)")
	r.do("explain").says(t, exitDone, "Rejects: 0", "with the header dedup.shadow")

	// Enforced, and undone.
	r.save("dedup.yaml", regexp.MustCompile(`(?m)^.*shadow: true.*\n`).ReplaceAllString(yaml, ""))
	r.Produce(t, r.track("userId", "user-42", "more", 5, now)...)
	r.run("run -c", []string{`"rate_limited"} 5`}).says(t, exitDone, "msg=stopped")
	r.do("explain").says(t, exitDone, "5 rate_limited in stage flood")
	r.do("redrive").says(t, exitDone, "Copied 5 rejects")
	r.read(r.accepted, 248)
	r.checkHeaders(r.read(r.rejected, 7))

	// Replayed, with a mistake.
	r.do("reset").says(t, exitDone, "up to 250 records")
	r.run("run -c", []string{`"invalid"} 250`}, "--time", "value.recievedAt").
		says(t, exitDone, `level=WARN msg="most records are invalid`, "value.recievedAt (the time) is missing")

	if len(r.unused) > 0 {
		t.Errorf("the README has commands that were not run: %q", r.unused)
	}
}

// checkHeaders holds the README's example against the duplicate's headers.
func (r *reader) checkHeaders(rejects []*kgo.Record) {
	r.t.Helper()
	var got []string
	for _, reject := range rejects {
		var lines []string
		for _, header := range reject.Headers {
			lines = append(lines, header.Key+"="+string(header.Value))
		}
		got = append(got, strings.Join(lines, "\n"))
	}
	want := regexp.MustCompile(`/\d+/\d+$`).ReplaceAllString(readmeHeaders.FindStringSubmatch(r.page)[1], "/0/1")
	if !slices.Contains(got, want) {
		r.t.Errorf("no reject has the README's headers:\n%s\namong:\n%s", want, strings.Join(got, "\n\n"))
	}
}
