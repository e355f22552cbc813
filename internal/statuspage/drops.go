package statuspage

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

const (
	offenderMinutes = 5
	mostTracked     = 512 // offenders in one minute
	shownOffenders  = 10

	keptPerCause = 4
	shownDrops   = 12
)

// cause is why a record was dropped.
type cause struct {
	reason pipeline.Reason
	stage  string
}

type offender struct {
	user string
	cause
}

type offence struct {
	offender
	drops int
}

// offenders finds who was dropped most in the last few minutes, in bounded
// memory. Each minute is a Misra-Gries summary: a count falls short by at most
// 2/mostTracked of that minute's drops, and is never too high.
type offenders [offenderMinutes]struct {
	minute int64
	counts map[offender]int
}

func (o *offenders) add(drop consumer.Drop) {
	if drop.User == "" {
		return
	}
	minute := drop.At.Unix() / 60
	slot := &o[minute%offenderMinutes]
	if slot.minute != minute || slot.counts == nil {
		slot.minute, slot.counts = minute, map[offender]int{}
	}
	slot.counts[offender{drop.User, cause{drop.Reason, drop.Stage}}] += drop.Weight
	if len(slot.counts) < mostTracked {
		return
	}
	median := slices.Sorted(maps.Values(slot.counts))[mostTracked/2]
	for who, count := range slot.counts {
		if count <= median {
			delete(slot.counts, who)
		} else {
			slot.counts[who] = count - median
		}
	}
}

func (o *offenders) top(now time.Time) []offence {
	totals := map[offender]int{}
	for _, slot := range o {
		if now.Unix()/60-slot.minute < offenderMinutes {
			for who, count := range slot.counts {
				totals[who] += count
			}
		}
	}
	all := make([]offence, 0, len(totals))
	for who, count := range totals {
		all = append(all, offence{who, count})
	}
	slices.SortFunc(all, func(a, b offence) int {
		return cmp.Or(cmp.Compare(b.drops, a.drops), cmp.Compare(a.user, b.user), cmp.Compare(a.stage, b.stage), cmp.Compare(a.reason, b.reason))
	})
	return all[:min(len(all), shownOffenders)]
}

// recentDrops keeps the latest drop of a few users for each cause, so that one
// flood does not push everything else out of sight.
type recentDrops map[cause][]consumer.Drop

func (r recentDrops) add(drop consumer.Drop) {
	key := cause{drop.Reason, drop.Stage}
	kept := slices.DeleteFunc(r[key], func(old consumer.Drop) bool { return old.User == drop.User && old.User != "" })
	if len(kept) == keptPerCause {
		kept = slices.Delete(kept, 0, 1)
	}
	r[key] = append(kept, drop)
}

func (r recentDrops) newestFirst() []consumer.Drop {
	all := slices.Concat(slices.Collect(maps.Values(r))...)
	slices.SortFunc(all, func(a, b consumer.Drop) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(b.Source, a.Source)) })
	return all[:min(len(all), shownDrops)]
}
