//go:build integration

package faults

import (
	"slices"
	"time"
)

type verdict uint8

const (
	unseen verdict = iota
	accepted
	duplicate
	rateLimited
	invalid
	otherReason
)

var verdictNames = [...]string{"unseen", "accepted", "duplicate", "rate_limited", "invalid", "another reason"}

func (v verdict) String() string { return verdictNames[v] }

// history is a naive judge of one user. It never forgets.
type history struct {
	times []time.Duration         // of accepted records, sorted
	byID  map[int][]time.Duration // the same, by ID
}

func (h *history) judge(e event) verdict {
	switch {
	case e.invalid:
		return invalid
	case crowded(h.byID[e.id], e.at, 1, dedupWindow):
		return duplicate
	case crowded(h.times, e.at, limitMax, limitWindow):
		return rateLimited
	}
	return accepted
}

func (h *history) accept(e event) {
	h.times, h.byID[e.id] = insert(h.times, e.at), insert(h.byID[e.id], e.at)
}

func insert(sorted []time.Duration, t time.Duration) []time.Duration {
	i, _ := slices.BinarySearch(sorted, t)
	return slices.Insert(sorted, i, t)
}

// crowded is the rule: whether t and count of the times lie within a span shorter than window.
func crowded(sorted []time.Duration, t time.Duration, count int, window time.Duration) bool {
	at, _ := slices.BinarySearch(sorted, t)
	for i := max(at-count, 0); i <= at && i+count <= len(sorted); i++ {
		if max(sorted[i+count-1], t)-min(sorted[i], t) < window {
			return true
		}
	}
	return false
}

// checkVerdicts holds each record's verdict against the model.
func checkVerdicts(w workload, got []verdict, found *findings) {
	byUser := make([][]int32, users)
	for n := range got {
		user := w.event(n).user
		byUser[user] = append(byUser[user], int32(n))
	}
	for user, numbers := range byUser {
		if w.ordered(user) {
			replay(w, numbers, got, found)
		} else {
			checkAnyOrder(w, numbers, got, found)
		}
	}
}

// replay demands exactly the model's verdicts.
func replay(w workload, numbers []int32, got []verdict, found *findings) {
	h := history{byID: map[int][]time.Duration{}}
	for _, n := range numbers {
		e := w.event(int(n))
		want := h.judge(e)
		if want == accepted {
			h.accept(e)
		}
		if got[n] != want && got[n] != unseen {
			found.add(misjudged, "record %d %+v is %v, not %v", n, e, got[n], want)
		}
	}
}

// checkAnyOrder is for records that race each other from several partitions. No
// window may hold too many accepted ones, and each reject must have accepted
// ones to show for it.
func checkAnyOrder(w workload, numbers []int32, got []verdict, found *findings) {
	h := history{byID: map[int][]time.Duration{}}
	for _, n := range numbers {
		if e := w.event(int(n)); got[n] == accepted {
			if want := h.judge(e); want != accepted {
				found.add(misjudged, "record %d %+v is accepted, but %v by other accepted records", n, e, want)
			}
			h.accept(e)
		}
	}
	for _, n := range numbers {
		e := w.event(int(n))
		var founded bool
		switch got[n] {
		case accepted, unseen:
			continue
		case rateLimited:
			founded = !e.invalid && crowded(h.times, e.at, limitMax, limitWindow)
		default:
			founded = got[n] == h.judge(e)
		}
		if !founded {
			found.add(misjudged, "record %d %+v is %v without cause", n, e, got[n])
		}
	}
}
