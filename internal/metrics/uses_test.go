package metrics

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// mention matches a metric's name, and not a release archive's.
var mention = regexp.MustCompile(`\b(` + prefix + `[a-z_]*[a-z])\b`)

func mentionedIn(t *testing.T, path string) (names []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range mention.FindAllString(string(text), -1) {
		names = append(names, strings.TrimSuffix(name, "_bucket"))
	}
	return names
}

func TestEveryMetricThatIsUsedExists(t *testing.T) {
	have := exported(t, everything(t))
	for _, pattern := range []string{"deploy/grafana/*.json", "deploy/prometheus/*.yaml", "deploy/helm/*/templates/*", "docs/*.md"} {
		paths, err := filepath.Glob("../../" + pattern)
		if err != nil {
			t.Fatal(err)
		}
		found := 0
		for _, path := range paths {
			for _, name := range mentionedIn(t, path) {
				found++
				if !slices.Contains(have, name) {
					t.Errorf("%s uses %s, which does not exist", path, name)
				}
			}
		}
		if found == 0 {
			t.Errorf("found no metrics in %s", pattern)
		}
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	documented := mentionedIn(t, "../../docs/metrics.md")
	for _, name := range exported(t, everything(t)) {
		if !slices.Contains(documented, name) {
			t.Errorf("docs/metrics.md lacks %s", name)
		}
	}
}
