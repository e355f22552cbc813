// Command limiters measures the window library's exact limiter beside other Go
// rate limiters, and prints a Markdown table of CPU time and memory.
package main

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	length   = time.Minute
	idFormat = "client-%09d"
	idLength = len("client-000000000")
)

func main() {
	limit := flag.Int("limit", 10, "requests per client and minute")
	load := flag.Float64("load", 1, "what the average client asks for, as a share of the limit")
	rounds := flag.Int("rounds", 9, "interleaved rounds, of which the median counts")
	only := flag.String("only", "", "run only the limiters whose names contain one of these, separated by commas")
	flag.Parse()
	if *limit < 1 || *load <= 0 || *rounds < 1 {
		log.Fatal("limit, load and rounds must be positive")
	}
	chosen := slices.DeleteFunc(contenders, func(c contender) bool {
		return !slices.ContainsFunc(strings.Split(*only, ","), func(part string) bool { return strings.Contains(c.name, part) })
	})
	fmt.Println("| clients | limiter | CPU ns per call | range | allocations per call | bytes per client | allowed |")
	fmt.Println("|---|---|---|---|---|---|---|")
	for _, clients := range []int{1000, 1_000_000} {
		if err := compare(chosen, newTraffic(clients, float64(*limit)**load), *limit, *rounds); err != nil {
			log.Fatal(err)
		}
	}
}

// traffic is requests from clients picked at random, evenly spaced in time.
type traffic struct {
	clients int
	// ids holds the requests' IDs end to end, so that each is in the cache when
	// it is used and is not the very string that a map holds, as in a server.
	ids string
	gap time.Duration
}

func newTraffic(clients int, perWindow float64) traffic {
	random := rand.New(rand.NewPCG(1, 1))
	var ids []byte
	for range 8_000_000 {
		ids = fmt.Appendf(ids, idFormat, random.IntN(clients))
	}
	return traffic{clients, string(ids), time.Duration(float64(length) / perWindow / float64(clients))}
}

// runner is one limiter's way through the traffic.
type runner struct {
	allow          allowFunc
	now            time.Time
	offset         int
	calls, allowed int
	allocations    uint64
	bytes          uint64
	costs          []float64
}

func (r *runner) run(t traffic, calls int) {
	for range calls {
		r.now = r.now.Add(t.gap)
		if r.allow(t.ids[r.offset:r.offset+idLength], r.now) {
			r.allowed++
		}
		if r.offset += idLength; r.offset == len(t.ids) {
			r.offset = 0
		}
	}
	r.calls += calls
}

func compare(chosen []contender, t traffic, limit, rounds int) error {
	const callsPerRound = 500_000
	runners := make([]runner, len(chosen))
	for i, c := range chosen {
		runtime.GC()
		before := memory().HeapAlloc
		allow, err := c.make(limit)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		r := &runners[i]
		r.allow, r.now = allow, time.Unix(1_700_000_000, 0)
		// Meet the clients in another order than the traffic's, or a map's
		// allocations would lie in the very order in which they are asked for.
		for client := range t.clients {
			allow(fmt.Sprintf(idFormat, client), r.now)
		}
		r.run(t, max(int(length*3/2/t.gap), callsPerRound)) // until requests expire as fast as they come
		runtime.GC()
		r.bytes, r.calls, r.allowed = max(memory().HeapAlloc, before)-before, 0, 0
	}
	for range rounds {
		for i := range runners {
			r := &runners[i]
			mallocs, began := memory().Mallocs, cpuTime()
			r.run(t, callsPerRound)
			took := cpuTime() - began
			r.allocations += memory().Mallocs - mallocs
			r.costs = append(r.costs, float64(took)/callsPerRound)
		}
	}
	for i, r := range runners {
		slices.Sort(r.costs)
		fmt.Printf("| %d | %s | %.0f | %.0f-%.0f | %.4f | %d | %.0f%% |\n", t.clients, chosen[i].name,
			r.costs[rounds/2], r.costs[0], r.costs[rounds-1], float64(r.allocations)/float64(r.calls),
			r.bytes/uint64(t.clients), 100*float64(r.allowed)/float64(r.calls))
	}
	return nil
}

func memory() (stats runtime.MemStats) {
	runtime.ReadMemStats(&stats)
	return stats
}

func cpuTime() time.Duration {
	var t unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t); err != nil {
		log.Fatal(err)
	}
	return time.Duration(t.Nano())
}
