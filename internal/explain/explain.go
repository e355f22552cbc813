// Package explain tells where a user stands and why their records were dropped.
// It reads the state and reject topics, outside the group, and writes nothing.
package explain

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
	"github.com/dedupconsumer/dedupconsumer/internal/topics"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// Options say whom to look for, and how far.
type Options struct {
	User string
	At   time.Time // when the standing is wanted for; zero for now and for the latest reject
	Scan int64     // how many offsets of the reject topic to read, over all its partitions
	Last int       // how many rejects to list
}

type inquiry struct {
	Options
	cfg    *config.Config
	rules  *pipeline.Pipeline
	client *kafka.Client
	topics map[string]kafka.Topic
	judged string // the topic whose partitions have the windows
	state  string // and where they are kept
}

// Run writes the explanation to out.
func Run(ctx context.Context, cfg *config.Config, options Options, out io.Writer, log *slog.Logger) (err error) {
	q := &inquiry{Options: options, cfg: cfg, judged: cfg.Topics.Input, state: topics.StateName(cfg.Group)}
	if cfg.Rules.Rekeyed {
		q.judged = topics.RekeyName(cfg.Group)
		q.state = topics.StateName(q.judged)
	}
	if q.rules, err = pipeline.New(cfg.Rules); err != nil {
		return err
	}
	if q.client, err = topics.Connect(ctx, cfg, log); err != nil {
		return err
	}
	defer q.client.Close()
	names := []string{q.judged, q.state, cfg.Topics.Rejected}
	if q.topics, err = q.client.Describe(ctx, names...); err != nil {
		return err
	}
	for _, name := range names {
		if q.topics[name].Partitions == 0 {
			return fmt.Errorf("topic %q does not exist, so group %q has not run with these settings: give explain those that run is given", name, cfg.Group)
		}
	}

	history, err := q.findRejects(ctx)
	if err != nil {
		return err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "User %s (%v) in group %q\n\n", selector.Quote([]byte(q.User)), cfg.Rules.User, cfg.Group)
	// The rejects are worth showing even if the state cannot be read.
	stateErr := q.writeStanding(ctx, &text, history)
	q.writeRejects(&text, history)
	if _, err := io.WriteString(out, text.String()); err != nil {
		return err
	}
	return stateErr
}
