package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/statelog"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// restoreTries allows for a running group that trims the log under the reader.
const restoreTries = 5

// moment is a time for which the standing is shown.
type moment struct {
	at   time.Time
	name string
}

// sighting is a partition that remembers the user at some moment.
type sighting struct {
	partition kafka.Partition
	moment    moment
	standings []pipeline.Standing
}

// survey is what the state topic says of the user.
type survey struct {
	asked, earlier []sighting      // at the moment asked about, and at one that stands in for it
	stored         map[string]bool // the stages that some partition has state for
}

func (q *inquiry) writeStanding(ctx context.Context, out *strings.Builder, h *history) error {
	asked := moment{q.At, "as asked"}
	var latestReject *moment
	if q.At.IsZero() {
		asked = moment{time.Now(), "now"}
		if n := len(h.latest); n > 0 {
			latestReject = &moment{h.latest[n-1].at, "their latest reject"}
		}
	}
	s, err := q.survey(ctx, asked, latestReject)
	if err != nil {
		return err
	}
	if len(s.asked) == 0 {
		s.asked = []sighting{{moment: asked}}
	}
	for _, seen := range s.asked {
		q.writeSighting(out, seen, s.stored, true)
	}
	for _, seen := range s.earlier {
		q.writeSighting(out, seen, s.stored, false)
	}
	if len(s.asked) > 1 {
		fmt.Fprintf(out, "This user has a window in each of %d partitions, and so that many times the quota. "+
			"Unless the input has just gained partitions, set event.partitioned_by_user: false.\n\n", len(s.asked))
	}
	return nil
}

// survey restores each partition that may hold the user, one at a time.
func (q *inquiry) survey(ctx context.Context, asked moment, latestReject *moment) (*survey, error) {
	s := &survey{stored: map[string]bool{}}
	// Stages with `by` are the large ones, and say nothing of a user alone.
	config := q.cfg.Rules
	config.Stages = slices.DeleteFunc(slices.Clone(config.Stages), func(stage pipeline.Stage) bool {
		return len(stage.By) > 0 || stage.Kind == pipeline.CountUnique
	})
	if len(config.Stages) == 0 {
		return s, nil
	}
	rules, err := pipeline.New(config)
	if err != nil {
		return nil, err
	}
	for _, p := range q.candidates() {
		windows, err := q.restore(ctx, rules, p)
		if err != nil {
			return nil, err
		}
		fresh := windows.Fresh()
		for _, stage := range config.Stages {
			s.stored[stage.Name] = s.stored[stage.Name] || !slices.Contains(fresh, stage.Name)
		}
		look := func(m moment, into *[]sighting) bool {
			standings := windows.Explain([]byte(q.User), m.at)
			seen := slices.ContainsFunc(standings, func(s pipeline.Standing) bool { return s.Used > 0 })
			if seen {
				*into = append(*into, sighting{p, m, standings})
			}
			return seen
		}
		if look(asked, &s.asked) || !q.At.IsZero() || latestReject != nil && look(*latestReject, &s.earlier) {
			continue
		}
		// In a backlog, or a group that is stopped, the present says little.
		if clock, known := windows.Clock(); known && asked.at.Sub(clock) > config.Grace+time.Minute {
			look(moment{clock, "the partition's clock"}, &s.earlier)
		}
	}
	return s, nil
}

// candidates lists the partitions that may judge the user. Only re-keying says
// which one: producers differ in how they choose.
func (q *inquiry) candidates() []kafka.Partition {
	judged := q.topics[q.judged]
	if q.cfg.Rules.Rekeyed {
		number := new(kafka.Outbox).Writer(kafka.Destination{Topic: judged}).PartitionFor([]byte(q.User))
		return []kafka.Partition{{Topic: judged.Name, Number: number}}
	}
	return judged.All()[:min(judged.Partitions, q.topics[q.state].Partitions)]
}

func (q *inquiry) restore(ctx context.Context, rules *pipeline.Pipeline, p kafka.Partition) (*pipeline.Partition, error) {
	for try := 1; ; try++ {
		offsets, err := q.client.RecentOffsets(ctx, q.cfg.Group, []kafka.Partition{p})
		if err != nil {
			return nil, err
		}
		// The note tells where the log begins, but not where it ends: its owner goes on writing.
		state := statelog.New(q.topics[q.state], p.Number, rules)
		if note := statelog.NoteOf(offsets[p]); note != nil {
			state.Clear(note.Floor)
		}
		err = state.CatchUp(ctx, q.client, nil, func(float64) error {
			if state.Windows.Bytes() > q.cfg.MaxMemory {
				return fmt.Errorf("the limits of %v need more than max_memory (%s); raise it with --max-memory", p, humanize.IBytes(uint64(q.cfg.MaxMemory)))
			}
			return nil
		})
		if !errors.Is(err, kafka.ErrOutOfRange) || try == restoreTries {
			return state.Windows, err
		}
	}
}

// writeSighting lists the stages that can drop records, or only those that count by user.
func (q *inquiry) writeSighting(out *strings.Builder, seen sighting, stored map[string]bool, every bool) {
	fmt.Fprintf(out, "Standing at %s (%s)", display.Time(seen.moment.at), seen.moment.name)
	if seen.partition.Topic != "" {
		fmt.Fprintf(out, ", in %v", seen.partition)
	}
	out.WriteString(":\n")
	var rows [][]string
	for _, standing := range q.rules.NewPartition().Explain([]byte(q.User), seen.moment.at) {
		if i := slices.IndexFunc(seen.standings, func(s pipeline.Standing) bool { return s.Stage == standing.Stage }); i >= 0 {
			standing = seen.standings[i]
		} else if !every {
			continue
		}
		stages := q.cfg.Rules.Stages
		stage := &stages[slices.IndexFunc(stages, func(s pipeline.Stage) bool { return s.Name == standing.Stage })]
		rows = append(rows, []string{stage.Name, display.Rule(stage), q.describe(stage, standing, stored[stage.Name])})
	}
	if len(rows) == 0 {
		rows = [][]string{{"no stage drops records"}}
	}
	display.Table(out, rows)
	out.WriteString("\n")
}

func (q *inquiry) describe(stage *pipeline.Stage, s pipeline.Standing, stored bool) string {
	var text string
	switch {
	case s.Max == pipeline.Unlimited:
		return "exempt, by an override"
	case s.Max == 0:
		text = "blocked: the limit is 0"
	case s.PerKey:
		var by []string
		for _, field := range stage.By {
			by = append(by, field.String())
		}
		text = fmt.Sprintf("allows %d for each %s, so the user has no single count", s.Max, strings.Join(by, " and "))
	case !stored:
		text = "the group has no state for this stage; are these the settings that it runs with?"
	default:
		text = fmt.Sprintf("%d of %d used", s.Used, s.Max)
		if !s.Newest.IsZero() {
			text += ", last at " + display.Time(s.Newest)
		}
		if s.RetryAfter > 0 {
			text += "; the next passes in " + eventtime.FormatDuration(time.Duration(eventtime.CeilMillis(s.RetryAfter))*time.Millisecond)
		} else {
			text += "; the next passes"
		}
	}
	if _, overridden := stage.Overrides[q.User]; overridden {
		text += " (override)"
	}
	if len(stage.When)+len(stage.Unless) > 0 {
		text += " (for records that meet its conditions)"
	}
	if stage.Shadow {
		text += " (shadow: it only marks)"
	}
	return text
}
