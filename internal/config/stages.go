package config

import (
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// stageName keeps names fit for metric labels and the comma-separated dedup.shadow header.
var stageName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN ._:/-]{0,63}$`)

func parseStages(n node) []pipeline.Stage {
	const fix = "list at least one stage, or give a flag such as --dedup 10m or --limit 100/1m"
	items := n.require(fix).list()
	switch {
	case len(items) == 0 || isNull(n.yaml):
		n.fail(fix)
	case !n.is(yaml.SequenceNode):
		n.fail("expected a list; start each stage with `- name: ...`")
	case len(items) > pipeline.MaxStages:
		n.fail("there are %d stages; the most is %d", len(items), pipeline.MaxStages)
	}
	if n.p.err != nil {
		return nil
	}
	var stages []pipeline.Stage
	lines := map[string]int{}
	for _, item := range items {
		s := item.section("stages")
		name := s.get("name").require("give each stage a name, which rejects and metrics carry")
		stage := pipeline.Stage{
			Name:   name.text(),
			Shadow: s.get("shadow").boolean(),
			When:   parseConditions(s.get("when")),
			Unless: parseConditions(s.get("unless")),
		}
		if first, twice := lines[stage.Name]; twice {
			name.fail("the stage on line %d has this name already; give each a name of its own", first)
		}
		if !stageName.MatchString(stage.Name) {
			name.fail("use 1 to 64 letters, digits, spaces and . _ : / -, starting with a letter or digit")
		}
		lines[stage.Name] = name.line
		parseRule(s, &stage)
		stages = append(stages, stage)
	}
	return stages
}

// parseRule reads the stage's one dedup, rate_limit or count_unique.
func parseRule(s section, stage *pipeline.Stage) {
	var found node
	for _, kind := range []pipeline.Kind{pipeline.Dedup, pipeline.RateLimit, pipeline.CountUnique} {
		n := s.get(kind.String())
		if !n.present() {
			continue
		}
		if found.present() {
			n.fail("this stage has %v already; start another stage with `- name: ...`", stage.Kind)
		}
		found, stage.Kind = n, kind
	}
	if !found.present() {
		s.fail("stage %s does nothing; give it dedup, rate_limit or count_unique", quote(stage.Name))
		return
	}
	if found.is(yaml.ScalarNode) {
		found.fail("expected keys with values, such as {window: 10m}")
	}

	rule := found.section(stage.Kind.String())
	stage.Window = rule.get("window").require("say how long records count, such as window: 10m").duration(0, time.Nanosecond)
	for _, item := range rule.get("by").list() {
		stage.By = append(stage.By, item.selector(""))
	}
	stage.Refresh = rule.get("refresh").boolean()
	if stage.Kind == pipeline.RateLimit {
		stage.Max = rule.get("max").require("say how many records a window may hold, such as max: 100").integer(0)
		stage.Counter = rule.get("algorithm").choice("log", "counter") == "counter"
		stage.Overrides = parseOverrides(rule.get("overrides"))
	}
}

func parseOverrides(n node) map[string]int {
	entries := n.entries()
	if len(entries) == 0 {
		return nil
	}
	overrides := make(map[string]int, len(entries))
	for _, e := range entries {
		switch text := e.value.text(); {
		case e.name == "":
			e.key.fail("a user cannot be empty; records without one are invalid")
		case strings.Contains(e.name, "${"):
			e.key.fail("variables are filled in only in values; write the user out")
		case strings.EqualFold(text, "unlimited"):
			overrides[e.name] = pipeline.Unlimited
		case text == "" || text[0] < '0' || text[0] > '9':
			e.value.fail("%s is not a limit; write a whole number, 0 to block the user, or unlimited", e.value.written())
		default:
			overrides[e.name] = e.value.integer(0)
		}
	}
	return overrides
}

func parseConditions(n node) []pipeline.Condition {
	var conditions []pipeline.Condition
	for _, e := range n.entries() {
		field, err := selector.Parse(e.name)
		if err != nil {
			e.key.fail("%v", err)
		}
		condition := pipeline.Condition{Field: field}
		for _, item := range e.value.list() {
			if isNull(item.yaml) || item.text() == "" {
				item.fail("%s can never match null or an empty value, since a missing field matches nothing", quote(e.name))
			}
			condition.Values = append(condition.Values, item.text())
		}
		if len(condition.Values) == 0 {
			e.value.fail("list at least one value for %s", quote(e.name))
		}
		conditions = append(conditions, condition)
	}
	if n.present() && len(conditions) == 0 {
		n.fail("name a selector and its values, such as {value.type: [comment]}, or remove this")
	}
	return conditions
}
