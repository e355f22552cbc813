// Package report turns samples into the tables and the chart of docs/benchmarks.md.
package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
)

const chartName = "benchmarks.svg"

// A section stands in the page between <!-- bench:NAME --> and <!-- /bench -->.
var sections = []struct {
	name   string
	render func(*results.File) string
}{
	{"targets", targets},
	{"first", firstWorkload},
	{"workloads", otherWorkloads},
	{"formats", formats},
	{"latency", latency},
	{"other", otherMeasures},
	{"paper", paper},
}

// Tables returns every section as Markdown.
func Tables(f *results.File) string {
	var all strings.Builder
	for _, section := range sections {
		if text := section.render(f); text != unmeasured {
			all.WriteString("\n" + text)
		}
	}
	return all.String()
}

// Update rewrites the page between its markers, and the chart beside it.
func Update(path string, f *results.File) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page, err := fill(string(data), "chart", "![Records per CPU-second of each contender on each workload]("+chartName+")\n")
	for _, section := range sections {
		if err == nil {
			page, err = fill(page, section.name, section.render(f))
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := os.WriteFile(filepath.Join(filepath.Dir(path), chartName), []byte(chart(f)), 0o644); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(page), 0o644)
}

func fill(page, name, text string) (string, error) {
	begin, end := "<!-- bench:"+name+" -->\n", "<!-- /bench -->"
	before, rest, opened := strings.Cut(page, begin)
	_, after, closed := strings.Cut(rest, end)
	if !opened || !closed {
		return "", fmt.Errorf("the markers for %q are missing", name)
	}
	return before + begin + text + end + after, nil
}
