//go:build integration

package security_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// grant is one operation on one resource, named as the manual names it.
type grant struct {
	kind, resource, operation string
	rekeying                  bool // needed only when re-keying
}

var aclRow = regexp.MustCompile("(?m)^\\| (topic|group|transactional ID prefix) \\| `(\\S+)` \\| ([A-Za-z, ]+) \\| (always|re-keying) \\|$")

// documentedGrants reads the manual's table, so that the two cannot drift apart.
func documentedGrants(t *testing.T) (grants []grant) {
	for _, row := range aclRow.FindAllStringSubmatch(string(must(os.ReadFile("../../docs/security.md"))), -1) {
		for operation := range strings.SplitSeq(row[3], ", ") {
			grants = append(grants, grant{row[1], row[2], operation, row[4] == "re-keying"})
		}
	}
	if len(grants) == 0 {
		t.Fatal("the manual lists no ACLs")
	}
	return grants
}

func (j *job) resource(g grant) string {
	return strings.NewReplacer("INPUT", j.input, "ACCEPTED", j.group+".accepted", "REJECTED", j.group+".rejected", "GROUP", j.group).Replace(g.resource)
}

// startWith runs the job as a new principal that holds only these grants.
func (j *job) startWith(grants []grant) {
	t, admin := j.t, j.cluster.Admin(j.t)
	for _, g := range grants {
		if g.rekeying && !j.rekey {
			continue
		}
		acl := kadm.NewACLs().Allow("User:" + j.group).Operations(must(kmsg.ParseACLOperation(g.operation))).ResourcePatternType(kadm.ACLPatternLiteral)
		switch g.kind {
		case "topic":
			acl.Topics(j.resource(g))
		case "group":
			acl.Groups(j.resource(g))
		default:
			acl.TransactionalIDs(j.resource(g)).ResourcePatternType(kadm.ACLPatternPrefixed)
		}
		if err := must(admin.CreateACLs(t.Context(), acl))[0].Err; err != nil {
			t.Fatal(err)
		}
	}
	j.cluster.settle(t)
	j.start(mutual, j.cluster.presenting(t, j.cluster.ca.issue(j.group)))
}

// makeTopics creates what the job would create, and returns the other grants.
func (j *job) makeTopics(grants []grant) (rest []grant) {
	for _, g := range grants {
		if g.operation != "Create" {
			rest = append(rest, g)
		} else if j.rekey || !g.rekeying {
			j.cluster.CreateNamedTopic(j.t, j.resource(g), partitions, map[string]string{"retention.ms": "-1"})
		}
	}
	return rest
}

// outrunTheWindow sends enough, late enough, that all earlier state is forgotten.
func (j *job) outrunTheWindow() {
	j.now = j.now.Add(10 * time.Minute)
	j.send(2000)
}

func (c *cluster) testDocumentedACLs(t *testing.T) {
	for _, rekey := range []bool{false, true} {
		for _, beforehand := range []bool{false, true} {
			t.Run(fmt.Sprintf("rekey=%t,topics made beforehand=%t", rekey, beforehand), func(t *testing.T) {
				j := c.newJob(t, rekey)
				grants := documentedGrants(t)
				if beforehand {
					grants = j.makeTopics(grants)
				}
				j.send(100)
				j.startWith(grants)
				j.wantExactOutput()
				j.stop()
				log := j.log()

				// A second run has state to restore.
				j.send(100)
				j.startWith(nil)
				j.wantExactOutput()
				j.stop()
				for _, line := range append(log, j.log()...) {
					if strings.Contains(line, "ACL") {
						t.Errorf("it wants more: %s", line)
					}
				}
			})
		}
	}
}

// testGrowthNeedsAlter covers the one ACL that the manual lists outside its table.
func (c *cluster) testGrowthNeedsAlter(t *testing.T) {
	j := c.newJob(t, false)
	grants := j.makeTopics(documentedGrants(t))
	if err := must(c.Admin(t).CreatePartitions(t.Context(), 1, j.input)).Error(); err != nil {
		t.Fatal(err)
	}
	j.send(100)
	j.startWith(grants)
	j.wantFailure("ACL", "Alter", j.group+".state")

	j.startWith([]grant{{kind: "topic", resource: "GROUP.state", operation: "Alter"}})
	j.wantExactOutput()
	j.stop()
}

func (c *cluster) testMissingACL(t *testing.T) {
	grants := documentedGrants(t)
	for i, missing := range grants {
		t.Run(missing.operation+" on "+missing.kind+" "+missing.resource, func(t *testing.T) {
			j := c.newJob(t, missing.rekeying)
			j.send(100)
			j.startWith(slices.Delete(slices.Clone(grants), i, i+1))
			phrases := []string{"ACL", missing.operation, j.resource(missing)}
			if missing.operation != "Delete" {
				j.wantFailure(phrases...)
				return
			}
			// Without leave to trim, it says so and goes on.
			j.await("a warning", func() bool {
				j.outrunTheWindow()
				return j.logged(phrases...)
			})
			j.send(100)
			j.wantExactOutput()
			j.stop()
		})
	}
}
