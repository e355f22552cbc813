// Command counter measures what the sliding-window counter gives up against the
// exact log: wrong decisions each way, on a JSON Lines file (plain or gzip) or,
// given none, on generated traffic. Without a file it also measures bytes per key.
package main

import (
	"bufio"
	"compress/gzip"
	"flag"
	"fmt"
	"hash/maphash"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/rolling"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
	"github.com/dedupconsumer/dedupconsumer/window"
)

type request struct {
	user string
	at   int64
}

func main() {
	user := flag.String("user", "value.user", "selector of the user")
	at := flag.String("time", "value.time", "selector of the time")
	layout := flag.String("time-format", "", "unit or Go layout of the time")
	limit := flag.Int("max", 10, "requests per window")
	length := flag.Duration("window", time.Minute, "the window")
	flag.Parse()
	if *limit < 1 || *length <= 0 {
		log.Fatal("max and window must be positive")
	}

	fmt.Println("| traffic | records | the log drops | the counter drops | wrongly allowed | wrongly dropped | fullest window |")
	fmt.Println("|---|---|---|---|---|---|---|")
	for _, path := range flag.Args() {
		requests, err := read(path, *user, *at, *layout)
		if err != nil {
			log.Fatalf("%s: %v", path, err)
		}
		compare(filepath.Base(path), requests, *limit, int64(*length))
	}
	if flag.NArg() == 0 {
		compare("steady", generate(1, *limit, *length), *limit, int64(*length))
		compare("bursty", generate(2**limit, *limit, *length), *limit, int64(*length))
		fmt.Println("\n| limit | log, bytes per full key | counter, bytes per key |\n|---|---|---|")
		measureMemory(10, 100_000)
		measureMemory(10_000, 1000)
	}
}

// compare holds each of the counter's decisions against the exact rule over the
// records that the counter itself has accepted.
func compare(name string, requests []request, limit int, length int64) {
	counter := rolling.NewCounts(length, 0)
	exact, accepted := rolling.NewLimit(length, 0, limit), rolling.NewLimit(length, 0, limit)
	seeds := [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	var logDrops, counterDrops, wronglyAllowed, wronglyDropped, fullest int
	for _, r := range requests {
		k := rolling.MakeKey(maphash.String(seeds[0], r.user), maphash.String(seeds[1], r.user))
		if exact.Wait(k, r.at, limit) == 0 {
			exact.Add(k, r.at)
		} else {
			logDrops++
		}
		fits := accepted.Wait(k, r.at, limit) == 0
		if counter.Wait(k, r.at, limit) != 0 {
			if counterDrops++; fits {
				wronglyDropped++
			}
			continue
		}
		if !fits {
			wronglyAllowed++
		}
		if fullest == 0 || accepted.Wait(k, r.at, fullest) != 0 {
			fullest++
		}
		counter.Add(k, r.at)
		accepted.Add(k, r.at)
	}
	share := func(n int) string { return fmt.Sprintf("%d (%.2f%%)", n, 100*float64(n)/float64(len(requests))) }
	fmt.Printf("| %s | %d | %d | %d | %s | %s | %d |\n",
		name, len(requests), logDrops, counterDrops, share(wronglyAllowed), share(wronglyDropped), fullest)
}

// generate makes 1,000 users who on average ask for just their limit, in bursts
// of 1 to burst requests that each last a sixtieth of the window.
func generate(burst, limit int, length time.Duration) (requests []request) {
	random := rand.New(rand.NewPCG(1, 1))
	pause := float64(length) * float64(burst+1) / 2 / float64(limit)
	for user := range 1000 {
		for at := int64(0); at < 100*int64(length); {
			at += int64(random.ExpFloat64() * pause)
			for size, i := 1+random.IntN(burst), 0; i < size; i++ {
				requests = append(requests, request{strconv.Itoa(user), at + int64(length)/60*int64(i)/int64(size)})
			}
		}
	}
	return requests
}

func read(path, user, at, layout string) (requests []request, err error) {
	var selectors [2]selector.Selector
	for i, text := range []string{user, at} {
		if selectors[i], err = selector.Parse(text); err != nil {
			return nil, err
		}
	}
	format, err := eventtime.ParseFormat(layout)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	var source io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if source, err = gzip.NewReader(file); err != nil {
			return nil, err
		}
	}
	fields, lines := selector.NewSet(selectors[:], nil, nil).NewReader(), bufio.NewScanner(source)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		fields.Reset(&record.Record{Value: lines.Bytes()})
		user, _ := fields.Field(0)
		if t, found, _ := fields.Time(1, format); found && user != nil {
			requests = append(requests, request{string(user), t})
		}
	}
	if len(requests) == 0 && lines.Err() == nil {
		return nil, fmt.Errorf("no line has both %s and %s", user, at)
	}
	return requests, lines.Err()
}

type limiter interface {
	Allow(id string, at time.Time) (window.Decision, error)
}

// measureMemory fills every key of the library's Limiter and Counter to the limit.
func measureMemory(limit, keys int) {
	perKey := func(l limiter, err error) uint64 {
		if err != nil {
			log.Fatal(err)
		}
		before := heap()
		for i := range limit * keys {
			_, _ = l.Allow(strconv.Itoa(i%keys), time.Unix(0, int64(i)))
		}
		defer runtime.KeepAlive(l)
		return (heap() - before) / uint64(keys)
	}
	fmt.Printf("| %d | %d | %d |\n", limit, perKey(window.NewLimiter(limit, time.Hour)), perKey(window.NewCounter(limit, time.Hour)))
}

func heap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
