//go:build integration

package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

// Check's probes rely on the order in which a broker refuses things.
func TestCheckACLsOnApacheKafka(t *testing.T) {
	// A resource is open to all until it has an ACL, so one anonymous client can play both parts.
	b := testbroker.Apache(t,
		"--set", "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"--set", "allow.everyone.if.no.acl.found=true")
	g := newGroupOn(t, b, 1, rekeyed)
	const principal = "User:ANONYMOUS"
	// Create on the cluster would stand in for Create on any topic.
	for _, acl := range []*kadm.ACLBuilder{
		kadm.NewACLs().Allow(principal).Operations(kadm.OpAll),
		kadm.NewACLs().Deny(principal).Operations(kadm.OpCreate),
	} {
		_, err := b.Admin(t).CreateACLs(t.Context(), acl.Clusters().ResourcePatternType(kadm.ACLPatternLiteral))
		g.must(err)
	}
	g.testACLs(principal)
}
