//go:build integration

package main

import (
	"testing"

	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

// Check's probes rely on the order in which a broker refuses things.
func TestCheckACLsOnApacheKafka(t *testing.T) {
	// A resource is open to all until it has an ACL, so one anonymous client can play both parts.
	b := testbroker.Apache(t,
		"--set", "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"--set", "allow.everyone.if.no.acl.found=true")
	newGroupOn(t, b, 1, rekeyed).testACLs("User:ANONYMOUS")
}
