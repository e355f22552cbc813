//go:build integration

package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"
)

// The members' timeouts are short, so that many faults fit into a run. The
// product gives up on a request after two fifths of one.
const (
	timeout        = 2500 * time.Millisecond // of sessions and of transactions
	requestTimeout = timeout * 2 / 5
	// trapTime is how long a trap waits for its request.
	trapTime = 8 * time.Second
)

// fault is one thing that can go wrong.
type fault struct {
	what   string
	at     string // the kind of request, if it is tied to one
	inject func(*injection)
}

func (f fault) String() string {
	if f.at == "" {
		return f.what
	}
	return f.at + ": " + f.what
}

// injection is a fault under way, with the member that it has to itself.
type injection struct {
	*member
	share float64 // from 0 to 1: the seed's say in how long things take
	pick  int     // and in other choices
	fired func()  // to be called once the fault has really happened
}

func (in *injection) between(least, most time.Duration) time.Duration {
	return least + time.Duration(in.share*float64(most-least))
}

func (in *injection) wait(least, most time.Duration) { sleep(in.group.ctx, in.between(least, most)) }

func (in *injection) freeze() {
	in.signal(syscall.SIGSTOP)
	in.wait(timeout+500*time.Millisecond, 2*timeout)
	in.signal(syscall.SIGCONT)
}

// The kinds of request, by when the product sends them.
var (
	decisive = []string{"Produce", "EndTxn"}
	legacy   = []string{"AddOffsetsToTxn", "AddPartitionsToTxn"}
	steady   = []string{"TxnOffsetCommit", "Fetch", "Heartbeat", "Metadata", "DeleteRecords"}
	starting = []string{"ApiVersions", "DescribeConfigs", "FindCoordinator", "JoinGroup", "SyncGroup", "InitProducerID", "OffsetFetch", "ListOffsets", restoreFetch}
	leaving  = []string{"LeaveGroup"}
)

// mishaps is what can happen to a request. One that lasts takes all requests of
// its kind until their transaction or session has failed.
var mishaps = []struct {
	name   string
	lasts  bool
	handle func(*injection, *call)
}{
	{"request lost", false, func(*injection, *call) {}},
	{"reply lost", false, func(_ *injection, c *call) { c.deliver() }},
	{"request late", false, func(in *injection, c *call) { in.wait(requestTimeout/2, 2*timeout); c.pass() }},
	{"reply late", false, func(in *injection, c *call) { c.deliver(); in.wait(requestTimeout/2, timeout); c.answer() }},
	{"cut before the reply", false, func(_ *injection, c *call) { c.deliver(); c.cut() }},
	// The retry overtakes it, so it lands in one of the next transactions.
	{"cut, and the request late", false, func(in *injection, c *call) { c.cut(); in.wait(20*time.Millisecond, time.Second); c.deliver() }},
	{"all requests late", true, func(in *injection, c *call) { in.wait(timeout, timeout+requestTimeout); c.pass() }},
	{"all replies lost", true, func(_ *injection, c *call) { c.deliver() }},
	{"kill -9, and the request late", false, func(in *injection, c *call) { in.kill(); in.wait(0, 2*timeout); c.deliver() }},
	{"kill -9 before the reply", false, func(in *injection, c *call) { c.deliver(); in.kill() }},
	{"SIGSTOP past the session", false, func(in *injection, c *call) { in.freeze(); c.pass() }},
}

func requestFaults(kinds ...[]string) (faults []fault) {
	for _, kind := range slices.Concat(kinds...) {
		for _, mishap := range mishaps {
			faults = append(faults, fault{mishap.name, kind, func(in *injection) { in.ambush(kind, mishap.lasts, mishap.handle) }})
		}
	}
	return faults
}

// ambush sets a trap, makes the member send the request if it would not by
// itself, and returns when the first such request has been dealt with.
func (in *injection) ambush(kind string, lasts bool, handle func(*injection, *call)) {
	if slices.Contains(starting, kind) {
		in.stop()
	}
	handled := make(chan struct{})
	done := sync.OnceFunc(func() { close(handled) })
	t := in.proxy.set(kind, !lasts, func(c *call) {
		in.fired()
		handle(in, c)
		done()
	})
	if slices.Contains(leaving, kind) {
		in.stop()
	}
	if !in.running() {
		in.start()
	}
	if in.await(t) && lasts {
		in.wait(timeout, timeout+requestTimeout)
	}
	if in.proxy.remove(t) {
		<-handled
	}
}

