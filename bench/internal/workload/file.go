package workload

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

// lines is a JSON Lines file in time order, ready to be repeated.
type lines []line

type line struct {
	text     []byte
	user, id string // without quotes
	time     int64
	holes    []hole // in the order in which they stand
}

// hole is the place of a value that each repetition rewrites.
type hole struct{ field, start, end int }

const (
	userField = iota
	idField
	timeField
)

// WithFile returns the workload with r's lines as its events. The three fields
// stand at the top level, and the time is RFC 3339 or Unix milliseconds.
func (w Workload) WithFile(r io.Reader, user, id, timeName string) (Workload, error) {
	w.Rules.User, w.Rules.ID, w.Rules.Time = user, id, timeName
	var all lines
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, 512<<10)
	for number := 1; scanner.Scan(); number++ {
		text := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\uFEFF")))
		if len(text) == 0 {
			continue
		}
		l, err := parseLine(bytes.Clone(text), [...]string{user, id, timeName})
		if err != nil {
			return w, fmt.Errorf("line %d: %w", number, err)
		}
		all = append(all, l)
	}
	if err := scanner.Err(); err != nil {
		return w, err
	}
	if len(all) == 0 {
		return w, errors.New("the file has no lines")
	}
	slices.SortStableFunc(all, func(a, b line) int { return cmp.Compare(a.time, b.time) })
	w.lines = &all
	return w, nil
}

func parseLine(text []byte, names [3]string) (line, error) {
	if !gjson.ValidBytes(text) {
		return line{}, errors.New("not JSON")
	}
	l := line{text: text}
	var values [3]gjson.Result
	for field, name := range names {
		value := gjson.GetBytes(text, gjson.Escape(name))
		if value.Type != gjson.String && value.Type != gjson.Number {
			return line{}, fmt.Errorf("%q is not a string or a number at the top level", name)
		}
		values[field] = value
		l.holes = append(l.holes, hole{field, value.Index, value.Index + len(value.Raw)})
	}
	slices.SortFunc(l.holes, func(a, b hole) int { return a.start - b.start })
	l.user, l.id, l.time = bare(values[userField]), bare(values[idField]), values[timeField].Int()
	if values[timeField].Type == gjson.String {
		t, err := time.Parse(time.RFC3339, values[timeField].Str)
		if err != nil {
			return line{}, err
		}
		l.time = t.UnixMilli()
	}
	return l, nil
}

// bare spells a value as the inside of a JSON string, the same way for equal values.
func bare(value gjson.Result) string {
	quoted := gjson.AppendJSONString(nil, value.String())
	return string(quoted[1 : len(quoted)-1])
}

// repeat plays the file again and again, each time after the last and with new users and IDs.
func (all lines) repeat(n int, end time.Time) iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		period := all[len(all)-1].time - all[0].time + 1
		copies := int64((n + len(all) - 1) / len(all))
		shift := end.UnixMilli() - copies*period - all[0].time
		var event Event
		for i := range n {
			l, repetition := &all[i%len(all)], int64(i/len(all))
			event.User = strconv.AppendInt(append(append(event.User[:0], l.user...), '-'), repetition, 10)
			event.ID = strconv.AppendInt(append(append(event.ID[:0], l.id...), '-'), repetition, 10)
			event.Time = l.time + shift + repetition*period
			event.Value = l.fill(event.Value[:0], &event)
			if !yield(&event) {
				return
			}
		}
	}
}

func (l *line) fill(dst []byte, event *Event) []byte {
	at := 0
	for _, h := range l.holes {
		dst = append(append(dst, l.text[at:h.start]...), '"')
		switch h.field {
		case userField:
			dst = append(dst, event.User...)
		case idField:
			dst = append(dst, event.ID...)
		default:
			dst = appendTime(dst, event.Time)
		}
		dst, at = append(dst, '"'), h.end
	}
	return append(dst, l.text[at:]...)
}
