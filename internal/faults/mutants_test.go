//go:build integration

package faults

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

// edit replaces a text that stands once in a file of the product.
type edit struct{ file, old, replacement string }

// A suite that passes whatever the product does shows nothing. So each of these
// builds lacks one safeguard, and the suite must catch it in the records.
var mutants = []struct {
	name    string
	edits   []edit
	faults  string // those that need the safeguard, to keep the test short
	finding string
}{
	{
		name: "no-generation-check", faults: "zombie", finding: doubled,
		edits: []edit{{
			"internal/kafka/producer.go",
			"Generation: t.Member.Generation, MemberID: t.Member.ID, InstanceID: t.Member.Instance,", "Generation: -1,",
		}},
	},
	{
		// The windows stay as the failed transaction left them. Merely keeping the
		// whole state would trip the checks on the log's sequence and offsets.
		name: "no-reload-after-abort", faults: "Produce: all replies lost", finding: misjudged,
		edits: []edit{
			{"internal/consumer/partition.go", "type partition struct {", "type partition struct {\nstale *statelog.Log"},
			{"internal/consumer/partition.go", "func (p *partition) discard() {", "func (p *partition) discard() {\np.stale = p.state"},
			{
				"internal/consumer/take.go", "func (s *session) start(r restored) error {",
				`func (s *session) start(r restored) error {
				if p := r.partition; r.err == nil && p.stale != nil {
					p.state.Windows, p.stale = p.stale.Windows, nil
				}`,
			},
		},
	},
}

func TestSuiteCatchesMissingSafeguards(t *testing.T) {
	const mostFaults = 20
	for _, mutant := range mutants {
		t.Run(mutant.name, func(t *testing.T) {
			t.Parallel()
			s := newStorm(t, setup{label: mutant.name, binary: buildMutant(t, mutant.edits), rate: 2000}, mutant.faults)
			caught := func() bool {
				s.live.mu.Lock()
				defer s.live.mu.Unlock()
				checkVerdicts(s.load, s.live.verdicts[:s.live.complete], &s.found)
				return s.found.count(mutant.finding) > 0
			}
			// One fault at a time, since the first usually does it.
			for !caught() && s.total() < mostFaults && s.ctx.Err() == nil {
				before := s.total()
				s.rage(func() bool { return s.total() > before })
				eventually(s.ctx, 2*timeout, timeout/10, caught)
			}
			if s.found.count(mutant.finding) == 0 {
				t.Fatalf("no record was %s in %d faults: %s", mutant.finding, s.total(), s.found.report())
			}
			t.Logf("caught after %d faults: %s", s.total(), s.found.report())
		})
	}
}

// buildMutant builds the product from edited copies of its files.
func buildMutant(t *testing.T, edits []edit) string {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, copies := t.TempDir(), map[string]string{}
	for _, e := range edits {
		source, edited := copies[e.file]
		if !edited {
			source, copies[e.file] = filepath.Join(repository, e.file), filepath.Join(dir, filepath.Base(e.file))
		}
		text, err := os.ReadFile(source)
		must(err)
		if strings.Count(string(text), e.old) != 1 {
			t.Fatalf("%s no longer has %q exactly once: bring the mutant up to date", e.file, e.old)
		}
		must(os.WriteFile(copies[e.file], []byte(strings.Replace(string(text), e.old, e.replacement, 1)), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": copies})
	must(err)
	overlayFile, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "dedupconsumer")
	must(os.WriteFile(overlayFile, overlay, 0o600))
	must(testbroker.Build(binary, "-overlay", overlayFile))
	return binary
}
