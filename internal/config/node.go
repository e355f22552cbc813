package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the largest configuration, with room for half a million overrides.
const MaxFileSize = 16 << 20

// maxEntries bounds the work that aliases can multiply, and ends a merge that includes itself.
const (
	maxEntries    = 4 << 20
	maxMergeDepth = 16
)

// parser keeps the first mistake. After one, reading goes on with zero values,
// which spares every caller a check.
type parser struct {
	file    string
	flags   map[*yaml.Node]string // the nodes that came from flags
	entries int
	err     error
}

// node is one place in the configuration, whether or not anything is written there.
type node struct {
	p    *parser
	yaml *yaml.Node // nil if absent
	path string
	line int // of the nearest parent, if absent
}

// document returns the top level, which for an empty file is an empty mapping.
func (p *parser) document(source []byte) node {
	root := node{p: p, yaml: &yaml.Node{Kind: yaml.MappingNode}}
	if len(source) > MaxFileSize {
		root.fail("the file is larger than %d MiB; is it a configuration?", MaxFileSize>>20)
		return root
	}
	text := transform.NewReader(bytes.NewReader(source), unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	for decoder, seen := yaml.NewDecoder(text), false; ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			root.failSyntax(err, source)
			return root
		case isNull(doc.Content[0]):
		case seen:
			root.child("", doc.Content[0]).fail("a second YAML document starts here; remove the --- above it")
			return root
		default:
			root.yaml, seen = doc.Content[0], true
		}
	}
}

var (
	syntaxError  = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	bareVariable = regexp.MustCompile(`[\[{][^"'\n]*\$\{`)
)

func (n node) failSyntax(err error, source []byte) {
	message := err.Error()
	if match := syntaxError.FindStringSubmatch(message); match != nil {
		n.line, _ = strconv.Atoi(match[1]) // 0 if the library names no line
		message = match[2]
	}
	n.line = max(n.line, 1) // the library names every line but the first
	switch {
	case strings.HasPrefix(message, "control characters"):
		n.line, message = 0, message+"; save the file as UTF-8 text"
	case strings.HasPrefix(message, "unknown anchor"):
		// The library quotes the name, which may be a password that starts with *.
		n.line, message = 0, "a value starts with * but names no anchor; put it in quotes"
	case strings.Contains(message, "escape") || strings.Contains(message, "hexdecimal"):
		message += "; put text with a backslash in single quotes"
	case strings.Contains(message, "expected ','") && bareVariable.Match(source):
		message += `; inside [] or {}, write "${NAME}" in quotes`
	case strings.Contains(message, "expected ','"):
		message += `; inside [] or {}, a selector with brackets needs quotes: ['value.items[0]']`
	case bytes.Contains(source, []byte("\u00a0")):
		message += "; the file has non-breaking spaces, as text copied from a page may; retype them"
	case bytes.Contains(source, []byte("```")):
		message += "; remove the ``` lines"
	case bytes.Contains(source, []byte("\n\t")):
		message += "; indent with spaces, not tabs"
	default:
		message += "; check the indentation and quotes here and just below"
	}
	n.fail("not valid YAML: %s", message)
}

// fail records a mistake at this node, unless an earlier one is known.
func (n node) fail(format string, args ...any) {
	if n.p.err != nil {
		return
	}
	e := &Error{Where: n.p.file, Message: fmt.Sprintf(format, args...)}
	if flag, ok := n.p.flags[n.yaml]; ok {
		e.Where = flag
		n.p.err = e
		return
	}
	if n.line > 0 {
		e.Where += ":" + strconv.Itoa(n.line)
	}
	if n.path != "" {
		e.Message = n.path + ": " + e.Message
	}
	n.p.err = e
}

func (n node) present() bool { return n.yaml != nil }

func (n node) is(kind yaml.Kind) bool { return n.present() && n.yaml.Kind == kind }

// require fails if nothing is written here.
func (n node) require(fix string) node {
	if !n.present() {
		n.fail("missing; %s", fix)
	}
	return n
}

func (n node) child(path string, y *yaml.Node) node {
	child := node{p: n.p, yaml: y, path: path, line: n.line}
	if y != nil && y.Line > 0 {
		child.line = y.Line
	}
	if child.is(yaml.AliasNode) {
		child.yaml = y.Alias
	}
	return child
}

func isNull(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.ShortTag() == "!!null" }

// entry is one key of a mapping, as written, and its value.
type entry struct {
	name       string
	key, value node
}

// entries returns a mapping's entries in order, those merged with << last.
func (n node) entries() []entry { return n.mergedEntries(0) }

func (n node) mergedEntries(depth int) []entry {
	if !n.present() || isNull(n.yaml) || n.p.err != nil {
		return nil
	}
	if !n.is(yaml.MappingNode) {
		n.fail("expected keys with values, each written as `key: value`")
		return nil
	}
	if n.p.entries += len(n.yaml.Content); n.p.entries > maxEntries || depth > maxMergeDepth {
		n.fail("aliases repeat too much, or a merge includes itself")
		return nil
	}
	var own, merged []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(n.yaml.Content, 2) {
		key, value := n.child(n.path, pair[0]), n.child(n.path, pair[1])
		name := key.yaml.Value
		switch first, twice := lines[name]; {
		case key.yaml.ShortTag() == "!!merge":
			for _, source := range value.list() {
				merged = append(merged, source.mergedEntries(depth+1)...)
			}
		case !key.is(yaml.ScalarNode):
			key.fail("a key must be plain text; put it in quotes")
		case twice:
			key.fail("%s is already set on line %d; keep one", quote(name), first)
		default:
			key.checkEncoding()
			lines[name] = key.line
			own = append(own, entry{name, key, value})
		}
	}
	for _, e := range merged {
		if _, set := lines[e.name]; !set {
			lines[e.name] = e.key.line
			own = append(own, e)
		}
	}
	return own
}

// checkEncoding refuses text that decoding had to repair, since it would match nothing.
func (n node) checkEncoding() {
	if strings.ContainsRune(n.yaml.Value, utf8.RuneError) {
		n.fail("this text is not UTF-8; save the file as UTF-8")
	}
}

// list returns a sequence's items. Anything else counts as a list of one.
func (n node) list() []node {
	if !n.present() {
		return nil
	}
	if !n.is(yaml.SequenceNode) {
		return []node{n}
	}
	items := make([]node, len(n.yaml.Content))
	for i, item := range n.yaml.Content {
		items[i] = n.child(n.path, item)
	}
	return items
}

// section is a mapping whose keys have been checked against the schema.
type section struct {
	node
	values map[string]node
}

func (n node) section(kind string) section {
	s := section{n, map[string]node{}}
	for _, e := range n.entries() {
		if !slices.Contains(schema[kind], e.name) {
			e.key.fail("%s", unknownKey(kind, e.name))
		}
		e.value.line = e.key.line // a nested section starts a line below its key
		s.values[e.name] = e.value
	}
	return s
}

func (s section) get(key string) node {
	n, ok := s.values[key]
	if !ok {
		n = s.child("", nil)
	}
	n.path = strings.TrimPrefix(s.path+"."+key, ".")
	return n
}
