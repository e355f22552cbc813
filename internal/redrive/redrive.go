// Package redrive copies chosen rejects to the accepted topic, each once.
//
// Every transaction of copies also notes their offsets in a ledger. All of a
// group's redrives share one transactional ID, and each takes it before reading
// the ledger. So whatever an earlier one did is either in the ledger by then,
// or can no longer commit.
package redrive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/rejects"
	"github.com/dedupconsumer/dedupconsumer/internal/topics"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
	"github.com/dedupconsumer/dedupconsumer/sink"
)

const (
	// A transaction is kept small: readers of the accepted topic wait behind it.
	transactionBytes   = 4 << 20
	transactionRecords = 10_000

	progressEvery = 5 * time.Second
)

// Options say what to copy.
type Options struct {
	Choice
	DryRun bool
}

type redrive struct {
	Options
	cfg    *config.Config
	client *kafka.Client
	log    *slog.Logger
	worker *pipeline.Worker

	input, rejected kafka.Topic
	ledger          *ledger
	producer        *kafka.Producer
	outbox          kafka.Outbox
	accepted, notes *kafka.Writer

	// The transaction being gathered, which is of one partition's rejects.
	offsets []int64
	kinds   rejects.Counts
	headers record.Headers

	report   report
	reported time.Time
}

// Run copies the rejects that the reject topic holds as it starts, and tells out
// what became of them, even if it fails on the way.
func Run(ctx context.Context, cfg *config.Config, options Options, out io.Writer, log *slog.Logger) error {
	rules, err := pipeline.New(cfg.Rules)
	if err != nil {
		return err
	}
	client, err := topics.Connect(ctx, cfg, log)
	if err != nil {
		return err
	}
	defer client.Close()
	r := &redrive{
		Options: options, cfg: cfg, client: client, log: log, worker: rules.NewWorker(),
		kinds: rejects.Counts{}, report: report{copied: rejects.Counts{}, others: rejects.Counts{}}, reported: time.Now(),
	}
	if err := r.open(ctx); err != nil {
		return err
	}
	if err = r.copyAll(ctx); ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err != nil && !r.DryRun {
		err = fmt.Errorf("%w; nothing was copied twice, and running it again copies the rest", err)
	}
	_, writeErr := io.WriteString(out, r.report.describe(cfg.Topics, r.DryRun, err == nil))
	return errors.Join(err, writeErr)
}

// open finds the topics and reads the ledger.
func (r *redrive) open(ctx context.Context) error {
	input, plan, err := topics.Plan(ctx, r.client, r.cfg)
	if err != nil {
		return err
	}
	found := map[topics.Role]kafka.Destination{}
	for _, role := range []topics.Role{topics.Rejected, topics.Accepted} {
		need := topics.NeedFor(role, plan)
		destination, exists, err := need.Inspect(ctx, r.client)
		if err != nil {
			return err
		}
		if !exists {
			return fmt.Errorf("topic %q, for %s, does not exist: give redrive the settings that run is given", need.Name, role)
		}
		found[role] = destination
	}
	r.input, r.rejected, r.accepted = input, found[topics.Rejected].Topic, r.outbox.Writer(found[topics.Accepted])
	held := make([]kafka.Span, r.rejected.Partitions)
	for i, p := range r.rejected.All() {
		if held[i], err = r.client.Bounds(ctx, p, kafka.Written); err != nil {
			return err
		}
	}

	need := topics.LedgerNeed(r.cfg.Group, plan)
	if r.DryRun {
		notes, exists, err := need.Inspect(ctx, r.client)
		if r.ledger = newLedger(notes.Topic, r.rejected, held); err != nil || !exists {
			return err
		}
		return r.ledger.catchUp(ctx, r.client)
	}
	notes, err := need.Ensure(ctx, r.client, r.log)
	if err != nil {
		return err
	}
	r.ledger, r.notes = newLedger(notes.Topic, r.rejected, held), r.outbox.Writer(notes)
	if err := r.takeOver(ctx); err != nil {
		return err
	}
	if err := r.ledger.trim(ctx, r.client); err != nil {
		r.log.Warn("the ledger cannot be trimmed, so it keeps growing", "error", err)
	}
	return nil
}

// takeOver stops any other redrive, and only then learns what it had copied.
func (r *redrive) takeOver(ctx context.Context) (err error) {
	if r.producer, err = r.client.NewProducer(ctx, r.cfg.Group+".redrive", r.cfg.Kafka.TransactionTimeout); err != nil {
		return err
	}
	return r.ledger.catchUp(ctx, r.client)
}

func (r *redrive) copyAll(ctx context.Context) error {
	for i, span := range r.ledger.held {
		partition := int32(i)
		err := rejects.Scan(ctx, r.client, r.rejected, partition, span, func(reject *rejects.Reject) error {
			if err := r.consider(partition, reject); err != nil {
				return err
			}
			if len(r.offsets) < transactionRecords && r.outbox.Bytes() < transactionBytes {
				return nil
			}
			return r.commit(ctx, partition)
		})
		if err != nil {
			return err
		}
		if err := r.commit(ctx, partition); err != nil {
			return err
		}
	}
	return nil
}

// consider adds a reject to the transaction, or counts why not.
func (r *redrive) consider(partition int32, reject *rejects.Reject) error {
	now := time.Now()
	if r.report.read++; now.Sub(r.reported) > progressEvery {
		r.reported = now
		r.log.Info("redriving", "partition", partition, "of", r.rejected.Partitions, "read", r.report.read, "copied", r.report.copied.Total())
	}
	origin, ours := reject.Origin(r.input.Name)
	if !ours {
		r.report.foreign++
		return nil
	}
	picked, err := r.picks(reject, r.worker)
	switch {
	case err != nil:
		return err
	case !picked:
		r.report.others[reject.Kind()]++
	case r.ledger.has(partition, reject.Offset):
		r.report.earlier++
	case reject.StandIn():
		r.report.skip(reject, "it is a stand-in without the original's value")
	default:
		r.headers = sink.AppendOwnHeaders(r.headers[:0], reject.Headers)
		original := reject.Record
		original.Headers = r.headers
		gate := r.accepted.Gate(reject.Codec, now)
		if refusal := gate.Refusal(&original); refusal != "" {
			r.report.skip(reject, refusal)
			return nil
		}
		if !r.DryRun {
			r.accepted.Write(sink.PartitionOf(r.accepted, r.input, original.Key, origin), reject.Codec, original)
		}
		r.offsets = append(r.offsets, reject.Offset)
		r.kinds[reject.Kind()]++
	}
	return nil
}

// commit writes the copies gathered so far, together with their ledger entry.
func (r *redrive) commit(ctx context.Context, partition int32) error {
	if len(r.offsets) == 0 {
		return nil
	}
	if !r.DryRun {
		r.notes.Write(0, kafka.Uncompressed, r.ledger.record(partition, r.offsets))
		// A signal waits for it, so that readers are not left behind an open transaction.
		if _, err := r.producer.Commit(context.WithoutCancel(ctx), kafka.Transaction{Batches: r.outbox.Cut()}); kafka.IsFatal(err) {
			return err
		} else if err != nil {
			return fmt.Errorf("a transaction failed, as one does when another redrive of the group starts (%w)", err)
		}
	}
	for kind, count := range r.kinds {
		r.report.copied[kind] += count
	}
	clear(r.kinds)
	r.offsets = r.offsets[:0]
	// Left to itself the producer would take the ID back, and not read the ledger again.
	if !r.DryRun && r.producer.MustRenew() {
		return r.takeOver(ctx)
	}
	return nil
}
