//go:build integration

package faults

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	// meanPause is from one fault's firing to the next one's start. Most faults
	// last longer, so they overlap.
	meanPause = 800 * time.Millisecond
	// calmEvery is how many faults pass before the group must catch up unaided.
	// Otherwise the next kill would hide a member that is stuck.
	calmEvery = 20
)

func TestFaults(t *testing.T) {
	modes, ok := map[string][]bool{"off": {false}, "on": {true}, "both": {false, true}}[*rekeyFlag]
	if !ok {
		t.Fatal("-rekey must be off, on or both")
	}
	for _, rekeyed := range modes {
		label := map[bool]string{false: "keyed", true: "rekeyed"}[rekeyed]
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			s := newStorm(t, setup{label: label, binary: product, rate: *rateFlag, rekeyed: rekeyed}, *onlyFlag)
			s.rage(func() bool {
				return s.total() >= *faultsFlag && int(s.sent.Load()) >= *recordsFlag || s.found.report() != ""
			})
			s.verify()
			t.Log(s.summary())
			s.mustBeFlawless()
			if s.trimmed() == 0 {
				t.Error("the state log was never trimmed, so the run was too short to show much")
			}
		})
	}
}

// storm is a group of three members, one of them static, and the faults that hit it.
type storm struct {
	*group
	random *rand.Rand
	decks  []*deck

	mu           sync.Mutex
	byWhat, byAt map[string]int // the faults that fired
}

func newStorm(t *testing.T, s setup, only string) *storm {
	protocols, ok := map[string][]bool{"kip890": {false, false, false}, "legacy": {true, true, true}, "both": {true, s.rekeyed, false}}[*protocolFlag]
	if !ok {
		t.Fatal("-protocol must be kip890, legacy or both")
	}
	pattern, err := regexp.Compile(only)
	if err != nil {
		t.Fatal(err)
	}
	decks := newDecks(func(f fault) bool { return pattern.MatchString(f.String()) })
	if len(decks) == 0 {
		t.Fatalf("no fault matches %q", only)
	}
	s.partitions = 6
	s.kafka = fmt.Sprintf("{session_timeout: %v, transaction_timeout: %[1]v, connect_timeout: 1m, commit_interval: 150ms}", timeout)
	g := newGroup(t, s)
	for i, legacy := range protocols {
		p, err := startProxy()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(p.close)
		p.legacy.Store(legacy)
		g.addMember(i == 1, p)
	}
	g.startLoad()
	g.catchUp()
	// Each mode gets faults of its own from the one seed.
	return &storm{group: g, random: rand.New(rand.NewPCG(*seedFlag, uint64(len(s.label)))), decks: decks, byWhat: map[string]int{}, byAt: map[string]int{}}
}

// rage injects faults until enough is true, and returns when none is under way.
func (s *storm) rage(enough func() bool) {
	var underWay sync.WaitGroup
	for turn := 0; !enough() && s.ctx.Err() == nil; turn++ {
		f := s.decks[turn%len(s.decks)].deal(s.random)
		in := &injection{share: s.random.Float64(), pick: s.random.IntN(1 << 20)}
		pause := time.Duration(s.random.Int64N(int64(2 * meanPause)))
		if in.member = s.claim(f, in.pick); in.member == nil {
			continue
		}
		begun := make(chan struct{})
		goOn := sync.OnceFunc(func() { close(begun) })
		in.fired = sync.OnceFunc(func() {
			s.count(f, in.member)
			goOn()
		})
		underWay.Go(func() {
			defer in.busy.Unlock()
			defer goOn()
			f.inject(in)
			if !in.running() {
				in.start()
			}
		})
		select {
		case <-begun:
		case <-time.After(timeout): // it has its member, and the others are free
		}
		sleep(s.ctx, pause)
		if turn%calmEvery == calmEvery-1 {
			underWay.Wait()
			s.catchUp()
		}
	}
	underWay.Wait()
}

// claim waits for a free member that the fault can hit, and returns nil if there is no such member.
func (s *storm) claim(f fault, pick int) (claimed *member) {
	fit := slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool {
		return slices.Contains(legacy, f.at) && !m.proxy.legacy.Load() || slices.Contains(leaving, f.at) && m.static
	})
	eventually(s.ctx, healingTime, 20*time.Millisecond, func() bool {
		for i := range fit {
			if m := fit[(pick+i)%len(fit)]; m.busy.TryLock() {
				claimed = m
				break
			}
		}
		return claimed != nil || len(fit) == 0
	})
	return claimed
}

func (s *storm) count(f fault, m *member) {
	m.note("fault: %v", f)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byWhat[f.what]++
	s.byAt[cmp.Or(f.at, "no request")]++
}

func (s *storm) total() (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, count := range s.byWhat {
		total += count
	}
	return total
}

func (s *storm) summary() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d faults fired", s.total())
	for _, counts := range []map[string]int{s.byWhat, s.byAt} {
		text.WriteString("\n")
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(&text, "%s %d; ", name, counts[name])
		}
	}
	return text.String()
}
