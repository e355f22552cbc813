//go:build integration

package faults

import (
	"bytes"
	"flag"
	"slices"
	"testing"
	"time"
)

var takeoversFlag = flag.Int("takeovers", 1, "how often to measure each kind of takeover")

// TestTakeover logs how long the outputs stand still when one of two members
// ends. All timeouts are the defaults.
func TestTakeover(t *testing.T) {
	g := newGroup(t, setup{label: "takeover", binary: product, partitions: 6, rate: 2000, kafka: "{}"})
	g.addMember(false, nil)
	leaver := g.addMember(false, nil)
	g.startLoad()
	for _, way := range []struct {
		name string
		end  func()
	}{{"SIGTERM", leaver.stop}, {"kill -9", leaver.kill}} {
		var times []time.Duration
		for range *takeoversFlag {
			if !leaver.running() {
				leaver.start()
			}
			leaver.awaitAssignment()
			g.awaitNews()
			g.catchUp()
			began := time.Now()
			way.end()
			g.awaitNews()
			times = append(times, time.Since(began).Round(10*time.Millisecond))
		}
		slices.Sort(times)
		t.Logf("takeover after %s: median %v of %v", way.name, times[len(times)/2], times)
	}
	g.verify()
	g.mustBeFlawless()
}

// TestManyPartitions has one member start, run and restore 256 partitions.
func TestManyPartitions(t *testing.T) {
	g := newGroup(t, setup{label: "wide", binary: product, partitions: 256, rate: 5000, kafka: "{}"})
	g.patience = healingTime // the brokers have over 3,000 replicas to make
	m := g.addMember(false, nil)
	g.startLoad()
	g.catchUp()
	g.live.awaitRecords(2 * int(dedupWindow/step)) // so that the windows are full

	m.stop()
	began := time.Now()
	m.start()
	g.awaitNews()
	t.Logf("from a restart until all %d partitions are restored and flow: %v", g.partitions, time.Since(began).Round(10*time.Millisecond))
	g.verify()
	g.mustBeFlawless()
}

// awaitAssignment waits until the member's current process has joined the group.
func (m *member) awaitAssignment() {
	joined := func() bool {
		text := m.logged()
		return bytes.Contains(text[bytes.LastIndex(text, []byte("SUITE start")):], []byte("assigned"))
	}
	if !eventually(m.group.ctx, m.group.patience, 50*time.Millisecond, joined) {
		m.group.t.Fatalf("%s did not join: %s", m.name, m.lastLine())
	}
}

// awaitNews waits until every partition has put out a record that was sent after the call.
func (g *group) awaitNews() {
	first := int(g.made.Load())
	flows := func() bool {
		g.live.mu.Lock()
		defer g.live.mu.Unlock()
		return slices.Min(g.live.newest) >= first
	}
	if !eventually(g.ctx, g.patience, 5*time.Millisecond, flows) {
		g.t.Fatalf("a partition stood still for %v: %s", g.patience, g.found.report())
	}
}
