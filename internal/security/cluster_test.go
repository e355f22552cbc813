//go:build integration

package security_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

// The secured cluster's listeners.
const (
	encrypted = "encrypted" // TLS
	mutual    = "mutual"    // TLS with client certificates; the principal is the common name
	login     = "login"     // TLS and every SASL mechanism
	expiring  = "expiring"  // the same less SCRAM-SHA-512, and sessions end after sessionLife
)

const sessionLife = 2 * time.Second

// cluster is one real Kafka node that enforces ACLs, and the program to run
// against it. The witness comes in by a plain listener, as a superuser.
type cluster struct {
	*testbroker.Broker
	binary    string
	ca        *identity
	caFile    string
	listeners map[string]string // addresses by name
}

// TestSecuredKafka runs `dedupconsumer run` as an operator would.
func TestSecuredKafka(t *testing.T) {
	c := startCluster(t)
	t.Run("Connects", c.testConnects)
	t.Run("Refused", c.testRefused)
	t.Run("SessionsExpire", c.testSessionsExpire)
	t.Run("DocumentedACLs", c.testDocumentedACLs)
	t.Run("GrowthNeedsAlter", c.testGrowthNeedsAlter)
	t.Run("MissingACL", c.testMissingACL)
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{binary: testbroker.Binary(t), ca: newAuthority(), listeners: map[string]string{}}
	c.caFile = save(t, c.ca.certPEM)

	var listeners []string
	protocols := "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"
	for name, protocol := range map[string]string{encrypted: "SSL", mutual: "SSL", login: "SASL_SSL", expiring: "SASL_SSL"} {
		c.listeners[name] = testbroker.FreeAddr(t)
		listeners = append(listeners, strings.ToUpper(name)+"://"+c.listeners[name])
		protocols += "," + strings.ToUpper(name) + ":" + protocol
	}
	own := c.ca.issue("broker.test")
	keySetURL := "file:" + save(t, keySet())
	properties := []string{
		"listener.security.protocol.map=" + protocols,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users=User:ANONYMOUS;User:" + account,
		"ssl.keystore.type=PEM",
		"ssl.keystore.location=" + save(t, own.keyPEM+own.certPEM),
		"ssl.truststore.type=PEM",
		"ssl.truststore.location=" + c.caFile,
		"ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/",
		"listener.name.mutual.ssl.client.auth=required",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"sasl.oauthbearer.jwks.endpoint.url=" + keySetURL,
		"sasl.oauthbearer.expected.issuer=tests",
		"sasl.oauthbearer.expected.audience=kafka",
		"sasl.oauthbearer.clock.skew.seconds=0",
		"listener.name.expiring.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,OAUTHBEARER",
		fmt.Sprint("listener.name.expiring.connections.max.reauth.ms=", sessionLife.Milliseconds()),
	}
	const classes = "org.apache.kafka.common.security."
	for _, listener := range []string{login, expiring} {
		for _, property := range []string{
			fmt.Sprintf("plain.sasl.jaas.config=%splain.PlainLoginModule required user_%s=%q;", classes, account, password),
			"scram-sha-256.sasl.jaas.config=" + classes + "scram.ScramLoginModule required;",
			"scram-sha-512.sasl.jaas.config=" + classes + "scram.ScramLoginModule required;",
			"oauthbearer.sasl.jaas.config=" + classes + "oauthbearer.OAuthBearerLoginModule required;",
			"oauthbearer.sasl.server.callback.handler.class=" + classes + "oauthbearer.OAuthBearerValidatorCallbackHandler",
		} {
			properties = append(properties, "listener.name."+listener+"."+property)
		}
	}

	options := []string{
		"--jvm", "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + keySetURL,
		"--jvm", "-Dorg.slf4j.simpleLogger.log.kafka.network.Processor=debug", // for sessionsEnded
	}
	for _, property := range properties {
		options = append(options, "--set", property)
	}
	c.Broker = testbroker.ApacheWith(t, listeners, options...)

	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		credential := kadm.UpsertSCRAM{User: account, Mechanism: mechanism, Iterations: 4096, Password: password}
		if err := must(c.Admin(t).AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{credential})).Error(); err != nil {
			t.Fatal(err)
		}
	}
	c.settle(t)
	return c
}

// settle returns once the broker has applied all earlier changes of
// credentials and ACLs: it learns of a new topic from the same log, after them.
func (c *cluster) settle(t *testing.T) { c.CreateTopic(t, 1, nil) }

// sessionsEnded counts the connections to a listener that the broker has closed as expired.
func (c *cluster) sessionsEnded(listener string) (count int) {
	for line := range strings.Lines(string(must(os.ReadFile(c.LogFile)))) {
		if hasAll(line, []string{"expired channel", c.listeners[listener]}) {
			count++
		}
	}
	return count
}
