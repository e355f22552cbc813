//go:build integration

package faults

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// setup is what differs between groups.
type setup struct {
	label      string
	binary     string
	partitions int
	rate       int
	rekeyed    bool
	kafka      string // settings, as a YAML map
}

// group is a consumer group under load, with a reader on its outputs.
type group struct {
	setup
	t          *testing.T
	ctx        context.Context
	name       string
	configFile string
	// patience is how long the group may stand still with no fault under way. It
	// is generous, since the machine may be busy.
	patience time.Duration

	load workload
	progress
	stopLoad func()
	members  []*member
	live     *reader
	found    findings
}

const configText = `
group: %[1]s
http: "off"
kafka: %[2]s
topics: {input: %[1]s}
event: {user: value.user, partitioned_by_user: %[3]t}
grace: %[4]v
stages:
  - {name: repeats, dedup: {by: [value.id], window: %[5]v}}
  - {name: flood, rate_limit: {max: %[6]d, window: %[7]v}}
`

// newGroup makes the input and starts the live reader. The members make the other topics.
func newGroup(t *testing.T, s setup) *group {
	g := &group{
		setup: s, t: t, ctx: testContext(t), patience: 2 * time.Minute,
		name: s.label + "-" + strconv.FormatInt(time.Now().UnixMilli(), 36),
		load: workload{seed: *seedFlag, partitions: s.partitions, scattered: s.rekeyed, start: time.Now().Add(-48 * time.Hour).Truncate(time.Second)},
	}
	g.configFile = filepath.Join(workDir, g.name+".yaml")
	config := fmt.Sprintf(configText, g.name, s.kafka, !s.rekeyed, grace, dedupWindow, limitMax, limitWindow)
	if err := os.WriteFile(g.configFile, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	brokers.damaged.Lock()
	defer brokers.damaged.Unlock()
	if _, err := brokers.admin.CreateTopic(g.ctx, int32(s.partitions), nodes, nil, g.name); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if !t.Failed() {
			_, _ = brokers.admin.DeleteTopics(g.ctx, g.name, g.name+".accepted", g.name+".rejected", g.name+".state", g.name+".rekey", g.name+".rekey.state")
		}
	})
	if err := brokers.awaitSync(g.ctx); err != nil {
		t.Fatal(err)
	}
	g.live = g.startReader("live")
	return g
}

func (g *group) startLoad() {
	var enough atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		if err := g.load.produce(g.ctx, g.name, g.rate, &g.progress, enough.Load); err != nil {
			g.found.add(broken, "producing: %v", err)
		}
	})
	g.stopLoad = func() {
		enough.Store(true)
		running.Wait()
	}
	g.t.Cleanup(g.stopLoad)
}

// catchUp waits until the live reader has all that was sent so far, and at least one record.
func (g *group) catchUp() bool { return g.live.awaitRecords(max(int(g.sent.Load()), 1)) }

// verify ends the load and the members, and holds both the live reading and a
// new one against the model.
func (g *group) verify() {
	g.stopLoad()
	count := int(g.sent.Load())
	drained := g.found.count(stalled) == 0 && g.catchUp()
	for _, m := range g.members {
		m.stop()
	}
	if drained {
		g.live.awaitEnd()
	}
	live := g.live.finish(count)
	checkVerdicts(g.load, live, &g.found)
	if !drained {
		return
	}
	again := g.startReader("second")
	again.awaitRecords(count)
	again.awaitEnd()
	if !slices.Equal(again.finish(count), live) {
		g.found.add(changed, "the second reading has other verdicts than the live one")
	}
	tally := map[verdict]int{}
	for _, v := range live {
		tally[v]++
	}
	g.t.Logf("%d records %v: %d lost, %d doubled, %d misjudged, %d changed, %d out of order", count, tally,
		g.found.count(lost), g.found.count(doubled), g.found.count(misjudged), g.found.count(changed), g.found.count(outOfOrder))
}

func (g *group) mustBeFlawless() {
	g.t.Helper()
	if err := context.Cause(g.ctx); err != nil {
		g.t.Fatal(err) // the findings of a run that was cut short mean nothing
	}
	if report := g.found.report(); report != "" {
		g.t.Fatalf("seed %d: %s", *seedFlag, report)
	}
}

// trimmed counts the partitions of the state log that have lost their beginning.
func (g *group) trimmed() (count int) {
	topic := g.name + ".state"
	if g.rekeyed {
		topic = g.name + ".rekey.state"
	}
	starts, err := brokers.admin.ListStartOffsets(g.ctx, topic)
	if err != nil {
		g.t.Fatal(err)
	}
	starts.Each(func(start kadm.ListedOffset) {
		if start.Offset > 0 {
			count++
		}
	})
	return count
}
