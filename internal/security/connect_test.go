//go:build integration

package security_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/security"
)

// Lines of the configuration's kafka section.

func (c *cluster) trusting() string { return fmt.Sprintf("tls: {ca_file: %q}", c.caFile) }

func (c *cluster) presenting(t *testing.T, client *identity) string {
	return fmt.Sprintf("tls: {ca_file: %q, cert_file: %q, key_file: %q}", c.caFile, save(t, client.certPEM), save(t, client.keyPEM))
}

func withPassword(mechanism, password string) string {
	return fmt.Sprintf("sasl: {mechanism: %s, username: %s, password: %q}", mechanism, account, password)
}

func withPasswordFile(mechanism, file string) string {
	return fmt.Sprintf("sasl: {mechanism: %s, username: %s, password_file: %q}", mechanism, account, file)
}

func withToken(from *issuer, secret, scope string) string {
	return fmt.Sprintf("sasl: {mechanism: oauthbearer, token_url: %q, client_id: %s, client_secret: %q, scopes: [%s], extensions: {pool: one}}",
		from.url, account, secret, scope)
}

func (c *cluster) testConnects(t *testing.T) {
	for name, test := range map[string]struct{ listener, tls, sasl string }{
		"TLS":           {encrypted, c.trusting(), ""},
		"mutual TLS":    {mutual, c.presenting(t, c.ca.issue(account)), ""},
		"PLAIN":         {login, c.trusting(), withPassword(security.Plain, "${SECRET}")},
		"SCRAM-SHA-256": {login, c.trusting(), withPassword(security.ScramSHA256, "${SECRET}")},
		"SCRAM-SHA-512": {login, c.trusting(), withPasswordFile(security.ScramSHA512, save(t, password+"\r\n"))},
		"OAUTHBEARER":   {login, c.trusting(), withToken(newIssuer(t, time.Hour), "${SECRET}", "kafka")},
	} {
		t.Run(name, func(t *testing.T) {
			j := c.newJob(t, false)
			j.send(100)
			j.start(test.listener, test.tls, test.sasl)
			j.wantExactOutput()
			j.stop()
		})
	}
}

func (c *cluster) testRefused(t *testing.T) {
	issuer := newIssuer(t, time.Hour)
	stranger := newAuthority()
	for name, test := range map[string]struct {
		listener, tls, sasl string
		says                []string
	}{
		"PLAIN password":      {login, c.trusting(), withPassword(security.Plain, wrong), []string{"was refused", "kafka.sasl"}},
		"SCRAM password":      {login, c.trusting(), withPassword(security.ScramSHA512, wrong), []string{"was refused", "kafka.sasl"}},
		"client secret":       {login, c.trusting(), withToken(issuer, wrong, "kafka"), []string{"token_url", "invalid_client"}},
		"token's audience":    {login, c.trusting(), withToken(issuer, password, "other"), []string{"refused the token", "invalid_token"}},
		"no login":            {login, c.trusting(), "", []string{"kafka.sasl"}},
		"login not wanted":    {encrypted, c.trusting(), withPassword(security.Plain, password), []string{"remove kafka.sasl"}},
		"other mechanism":     {expiring, c.trusting(), withPassword(security.ScramSHA512, password), []string{"kafka.sasl.mechanism"}},
		"untrusted broker":    {encrypted, fmt.Sprintf("tls: {ca_file: %q}", save(t, stranger.certPEM)), "", []string{"unknown authority", "ca_file"}},
		"broker's name":       {encrypted, fmt.Sprintf("tls: {ca_file: %q, server_name: other.test}", c.caFile), "", []string{"not other.test", "server_name"}},
		"no certificate":      {mutual, c.trusting(), "", []string{"cert_file"}},
		"unknown certificate": {mutual, c.presenting(t, stranger.issue(account)), "", []string{"cert_file"}},
		"no TLS":              {encrypted, "", "", []string{"kafka.tls"}},
	} {
		t.Run(name, func(t *testing.T) {
			j := c.newJob(t, false)
			j.start(test.listener, test.tls, test.sasl, "connect_timeout: 2s")
			j.wantFailure(test.says...)
			if lines := j.log(); len(lines) != 2 || !strings.Contains(lines[0], "msg=starting") {
				t.Errorf("%d messages, want the start and one error", len(lines))
			}
		})
	}
}

// testSessionsExpire keeps records flowing over several sessions, and then
// leaves every connection to expire while it is idle.
func (c *cluster) testSessionsExpire(t *testing.T) {
	run := func(t *testing.T, rekey bool, listener, sasl string) {
		j := c.newJob(t, rekey)
		j.start(listener, c.trusting(), sasl)
		for end := time.Now().Add(4 * sessionLife); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			j.send(10)
		}
		j.wantExactOutput()
		time.Sleep(2 * sessionLife)
		j.send(100)
		j.wantExactOutput()
		j.stop()
		if c.sessionsEnded(listener) == 0 {
			t.Error("the broker ended no session, so this shows nothing")
		}
	}
	t.Run("by the broker's limit", func(t *testing.T) {
		t.Parallel()
		run(t, false, expiring, withPassword(security.ScramSHA256, password))
	})
	t.Run("while re-keying", func(t *testing.T) {
		t.Parallel()
		run(t, true, expiring, withPassword(security.Plain, password))
	})
	t.Run("with the token", func(t *testing.T) {
		t.Parallel()
		run(t, false, login, withToken(newIssuer(t, sessionLife+time.Second), password, "kafka"))
	})
	t.Run("while the token endpoint is down", func(t *testing.T) {
		t.Parallel()
		issuer := newIssuer(t, sessionLife+time.Second)
		j := c.newJob(t, false)
		j.send(100)
		j.start(login, c.trusting(), withToken(issuer, password, "kafka"))
		j.wantExactOutput()
		issuer.outage.Store(true)
		j.await("a warning", func() bool {
			j.send(1)
			return j.logged("token_url answered 503")
		})
		issuer.outage.Store(false)
		j.wantExactOutput()
		j.stop()
	})
}
