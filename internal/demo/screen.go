package demo

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

const (
	// countsEvery is how often counts get a line of their own where none can be redrawn.
	countsEvery = 2 * time.Second
	// A visitor's drops are shown as they come, but a file of them must not bury the rest.
	visitorEvery = 200 * time.Millisecond
	waitingDrops = 256
)

// screen is what the demo prints. Only offer may be called from a second goroutine.
type screen struct {
	out      io.Writer
	terminal bool
	err      error // of the first write that failed

	drops       chan consumer.Drop
	explained   map[pipeline.Reason]bool
	lastVisitor time.Time
	lastCounts  time.Time
}

func newScreen(out io.Writer, terminal bool) *screen {
	return &screen{
		out: out, terminal: terminal, lastCounts: time.Now(),
		drops: make(chan consumer.Drop, waitingDrops), explained: map[pipeline.Reason]bool{},
	}
}

// print writes over the line of counts, if there is one.
func (s *screen) print(text string) {
	if s.terminal {
		text = display.EraseLine + text
	}
	_, err := io.WriteString(s.out, text)
	s.err = cmp.Or(s.err, err)
}

func (s *screen) welcome(cfg *config.Config, path, url string) {
	var out strings.Builder
	broker := cfg.Kafka.Brokers[0]
	fmt.Fprintf(&out, "The real consumer is running on an embedded Kafka broker at %s.\n", broker)
	fmt.Fprintf(&out, "Topic %q gets events from %d users, some sent twice, and from one flooder.\n\n", input, users)
	var rules [][]string
	for i, stage := range cfg.Rules.Stages {
		rule := display.Rule(&cfg.Rules.Stages[i])
		for _, by := range stage.By {
			rule += " by " + by.String()
		}
		rules = append(rules, []string{"stage " + stage.Name, rule})
	}
	display.Table(&out, rules)
	if url != "" {
		fmt.Fprintf(&out, "\nStatus page: %s\n", url)
	}
	fmt.Fprintf(&out, `
In another terminal, send an event of your own, and then send it again:
  echo '{"userId":"ada","id":"1"}' | kcat -P -b %[1]s -t %[2]s
Read the rejects, or ask about a user:
  kcat -C -b %[1]s -t %[3]s -f '%%s  %%h\n'
  dedupconsumer explain -c %[4]s %[5]s

Ctrl-C ends the demo.

`, broker, input, rejected, path, flooder)
	s.print(out.String())
}

// offer takes a commit's drops without blocking.
func (s *screen) offer(commit consumer.Commit) {
	for _, drop := range commit.Drops {
		select {
		case s.drops <- drop:
		default:
		}
	}
}

func (s *screen) update(status consumer.Status, now time.Time) {
	s.explainDrops(now)
	if s.terminal {
		s.print(counts(status))
	} else if now.Sub(s.lastCounts) >= countsEvery {
		s.lastCounts = now
		s.print(counts(status) + "\n")
	}
}

// explainDrops shows the first generated drop of each kind, and the visitor's own.
func (s *screen) explainDrops(now time.Time) {
	for range len(s.drops) {
		drop := <-s.drops
		switch {
		case generated(drop.User) && !s.explained[drop.Reason]:
			s.explained[drop.Reason] = true
		case !generated(drop.User) && now.Sub(s.lastVisitor) >= visitorEvery:
			s.lastVisitor = now
		default:
			continue
		}
		user := "(no user)"
		if drop.User != "" {
			user = selector.Quote([]byte(drop.User))
		}
		s.print(fmt.Sprintf("dropped %-12s %-11s %s\n", drop.Reason, user, display.Text(drop.Detail)))
	}
}

// counts must stay narrower than a terminal, since a line that wraps cannot be redrawn.
func counts(status consumer.Status) string {
	var parts []string
	for _, reason := range []pipeline.Reason{pipeline.Accepted, pipeline.Duplicate, pipeline.RateLimited, pipeline.Invalid, pipeline.Unwritable} {
		if count := status.Tally.Records[reason]; count > 0 || reason != pipeline.Unwritable {
			parts = append(parts, fmt.Sprintf("%s %v", humanize.Comma(count), reason))
		}
	}
	return strings.Join(parts, ", ")
}

func (s *screen) summarise(sent sent, status consumer.Status) {
	s.explainDrops(time.Now())
	var out strings.Builder
	rows := [][]string{{"sent", fmt.Sprintf("%s events: %s ordinary, %s retries, %s from the flooder, %s without an ID", humanize.Comma(sent.total()),
		humanize.Comma(sent.ordinary), humanize.Comma(sent.retries), humanize.Comma(sent.flood), humanize.Comma(sent.broken))}}
	if own := judged(status) - sent.total(); own > 0 {
		rows = append(rows, []string{"", "and " + humanize.Comma(own) + " of your own"})
	}
	rows = append(rows, []string{"judged", humanize.Comma(judged(status)) + " events: " + counts(status)})
	out.WriteString("\nSummary\n")
	display.Table(&out, rows)
	out.WriteString("\nNext, try rules on your own events: dedupconsumer filter --help\n")
	s.print(out.String())
}
