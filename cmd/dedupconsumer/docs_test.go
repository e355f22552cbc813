package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
)

var (
	yamlBlock = regexp.MustCompile("(?ms)^```yaml\n(.*?)^```$")
	sampleRow = regexp.MustCompile("(?m)^\\| `(\\{.*\\})` \\| (\\w+) \\|$")
	variable  = regexp.MustCompile(`\$\{(\w+)\}`)
	protoFile = regexp.MustCompile(`(?s)file: (\S+\.proto).*message: ([\w.]+)\.(\w+)`)
	stagesKey = regexp.MustCompile(`(?m)^stages:`)
)

func TestRecipes(t *testing.T) {
	recipes := strings.Split(contentOf(t, "../../docs/recipes.md"), "\n## ")[1:]
	if len(recipes) == 0 {
		t.Fatal("found no recipes")
	}
	for _, recipe := range recipes {
		title, _, _ := strings.Cut(recipe, "\n")
		t.Run(title, func(t *testing.T) {
			yaml, rows := yamlBlock.FindStringSubmatch(recipe), sampleRow.FindAllStringSubmatch(recipe, -1)
			if yaml == nil || len(rows) != strings.Count(recipe, "\n| `") || len(rows) == 0 {
				t.Fatal("a recipe needs a configuration and a table of events and verdicts")
			}
			var events string
			var want, got []string
			for _, row := range rows {
				events, want = events+row[1]+"\n", append(want, row[2])
			}
			args := []string{"-c", fileWith(t, yaml[1])}
			if strings.Contains(events, `"payload":`) {
				args = append(args, "--envelope")
			}
			for _, v := range verdictsOf(t, events, args...) {
				got = append(got, v.Verdict)
			}
			if !slices.Equal(got, want) {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		})
	}
}

// The page has one input, and then commands, each followed by what it prints.
func TestFilterPage(t *testing.T) {
	page := contentOf(t, "../../docs/filter.md")
	input := regexp.MustCompile("(?s)```jsonl\n(.*?)```").FindStringSubmatch(page)
	sessions := regexp.MustCompile("(?s)```console\n\\$ dedupconsumer (.*?[^\\\\])\n(.*?)```").FindAllStringSubmatch(page, -1)
	if input == nil || len(sessions) == 0 {
		t.Fatal("found no examples")
	}
	for _, session := range sessions {
		line := strings.NewReplacer("\\\n", "", "events.jsonl", "-").Replace(session[1])
		if got := invoke(t, input[1], strings.Fields(line)...); got.stdout+got.stderr != session[2] {
			t.Errorf("%s prints:\n%s%s", line, got.stdout, got.stderr)
		}
	}
}

// Every block fenced as yaml is a configuration or a part of one. Other YAML,
// such as a chart's values, is fenced as yml.
func TestConfigurationsInTheDocs(t *testing.T) {
	found := 0
	for _, page := range manual(t) {
		for _, block := range yamlBlock.FindAllStringSubmatch(contentOf(t, page), -1) {
			found++
			yaml := block[1]
			if m := protoFile.FindStringSubmatch(yaml); m != nil {
				schema := filepath.Join(t.TempDir(), "event.proto")
				if err := os.WriteFile(schema, fmt.Appendf(nil, `syntax = "proto3"; package %s; message %s {}`, m[2], m[3]), 0o600); err != nil {
					t.Fatal(err)
				}
				yaml = strings.Replace(yaml, m[1], schema, 1)
			}
			for _, name := range variable.FindAllStringSubmatch(yaml, -1) {
				t.Setenv(name[1], "localhost")
			}
			if !stagesKey.MatchString(yaml) {
				yaml += "stages: [{name: any, dedup: {window: 1m}}]\n"
			}
			if _, err := config.Parse(filepath.Base(page), []byte(yaml), config.ForFilter); err != nil {
				t.Errorf("%v, in:\n%s", err, block[1])
			}
		}
	}
	if found == 0 {
		t.Error("found no configurations")
	}
}
