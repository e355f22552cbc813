//go:build integration

package security_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	partitions = 2
	patience   = 60 * time.Second
)

// job is one consumer group with an input of its own, and a process that runs it.
type job struct {
	t            *testing.T
	cluster      *cluster
	group, input string
	rekey        bool

	producer *kgo.Client
	events   int       // sent so far, each of them twice
	now      time.Time // the time of the next events

	process *exec.Cmd
	exited  chan struct{}
	logFile string
}

func (c *cluster) newJob(t *testing.T, rekey bool) *job {
	return &job{
		t: t, cluster: c, group: c.Name(t), input: c.CreateTopic(t, partitions, nil), rekey: rekey,
		producer: c.Client(t), now: time.Now().Add(-24 * time.Hour),
	}
}

// send produces n events and a copy of each. When re-keying, the copy lies in
// another partition.
func (j *job) send(n int) {
	j.t.Helper()
	var records []*kgo.Record
	for range n {
		user := j.events % 10
		for copies := range 2 {
			partition := user
			if j.rekey {
				partition += copies
			}
			records = append(records, &kgo.Record{
				Topic: j.input, Partition: int32(partition % partitions), Timestamp: j.now,
				Value: fmt.Appendf(nil, `{"id":%d,"user":%d}`, j.events, user),
			})
		}
		j.events++
	}
	if err := j.producer.ProduceSync(j.t.Context(), records...).FirstErr(); err != nil {
		j.t.Fatal(err)
	}
}

// start runs the consumer against a listener. Each setting is a line of the kafka section.
func (j *job) start(listener string, settings ...string) {
	j.t.Helper()
	config := fmt.Sprintf(`
group: %s
http: off
topics: {input: %s}
event: {user: value.user, partitioned_by_user: %t}
stages:
  - name: retries
    dedup: {by: [value.id], window: 1m}
kafka:
  brokers: [%q]
  %s
`, j.group, j.input, !j.rekey, j.cluster.listeners[listener], strings.Join(settings, "\n  "))

	j.logFile = filepath.Join(j.t.TempDir(), "log")
	log := must(os.Create(j.logFile))
	defer func() { _ = log.Close() }()
	process, exited := exec.Command(j.cluster.binary, "run", "-c", save(j.t, config)), make(chan struct{})
	process.Env = []string{"SECRET=" + password, "AWS_EC2_METADATA_DISABLED=true"}
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		j.t.Fatal(err)
	}
	go func() {
		_ = process.Wait() // ProcessState tells the outcome.
		close(exited)
	}()
	j.process, j.exited = process, exited
	j.t.Cleanup(func() {
		_ = process.Process.Kill() // It has usually exited.
		<-exited
		output := string(must(os.ReadFile(log.Name())))
		if strings.Contains(output, "hunter2") || strings.Contains(output, "eyJ") {
			j.t.Error("the log shows a password or a token")
		}
		if j.t.Failed() {
			j.t.Logf("the consumer's log:\n%s", output)
		}
	})
}

func (j *job) log() []string {
	return slices.Collect(strings.Lines(string(must(os.ReadFile(j.logFile)))))
}

// logged reports whether one line of the log has all the phrases.
func (j *job) logged(phrases ...string) bool {
	return slices.ContainsFunc(j.log(), func(line string) bool { return hasAll(line, phrases) })
}

func (j *job) running() bool {
	select {
	case <-j.exited:
		return false
	default:
		return true
	}
}

// await polls until done, which must come before the consumer exits.
func (j *job) await(what string, done func() bool) {
	j.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		running := j.running()
		if done() {
			return
		}
		if !running || time.Now().After(deadline) {
			j.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (j *job) wantExit(status int) {
	j.t.Helper()
	select {
	case <-j.exited:
	case <-time.After(patience):
		j.t.Fatal("the consumer did not exit")
	}
	if got := j.process.ProcessState.ExitCode(); got != status {
		j.t.Fatalf("exit status %d, want %d", got, status)
	}
}

func (j *job) stop() {
	j.t.Helper()
	if err := j.process.Process.Signal(syscall.SIGTERM); err != nil {
		j.t.Fatal(err)
	}
	j.wantExit(0)
}

// wantFailure wants exit status 1, and a last line that has all the phrases.
func (j *job) wantFailure(phrases ...string) {
	j.t.Helper()
	j.wantExit(1)
	if log := j.log(); !hasAll(log[len(log)-1], phrases) {
		j.t.Errorf("the last message does not say all of %q", phrases)
	}
}

func hasAll(line string, phrases []string) bool {
	return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(line, phrase) })
}

// wantExactOutput wants each event sent so far once in each output: one copy
// accepted, and the other rejected.
func (j *job) wantExactOutput() {
	j.t.Helper()
	accepted, rejected := j.group+".accepted", j.group+".rejected"
	// This only ends the test early if the consumer has given up.
	admin := j.cluster.Admin(j.t)
	j.await("output", func() bool {
		ends, _ := admin.ListCommittedOffsets(j.t.Context(), accepted)
		for _, end := range ends[accepted] {
			if end.Offset > 0 {
				return true
			}
		}
		return false
	})

	copies := map[[2]string]int{}
	records := j.cluster.ReadCommitted(j.t, 2*j.events, accepted, rejected)
	for _, r := range records {
		copies[[2]string{r.Topic, string(r.Value)}]++
	}
	if len(records) != 2*j.events {
		j.t.Errorf("%d records went in and %d came out", 2*j.events, len(records))
	}
	for id := range j.events {
		value := fmt.Sprintf(`{"id":%d,"user":%d}`, id, id%10)
		if a, r := copies[[2]string{accepted, value}], copies[[2]string{rejected, value}]; a != 1 || r != 1 {
			j.t.Fatalf("%s was accepted %d times and rejected %d times, want once each", value, a, r)
		}
	}
}
