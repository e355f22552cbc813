package config

import (
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// defaultGrace is how long a Kafka producer retries.
const defaultGrace = 2 * time.Minute

func parseRules(top section, use Use) (rules pipeline.Config, sampleKeys bool) {
	event, grace := top.get("event").section("event"), top.get("grace")
	rules = pipeline.Config{
		User:            event.get("user").selector("key"),
		Time:            event.get("time").selector("timestamp"),
		TimeFormat:      parseTimeFormat(event.get("time_format")),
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
