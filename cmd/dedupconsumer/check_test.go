package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

func TestCheckChangesNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, settings string) {
		g := newGroup(t, 2, settings)
		g.do("check").says(t, exitDone, "no records to judge", "with 1 warning")
		g.Produce(t, slices.Concat(g.events(0, "ada", "1", "1", ""), g.events(1, "bob", "1"), []*kgo.Record{{Topic: g.input, Key: []byte("tombstone")}})...)
		g.do("check").says(t, exitDone, g.name+".state state to be created: 2 partitions", "starts with a lag of 5",
			`value.user found in 4, such as "ada"`, "value.id found in 3", "1 duplicate", "the first is "+g.input+"/0/2", "Ready to run")
		if made := g.topics(); len(made) > 0 {
			t.Errorf("check made %v", made)
		}

		running := g.start().awaitVerdicts(5)
		g.do("check").says(t, exitDone, "1 member, and a lag of 0")
		g.Produce(t, g.events(0, "ada", "2")...)
		if status := running.awaitVerdicts(6).Status(); status.Aborts > 0 || status.Rebalances > 1 {
			t.Errorf("the group was disturbed: %+v", status)
		}
	})
}

func TestCheckFindsProblems(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 2, "event: {}\n"+twoStages)
	records := slices.Concat(g.events(0, "ada", "1"), g.events(1, "ada", "2"))
	for _, r := range records {
		r.Key = []byte("ada")
	}
	g.Produce(t, records...)
	g.do("check").says(t, exitFailed, "FAIL one user lies in two partitions")
	g.do("check", "--partitioned-by-user").says(t, exitDone, "warn one user lies in two partitions")
	g.do("check", "--user", "value.user").says(t, exitDone, "re-keyed by user, as they must be")
	g.do("check", "--user", "value.usr").says(t, exitFailed, "FAIL event.user value.usr finds nothing")
	g.do("check", "--user", "value.user", "--time", "value.user").says(t, exitFailed, "FAIL event.time value.user finds nothing: ")
	g.do("check", "--input", g.Name(t)).says(t, exitFailed, "does not exist", g.name+".state")

	g.configure(rekeyed + "  - {name: more, dedup: {window: 1s}, unless: {header.bot: [yes]}}\n")
	g.do("check").says(t, exitFailed, "FAIL more: unless header.bot finds nothing", "found 1 problem")

	g.configure(rekeyed)
	g.CreateNamedTopic(t, g.rejected, 2, map[string]string{"cleanup.policy": "compact"})
	g.commitOffset(g.input, 99)
	g.do("check").says(t, exitFailed, "is compacted", "at offset 99", "found 2 problems")

	g.kafka = "connect_timeout: 200ms"
	g.configure(rekeyed)
	g.do("check", "--brokers", testbroker.FreeAddr(t)).says(t, exitFailed, "no Kafka broker answered")
}

func TestCheckPointsAtMistakes(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 1, rekeyed)
	g.Produce(t, &kgo.Record{Topic: g.input, Value: []byte(`{"user":`)})
	for range 3 {
		g.Produce(t, &kgo.Record{
			Topic: g.input, Headers: []kgo.RecordHeader{{Key: "x-tenant", Value: []byte("t")}},
			Value: []byte(`{"user":"ada","id":"1","type":"track","version":2,"context":{"deviceId":"d"}}`),
		})
	}
	got := g.do("check", "--user", "value.usr")
	got.says(t, exitFailed, "value.usr finds nothing: did you mean value.user?", "not tested, since no user was found")
	if strings.Contains(got.stdout, "0 accepted") {
		t.Errorf("verdicts that are all invalid pass as ok:\n%s", got.stdout)
	}
	g.do("check", "--user", "header.x_tenant").says(t, exitFailed, "did you mean header.x-tenant?")
	g.do("check", "--user", "value.something.else").says(t, exitFailed, "value.something.else finds nothing ok")
	g.do("check", "--user", "value.context.deviceid or value.user").says(t, exitDone,
		"warn event.user value.context.deviceid this alternative finds nothing: did you mean value.context.deviceId?")
	g.do("check", "--time", "value.version").says(t, exitDone, "warn event.time value.version is mostly over 30d from the Kafka timestamp")
	for value, warnings := range map[string]string{"track": "with 1 warning", "Track": "never has a listed value"} {
		g.configure(rekeyed + "  - {name: more, dedup: {window: 1s}, when: {value.type: [" + value + "]}}\n")
		g.do("check").says(t, exitDone, warnings)
	}
}

// grant is one operation on one resource.
type grant struct{ kind, name, operation string }

var aclTableRow = regexp.MustCompile("(?m)^\\| (topic|group|transactional ID prefix) \\| `(\\S+)` \\| ([A-Za-z, ]+) \\| (?:always|re-keying) \\|$")

// documentedACLs reads the manual's table, as rows and as single grants.
func (g *testGroup) documentedACLs() (rows []string, grants []grant) {
	names := strings.NewReplacer("INPUT", g.input, "ACCEPTED", g.accepted, "REJECTED", g.rejected, "GROUP", g.name)
	for _, row := range aclTableRow.FindAllStringSubmatch(contentOf(g.t, "../../docs/security.md"), -1) {
		rows = append(rows, row[1]+" "+names.Replace(row[2])+" "+row[3])
		for operation := range strings.SplitSeq(row[3], ", ") {
			grants = append(grants, grant{row[1], names.Replace(row[2]), operation})
		}
	}
	if len(rows) == 0 {
		g.t.Fatal("the manual lists no ACLs")
	}
	return rows, grants
}

