package main

import (
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
)

type outcome struct {
	status         int
	stdout, stderr string
}

// invoke runs a command line in this process.
func invoke(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	var stdout strings.Builder
	got := invokeWith(t, strings.NewReader(stdin), &stdout, args...)
	got.stdout = stdout.String()
	return got
}

func invokeWith(t *testing.T, stdin io.Reader, stdout io.Writer, args ...string) outcome {
	t.Helper()
	var stderr strings.Builder
	root := newRoot()
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(&stderr)
	status := execute(t.Context(), root)
	return outcome{status: status, stderr: stderr.String()}
}

// expect checks the exit status, and that one of the two streams says something.
func (o outcome) expect(t *testing.T, status int, text string) {
	t.Helper()
	if o.status != status || !strings.Contains(o.stdout+o.stderr, text) {
		t.Errorf("want status %d and %q; got status %d and:\n%s%s", status, text, o.status, o.stdout, o.stderr)
	}
}

func TestCommandLine(t *testing.T) {
	const fields = "filter --user value.u --time value.t "
	for line, want := range map[string]struct {
		status int
		text   string
	}{
		"":                                   {exitDone, "Examples:"},
		"filter --help":                      {exitDone, "--dedup WINDOW"},
		"--version":                          {exitDone, "dedupconsumer "},
		"completion bash":                    {exitDone, "__start_dedupconsumer"},
		"__complete filter --ded":            {exitDone, "--dedup-by"},
		"fliter":                             {exitUsage, "Did you mean this?\n\tfilter"},
		"filter --nope":                      {exitUsage, "Run 'dedupconsumer filter --help'"},
		"run --broker x":                     {exitUsage, "did you mean --brokers?"},
		"run --rejected x":                   {exitUsage, "did you mean --rejected-topic?"},
		"reset --dryrun":                     {exitUsage, "did you mean --dry-run?"},
		"run dedup.yaml":                     {exitUsage, "give a configuration with -c"},
		"filter dedup.yaml events.jsonl":     {exitUsage, "give a configuration with -c"},
		"explain dedup.yml ada":              {exitUsage, "give a configuration with -c"},
		"explain":                            {exitUsage, "name one user"},
		"check events":                       {exitUsage, "check takes only flags"},
		"run --partitioned-by-user false":    {exitUsage, "--FLAG=false"},
		"filter --dedup 1m --user $.user.id": {exitUsage, `write "value.user.id"`},
		"filter --dedup 1m --user user.id":   {exitUsage, `write "value.user.id"`},
		"filter --log-level loud":            {exitUsage, "use one of debug, info, warn, error"},
		"filter --verdicts --report":         {exitUsage, "[verdicts report]"},
		"filter":                             {exitUsage, "--dedup 10m or --limit 100/1m"},
		"filter -c nowhere.yaml":             {exitUsage, "cannot read the configuration"},
		"filter --dedup 1m":                  {exitUsage, "--user value.userId --time value.ts"},
		fields + "--dedup 10":                {exitUsage, `--dedup: "10" is not a duration`},
		fields + "--dedup-by value.i":        {exitUsage, "--dedup-by needs --dedup"},
		fields + "--limit 100":               {exitUsage, "is not MAX/WINDOW"},
		fields + "--limit x/1m":              {exitUsage, `--limit: "x" is not a whole number`},
		fields + "--limit 1/s --limit 9/m":   {exitUsage, "--limit is given 2 times"},
		fields + "--limit 1/s nowhere":       {exitFailed, `cannot read "nowhere": no such file`},
		fields + "--limit 1/s testdata":      {exitFailed, "is a directory"},
		fields + "--limit 1/s":               {exitDone, "0 records"},
	} {
		t.Run(line, func(t *testing.T) { invoke(t, "", strings.Fields(line)...).expect(t, want.status, want.text) })
	}
}

func TestVersionFromTheLinker(t *testing.T) {
	version = "v1.2.3"
	defer func() { version = "" }()
	invoke(t, "", "--version").expect(t, exitDone, "dedupconsumer v1.2.3\n")
}

func TestEveryFlagSetsItsKey(t *testing.T) {
	cmd := new(cobra.Command)
	load := addSettings(cmd, config.ForRun)
	err := cmd.ParseFlags(strings.Fields(`--brokers a:1,b:2 --input in --group g --accepted yes --rejected-topic no
		--user value.u --time value.t --time-format unix_ms --partitioned-by-user --start latest --instance-id i --http off
		--grace 1s --max-memory 1GiB --count-unique 5m --limit 100/m --limit-by value.room
		--dedup 1d --dedup-by value.a --dedup-by value["b,c"]`))
	if err != nil {
		t.Fatal(err)
	}
	got, err := load()
	if err != nil {
		t.Fatal(err)
	}
	want, err := config.Parse("c.yaml", []byte(`
kafka: {brokers: [a:1, b:2]}
topics: {input: in, accepted: yes, rejected: no}
event: {user: value.u, time: value.t, time_format: unix_ms, partitioned_by_user: true}
group: g
start: latest
instance_id: i
http: off
grace: 1s
max_memory: 1GiB
stages:
- {name: dedup, dedup: {window: 24h, by: [value.a, 'value["b,c"]']}}
- {name: limit, rate_limit: {max: 100, window: 1m, by: [value.room]}}
- {name: unique, count_unique: {window: 5m}}
`), config.ForRun)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v, %v", got, want, err)
	}
}
