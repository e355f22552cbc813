package sink

import (
	"io"
	"math/bits"
	"strings"

	"github.com/go-faster/jx"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// Line is one record as its file has it.
type Line struct {
	Text   []byte // without the line ending
	Number int64  // counted from 1
	Fault  string // why the line could not be read as a record, if it could not
}

// AppendDetail explains the line's verdict.
func (l *Line) AppendDetail(dst []byte, p *pipeline.Pipeline, v *pipeline.Verdict) []byte {
	if l.Fault != "" {
		return append(dst, l.Fault...)
	}
	return p.AppendDetail(dst, v)
}

// LineWriters says where Lines writes. A nil writer is left out.
type LineWriters struct {
	Accepted, Rejected io.Writer // the lines themselves
	Verdicts           io.Writer // a JSON object for each line
}

// Lines writes verdicts as JSON Lines. It holds nothing back between calls.
type Lines struct {
	to       LineWriters
	pipeline *pipeline.Pipeline
	stages   []pipeline.Stage
	out      jx.Writer
	detail   []byte
}

// NewLines returns a sink for the verdicts of p.
func NewLines(p *pipeline.Pipeline, to LineWriters) *Lines {
	return &Lines{to: to, pipeline: p, stages: p.Config().Stages}
}

// Write writes lines by their verdicts. If file is not empty, each verdict names it.
func (s *Lines) Write(file string, lines []Line, verdicts []pipeline.Verdict) error {
	if err := s.copyLines(s.to.Rejected, false, lines, verdicts); err != nil {
		return err
	}
	if err := s.copyLines(s.to.Accepted, true, lines, verdicts); err != nil {
		return err
	}
	if s.to.Verdicts == nil {
		return nil
	}
	file = strings.ToValidUTF8(file, "\uFFFD")
	for i := range verdicts {
		s.appendVerdict(file, &lines[i], &verdicts[i])
	}
	return s.flush(s.to.Verdicts)
}

func (s *Lines) copyLines(to io.Writer, accepted bool, lines []Line, verdicts []pipeline.Verdict) error {
	if to == nil {
		return nil
	}
	out := s.out.Buf
	for i := range verdicts {
		if (verdicts[i].Reason == pipeline.Accepted) == accepted {
			out = append(append(out, lines[i].Text...), '\n')
		}
	}
	s.out.Buf = out
	return s.flush(to)
}

func (s *Lines) flush(to io.Writer) error {
	if len(s.out.Buf) == 0 {
		return nil
	}
	_, err := to.Write(s.out.Buf)
	s.out.Reset()
	return err
}

func (s *Lines) appendVerdict(file string, line *Line, v *pipeline.Verdict) {
	out := &s.out
	out.RawStr("{")
	if file != "" {
		out.RawStr(`"file":`)
		out.Str(file)
		out.RawStr(",")
	}
	out.RawStr(`"line":`)
	out.Int64(line.Number)
	out.RawStr(`,"verdict":`)
	out.Str(v.Reason.String())
	if v.Stage >= 0 {
		out.RawStr(`,"stage":`)
		out.Str(s.stages[v.Stage].Name)
	}
	if v.Invalid && v.Reason == pipeline.Accepted {
		out.RawStr(`,"invalid":true`)
	}
	if v.Invalid || v.Reason != pipeline.Accepted {
		s.detail = line.AppendDetail(s.detail[:0], s.pipeline, v)
		out.RawStr(`,"detail":`)
		out.ByteStr(s.detail)
	}
	if v.Reason == pipeline.RateLimited && v.RetryAfter >= 0 {
		out.RawStr(`,"retry_after_ms":`)
		out.Int64(eventtime.CeilMillis(v.RetryAfter))
	}
	if v.Shadow != 0 {
		opening := `,"shadow":[`
		for rest := v.Shadow; rest != 0; rest &= rest - 1 {
			out.RawStr(opening)
			out.Str(s.stages[bits.TrailingZeros64(rest)].Name)
			opening = ","
		}
		out.RawStr("]")
	}
	out.RawStr("}\n")
}
