package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/sample"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
	"github.com/dedupconsumer/dedupconsumer/sink"
)

// probe is one use of a selector, and what it found.
type probe struct {
	use      string
	selector selector.Selector
	found    int64
	example  string
	problem  error // with the first record where the field was unreadable
}

// The first two probes.
const (
	userProbe = iota
	timeProbe
)

// trial is the configuration at work on a sample.
type trial struct {
	rules  *pipeline.Pipeline
	input  string
	probes []probe
	reader *selector.Reader
	spread sample.Spread

	worker   *pipeline.Worker
	windows  *pipeline.Partition
	lateness map[int32]*pipeline.Lateness
	verdicts [pipeline.Unwritable]int64

	records, unjudged, invalid, late int64
	firstInvalid                     string
	unavailable                      error
}

func newTrial(config pipeline.Config, input string) (*trial, error) {
	// The partitions come one after another, so their times are in no order.
	config.KeepAll = true
	rules, err := pipeline.New(config)
	if err != nil {
		return nil, err
	}
	t := &trial{
		rules: rules, input: input, worker: rules.NewWorker(), windows: rules.NewPartition(), lateness: map[int32]*pipeline.Lateness{},
		probes: []probe{userProbe: {use: "event.user", selector: config.User}, timeProbe: {use: "event.time", selector: config.Time}},
	}
	for _, stage := range config.Stages {
		for _, by := range stage.By {
			t.probes = append(t.probes, probe{use: stage.Name + ": by", selector: by})
		}
		for _, when := range stage.When {
			t.probes = append(t.probes, probe{use: stage.Name + ": when", selector: when.Field})
		}
		for _, unless := range stage.Unless {
			t.probes = append(t.probes, probe{use: stage.Name + ": unless", selector: unless.Field})
		}
	}
	selectors := make([]selector.Selector, len(t.probes))
	for i := range t.probes {
		selectors[i] = t.probes[i].selector
	}
	t.reader = selector.NewSet(selectors, config.KeyFormat, config.ValueFormat).NewReader()
	return t, nil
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
	t.records++
	t.verdicts[v.Reason]++
	t.spread.Add(t.worker.User(0), at)
	switch {
	case v.Invalid:
		if t.invalid++; t.invalid == 1 {
			t.firstInvalid = fmt.Sprintf("%s: %s", sink.AppendSource(nil, t.input, at), display.Text(string(t.rules.AppendDetail(nil, v))))
		}
	case !t.worker.Judged(0):
		t.unjudged++
		return
	default:
		if t.lateness[at.Partition] == nil {
			t.lateness[at.Partition] = new(pipeline.Lateness)
		}
		if t.lateness[at.Partition].Observe(t.rules, v.Time, now) {
			t.late++
		}
	}
	t.reader.Reset(r)
	for i := range t.probes {
		t.try(i)
	}
}

func (t *trial) try(i int) {
	p := &t.probes[i]
	var example func() string
	var found bool
	var err error
	if i == timeProbe {
		var nanos int64
		nanos, found, err = t.reader.Time(i, t.rules.Config().TimeFormat)
		example = func() string { return display.Time(time.Unix(0, nanos)) }
	} else {
		var text []byte
		text, err = t.reader.Field(i)
		found, example = text != nil, func() string { return selector.Quote(text) }
	}
	if errors.Is(err, selector.ErrUnavailable) {
		t.unavailable = err
	}
	if p.problem = cmp.Or(p.problem, err); found && err == nil {
		if p.found++; p.found == 1 {
			p.example = example()
		}
	}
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
	case t.records == t.unjudged:
		c.add(warning, "the input has no records to judge, so the selectors and the partitioning are not tested")
	default:
		c.reportSelectors(t)
		c.reportPartitioning(t, input)
		c.reportVerdicts(t)
		return
	}
	c.section("Sample")
}

func (c *checker) reportSelectors(t *trial) {
	asked := t.records - t.unjudged
	for _, p := range t.probes {
		switch {
		case p.found > 0:
			c.add(fine, p.use, p.selector.String(), fmt.Sprintf("found in %d, such as %s", p.found, p.example))
		case p.problem != nil:
			c.add(failure, p.use, p.selector.String(), "finds nothing: "+display.Text(p.problem.Error()))
		default:
			c.add(failure, p.use, p.selector.String(), "finds nothing")
		}
	}
	c.section(fmt.Sprintf("Selectors, on %s", display.Plural(asked, "recent record")))
}

func (c *checker) reportPartitioning(t *trial, input kafka.Topic) {
	defer c.section("Partitioning")
	split := t.spread.Split
	switch {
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
	c.add(fine, fmt.Sprintf("%d accepted, %d duplicate, %d rate_limited, %d invalid",
		t.verdicts[pipeline.Accepted], t.verdicts[pipeline.Duplicate], t.verdicts[pipeline.RateLimited], t.verdicts[pipeline.Invalid]))
	if t.invalid == t.records-t.unjudged {
		c.add(failure, "every record is invalid; the first is "+t.firstInvalid)
	} else if t.invalid > 0 {
		c.add(warning, fmt.Sprintf("%d invalid; the first is %s", t.invalid, t.firstInvalid))
	}
	if t.late > 0 {
		c.add(warning, fmt.Sprintf("%d came more than grace (%s) behind the rest, and may get through", t.late, display.Duration(c.cfg.Rules.Grace)))
	}
}
