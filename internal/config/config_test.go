package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/dedupconsumer/dedupconsumer/internal/security"
	"github.com/dedupconsumer/dedupconsumer/internal/selector"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

const (
	connection = "kafka: {brokers: [localhost:9092]}\ntopics: {input: events}\n"
	oneStage   = "stages: [{name: d, dedup: {window: 1m}}]\n"
)

func mustParse(t *testing.T, yaml string, use Use, flags ...Flag) *Config {
	t.Helper()
	c, err := Parse("c.yaml", []byte(yaml), use, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func sel(t *testing.T, text string) selector.Selector {
	t.Helper()
	s, err := selector.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDefaults(t *testing.T) {
	got := mustParse(t, connection+oneStage, ForRun)
	if got.MaxMemory < 1<<20 {
		t.Errorf("max_memory defaults to %d bytes", got.MaxMemory)
	}
	equal(t, got, &Config{
		Group: "events-dedup",
		Kafka: Kafka{
			Brokers:        []string{"localhost:9092"},
			SessionTimeout: 10 * time.Second, TransactionTimeout: 10 * time.Second,
			ConnectTimeout: 10 * time.Second, CommitInterval: 10 * time.Millisecond,
		},
		Topics:     Topics{Input: "events", Accepted: "events-dedup.accepted", Rejected: "events-dedup.rejected"},
		HTTP:       "127.0.0.1:9464",
		SampleKeys: true,
		MaxMemory:  got.MaxMemory,
		Rules: pipeline.Config{
			User: sel(t, "key"), Time: sel(t, "timestamp"), Grace: 2 * time.Minute,
			Stages: []pipeline.Stage{{Name: "d", Window: time.Minute}},
		},
	})
}

const everything = `# Zoë's rules
group: spam
instance_id: ${POD}
kafka:
  brokers: ${BROKERS}
  tls: {ca_file: ca.pem}
  sasl: {mechanism: SCRAM-SHA-512, username: me, password: "${SECRET}"}
  compression: zstd
  session_timeout: 45s
  transaction_timeout: 1m
  connect_timeout: ${UNSET_IN_THIS_TEST:-3s}
  commit_interval: 0
topics: {input: in, accepted: good, rejected: bad, rekey_partitions: 12}
http: off
show_users: true
start: latest
event:
  user: value.userId or value.anonymousId
  time: value.ts
  partitioned_by_user: true
  on_invalid: accept
  tombstones: judge
grace: 1.5d
max_memory: 4GiB
on_full: shrink
stages:
  - name: retries
    dedup: &rule {by: value.id, window: 1d12h}
  - name: again
    dedup: {<<: *rule, window: 1s, refresh: true}
  - name: flood
    rate_limit:
      max: 1_000
      window: 1m
      algorithm: counter
      overrides: {007: 010, 1.0: 0, true: unlimited, Zoë: 2}
    when:
      value.type: [007, 1.0, True, "null", "$${x}", 1e3]
    unless: {value.isBot: true}
    shadow: true
  - name: active
    count_unique: {window: 5m}
`

func setEverythingsVariables(t *testing.T) {
	t.Setenv("POD", "pod-0")
	t.Setenv("BROKERS", "a:1, [::1]:2")
	t.Setenv("SECRET", "x: [y ${POD} #z") // neither parsed as YAML nor filled in again
}

func TestEveryKindOfValue(t *testing.T) {
	setEverythingsVariables(t)
	id := []selector.Selector{sel(t, "value.id")}
	equal(t, mustParse(t, everything, ForRun), &Config{
		Group: "spam", InstanceID: "pod-0",
		Kafka: Kafka{
			Brokers:        []string{"a:1", "[::1]:2"},
			TLS:            security.TLS{Enabled: true, CAFile: "ca.pem"},
			SASL:           security.SASL{Mechanism: "scram-sha-512", Username: "me", Password: "x: [y ${POD} #z"},
			Compression:    "zstd",
			SessionTimeout: 45 * time.Second, TransactionTimeout: time.Minute, ConnectTimeout: 3 * time.Second,
		},
		Topics:     Topics{Input: "in", Accepted: "good", Rejected: "bad", RekeyPartitions: 12},
		HTTPChosen: true, ShowUsers: true, StartLatest: true, MaxMemory: 4 << 30, Shrink: true,
		Rules: pipeline.Config{
			User: sel(t, "value.userId or value.anonymousId"), Time: sel(t, "value.ts"),
			AcceptInvalid: true, JudgeTombstones: true, Grace: 36 * time.Hour,
			Stages: []pipeline.Stage{
				{Name: "retries", By: id, Window: 36 * time.Hour},
				{Name: "again", By: id, Window: time.Second, Refresh: true},
				{
					Name: "flood", Kind: pipeline.RateLimit, Max: 1000, Window: time.Minute, Counter: true, Shadow: true,
					Overrides: map[string]int{"007": 10, "1.0": 0, "true": pipeline.Unlimited, "Zoë": 2},
					When:      []pipeline.Condition{{Field: sel(t, "value.type"), Values: []string{"007", "1.0", "True", "null", "${x}", "1e3"}}},
					Unless:    []pipeline.Condition{{Field: sel(t, "value.isBot"), Values: []string{"true"}}},
				},
				{Name: "active", Kind: pipeline.CountUnique, Window: 5 * time.Minute},
			},
		},
	})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	setEverythingsVariables(t)
	crlf := strings.ReplaceAll(everything, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, text := range map[string]string{
		"CRLF":             crlf,
		"byte-order mark":  "\uFEFF" + everything,
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"Latin-1 comment":  "# caf\xe9\n" + everything,
		"document markers": "---\n" + everything + "---\n",
		"no last newline":  strings.TrimSpace(everything),
	} {
		t.Run(name, func(t *testing.T) { equal(t, mustParse(t, text, ForRun), mustParse(t, everything, ForRun)) })
	}
}

func TestPartitioning(t *testing.T) {
	for event, want := range map[string]struct{ rekeyed, sample bool }{
		"{}":                           {sample: true},
		"{user: value.u}":              {rekeyed: true},
		"{user: key.id}":               {rekeyed: true},
		"{partitioned_by_user: true}":  {},
		"{partitioned_by_user: false}": {rekeyed: true},
		"{user: value.u, partitioned_by_user: true}": {},
	} {
		yaml := connection + oneStage + "event: " + event
		if c := mustParse(t, yaml, ForRun); c.Rules.Rekeyed != want.rekeyed || c.SampleKeys != want.sample {
			t.Errorf("%s: re-keyed %v, sampled %v; want %+v", event, c.Rules.Rekeyed, c.SampleKeys, want)
		}
		if mustParse(t, yaml, ForFilter).Rules.Rekeyed {
			t.Errorf("%s: a file is re-keyed", event)
		}
	}
}

func TestFilterForgetsOnlyWithGrace(t *testing.T) {
	equal(t, mustParse(t, oneStage, ForFilter).Rules.KeepAll, true)
	equal(t, mustParse(t, oneStage+"grace: 2m", ForFilter).Rules.KeepAll, false)
}

func TestFlagsTakePrecedence(t *testing.T) {
	c := mustParse(t, connection+"event:\n", ForRun,
		Flag{"--input", "topics.input", []string{"other"}},
		Flag{"--user", "event.user", []string{`value["${x}"]`}},
		Flag{"--dedup", "stages.d.dedup.window", []string{"2d"}},
		Flag{"--dedup-by", "stages.d.dedup.by", []string{"value.a", "value.b"}})
	equal(t, c.Topics.Accepted, "other-dedup.accepted")
	equal(t, c.Rules.User, sel(t, `value["${x}"]`))
	equal(t, c.Rules.Stages, []pipeline.Stage{{Name: "d", Window: 48 * time.Hour, By: []selector.Selector{sel(t, "value.a"), sel(t, "value.b")}}})
}

func mistake(t *testing.T, yaml string, use Use, flags ...Flag) string {
	t.Helper()
	_, err := Parse("c.yaml", []byte(yaml), use, flags...)
	if _, ok := errors.AsType[*Error](err); !ok {
		t.Fatalf("%.200q: got %v, want an *Error", yaml, err)
	}
	return err.Error()
}

func TestMistakesNameTheLineAndTheFix(t *testing.T) {
	const stage = "stages:\n- name: s\n"
	const limit = stage + "  rate_limit:\n    window: 1m\n"
	const dedup = stage + "  dedup: {window: 1m}\n"
	for yaml, want := range map[string]string{
		"":                                                  "c.yaml: stages: missing; list at least one stage",
		"stages: []":                                        "c.yaml:1: stages: list at least one stage",
		"stages:\n  name: d":                                "c.yaml:1: stages: expected a list",
		"```yaml\n" + oneStage:                              "c.yaml:1: not valid YAML: found character that cannot start any token; remove the ``` lines",
		"event:\u00a0\n  user: key":                         "non-breaking spaces",
		"s\x00t\x00":                                        "c.yaml: not valid YAML: control characters are not allowed; save the file as UTF-8",
		"just words":                                        "expected keys with values",
		oneStage + "grase: 1m":                              `c.yaml:2: unknown key "grase": did you mean "grace"?`,
		oneStage + "maxMemory: 1GB":                         `did you mean "max_memory"?`,
		oneStage + "brokers: a:1":                           `c.yaml:2: unknown key "brokers": it belongs under kafka`,
		oneStage + "zzz: 1":                                 "the keys here are group, instance_id,",
		oneStage + "\"\\e[2J\": 1":                          `unknown key "\x1b[2J"`,
		oneStage + "grace: 1m\ngrace: 2m":                   `c.yaml:3: "grace" is already set on line 2`,
		oneStage + "grace: 60":                              `c.yaml:2: grace: "60" is not a duration; write a number and a unit`,
		oneStage + "grace: -1s":                             "too short",
		oneStage + "grace: 1d-1h":                           "not a duration",
		oneStage + "grace: 200000d":                         "too long; the most is 3650d",
		oneStage + "grace:":                                 "c.yaml:2: grace: has no value",
		oneStage + "grace: [1m]":                            "expected a single value",
		oneStage + "grace: ${UNSET_HERE}":                   "c.yaml:2: grace: the environment variable UNSET_HERE is not set",
		oneStage + "grace: ${1}":                            "write a variable as ${NAME}",
		oneStage + "max_memory: 512":                        "not a size",
		oneStage + "max_memory: 1,5GB":                      "not a size",
		oneStage + "start: oldest":                          `"oldest" is not one of earliest, latest`,
		oneStage + "http: 9464":                             "write 127.0.0.1:9464",
		oneStage + "group: my group":                        "not a name that Kafka takes",
		oneStage + "---\ngrace: 1m":                         "c.yaml:3: a second YAML document",
		oneStage + "event:\n\tuser: key":                    "c.yaml:3: not valid YAML: found character that cannot start any token; indent with spaces",
		oneStage + "kafka: {brokers: [${B}]}":               `write "${NAME}" in quotes`,
		oneStage + "kafka: {brokers: [a]}":                  `kafka.brokers: "a" is not host:port`,
		oneStage + "kafka: {brokers: []}":                   "at least one broker",
		oneStage + "kafka: {tls: {key_file: k}}":            "c.yaml:2: kafka.tls: cert_file and key_file go together",
		oneStage + "kafka:\n  sasl:\n    mechanism: plain":  "c.yaml:3: kafka.sasl: plain needs a username",
		oneStage + "event:\n  user: userId":                 `c.yaml:3: event.user: selector "userId"`,
		oneStage + "event: {time_format: millis}":           "c.yaml:2: event.time_format: ",
		oneStage + "event: {format: avro}":                  "c.yaml:2: event.format: ",
		oneStage + "event: {format: xml}":                   "not one of json, registry, avro",
		oneStage + "event: &e {<<: *e}":                     "a merge includes itself",
		oneStage + "topics: {input: a, accepted: a}":        `c.yaml:2: topics.accepted: "a" collides with the input`,
		oneStage + "topics: {accepted: a.b, rejected: a_b}": `topics.rejected: "a_b" collides with the accepted topic`,
		oneStage + "group: g\ntopics: {input: g.accepted}":  `c.yaml:3: topics.input: "g.accepted" collides with the accepted topic`,
		oneStage + "group: g\ntopics: {rejected: g.state}":  "one of the group's internal topics",
		"stages:\n- dedup: {window: 1m}":                    "c.yaml:2: stages.name: missing",
		"stages: [{name: 'a,b', dedup: {window: 1m}}]":      "stages.name: use 1 to 64 letters",
		"stages: [{name: d, dedup: {window:1m}}]":           `put a space after "window:"`,
		stage:                                               `c.yaml:2: stages: stage "s" does nothing`,
		stage + "  dedup: 10m":                              "c.yaml:3: stages.dedup: expected keys with values, such as {window: 10m}",
		stage + "  dedup: {by: [value.id]}":                 "c.yaml:3: stages.dedup.window: missing",
		stage + "  dedup: {window: 0s}":                     "too short",
		stage + "  dedup: {by: [value.a[0]]}":               "a selector with brackets needs quotes",
		dedup + "  count_unique: {window: 1m}":              "c.yaml:4: stages.count_unique: this stage has dedup already",
		dedup + "- name: s\n  dedup: {window: 1m}":          "c.yaml:4: stages.name: the stage on line 2 has this name",
		dedup + "  shadow: maybe":                           `"maybe" is neither true nor false`,
		dedup + "  when: {value.a: [null]}":                 "can never match",
		dedup + "  when: {value.a: []}":                     "list at least one value",
		dedup + "  when: {type: [a]}":                       `c.yaml:4: stages.when: selector "type"`,
		dedup + "  unless: {}":                              "name a selector and its values",
		dedup + "  when: {value.a: [caf\xe9]}":              "c.yaml:4: stages.when: this text is not UTF-8",
		limit:                                               "c.yaml:3: stages.rate_limit.max: missing",
		limit + "    max: -1":                               `c.yaml:5: stages.rate_limit.max: "-1" is not a whole number`,
		limit + "    max: 1.5":                              "not a whole number",
		limit + "    max: 1\n    shadow: true":              `c.yaml:6: stages.rate_limit: unknown key "shadow": it belongs in a stage`,
		limit + "    max: 1\n    overrides: {a: -1}":        "0 to block the user, or unlimited",
		limit + "    max: 1\n    overrides: {7: 1, '7': 2}": `"7" is already set`,
		"stages:\n" + strings.Repeat("- name: s\n", 65):     "there are 65 stages; the most is 64",
		oneStage + "#" + strings.Repeat("x", MaxFileSize):   "larger than 16 MiB",
	} {
		if got := mistake(t, yaml, ForFilter); !strings.Contains(got, want) {
			t.Errorf("%.200q:\n got %s\nwant %s", yaml, got, want)
		}
	}
}

func TestRunNeedsBrokersAndInput(t *testing.T) {
	equal(t, mistake(t, oneStage, ForRun), "c.yaml: kafka.brokers: missing; give the brokers in the file (-c) or with --brokers, such as localhost:9092")
	equal(t, mistake(t, oneStage+"kafka: {brokers: a:1}", ForRun), "c.yaml: topics.input: missing; name the topic to read in the file (-c) or with --input")
}

func TestMistakeInAFlagNamesTheFlag(t *testing.T) {
	equal(t, mistake(t, oneStage, ForFilter, Flag{"--start", "start", []string{"now"}}), `--start: "now" is not one of earliest, latest`)
	got := mistake(t, oneStage, ForFilter, Flag{"--dedup", "stages.d.dedup.window", []string{"1m"}})
	equal(t, got, "c.yaml:1: stages: --dedup cannot be combined with stages in the file; add the stage here instead")
}

func TestSecretsStayOutOfMessages(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	for _, yaml := range []string{
		"grace: ${SECRET}",
		"event:\n  user: ${SECRET}",
		"event:\n  time_format: ${SECRET}",
		"kafka:\n  brokers: ${SECRET}",
		"kafka: {brokers: 'me:hunter2@host:9092'}",
		"kafka: {sasl: 'me:hunter2'}",
		"kafka: {sasl: {password:hunter2}}",
		"kafka: {sasl: {password hunter2}}",
		"kafka: {sasl: {password: a,hunter2}}",
		"kafka: {sasl: {password: *hunter2}}",
		"kafka: {sasl: {mechanism: plain, password: !hunter2 }}",
		"kafka: {sasl: {mechanism: plain, password: hunter2}}",
		"kafka: {password:hunter2}",
		"registry: {url: 'ftp://me:hunter2@host'}",
		"registry: {url: 'http://localhost', password_file: '${SECRET}'}",
	} {
		if got := mistake(t, oneStage+yaml, ForFilter); strings.Contains(got, "hunter2") {
			t.Errorf("%q: %s", yaml, got)
		}
	}
}

func TestTheRegistryMayHaveSeveralAddresses(t *testing.T) {
	if _, err := Parse("c.yaml", []byte(oneStage+"registry: {url: 'http://a:8081, http://b:8081'}"), ForFilter); err != nil {
		t.Error(err)
	}
	if got := mistake(t, oneStage+"registry: {url: 'http://a:8081,b:8081'}", ForFilter); !strings.Contains(got, "registry.url") {
		t.Error(got)
	}
}

func TestAliasesCannotMultiplyWork(t *testing.T) {
	yaml := "&m0 {}"
	for i := 1; i < maxMergeDepth; i++ {
		yaml = fmt.Sprintf("&m%d {<<: [%s%s]}", i, yaml, strings.Repeat(fmt.Sprintf(", *m%d", i-1), 9))
	}
	if got := mistake(t, oneStage+"event: "+yaml, ForFilter); !strings.Contains(got, "aliases repeat too much") {
		t.Error(got)
	}
}

func TestReferenceListsEveryKey(t *testing.T) {
	for kind, keys := range schema {
		name := "configuration.md"
		if kind == "tls" || kind == "sasl" {
			name = "security.md"
		}
		page, err := os.ReadFile(filepath.Join("..", "..", "docs", name))
		if err != nil {
			t.Fatal(err)
		}
		for _, key := range keys {
			if !strings.Contains(string(page), "`"+key+"`") {
				t.Errorf("docs/%s lacks the key %q of section %q", name, key, kind)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(everything))
	f.Add([]byte(connection + oneStage))
	f.Fuzz(func(t *testing.T, yaml []byte) {
		if strings.Contains(string(yaml), "file") {
			return // would read whatever path the fuzzer makes up
		}
		c, err := Parse("c.yaml", yaml, ForRun, Flag{"--input", "topics.input", []string{"events"}})
		if err != nil {
			return
		}
		if _, err := pipeline.New(c.Rules); err != nil {
			t.Errorf("the pipeline refuses what passed the checks: %v", err)
		}
	})
}
