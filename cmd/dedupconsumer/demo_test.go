package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

func TestDemoAddsUp(t *testing.T) {
	t.Parallel()
	got := invoke(t, "", "demo", "--duration", "1s", "--http", "off")
	got.says(t, exitDone, "dropped duplicate", "dropped invalid")
	summary := regexp.MustCompile(`sent +(\d+) events: (\d+) ordinary, (\d+) retries, (\d+) from the flooder, (\d+) without an ID\n` +
		` +judged +(\d+) events: (\d+) accepted, (\d+) duplicate, (\d+) rate_limited, (\d+) invalid`).FindStringSubmatch(got.stdout)
	if summary == nil || got.stderr != "" || strings.Contains(got.stdout, "\x1b") {
		t.Fatalf("got:\n%s%s", got.stdout, got.stderr)
	}
	var n [11]int
	for i := range n {
		n[i], _ = strconv.Atoi(summary[i])
	}
	const limit = 20
	sent, ordinary, retries, flood, broken := n[1], n[2], n[3], n[4], n[5]
	if want := [...]int{sent, ordinary + min(flood, limit), retries, max(flood-limit, 0), broken}; [5]int(n[6:]) != want {
		t.Errorf("want the verdicts %v in:\n%s", want, summary[0])
	}
}

func TestDemoTakesVisitors(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
	defer interrupt()
	output, screen := io.Pipe()
	root := newRoot()
	root.SetArgs([]string{"demo", "--http", "127.0.0.1:0"})
	root.SetOut(screen)
	root.SetErr(screen)
	status := make(chan int, 1)
	go func() {
		status <- execute(ctx, root)
		_ = screen.Close()
	}()
	printed := make(chan string, 1000)
	go func() {
		defer close(printed)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			printed <- lines.Text()
		}
	}()
	await := func(pattern string) []string {
		t.Helper()
		for line := range printed {
			if match := regexp.MustCompile(pattern).FindStringSubmatch(line); match != nil {
				return match
			}
		}
		t.Fatalf("the demo never printed %s", pattern)
		return nil
	}

	page, err := http.Get(await(`^Status page: (\S+)`)[1])
	if err != nil || page.Body.Close() != nil || page.StatusCode != http.StatusOK {
		t.Fatalf("the status page: %v, %v", page, err)
	}
	send := await(`echo '(.*)' \| kcat -P -b (\S+) -t (\S+)`)
	explain := strings.Fields(await(`dedupconsumer (explain .*) flooder`)[1])
	broker := &testbroker.Broker{Addrs: send[2:3]}
	broker.Produce(t, &kgo.Record{Topic: send[3], Value: []byte(send[1])}, &kgo.Record{Topic: send[3], Partition: 1, Value: []byte(send[1])})
	await(`^dropped duplicate +"ada"`)
	invoke(t, "", append(explain, "ada")...).says(t, exitDone, "Rejects: 1")
	interrupt()
	await(`and 2 of your own`)
	if got := <-status; got != exitDone {
		t.Errorf("the status is %d", got)
	}
}