// setGrant gives a principal a grant or takes it away.
func (g *testGroup) setGrant(admin *kadm.Client, principal string, one grant, held bool) {
	g.t.Helper()
	operation, err := kmsg.ParseACLOperation(one.operation)
	g.must(err)
	acl := kadm.NewACLs().Allow(principal).AllowHosts("*").Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
	switch one.kind {
	case "topic":
		acl.Topics(one.name)
	case "group":
		acl.Groups(one.name)
	default:
		acl.TransactionalIDs(one.name).ResourcePatternType(kadm.ACLPatternPrefixed)
	}
	if held {
		_, err = admin.CreateACLs(g.t.Context(), acl)
	} else {
		_, err = admin.DeleteACLs(g.t.Context(), acl)
	}
	g.must(err)
}

// testACLs holds check against the manual: its ACLs suffice, and each is missed.
// The principal always has Describe, which must not be taken for more.
func (g *testGroup) testACLs(principal string) {
	t, admin := g.t, g.Admin(g.t)
	g.Produce(t, g.events(0, "ada", "1")...)
	rows, grants := g.documentedACLs()
	for _, one := range grants {
		g.setGrant(admin, principal, one, true)
	}
	for _, one := range grants {
		g.setGrant(admin, principal, grant{one.kind, one.name, "Describe"}, true)
	}
	// A broker takes a moment to apply a change.
	checkUntil := func(what string, done func(outcome) bool) (got outcome) {
		eventually(t, what, func() bool {
			got = g.do("check")
			return done(got)
		})
		return got
	}
	clean := func() outcome {
		return checkUntil("a clean check", func(o outcome) bool { return strings.Contains(o.stdout, "with 0 warnings") })
	}
	listed := clean()
	listed.says(t, exitDone, rows...)
	if _, acls, _ := strings.Cut(listed.stdout, "ACLs\n"); strings.Count(acls[:strings.Index(acls, "\n\n")], "\n")+1 != len(rows) {
		t.Errorf("check lists ACLs that the manual does not:\n%s", acls)
	}
	takeEach := func(chosen func(grant) bool) {
		for _, one := range grants {
			if !chosen(one) {
				continue
			}
			g.setGrant(admin, principal, one, false)
			named := regexp.MustCompile(regexp.QuoteMeta(one.name) + " .*(lacks|needs the ACL) " + one.operation + `\b`)
			got := checkUntil(named.String(), func(o outcome) bool { return named.MatchString(o.stdout) })
			if failed := got.status == exitFailed; failed == (one.operation == "Delete") {
				t.Errorf("without %v, the status is %d", one, got.status)
			}
			g.setGrant(admin, principal, one, true)
			clean()
		}
	}
	takeEach(func(one grant) bool { return one.operation == "Create" })
	g.start().awaitVerdicts(1).stop()
	takeEach(func(one grant) bool { return one.operation != "Create" })
	g.do("reset", "--to", "latest").says(t, exitDone, "are cleared")
}

// restrictedGroup logs in as User:dedup, who has no ACLs yet. The witness is a superuser.
func restrictedGroup(t *testing.T) *testGroup {
	t.Helper()
	b := testbroker.Embedded(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", "admin", "secret"), kfake.User("PLAIN", "dedup", "secret"))
	b.Options = []kgo.Opt{kgo.SASL(plain.Auth{User: "admin", Pass: "secret"}.AsMechanism())}
	g := newGroupOn(t, b, 1, rekeyed)
	g.logIn("dedup")
	return g
}

func (g *testGroup) logIn(user string) {
	g.kafka = "sasl: {mechanism: plain, username: " + user + ", password: secret}"
	g.configure(rekeyed)
}

func TestCheckACLs(t *testing.T) {
	t.Parallel()
	restrictedGroup(t).testACLs("User:dedup")
}

// These are the ACLs that docs/commands.md lists.
func TestACLsOfExplainAndRedrive(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"explain", "redrive"} {
		g := restrictedGroup(t)
		g.logIn("admin")
		g.judge(g.events(0, "ada", "1", "1")...)
		g.logIn("dedup")
		allow := func(kind, name string, operations ...string) {
			for _, operation := range operations {
				g.setGrant(g.Admin(t), "User:dedup", grant{kind, name, operation}, true)
			}
		}
		allow("topic", g.name+".rekey", "Describe")
		allow("topic", g.rejected, "Read")
		if command == "explain" {
			allow("group", g.name, "Describe")
			allow("topic", g.name+".rekey.state", "Read")
			g.do("explain", "ada").says(t, exitDone, "1 of 3 used", "Rejects: 1")
			continue
		}
		allow("transactional ID prefix", g.name+".redrive", "Write")
		allow("topic", g.input, "Describe", "DescribeConfigs")
		allow("topic", g.rejected, "DescribeConfigs")
		allow("topic", g.accepted, "Write", "DescribeConfigs")
		allow("topic", g.name+".redrive", "Read", "Write", "Delete", "DescribeConfigs", "Create")
		g.do("redrive", "--all").says(t, exitDone, "Copied 1")
	}
}
