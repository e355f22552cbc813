// Package selector picks fields out of records.
//
// A Selector names a field. A Set merges the paths of many selectors into one
// tree of Nodes for the key and one for the value, and a Reader walks each
// payload at most once, validating it and picking every path as it passes.
// JSON is built in; other encodings plug in as a Format.
package selector

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxSteps bounds a path, and with it the recursion of every decoder.
const maxSteps = 64

type source uint8

const (
	fromKey source = iota
	fromValue
	fromTimestamp
	fromHeader
)

var sourceNames = [...]string{"key", "value", "timestamp", "header"}

// A step is a field's name or, if index is not negative, an array's item.
type step struct {
	name  string
	index int
}

type alternative struct {
	source source
	header string
	path   []step
}

// Selector names a field of a record, or several of which the first that is
// present counts. The zero value selects nothing.
type Selector struct {
	alternatives []alternative
}

// Parse reads a selector such as `value.userId or header.user`.
func Parse(text string) (Selector, error) {
	var s Selector
	for rest := strings.TrimSpace(text); ; {
		alt, after, err := parseAlternative(rest)
		if err != nil {
			return Selector{}, fmt.Errorf("selector %s: %w", Quote([]byte(text)), err)
		}
		s.alternatives = append(s.alternatives, alt)
		if after == "" {
			return s, nil
		}
		if words := strings.Fields(after); words[0] != "or" || strings.HasPrefix(after, "or") {
			return Selector{}, fmt.Errorf(`selector %s: unexpected %s; join alternatives with " or ", and write an unusual name as ["a b"]`,
				Quote([]byte(text)), Quote([]byte(words[0])))
		}
		rest = strings.TrimSpace(strings.TrimSpace(after)[len("or"):])
	}
}

// Alternatives returns each side of every `or` as a selector of its own.
func (s Selector) Alternatives() []Selector {
	parts := make([]Selector, len(s.alternatives))
	for i := range parts {
		parts[i].alternatives = s.alternatives[i : i+1]
	}
	return parts
}

func parseAlternative(text string) (alt alternative, rest string, err error) {
	word, rest := cutName(text, false)
	at := slices.Index(sourceNames[:], word)
	if at < 0 {
		hint := ""
		// JSONPath and jq begin a path with "$." and ".".
		if path, _ := cutName(strings.TrimLeft(text, "$."), true); path != "" && word != "headers" {
			hint = fmt.Sprintf(" (for a field of the payload, write %s)", Quote([]byte("value."+path)))
		}
		return alt, "", errors.New("expected key, value, timestamp or header.NAME" + hint)
	}
	alt.source = source(at)
	for strings.HasPrefix(rest, ".") || strings.HasPrefix(rest, "[") {
		next := step{index: -1}
		if rest[0] == '[' {
			if next, rest, err = cutBracket(rest[1:]); err != nil {
				return alt, "", err
			}
		} else if next.name, rest = cutName(rest[1:], alt.source == fromHeader); next.name == "" {
			return alt, "", errors.New("a name must follow each dot")
		}
		alt.path = append(alt.path, next)
	}
	switch {
	case len(alt.path) > maxSteps:
		err = fmt.Errorf("a path has at most %d steps", maxSteps)
	case alt.source == fromTimestamp && len(alt.path) > 0:
		err = errors.New("timestamp has no fields")
	case alt.source == fromHeader && (len(alt.path) != 1 || alt.path[0].index >= 0):
		err = errors.New("a header is written header.NAME")
	case alt.source == fromHeader:
		alt.header, alt.path = alt.path[0].name, nil
	}
	return alt, rest, err
}

// cutName splits off a name that needs no quotes. A header's may hold dots,
// since headers do not nest.
func cutName(text string, dots bool) (name, rest string) {
	end := strings.IndexFunc(text, func(r rune) bool {
		return r == '.' && !dots || unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune(`[]"',`, r)
	})
	if end < 0 {
		return text, ""
	}
	return text[:end], text[end:]
}

// cutBracket reads what follows an opening bracket.
func cutBracket(text string) (s step, rest string, err error) {
	s.index = -1
	closed := false
	switch {
	case strings.HasPrefix(text, `'`):
		s.name, rest, closed = strings.Cut(text[1:], `']`)
	case strings.HasPrefix(text, `"`):
		if end := stringEnd([]byte(text), 1); end > 0 {
			s.name = string(appendUnescaped(nil, []byte(text[1:end-1])))
			rest, closed = strings.CutPrefix(text[end:], "]")
		}
	default:
		var digits string
		digits, rest, closed = strings.Cut(text, "]")
		index, err := strconv.ParseUint(digits, 10, 31)
		s.index, closed = int(index), closed && err == nil
	}
	if !closed {
		return s, "", errors.New(`brackets hold a position counted from zero, as in [0], or a quoted name, as in ["a.b"]`)
	}
	return s, rest, nil
}

// String returns the canonical spelling. It is part of a stage's stored
// identity, so changing it would make running groups forget their windows.
func (s Selector) String() string {
	var out []byte
	for i, alt := range s.alternatives {
		if i > 0 {
			out = append(out, " or "...)
		}
		out = append(out, sourceNames[alt.source]...)
		if alt.source == fromHeader {
			out = appendName(out, alt.header, true)
		}
		for _, next := range alt.path {
			if next.index >= 0 {
				out = fmt.Appendf(out, "[%d]", next.index)
			} else {
				out = appendName(out, next.name, false)
			}
		}
	}
	return string(out)
}

func appendName(out []byte, name string, dots bool) []byte {
	if _, rest := cutName(name, dots); name != "" && rest == "" {
		return append(append(out, '.'), name...)
	}
	out = append(out, `["`...)
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c < ' ' || c == 0x7f:
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, c)
		}
	}
	return append(out, `"]`...)
}

// IsKey reports whether the selector is exactly `key`.
func (s Selector) IsKey() bool {
	return len(s.alternatives) == 1 && s.alternatives[0].source == fromKey && len(s.alternatives[0].path) == 0
}

// NeedsEnvelope reports whether some alternative reads the key, the timestamp
// or a header.
func (s Selector) NeedsEnvelope() bool {
	return slices.ContainsFunc(s.alternatives, func(a alternative) bool { return a.source != fromValue })
}

// NeedsValue reports whether every alternative reads the value, so that a
// tombstone cannot have the field.
func (s Selector) NeedsValue() bool { return len(s.alternatives) > 0 && !s.NeedsEnvelope() }

// Quote makes text from outside fit for a message: escaped, and cut short.
func Quote(text []byte) string {
	const limit = 64
	if len(text) > limit {
		return strconv.Quote(string(text[:limit])) + "..."
	}
	return strconv.Quote(string(text))
}
