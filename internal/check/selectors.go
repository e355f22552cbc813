package check

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/display"
	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
	"github.com/dedupconsumer/dedupconsumer/internal/spelling"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

const (
	// An event's time that is this far from its Kafka timestamp is probably another field.
	farOff = 30 * 24 * time.Hour

	// Names for suggestions come from so many records, and are at most so many.
	namedRecords = 200
	mostNames    = 2000
)

// probe is one use of a selector, and what it found.
type probe struct {
	use      string
	selector selector.Selector
	field    int      // its place in the reader's set
	wanted   []string // the values that a `when` lists
	parts    []*probe // its alternatives, if it has several

	found, unreadable int64
	matched           bool // one of wanted was seen
	example           string
	problem           error // with the first record where the field was unreadable
}

// survey tries each selector on the records of a sample.
type survey struct {
	config     pipeline.Config
	probes     []*probe
	user, time *probe
	reader     *selector.Reader

	records, farOff int64
	names           map[string]bool // selectors that would find something
}

func newSurvey(config pipeline.Config) *survey {
	s := &survey{config: config, names: map[string]bool{}}
	var fields []selector.Selector
	place := func(use string, field selector.Selector) *probe {
		fields = append(fields, field)
		return &probe{use: use, selector: field, field: len(fields) - 1}
	}
	add := func(use string, field selector.Selector) *probe {
		p := place(use, field)
		if parts := field.Alternatives(); len(parts) > 1 {
			for _, part := range parts {
				p.parts = append(p.parts, place(use, part))
			}
		}
		s.probes = append(s.probes, p)
		return p
	}
	s.user, s.time = add("event.user", config.User), add("event.time", config.Time)
	for _, stage := range config.Stages {
		for _, by := range stage.By {
			add(stage.Name+": by", by)
		}
		for _, when := range stage.When {
			add(stage.Name+": when", when.Field).wanted = when.Values
		}
		for _, unless := range stage.Unless {
			add(stage.Name+": unless", unless.Field)
		}
	}
	s.reader = selector.NewSet(fields, config.KeyFormat, config.ValueFormat).NewReader()
	return s
}

// add fails only if the schema registry does.
func (s *survey) add(r *record.Record) error {
	if s.records++; s.records <= namedRecords {
		s.learnNames(r)
	}
	s.reader.Reset(r)
	for _, whole := range s.probes {
		err := s.try(whole, whole == s.time, r)
		for _, part := range whole.parts {
			err = cmp.Or(err, s.try(part, whole == s.time, r))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) try(p *probe, isTime bool, r *record.Record) (err error) {
	var example func() string
	var found bool
	if isTime {
		var nanos int64
		nanos, found, err = s.reader.Time(p.field, s.config.TimeFormat)
		at := time.Unix(0, nanos)
		example = func() string { return display.Time(at) }
		if p == s.time && found && err == nil && r.Timestamp > 0 && at.Sub(time.UnixMilli(r.Timestamp)).Abs() > farOff {
			s.farOff++
		}
	} else {
		var text []byte
		text, err = s.reader.Field(p.field)
		found, example = text != nil, func() string { return selector.Quote(text) }
		p.matched = p.matched || found && slices.Contains(p.wanted, string(text))
	}
	switch {
	case errors.Is(err, selector.ErrUnavailable):
		return err
	case err != nil:
		p.unreadable++
		p.problem = cmp.Or(p.problem, err)
	case found:
		if p.found++; p.found == 1 {
			p.example = example()
		}
	}
	return nil
}

// learnNames notes a record's headers, and its fields if it is JSON.
func (s *survey) learnNames(r *record.Record) {
	var learn func(path string, value any)
	learn = func(path string, value any) {
		field, err := selector.Parse(path)
		if err != nil || value == nil || len(s.names) >= mostNames {
			return
		}
		s.names[field.String()] = true
		object, _ := value.(map[string]any)
		for name, inner := range object {
			learn(path+"["+strconv.Quote(name)+"]", inner)
		}
	}
	for name := range r.Headers.All() {
		learn("header["+strconv.Quote(string(name))+"]", true)
	}
	for source, payload := range map[string][]byte{"key": r.Key, "value": r.Value} {
		var object map[string]any
		if json.Unmarshal(payload, &object) == nil {
			learn(source, object)
		}
	}
}

// whyNothing speaks for the bulk of the records: a few are malformed in any real topic.
func (s *survey) whyNothing(p *probe) string {
	if p.unreadable > s.records/2 {
		return "finds nothing: " + display.Text(p.problem.Error())
	}
	names := slices.Sorted(maps.Keys(s.names))
	for _, part := range p.selector.Alternatives() {
		if near := spelling.Nearest(part.String(), names); near != "" && near != part.String() {
			return fmt.Sprintf("finds nothing: did you mean %s?", display.Text(near))
		}
	}
	return "finds nothing"
}

func (c *checker) reportSelectors(s *survey) {
	for _, p := range s.probes {
		if p.found == 0 {
			c.add(failure, p.use, p.selector.String(), s.whyNothing(p))
			continue
		}
		c.add(fine, p.use, p.selector.String(), fmt.Sprintf("found in %d, such as %s", p.found, p.example))
		// The others hide a mistyped alternative, and every record stays valid.
		for _, part := range p.parts {
			if part.found == 0 {
				c.add(warning, p.use, part.selector.String(), "this alternative "+s.whyNothing(part))
			}
		}
		if len(p.wanted) > 0 && !p.matched {
			c.add(warning, p.use, p.selector.String(), "never has a listed value, so the stage applies to none of the sample")
		}
		if p == s.time && s.farOff > p.found/2 {
			c.add(warning, p.use, p.selector.String(),
				fmt.Sprintf("is mostly over %s from the Kafka timestamp: unless this is a backfill, the field or its unit is wrong", eventtime.FormatDuration(farOff)))
		}
	}
	c.section("Selectors, on " + display.Plural(s.records, "recent record"))
}
