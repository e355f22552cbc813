package check

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/sample"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
	"github.com/dedupconsumer/dedupconsumer/sink"
)

// trial is the configuration at work on a sample.
type trial struct {
	rules  *pipeline.Pipeline
	input  string
	survey *survey
	spread sample.Spread

	worker   *pipeline.Worker
	windows  *pipeline.Partition
	lateness pipeline.Lateness

	pipeline.Tally
	unjudged     int64
	firstInvalid string
	unavailable  error
}

func newTrial(config pipeline.Config, input string) (*trial, error) {
	// The partitions come one after another, so their times are in no order.
	config.KeepAll = true
	rules, err := pipeline.New(config)
	if err != nil {
		return nil, err
	}
	return &trial{
		rules: rules, input: input, survey: newSurvey(config), worker: rules.NewWorker(), windows: rules.NewPartition(),
		lateness: pipeline.Lateness{}, Tally: rules.NewTally(),
	}, nil
}

func (t *trial) add(at record.Origin, r *record.Record) {
	if t.unavailable != nil {
		return
	}
	now := time.Now()
	var verdict [1]pipeline.Verdict
	if _, t.unavailable = t.worker.Judge(t.windows, []record.Record{*r}, nil, now, verdict[:]); t.unavailable != nil {
		return
	}
	v := &verdict[0]
	judged := t.worker.Judged(0)
	v.Late = judged && t.lateness.Observe(t.rules, at.Partition, v.Time, now)
	t.Count(v)
	t.spread.Add(t.worker.User(0), at)
	if v.Invalid && t.Invalid == 1 {
		t.firstInvalid = fmt.Sprintf("%s: %s", sink.AppendSource(nil, t.input, at), display.Text(string(t.rules.AppendDetail(nil, v))))
	}
	if !v.Invalid && !judged {
		t.unjudged++
		return
	}
	t.unavailable = t.survey.add(r)
}

func (c *checker) checkSample(ctx context.Context, input kafka.Topic) {
	t, err := newTrial(c.cfg.Rules, input.Name)
	if err == nil {
		err = sample.Recent(ctx, c.client, input, t.add)
		err = cmp.Or(err, t.unavailable)
	}
	switch {
	case err != nil:
		c.add(failure, display.Text(err.Error()))
	case t.Total() == t.unjudged:
		c.add(warning, "the input has no records to judge, so the selectors and the partitioning are not tested")
	default:
		c.reportSelectors(t.survey)
		c.reportPartitioning(t, input)
		c.reportVerdicts(t)
		return
	}
	c.section("Sample")
}

func (c *checker) reportPartitioning(t *trial, input kafka.Topic) {
	defer c.section("Partitioning")
	split := t.spread.Split
	switch {
	case t.survey.user.found == 0:
		c.add(warning, "not tested, since no user was found")
	case split == nil && c.cfg.Rules.Rekeyed:
		c.add(fine, "records are re-keyed by user. No sampled user lies in two partitions: if the producers make sure of that, event.partitioned_by_user: true saves the work")
	case split == nil:
		c.add(fine, "records are judged where they lie, and no sampled user lies in two partitions")
	case c.cfg.Rules.Rekeyed:
		c.add(fine, "records are re-keyed by user, as they must be: some users lie in several partitions")
	default:
		// With partitioned_by_user: true, run goes ahead, and that may be a choice.
		g := warning
		if c.cfg.SampleKeys {
			g = failure
		}
		c.add(g, fmt.Sprintf("one user lies in two partitions (%s and %s), and would have two windows: "+
			"event.partitioned_by_user: false re-keys the records, and true judges them where they lie",
			sink.AppendSource(nil, input.Name, split[0]), sink.AppendSource(nil, input.Name, split[1])))
	}
}

func (c *checker) reportVerdicts(t *trial) {
	defer c.section("Verdicts on the sample alone")
	if t.Invalid == t.Total()-t.unjudged {
		c.add(failure, "every record is invalid; the first is "+t.firstInvalid)
		return
	}
	c.add(fine, fmt.Sprintf("%d accepted, %d duplicate, %d rate_limited, %d invalid",
		t.Records[pipeline.Accepted], t.Records[pipeline.Duplicate], t.Records[pipeline.RateLimited], t.Records[pipeline.Invalid]))
	for i, stage := range c.cfg.Rules.Stages {
		if stage.Shadow {
			c.add(fine, fmt.Sprintf("stage %s would have dropped %d (shadow)", stage.Name, t.Stages[i].Shadowed))
		}
	}
	if t.Invalid > 0 {
		c.add(warning, fmt.Sprintf("%d invalid; the first is %s", t.Invalid, t.firstInvalid))
	}
	if t.Late > 0 {
		c.add(warning, fmt.Sprintf("%d came more than grace (%s) behind the rest, and may get through", t.Late, eventtime.FormatDuration(c.cfg.Rules.Grace)))
	}
}
