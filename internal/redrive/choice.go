package redrive

import (
	"slices"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/rejects"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// Choice picks the rejects that match every part that is set. The zero value picks all.
type Choice struct {
	Reasons, Stages, Users []string
	Since, Until           time.Time // in event time; Until is not included
}

// IsZero reports whether no part is set.
func (c *Choice) IsZero() bool { return len(c.Reasons)+len(c.Stages) == 0 && !c.readsRecords() }

func (c *Choice) readsRecords() bool {
	return len(c.Users) > 0 || !c.Since.IsZero() || !c.Until.IsZero()
}

func (c *Choice) picks(r *rejects.Reject, w *pipeline.Worker) (bool, error) {
	if !anyOf(c.Reasons, r.Reason) || !anyOf(c.Stages, r.Stage) {
		return false, nil
	}
	if !c.readsRecords() {
		return true, nil
	}
	user, at, err := r.Identify(w)
	return anyOf(c.Users, user) && !at.Before(c.Since) && (c.Until.IsZero() || at.Before(c.Until)), err
}

func anyOf(wanted []string, text []byte) bool {
	return len(wanted) == 0 || slices.Contains(wanted, string(text))
}
