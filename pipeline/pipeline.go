// Package pipeline judges records by stages in order: a batch of records goes
// in, and verdicts and changes of state come out. It knows nothing of Kafka.
//
// A Pipeline is the prepared configuration, shared by all goroutines. A
// Partition is the state of one ordered stream, and a Worker is one goroutine's
// scratch space. Any worker can judge for any partition, one at a time.
package pipeline

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dedupconsumer/dedupconsumer/internal/rolling"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

// Pipeline is a Config prepared for judging. It is immutable.
type Pipeline struct {
	config     Config
	selectors  *selector.Set
	user, time field
	stages     []stage
	// longWay is how far back a reading must be for the partition's clock to follow it.
	longWay int64
}

// field is a selector's place in the pipeline's set.
type field struct {
	index   int
	name    string
	missing error
}

func (f field) unreadable(cause error) error {
	return fmt.Errorf("%s cannot be read: %w", f.name, cause)
}

type stage struct {
	Stage
	id           uint64 // names the stage's state in a piece
	by           []field
	when, unless []condition
	detail       string
}

type condition struct {
	field
	values map[string]bool
}

// New checks a configuration and prepares it. The caller must not change its
// slices and maps afterwards.
func New(c Config) (*Pipeline, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	var selectors []selector.Selector
	use := func(role string, s selector.Selector) field {
		selectors = append(selectors, s)
		name := fmt.Sprintf("%s (%s)", s, role)
		return field{len(selectors) - 1, name, errors.New(name + " is missing")}
	}
	prepare := func(conditions []Condition) (prepared []condition) {
		for _, c := range conditions {
			values := map[string]bool{}
			for _, v := range c.Values {
				values[v] = true
			}
			prepared = append(prepared, condition{use("a condition", c.Field), values})
		}
		return prepared
	}

	p := &Pipeline{config: c, user: use("the user", c.User), time: use("the time", c.Time), longWay: math.MaxInt64}
	for _, s := range c.Stages {
		st := stage{Stage: s, id: identity(c, s), when: prepare(s.When), unless: prepare(s.Unless), detail: detailEnding(s)}
		for _, by := range s.By {
			st.by = append(st.by, use("part of the key of stage "+s.Name, by))
		}
		p.stages = append(p.stages, st)
		p.longWay = min(p.longWay, rolling.Span(int64(s.Window), int64(c.Grace)))
	}
	p.selectors = selector.NewSet(selectors, c.KeyFormat, c.ValueFormat)
	return p, nil
}

// Config returns the configuration that the pipeline was made from.
func (p *Pipeline) Config() Config { return p.config }

func (c Config) check() error {
	switch {
	case c.User.String() == "" || c.Time.String() == "":
		return errors.New("a pipeline needs selectors for the user and the time")
	case c.Grace < 0:
		return errors.New("grace must not be negative")
	case len(c.Stages) > MaxStages:
		return fmt.Errorf("%d stages are more than the %d allowed", len(c.Stages), MaxStages)
	}
	for i, s := range c.Stages {
		if slices.ContainsFunc(c.Stages[:i], func(other Stage) bool { return other.Name == s.Name }) {
			return fmt.Errorf("two stages are named %q", s.Name)
		}
		if err := s.check(); err != nil {
			return fmt.Errorf("stage %q: %w", s.Name, err)
		}
	}
	return nil
}

func (s Stage) check() error {
	switch {
	case s.Name == "":
		return errors.New("it needs a name")
	case s.Kind > CountUnique:
		return fmt.Errorf("there is no kind %d", s.Kind)
	case s.Window <= 0:
		return errors.New("the window must be positive")
	case s.Max < 0:
		return errors.New("max must not be negative")
	case s.Kind != RateLimit && (s.Counter || len(s.Overrides) > 0):
		return errors.New("only rate_limit takes overrides or an algorithm")
	case s.Kind != Dedup && s.Refresh:
		return errors.New("only dedup takes refresh")
	}
	for user, limit := range s.Overrides {
		if limit < Unlimited {
			return fmt.Errorf("the override for %q must not be negative", user)
		}
	}
	return nil
}

// identity hashes the settings that give a stage's stored keys and times their
// meaning. Changing how would make running groups forget their windows.
func identity(c Config, s Stage) uint64 {
	kind := s.Kind.String()
	if s.Counter {
		kind += " counter"
	}
	parts := []string{s.Name, kind, c.User.String(), c.Time.String()}
	for _, by := range s.By {
		parts = append(parts, by.String())
	}
	var text []byte
	for _, part := range parts {
		text = appendPart(text, []byte(part))
	}
	sum := sha256.Sum256(text)
	return binary.LittleEndian.Uint64(sum[:])
}

// appendPart puts the length first, so that parts never run together.
func appendPart(dst, part []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(part))), part...)
}

// limit returns the stage's max for this user, or Unlimited.
func (s *stage) limit(user []byte) int {
	if len(s.Overrides) > 0 {
		if limit, ok := s.Overrides[string(user)]; ok {
			return limit
		}
	}
	if s.Kind == Dedup {
		return 1
	}
	return s.Max
}
