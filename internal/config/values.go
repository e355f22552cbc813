package config

import (
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

const (
	day         = 24 * time.Hour
	maxDuration = 3650 * day
)

func quote(text string) string { return selector.Quote([]byte(text)) }

// written quotes the value as the file has it, so that a message never shows
// what an environment variable holds.
func (n node) written() string { return quote(n.yaml.Value) }

// failWith reports another package's complaint about the value, which may quote it.
func (n node) failWith(err error, expected string) {
	if reference.MatchString(n.yaml.Value) {
		n.fail("%s is not %s", n.written(), expected)
		return
	}
	n.fail("%v", err)
}

// reference matches $${, ${NAME}, ${NAME:-default}, and any other ${ as a mistake.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(:-[^}]*)?\})?`)

// text returns a single value as written, with environment variables filled
// in. It is empty only if the node is absent or the value is.
func (n node) text() string {
	switch {
	case !n.present():
		return ""
	case !n.is(yaml.ScalarNode):
		n.fail("expected a single value, not a list or keys; put it in quotes if it starts with [ or {")
		return ""
	case isNull(n.yaml):
		n.fail(`has no value; give it one or remove it (the text null is written "null")`)
		return ""
	case !strings.HasPrefix(n.yaml.ShortTag(), "!!"):
		n.fail("YAML reads a leading ! as a tag; put the value in quotes")
		return ""
	}
	if _, fromFlag := n.p.flags[n.yaml]; fromFlag {
		return n.yaml.Value // the shell has had its turn
	}
	n.checkEncoding()
	return reference.ReplaceAllStringFunc(n.yaml.Value, n.variable)
}

func (n node) variable(written string) string {
	if written == "$${" {
		return "${"
	}
	match := reference.FindStringSubmatch(written)
	name, fallback := match[1], match[2]
	value, set := os.LookupEnv(name)
	switch {
	case name == "":
		n.fail("write a variable as ${NAME} or ${NAME:-default}, and a literal ${ as $${")
	case value == "" && fallback != "":
		return strings.TrimPrefix(fallback, ":-")
	case !set:
		n.fail("the environment variable %s is not set; set it, or write ${%[1]s:-default}", name)
	}
	return value
}

func (n node) texts() []string {
	var texts []string
	for _, item := range n.list() {
		texts = append(texts, item.text())
	}
	return texts
}

// choice returns one of the words, or "" if the node is absent.
func (n node) choice(words ...string) string {
	text := strings.ToLower(n.text())
	if !n.present() || slices.Contains(words, text) {
		return text
	}
	n.fail("%s is not one of %s", n.written(), strings.Join(words, ", "))
	return ""
}

func (n node) boolean() bool {
	switch strings.ToLower(n.text()) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	if n.present() {
		n.fail("%s is neither true nor false", n.written())
	}
	return false
}

// integer returns a decimal number of at least least, or 0 if the node is absent.
func (n node) integer(least int) int {
	if !n.present() {
		return 0
	}
	value, err := strconv.ParseInt(strings.ReplaceAll(n.text(), "_", ""), 10, 32)
	if err != nil || int(value) < least {
		n.fail("%s is not a whole number from %d to %d", n.written(), least, math.MaxInt32)
	}
	return int(value)
}

var leadingDays = regexp.MustCompile(`^([\d.]+)d(\d.*)?$`)

// duration returns a duration of at least least, or fallback if the node is absent.
func (n node) duration(fallback, least time.Duration) time.Duration {
	if !n.present() {
		return fallback
	}
	value, err := ParseDuration(n.text())
	if err != nil {
		n.fail("%s is %v", n.written(), err)
	} else if value < least {
		n.fail("%s is too short; the least is %v", n.written(), least)
	}
	return value
}

// ParseDuration reads one of Go's durations, which may begin with days: 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	days, rest := "0", text
	if match := leadingDays.FindStringSubmatch(rest); match != nil {
		days, rest = match[1], "0s"+match[2]
	}
	hourPerDay, daysErr := time.ParseDuration(days + "h")
	value, err := time.ParseDuration(rest)
	switch {
	case daysErr != nil || err != nil:
		return 0, errors.New("not a duration; write a number and a unit, such as 500ms, 30s, 10m, 1h30m or 7d")
	case hourPerDay > maxDuration/24 || value > maxDuration-24*hourPerDay:
		return 0, fmt.Errorf("too long; the most is %dd", maxDuration/day)
	}
	return value + 24*hourPerDay, nil
}

// size returns a number of bytes.
func (n node) size() int64 {
	text := n.text()
	value, err := humanize.ParseBytes(text)
	_, notBare := strconv.Atoi(text)
	// The library drops commas, so it would read 1,5GB as 15GB. And a small
	// bare number was meant as megabytes or gigabytes.
	if err != nil || value == 0 || value > math.MaxInt64 || strings.Contains(text, ",") || notBare == nil && value < 1<<20 {
		n.fail("%s is not a size; write a number and a unit, such as 512MiB or 1.5GiB", n.written())
	}
	return int64(value)
}

// selector returns the selector written here, or else fallback.
func (n node) selector(fallback string) selector.Selector {
	text := fallback
	if n.present() {
		text = n.text()
	}
	s, err := selector.Parse(text)
	if err != nil && n.present() {
		n.failWith(err, "a selector, such as key, header.NAME or value.userId")
	}
	return s
}
