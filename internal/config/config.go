// Package config turns a YAML file and command-line flags into checked
// settings. Every mistake is reported with its line or flag and the fix.
//
// The file is walked as a tree of nodes rather than decoded into structs, so
// that each value keeps its line and its spelling: user 007 is not user 7.
package config

import (
	"fmt"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/security"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// Config is every setting, with the defaults filled in.
type Config struct {
	Group      string
	InstanceID string // for static group membership; may be empty
	Kafka      Kafka
	Topics     Topics

	HTTP       string // the address to serve on; empty for none
	HTTPChosen bool   // the address was set, and is not just the default
	ShowUsers  bool   // show user IDs on the status page even off loopback

	StartLatest bool // a new group skips what the input already holds
	SampleKeys  bool // a new group first checks that each key lies in one partition

	MaxMemory int64 // bytes, for windows
	Shrink    bool  // at MaxMemory, forget early instead of pausing

	Rules pipeline.Config
}

// Kafka says how to reach the brokers and how to talk to them.
type Kafka struct {
	Brokers     []string
	TLS         security.TLS
	SASL        security.SASL
	Compression string // none, gzip, snappy, lz4 or zstd; empty follows the input

	SessionTimeout     time.Duration
	TransactionTimeout time.Duration
	ConnectTimeout     time.Duration // how long the start waits for a broker
	CommitInterval     time.Duration // the least time between commits
}

// Topics names where records come from and go.
type Topics struct {
	Input, Accepted, Rejected string
	RekeyPartitions           int // 0 follows the input
}

// Use is what the configuration is read for, which decides what it must hold.
type Use int

// The uses.
const (
	ForRun    Use = iota // needs brokers and an input topic
	ForFilter            // needs only event and stages
)

// Error is a wrong setting or wrong usage, as opposed to a failure at work.
type Error struct {
	Where   string // "file:line" or a flag; may be empty
	Message string
}

// Errorf returns an *Error that points at no line.
func Errorf(format string, args ...any) error {
	return &Error{Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Where == "" {
		return e.Message
	}
	return e.Where + ": " + e.Message
}

// Parse reads a configuration. The name is the file's, for messages, and flags
// take precedence over the file. Any error is an *Error.
func Parse(name string, yaml []byte, use Use, flags ...Flag) (*Config, error) {
	p := &parser{file: name}
	root := p.document(yaml)
	if p.err == nil {
		p.applyFlags(root, flags)
	}
	top := root.section("")

	c := &Config{
		InstanceID:  top.get("instance_id").kafkaName(maxKafkaName),
		Kafka:       parseKafka(top.get("kafka"), use),
		HTTP:        parseHTTP(top.get("http")),
		HTTPChosen:  top.get("http").present(),
		ShowUsers:   top.get("show_users").boolean(),
		StartLatest: top.get("start").choice("earliest", "latest") == "latest",
		MaxMemory:   parseMaxMemory(top.get("max_memory")),
		Shrink:      top.get("on_full").choice("pause", "shrink") == "shrink",
	}
	c.Group, c.Topics = parseNames(top, use)
	c.Rules, c.SampleKeys = parseRules(top, use)
	if p.err != nil {
		return nil, p.err
	}
	return c, nil
}
