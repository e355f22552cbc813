package main

import (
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

// Every block fenced as yaml is a configuration or a part of one. Other YAML,
// such as a chart's values, is fenced as yml.
func TestConfigurationsInTheDocs(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	top, err := filepath.Glob("../../*.md")
	if err != nil {
		t.Fatal(err)
	}
	found := 0
	for _, page := range slices.Concat(top, pages) {
		for _, block := range yamlBlock.FindAllStringSubmatch(contentOf(t, page), -1) {
			found++
			yaml := block[1]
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
