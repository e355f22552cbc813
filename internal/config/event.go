package config

import (
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/format"
	"github.com/dedupconsumer/dedupconsumer/internal/security"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// defaultGrace is how long a Kafka producer retries.
const defaultGrace = 2 * time.Minute

func parseRules(top section, use Use) (rules pipeline.Config, sampleKeys bool) {
	event, grace := top.get("event").section("event"), top.get("grace")
	registry := parseRegistry(top.get("registry"))
	rules = pipeline.Config{
		User:            event.get("user").selector("key"),
		Time:            event.get("time").selector("timestamp"),
		TimeFormat:      parseTimeFormat(event.get("time_format")),
		KeyFormat:       parseFormat(event.get("key_format"), registry),
		ValueFormat:     parseFormat(event.get("format"), registry),
		AcceptInvalid:   event.get("on_invalid").choice("reject", "accept") == "accept",
		JudgeTombstones: event.get("tombstones").choice("accept", "judge") == "judge",
		Grace:           grace.duration(defaultGrace, 0),
		KeepAll:         use == ForFilter && !grace.present(),
		Stages:          parseStages(top.get("stages")),
	}
	partitioned := event.get("partitioned_by_user")
	sampleKeys = use == ForRun && !partitioned.present() && rules.User.IsKey()
	rules.Rekeyed = !partitioned.boolean() && !sampleKeys && use == ForRun
	return rules, sampleKeys
}

func parseTimeFormat(n node) eventtime.Format {
	f, err := eventtime.ParseFormat(n.text())
	if err != nil {
		n.failWith(err, "unix, unix_ms, unix_us, unix_ns or a Go layout")
	}
	return f
}

func parseFormat(n node, registry *format.Registry) selector.Format {
	if !n.present() {
		return nil
	}
	name := n
	var options format.Options
	if !n.is(yaml.ScalarNode) {
		s := n.section("format")
		name = s.get("name").require("name the format, such as protobuf")
		options.File = s.get("file").text()
		options.Message = s.get("message").text()
		options.ImportPaths = s.get("import_paths").texts()
	}
	options.Name = name.choice("json", "registry", "avro", "protobuf", "json_schema")
	if n.p.err != nil {
		return nil
	}
	f, err := format.New(options, registry)
	if err != nil {
		n.fail("%v", err)
	}
	return f
}

func parseRegistry(n node) *format.Registry {
	s := n.section("registry")
	if len(s.values) == 0 {
		return nil
	}
	at := s.get("url").require("give the registry's address, such as http://localhost:8081")
	username, password := s.get("username").text(), s.get("password").text()
	if file := s.get("password_file"); file.present() {
		if s.get("password").present() {
			file.fail("set password or password_file, not both")
		}
		var err error
		if password, err = security.ReadSecret(file.text()); err != nil {
			file.failWith(err, "a file that can be read")
		}
	}
	tls, err := parseTLS(s.get("tls")).Config()
	if err != nil {
		s.get("tls").fail("%v", err)
	}
	if n.p.err != nil {
		return nil
	}
	registry, err := format.NewRegistry(at.text(), username, password, tls)
	if err != nil {
		at.fail("%v", err)
	}
	return registry
}
