package security_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/dedupconsumer/dedupconsumer/internal/security"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

// logIn opens one new connection.
func logIn(t *testing.T, broker *testbroker.Broker, mechanism sasl.Mechanism) error {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	transport := &kafka.Transport{SASL: mechanism}
	defer transport.CloseIdleConnections()
	client := kafka.Client{Addr: kafka.TCP(broker.Addrs[0]), Transport: transport}
	_, err := client.Metadata(ctx, &kafka.MetadataRequest{})
	return err
}

func wantRefusal(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, kafka.SASLAuthenticationFailed) || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got %v, want a refused login that shows no secret", err)
	}
}

func TestPasswordFileIsReadAtEachLogin(t *testing.T) {
	// SASLprep would change the no-break space and the ligature.
	const unusual = password + "\u00a0\ufb01"
	for _, name := range []string{security.Plain, security.ScramSHA256, security.ScramSHA512} {
		t.Run(name, func(t *testing.T) {
			broker := testbroker.Embedded(t, kfake.EnableSASL(), kfake.Superuser(strings.ToUpper(name), account, unusual))
			file := save(t, wrong)
			mechanism := must(security.SASL{Mechanism: name, Username: account, PasswordFile: file}.Build(t.Context()))
			if logIn(t, broker, mechanism) == nil {
				t.Fatal("logged in with the wrong password")
			}

			overwrite(t, file, unusual+"\n")
			if err := logIn(t, broker, mechanism); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestWrongSASLSettings(t *testing.T) {
	oauth := func(change func(*security.SASL)) security.SASL {
		settings := oauthSettings("https://login.test/token")
		change(&settings)
		return settings
	}
	for phrase, settings := range map[string]security.SASL{
		"set mechanism":                 {Username: account},
		`unknown mechanism "gssapi"`:    {Mechanism: "gssapi"},
		"needs a username":              {Mechanism: security.Plain, Password: password},
		"set password or password_file": {Mechanism: security.ScramSHA256, Username: account},
		"not both":                      {Mechanism: security.Plain, Username: account, Password: password, PasswordFile: "file"},
		"password_file: open":           {Mechanism: security.Plain, Username: account, PasswordFile: t.TempDir() + "/missing"},
		"is empty":                      {Mechanism: security.Plain, Username: account, PasswordFile: save(t, "\n")},
		"needs a token_url":             oauthSettings("login.test/token"),
		"needs a client_id":             oauth(func(s *security.SASL) { s.ClientID = "" }),
		"set client_secret or":          oauth(func(s *security.SASL) { s.ClientSecret = "" }),
		`extension "auth"`:              oauth(func(s *security.SASL) { s.Extensions = map[string]string{"auth": "x"} }),
		`extension "pool"`:              oauth(func(s *security.SASL) { s.Extensions = map[string]string{"pool": "a\x01b"} }),
	} {
		_, err := settings.Build(t.Context())
		wantError(t, err, phrase)
	}
	if mechanism, err := (security.SASL{}).Build(t.Context()); mechanism != nil || err != nil {
		t.Errorf("without SASL: got %v, %v", mechanism, err)
	}
}

func oauthSettings(tokenURL string) security.SASL {
	return security.SASL{Mechanism: security.OAuthBearer, TokenURL: tokenURL, ClientID: account, ClientSecret: password}
}

func TestOAuthMessage(t *testing.T) {
	settings := oauthSettings(newIssuer(t, time.Hour).url)
	settings.Extensions = map[string]string{"logicalCluster": "lkc-1", "identityPoolId": "pool-2"}
	_, message, err := must(settings.Build(t.Context())).Start(t.Context())
	want := regexp.MustCompile("^n,,\x01auth=Bearer [\\w.-]+\x01identityPoolId=pool-2\x01logicalCluster=lkc-1\x01\x01$")
	if !want.Match(message) {
		t.Errorf("got %q, %v", message, err)
	}
}

func TestTokenIsKeptOnlyWhileItIsGood(t *testing.T) {
	for name, test := range map[string]struct {
		lifetime time.Duration
		answer   string
		tokens   int32
	}{
		"long-lived":      {time.Hour, "", 1},
		"about to expire": {5 * time.Second, "", 3},
		"unknown expiry":  {0, "", 3},
		"refused":         {time.Hour, `{"status":"invalid_token"}`, 3},
	} {
		t.Run(name, func(t *testing.T) {
			issuer := newIssuer(t, test.lifetime)
			mechanism := must(oauthSettings(issuer.url).Build(t.Context()))
			for range 3 {
				exchange, _, err := mechanism.Start(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				done, _, err := exchange.Next(t.Context(), []byte(test.answer))
				if test.answer != "" {
					wantRefusal(t, err)
				} else if !done || err != nil {
					t.Fatalf("login not done: %v", err)
				}
			}
			if got := issuer.issued.Load(); got != test.tokens {
				t.Errorf("three logins took %d tokens, want %d", got, test.tokens)
			}
		})
	}
}

func TestTokenEndpointRefusalIsNotAnOutage(t *testing.T) {
	issuer := newIssuer(t, time.Hour)
	settings := oauthSettings(issuer.url)
	settings.ClientSecret, settings.ClientSecretFile = "", save(t, wrong)
	mechanism := must(settings.Build(t.Context()))
	_, _, err := mechanism.Start(t.Context())
	wantRefusal(t, err)
	wantError(t, err, "invalid_client")

	overwrite(t, settings.ClientSecretFile, password)
	issuer.outage.Store(true)
	_, _, err = mechanism.Start(t.Context())
	wantError(t, err, "503")
	if errors.Is(err, kafka.SASLAuthenticationFailed) {
		t.Errorf("an outage counts as a refused login: %v", err)
	}

	issuer.outage.Store(false)
	if _, _, err := mechanism.Start(t.Context()); err != nil {
		t.Error(err)
	}
}
