// Package check finds out whether run would work, and changes nothing.
package check

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/statelog"
	"github.com/dedupconsumer/dedupconsumer/internal/topics"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// grade is how a finding is marked.
type grade string

const (
	fine    grade = "ok"
	warning grade = "warn" // run would work, but perhaps not as meant
	failure grade = "FAIL"
)

type checker struct {
	cfg    *config.Config
	rules  *pipeline.Pipeline
	client *kafka.Client

	out    io.Writer
	outErr error
	rows   [][]string // of the section under way
	graded map[grade]int
}

// Run writes its findings to out, and returns an error if any is a failure.
func Run(ctx context.Context, cfg *config.Config, out io.Writer, log *slog.Logger) error {
	rules, err := pipeline.New(cfg.Rules)
	if err != nil {
		return err
	}
	c := &checker{cfg: cfg, rules: rules, out: out, graded: map[grade]int{}}
	c.describeStages()
	if c.client, err = topics.Connect(ctx, cfg, log); err != nil {
		return err
	}
	defer c.client.Close()
	c.add(fine, strings.Join(cfg.Kafka.Brokers, ","), "connected")
	c.section("Connection")

	found := c.checkTopics(ctx)
	c.checkACLs(ctx, found)
	if input := found[cfg.Topics.Input].Topic; input.Partitions > 0 {
		c.checkGroup(ctx, input)
		c.checkSample(ctx, input)
	}
	if c.graded[failure] > 0 {
		return fmt.Errorf("the check found %s", display.Plural(c.graded[failure], "problem"))
	}
	c.print(fmt.Sprintf("Ready to run, with %s.\n", display.Plural(c.graded[warning], "warning")))
	return c.outErr
}

func (c *checker) add(g grade, cells ...string) {
	c.graded[g]++
	c.rows = append(c.rows, append([]string{fmt.Sprintf("%-4s", g)}, cells...))
}

// section prints the findings added since the last one.
func (c *checker) section(title string) {
	var text strings.Builder
	text.WriteString(title + "\n")
	display.Table(&text, c.rows)
	c.rows = nil
	c.print(text.String() + "\n")
}

func (c *checker) print(text string) {
	_, err := io.WriteString(c.out, text)
	c.outErr = cmp.Or(c.outErr, err)
}

func (c *checker) describeStages() {
	for i, stage := range c.cfg.Rules.Stages {
		rule := display.Rule(&c.cfg.Rules.Stages[i])
		if stage.Shadow {
			rule += ", in shadow"
		}
		c.add(fine, "stage "+stage.Name, rule)
	}
	c.section("Configuration")
}

// found is what is known of a topic. It has no partitions if it does not exist or may not be seen.
type found struct {
	kafka.Topic
	missing  bool
	create   error // why it could not be created, if it is missing
	mustGrow bool
}

func (c *checker) checkTopics(ctx context.Context) map[string]found {
	defer c.section("Topics")
	all := map[string]found{}
	input, needs, err := topics.Plan(ctx, c.client, c.cfg)
	all[c.cfg.Topics.Input] = found{Topic: input}
	if err != nil {
		c.add(failure, c.cfg.Topics.Input, "input", err.Error())
		return all
	}
	c.add(fine, input.Name, "input", shape(input))
	for _, need := range needs {
		destination, exists, err := need.Inspect(ctx, c.client)
		f := found{Topic: destination.Topic, missing: err == nil && !exists, mustGrow: exists && need.TooFewPartitions(destination)}
		g, text := fine, shape(f.Topic)
		switch {
		case err != nil:
			g, text = failure, err.Error()
		case f.missing:
			text = "to be created: " + shape(need.Topic)
			if f.create = c.client.MayCreate(ctx, need.Topic, need.Settings); f.create != nil {
				g, text = failure, "cannot be created: "+f.create.Error()
			}
		case f.mustGrow:
			text += fmt.Sprintf("; to be grown to %d", need.Partitions)
		case need.Role == topics.Accepted && f.Partitions != input.Partitions:
			text += "; unlike the input, so records go by their keys"
		}
		c.add(g, need.Name, string(need.Role), text)
		if f.missing {
			c.rows = append(c.rows, []string{"", "", "", settingsOf(need)})
		}
		all[need.Name] = f
	}
	return all
}

func shape(topic kafka.Topic) string {
	return fmt.Sprintf("%s, replication %d", display.Plural(topic.Partitions, "partition"), topic.Replication)
}

// settingsOf lists the settings that matter most to whoever makes the topic beforehand.
func settingsOf(need topics.Need) string {
	var pairs []string
	for _, name := range []string{"cleanup.policy", "retention.ms", "retention.bytes", "max.message.bytes"} {
		if value, ok := need.Settings[name]; ok {
			pairs = append(pairs, name+"="+value)
		}
	}
	return strings.Join(pairs, " ")
}

func (c *checker) checkGroup(ctx context.Context, input kafka.Topic) {
	defer c.section("Group")
	text, err := c.describeGroup(ctx, input)
	if err != nil {
		c.add(failure, c.cfg.Group, err.Error())
	} else {
		c.add(fine, c.cfg.Group, text)
	}
}

func (c *checker) describeGroup(ctx context.Context, input kafka.Topic) (string, error) {
	members, err := c.client.Members(ctx, c.cfg.Group)
	if err != nil {
		return "", err
	}
	spans := map[kafka.Partition]kafka.Span{}
	// Starts are read before the offsets and ends after them, or a running group could seem out of range.
	for _, p := range input.All() {
		if spans[p], err = c.client.Bounds(ctx, p, kafka.Written); err != nil {
			return "", err
		}
	}
	offsets, err := c.client.RecentOffsets(ctx, c.cfg.Group, input.All())
	if err != nil {
		return "", err
	}
	var lag int64
	for _, p := range input.All() {
		end, err := c.client.OffsetAt(ctx, p, kafka.End, kafka.Written)
		if err != nil {
			return "", err
		}
		offset, committed := offsets[p]
		switch {
		case !committed && !c.cfg.StartLatest:
			lag += end - spans[p].First
		case !committed:
		case offset.Next < spans[p].First || offset.Next > end:
			return "", fmt.Errorf("it is at offset %d of %v, which holds only %d to %d; %s", offset.Next, p, spans[p].First, end, statelog.WayOut)
		default:
			lag += end - offset.Next
		}
	}
	if len(offsets) == 0 {
		return fmt.Sprintf("has no offsets yet, and starts with a lag of %d", lag), nil
	}
	return fmt.Sprintf("%s, and a lag of %d", display.Plural(members, "member"), lag), nil
}
