package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type verdictLine struct {
	Verdict, Stage string
	Shadow         []string
}

// verdictsOf runs filter --verdicts.
func verdictsOf(t *testing.T, stdin string, args ...string) []verdictLine {
	t.Helper()
	got := invoke(t, stdin, append([]string{"filter", "--verdicts"}, args...)...)
	got.expect(t, exitDone, "accepted")
	var verdicts []verdictLine
	for line := range strings.Lines(got.stdout) {
		var v verdictLine
		if err := json.Unmarshal([]byte(line), &v); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Each case is a configuration, an input, and a verdict for each record.
func TestFilterCases(t *testing.T) {
	cases, err := filepath.Glob("testdata/cases/*")
	if err != nil || len(cases) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, dir := range cases {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			var got strings.Builder
			for _, v := range verdictsOf(t, "", "-c", dir+"/config.yaml", dir+"/input.jsonl") {
				got.WriteString(strings.TrimSpace(v.Verdict + " " + v.Stage))
				if len(v.Shadow) > 0 {
					got.WriteString(" shadow=" + strings.Join(v.Shadow, ","))
				}
				got.WriteString("\n")
			}
			if want := contentOf(t, dir+"/expected.txt"); got.String() != want {
				t.Errorf("got:\n%swant:\n%s", got.String(), want)
			}
		})
	}
}

const firstCopy, secondCopy = `{"u":1,"t":1}` + "\n", `{"u":1,"t":2}` + "\n"

func filterArgs(more ...string) []string {
	return slices.Concat(strings.Fields("filter --user value.u --time value.t --dedup 1m"), more)
}

func TestFilterSplitsFilesAndStandardInput(t *testing.T) {
	rejected := fileWith(t, "from an earlier run, and longer\n")
	got := invoke(t, secondCopy, filterArgs("--rejected", rejected, fileWith(t, firstCopy), "-")...)
	got.expect(t, exitDone, "2 records: 1 accepted, 1 duplicate")
	if got.stdout != firstCopy || contentOf(t, rejected) != secondCopy {
		t.Errorf("accepted %q, rejected %q", got.stdout, contentOf(t, rejected))
	}
}

func TestFilterReportTakesThePlaceOfTheLines(t *testing.T) {
	got := invoke(t, firstCopy+secondCopy, filterArgs("--report")...)
	if got.status != exitDone || !strings.HasPrefix(got.stdout, "Drops, of 2 records\n") {
		t.Errorf("got %+v", got)
	}
}

func TestFilterNeverOverwritesWhatItReads(t *testing.T) {
	input, yaml := fileWith(t, firstCopy), fileWith(t, "grace: 1m")
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(input, link); err != nil {
		t.Fatal(err)
	}
	file, err := os.OpenFile(input, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()

	invoke(t, "", filterArgs("--rejected", link, input)...).expect(t, exitUsage, "would overwrite the input")
	invokeWith(t, file, new(strings.Builder), filterArgs("--rejected", input)...).expect(t, exitUsage, "would overwrite the input")
	invokeWith(t, nil, file, filterArgs(input)...).expect(t, exitUsage, "is also standard output")
	invokeWith(t, nil, file, filterArgs("--rejected", input, yaml)...).expect(t, exitUsage, "is also standard output")
	invoke(t, "", filterArgs("-c", yaml, "--rejected", yaml)...).expect(t, exitUsage, "or the configuration")
	invoke(t, "", filterArgs("--rejected", input, "nowhere")...).expect(t, exitFailed, "cannot read")
	if contentOf(t, input) != firstCopy || contentOf(t, yaml) != "grace: 1m" {
		t.Error("a file was changed")
	}
}

func TestFilterIntoAClosedPipe(t *testing.T) {
	reader, pipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = pipe.Close() }()
	_ = reader.Close()
	if got := invokeWith(t, strings.NewReader(firstCopy), pipe, filterArgs()...); got != (outcome{}) {
		t.Errorf("got %+v, want a quiet end", got)
	}
	invokeWith(t, strings.NewReader(firstCopy), pipe, filterArgs("--rejected", fileWith(t, ""))...).expect(t, exitFailed, "is incomplete")
}
