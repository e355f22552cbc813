// Package reset moves a stopped group's offsets and clears its state, in one
// transaction. It depends on nothing that the old state says, since it is the
// way out when that state cannot be read.
package reset

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/rekey"
	"github.com/dedupconsumer/dedupconsumer/internal/statelog"
	"github.com/dedupconsumer/dedupconsumer/internal/topics"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

const (
	parallelRequests = 8
	leaveTimeout     = 3 * time.Second
)

// Options say where the group is to start.
type Options struct {
	To     int64 // kafka.Start, kafka.End, or a time in Unix milliseconds
	DryRun bool
}

type reset struct {
	Options
	cfg    *config.Config
	client *kafka.Client
	log    *slog.Logger
}

// Run resets the group, and tells out what that means for its records.
func Run(ctx context.Context, cfg *config.Config, options Options, out io.Writer, log *slog.Logger) error {
	client, err := topics.Connect(ctx, cfg, log)
	if err != nil {
		return err
	}
	defer client.Close()
	r := &reset{Options: options, cfg: cfg, client: client, log: log}
	running := r.checkStopped(ctx)
	if running != nil && !r.DryRun {
		return running
	}
	consumed, err := r.findTopics(ctx)
	if err != nil {
		return err
	}
	var p *plan
	if r.DryRun {
		p, err = r.plan(ctx, consumed)
	} else {
		p, err = r.apply(ctx, consumed)
	}
	if err != nil {
		return err
	}
	_, err = io.WriteString(out, r.describe(p, running))
	return err
}

func (r *reset) checkStopped(ctx context.Context) error {
	members, err := r.client.Members(ctx, r.cfg.Group)
	if err != nil || members == 0 {
		return err
	}
	return fmt.Errorf("group %q has %s: stop every instance first. One that was killed, or has an instance_id, stays a member until its session times out (%v)",
		r.cfg.Group, display.Plural(members, "member"), r.cfg.Kafka.SessionTimeout)
}

// findTopics returns the input and then the re-key topic, if there is one, each
// with its state topic. In a dry run those that are missing have no partitions.
func (r *reset) findTopics(ctx context.Context) ([]topics.Consumed, error) {
	input, needs, err := topics.Plan(ctx, r.client, r.cfg)
	if err != nil {
		return nil, err
	}
	found := map[topics.Role]kafka.Destination{}
	for _, need := range needs {
		switch {
		case need.Role == topics.Accepted || need.Role == topics.Rejected:
		case r.DryRun:
			found[need.Role], _, err = need.Inspect(ctx, r.client)
		default:
			found[need.Role], err = need.Ensure(ctx, r.client, r.log)
		}
		if err != nil {
			return nil, err
		}
	}
	if !r.cfg.Rules.Rekeyed {
		// What re-keying left behind would be taken up if it were turned on again.
		name := topics.RekeyName(r.cfg.Group)
		for role, name := range map[topics.Role]string{topics.Rekey: name, topics.RekeyState: topics.StateName(name)} {
			found[role], _, err = topics.Need{Topic: kafka.Topic{Name: name}, Role: role}.Inspect(ctx, r.client)
			if err != nil && !kafka.IsFatal(err) { // a principal that never re-keyed may not even look
				return nil, err
			}
		}
	}
	consumed := []topics.Consumed{{Topic: input, State: found[topics.State]}}
	if rekeyed := found[topics.Rekey]; rekeyed.Partitions > 0 {
		consumed = append(consumed, topics.Consumed{Topic: rekeyed.Topic, State: found[topics.RekeyState]})
	}
	return consumed, nil
}