func (in *injection) await(t *trap) bool {
	return eventually(in.group.ctx, trapTime, 10*time.Millisecond, t.hasSprung)
}

// Members that have ended are started again after each fault.
var processFaults = []fault{
	{what: "kill -9", inject: func(in *injection) { in.kill(); in.fired(); in.wait(0, timeout) }},
	{what: "leave and join", inject: func(in *injection) { in.stop(); in.fired(); in.wait(0, 2*timeout) }},
	{what: "SIGSTOP past the session", inject: func(in *injection) { in.fired(); in.freeze() }},
	{what: "all connections cut", inject: func(in *injection) {
		if in.proxy.cutAll() > 0 {
			in.fired()
		}
	}},
	{what: "zombie", inject: zombie},
}

// zombie has a member take its transactional IDs only after its partitions have
// gone to others, and keeps it from finding out. Nothing but the generation
// check then stands between it and the outputs.
func zombie(in *injection) {
	in.stop()
	deaf := in.proxy.set("Heartbeat", false, func(*call) {})
	defer in.proxy.remove(deaf)
	slow := in.proxy.set("InitProducerID", false, func(*call) {})
	in.start()
	if in.await(slow) {
		in.fired()
		in.wait(timeout+time.Second, timeout+2*time.Second)
	}
	in.proxy.remove(slow)
	in.wait(timeout, timeout+time.Second)
}

var brokerFaults = []fault{
	killBroker("group coordinator killed", func(in *injection) (int32, error) {
		found := brokers.admin.FindGroupCoordinators(in.group.ctx, in.group.name)[in.group.name]
		return found.NodeID, found.Err
	}),
	killBroker("transaction coordinator killed", func(in *injection) (int32, error) {
		id := fmt.Sprintf("%[1]s.%[1]s.0", in.group.name) // whoever holds partition 0 uses it
		found := brokers.admin.FindTxnCoordinators(in.group.ctx, id)[id]
		return found.NodeID, found.Err
	}),
	killBroker("leader killed", func(in *injection) (int32, error) {
		topic := in.group.name + ".state"
		topics, err := brokers.admin.ListTopics(in.group.ctx, topic)
		return topics[topic].Partitions[int32(in.pick%in.group.partitions)].Leader, err
	}),
}

// killBroker does not fire while another node is still on its way back.
func killBroker(what string, find func(*injection) (int32, error)) fault {
	return fault{what: what, inject: func(in *injection) {
		if !brokers.damaged.TryLock() {
			return
		}
		node, err := find(in)
		if err != nil || node < 1 || brokers.kill(node) != nil {
			brokers.damaged.Unlock()
			return
		}
		in.fired()
		go func() {
			defer brokers.damaged.Unlock()
			in.wait(0, 3*time.Second)
			if err := brokers.revive(node); err != nil {
				in.group.found.add(broken, "node %d: %v", node, err)
			}
		}()
	}}
}

// deck deals each of its faults once before any comes again.
type deck struct {
	all, left []fault
}

func (d *deck) deal(random *rand.Rand) fault {
	if len(d.left) == 0 {
		d.left = slices.Clone(d.all)
		random.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
	}
	f := d.left[0]
	d.left = d.left[1:]
	return f
}

// newDecks returns the decks to deal from in turn, so that even a short run has faults of each sort.
func newDecks(wanted func(fault) bool) []*deck {
	of := func(faults []fault) *deck {
		return &deck{all: slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !wanted(f) })}
	}
	commits, others := of(requestFaults(decisive)), of(requestFaults(legacy, steady, starting, leaving))
	processes := of(processFaults)
	usual := []*deck{commits, others, processes, commits, others, others}
	decks := slices.Concat(usual, []*deck{of(brokerFaults)}, usual, usual)
	return slices.DeleteFunc(decks, func(d *deck) bool { return len(d.all) == 0 })
}
