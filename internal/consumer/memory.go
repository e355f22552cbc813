package consumer

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
)

var errFull = errors.New("max_memory is reached")

// memoryUsed adds up the windows of the partitions that count.
func (s *session) memoryUsed(counts func(*partition) bool) (bytes int64) {
	for _, p := range s.held {
		if counts(p) {
			bytes += p.bytes.Load()
		}
	}
	return bytes
}

func every(*partition) bool { return true }

func active(p *partition) bool { return p.phase != Restoring && p.phase != Full }

// keepWithinMemory applies on_full to the partitions that are being served.
func (s *session) keepWithinMemory() {
	limit := s.cfg.MaxMemory
	for used := s.memoryUsed(active); used > limit; used = s.memoryUsed(active) {
		if s.cfg.Shrink {
			s.shrink(used)
			return
		}
		// A paused partition's clock stands still, so it would never make room by
		// itself. Setting the largest aside lets the others go on.
		var largest *partition
		for _, p := range s.held {
			if active(p) && (largest == nil || p.bytes.Load() > largest.bytes.Load()) {
				largest = p
			}
		}
		largest.needs = largest.bytes.Load()
		s.evict(largest)
	}
}

// shrink cuts every partition by the same share, to a little under the limit so
// that the next records do not bring it back here at once.
func (s *session) shrink(used int64) {
	s.warnShrinking.Do(func() {
		s.log.Warn("max_memory is reached, so the oldest records are forgotten early; the stage metrics give the real windows",
			"max_memory", humanize.IBytes(uint64(s.cfg.MaxMemory)))
	})
	share := 0.95 * float64(s.cfg.MaxMemory) / float64(used)
	for _, p := range s.held {
		if active(p) && p.state.Windows != nil {
			p.state.Windows.Shrink(int64(share * float64(p.bytes.Load())))
			p.measure()
		}
	}
}

// fitRestore applies on_full to a restore that is partly done, on its goroutine.
func (s *session) fitRestore(p *partition, done float64) error {
	s.restoreFit.Lock() // one gives way, not all at once
	defer s.restoreFit.Unlock()
	own := p.measure()
	over := s.memoryUsed(every) - s.cfg.MaxMemory
	switch {
	case over <= 0 || p.state.Windows == nil:
	case s.cfg.Shrink:
		p.state.Windows.Shrink(max(own-over, s.cfg.MaxMemory/int64(len(s.held))))
		p.measure()
	default:
		p.needs = int64(float64(own) / max(done, 0.01))
		p.discard()
		return errFull
	}
	return nil
}

// evict pauses a partition that does not fit. It stays assigned: leaving would
// pass the load to the other members and fill them too.
func (s *session) evict(p *partition) {
	others := s.memoryUsed(func(other *partition) bool { return other != p && other.phase != Full })
	s.pause(p, Full, fmt.Sprintf("its windows need at least %s beside the %s of other partitions, and max_memory is %s: "+
		"raise it, add instances, shorten a window or set on_full: shrink",
		humanize.IBytes(uint64(p.needs)), humanize.IBytes(uint64(others)), humanize.IBytes(uint64(s.cfg.MaxMemory))))
}

// resumeIfRoom frees an evicted partition's memory once its state is safe in
// the log, and restores it when it would fit with room to grow.
func (s *session) resumeIfRoom(p *partition) {
	if p.changed || p.committing {
		return
	}
	if p.state != nil {
		p.discard()
		go debug.FreeOSMemory()
	}
	restoring := func(other *partition) bool { return other.phase == Restoring }
	if s.memoryUsed(every)+p.needs+p.needs/4 > s.cfg.MaxMemory || slices.ContainsFunc(s.held, restoring) {
		return
	}
	p.phase = Restoring
	s.helpers.Go(func() {
		offsets, err := s.client.StableOffsets(s.ctx, s.cfg.Group, []kafka.Partition{p.id})
		if err == nil {
			err = s.restore(p, s.newTakeover(offsets))
		}
		s.restored <- restored{p, err}
	})
}