// apply does the work as the group's only member. A broker takes a transaction's
// offsets from an outsider even while the group is running, so only membership
// keeps an instance that starts just now from working on the old state.
func (r *reset) apply(ctx context.Context, consumed []topics.Consumed) (*plan, error) {
	timeouts := r.cfg.Kafka
	member := r.client.NewMember(r.cfg.Group, "", timeouts.SessionTimeout, timeouts.SessionTimeout)
	leave := func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
		defer cancel()
		if err := member.Leave(ctx); err != nil {
			r.log.Warn("could not leave the group; instances can join once the session times out", "error", err)
		}
	}
	defer leave()
	// A broker admits only members that subscribe alike, and nobody else has this name.
	if _, err := member.Join(ctx, map[string]int{"reset-" + rand.Text(): 0}, nil); err != nil {
		if running := r.checkStopped(ctx); running != nil {
			return nil, running
		}
		return nil, fmt.Errorf("joining group %q: %w", r.cfg.Group, err)
	}
	beating, stopBeating := context.WithCancel(ctx)
	defer stopBeating()
	go func(identity kafka.Identity) {
		// If the membership is lost, the commit fails and says so.
		for kafka.Sleep(beating, timeouts.SessionTimeout/6) && r.client.Heartbeat(beating, identity) == nil {
		}
	}(member.Identity)

	if err := r.fence(ctx, consumed); err != nil {
		return nil, err
	}
	p, err := r.plan(ctx, consumed)
	if err != nil {
		return nil, err
	}
	floors, err := r.commit(ctx, member.Identity, consumed, p)
	if err != nil {
		return nil, fmt.Errorf("the reset was not confirmed, so it took effect wholly or not at all; run it again: %w", err)
	}
	r.trim(ctx, floors)
	return p, nil
}

// fence aborts any transaction that a killed instance left open.
func (r *reset) fence(ctx context.Context, consumed []topics.Consumed) error {
	fences, ctx := errgroup.WithContext(ctx)
	fences.SetLimit(parallelRequests)
	for _, topic := range consumed {
		for number := range max(topic.Partitions, topic.State.Partitions) {
			id := topics.TransactionalID(r.cfg.Group, kafka.Partition{Topic: topic.Name, Number: int32(number)})
			fences.Go(func() error {
				_, err := r.client.NewProducer(ctx, id, r.cfg.Kafka.TransactionTimeout)
				return err
			})
		}
	}
	return fences.Wait()
}

// commit starts a new lineage at the end of every state log, along with the new
// offsets. It returns the offsets before which the internal topics hold nothing of use.
func (r *reset) commit(ctx context.Context, member kafka.Identity, consumed []topics.Consumed, p *plan) (map[kafka.Partition]int64, error) {
	rules, err := pipeline.New(r.cfg.Rules)
	if err != nil {
		return nil, err
	}
	var outbox kafka.Outbox
	offsets, floors := map[kafka.Partition]kafka.Offset{}, map[kafka.Partition]int64{}
	for _, topic := range consumed {
		isInput := topic.Name == r.cfg.Topics.Input
		forwarded, windows := isInput && r.cfg.Rules.Rekeyed, rules
		if forwarded {
			windows = nil
		}
		writer := outbox.Writer(topic.State)
		// An input re-created with fewer partitions leaves logs beyond its own. They
		// are cleared too, to cover offset 0, for the day that it grows again.
		for _, at := range topic.State.All() {
			end, err := r.client.OffsetAt(ctx, at, kafka.End, kafka.Written)
			if err != nil {
				return nil, err
			}
			id := kafka.Partition{Topic: topic.Name, Number: at.Number}
			next, exists := p.next[id]
			state := statelog.New(topic.State.Topic, at.Number, windows)
			state.Clear(end)
			note := state.Append(writer, statelog.Checkpoint{
				Next: next, TopicID: topic.ID, Partitions: topic.Partitions, Born: topic.Partitions, Forwarded: forwarded,
			}, false)
			if forwarded {
				note.Clock, note.Behind, note.Seen = rekey.Unheard.Clock, rekey.Unheard.Behind, rekey.Unheard.Seen
			}
			floors[at] = end
			if exists {
				offsets[id] = kafka.Offset{Next: next, Note: note.String()}
			}
			if exists && !isInput {
				floors[id] = next
			}
		}
	}
	producer, err := r.client.NewProducer(ctx, r.cfg.Group+".reset", r.cfg.Kafka.TransactionTimeout)
	if err != nil {
		return nil, err
	}
	_, err = producer.Commit(ctx, kafka.Transaction{Batches: outbox.Cut(), Offsets: offsets, Member: member})
	return floors, err
}

// trim frees what was left behind. The reset holds without it.
func (r *reset) trim(ctx context.Context, floors map[kafka.Partition]int64) {
	var trims errgroup.Group
	trims.SetLimit(parallelRequests)
	for p, floor := range floors {
		trims.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, r.cfg.Kafka.TransactionTimeout)
			defer cancel()
			return r.client.Trim(ctx, p, floor)
		})
	}
	if err := trims.Wait(); err != nil {
		r.log.Warn("the old state is disregarded, but could not be deleted", "error", err)
	}
}
