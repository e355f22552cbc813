package pipeline

import (
	"errors"
	"fmt"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

// readGroup reads the fields of up to a group of records, and settles the
// verdicts of those that no stage will be asked about. It stops at a record
// that cannot be read yet.
func (w *Worker) readGroup(p *Partition, records []Record, verdicts []Verdict) (int, error) {
	config := &w.pipeline.config
	for i := range records {
		v := &verdicts[i]
		*v = Verdict{Stage: -1}
		w.reader.Reset(&records[i])
		user, err := w.field(w.pipeline.user)

		judged := records[i].Value != nil || config.JudgeTombstones
		if judged && err == nil {
			err = w.readKeys(p, i, user, v)
		} else if !judged && err != nil {
			if !config.Rekeyed {
				err = nil
			} else {
				err = fmt.Errorf("a tombstone without a user would overtake what it deletes: %w", err)
			}
		}
		if err != nil {
			if errors.Is(err, selector.ErrUnavailable) {
				return i, err
			}
			if v.Invalid, v.cause = true, err; !config.AcceptInvalid {
				v.Reason = Invalid
			}
		}
		w.judged[i] = judged && err == nil
		w.users = append(w.users, user...)
		w.userEnds = append(w.userEnds, len(w.users))
	}
	return len(records), nil
}

// readKeys reads the time of the group's record i, and its key in each stage that applies.
func (w *Worker) readKeys(p *Partition, i int, user []byte, v *Verdict) (err error) {
	if v.Time, err = w.time(); err != nil {
		return err
	}
	w.applies[i] = 0
	for s := range w.pipeline.stages {
		stage := &w.pipeline.stages[s]
		limit := stage.limit(user)
		if limit == Unlimited {
			continue
		}
		if len(stage.when)+len(stage.unless) > 0 {
			if applies, err := w.conditionsHold(stage); err != nil {
				return err
			} else if !applies {
				continue
			}
		}
		text := user
		if len(stage.by) > 0 {
			if text, err = w.compositeKey(user, stage.by); err != nil {
				return err
			}
		}
		w.applies[i] |= 1 << s
		w.inputs[s].keys[i], w.inputs[s].limits[i] = p.hash(text), limit
	}
	return nil
}

func (w *Worker) compositeKey(user []byte, by []field) ([]byte, error) {
	text := appendPart(w.keyText[:0], user)
	for _, f := range by {
		part, err := w.field(f)
		if err != nil {
			return nil, err
		}
		text = appendPart(text, part)
	}
	w.keyText = text
	return text, nil
}

func (w *Worker) conditionsHold(s *stage) (bool, error) {
	when, err := w.matchAll(s.when)
	if !when || len(s.unless) == 0 {
		return when, err
	}
	unless, err := w.matchAll(s.unless)
	return !unless, err
}

func (w *Worker) matchAll(conditions []condition) (bool, error) {
	for _, c := range conditions {
		text, err := w.reader.Field(c.index)
		if err != nil {
			return false, c.unreadable(err)
		}
		if text == nil || !c.values[string(text)] {
			return false, nil
		}
	}
	return true, nil
}

// field reads a field that must be there.
func (w *Worker) field(f field) ([]byte, error) {
	text, err := w.reader.Field(f.index)
	switch {
	case err != nil:
		return nil, f.unreadable(err)
	case text == nil:
		return nil, f.missing
	}
	return text, nil
}

func (w *Worker) time() (int64, error) {
	t, found, err := w.reader.Time(w.pipeline.time.index, w.pipeline.config.TimeFormat)
	switch {
	case err != nil:
		return 0, w.pipeline.time.unreadable(err)
	case !found:
		return 0, w.pipeline.time.missing
	}
	return t, nil
}
