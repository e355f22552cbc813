package security_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/dedupconsumer/dedupconsumer/internal/security"
)

// greeter returns a function that connects to a server which wants a client
// certificate, and tells whom that server saw.
func greeter(t *testing.T, ca *identity) func(*tls.Config) (string, error) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	own := ca.issue("broker.test")
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{must(tls.X509KeyPair([]byte(own.certPEM), []byte(own.keyPEM)))},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    x509.NewCertPool(),
	}
	server.TLS.ClientCAs.AddCert(ca.cert)
	server.StartTLS()
	t.Cleanup(server.Close)
	return func(config *tls.Config) (string, error) {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		response, err := client.Get(server.URL)
		if err != nil {
			return "", err
		}
		defer func() { _ = response.Body.Close() }()
		name, err := io.ReadAll(response.Body)
		return string(name), err
	}
}

func TestClientCertificateRotates(t *testing.T) {
	ca := newAuthority()
	greet := greeter(t, ca)
	old := ca.issue("old")
	settings := security.TLS{Enabled: true, CAFile: save(t, ca.certPEM), CertFile: save(t, old.certPEM), KeyFile: save(t, old.keyPEM)}
	config := must(settings.Config())
	if name, err := greet(config); name != "old" {
		t.Fatalf("the server saw %q, %v", name, err)
	}

	renewed := ca.issue("new")
	overwrite(t, settings.CertFile, renewed.certPEM)
	overwrite(t, settings.KeyFile, renewed.keyPEM)
	if name, err := greet(config); name != "new" {
		t.Fatalf("after rotation the server saw %q, %v", name, err)
	}
}

func TestServerIsVerified(t *testing.T) {
	ca := newAuthority()
	greet := greeter(t, ca)
	client := ca.issue(account)
	both, trusted, other := save(t, client.keyPEM+client.certPEM), save(t, ca.certPEM), save(t, newAuthority().certPEM)
	for name, test := range map[string]struct {
		settings security.TLS
		failure  string
	}{
		"private CA":   {security.TLS{CAFile: trusted}, ""},
		"server name":  {security.TLS{CAFile: trusted, ServerName: "broker.test"}, ""},
		"unverified":   {security.TLS{InsecureSkipVerify: true}, ""},
		"system roots": {security.TLS{}, "failed to verify"},
		"another CA":   {security.TLS{CAFile: other}, "unknown authority"},
		"another name": {security.TLS{CAFile: trusted, ServerName: "other.test"}, "not other.test"},
	} {
		t.Run(name, func(t *testing.T) {
			test.settings.Enabled, test.settings.CertFile, test.settings.KeyFile = true, both, both
			_, err := greet(must(test.settings.Config()))
			if test.failure != "" {
				wantError(t, err, test.failure)
			} else if err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestWrongTLSFilesFailAtOnce(t *testing.T) {
	ca := newAuthority()
	client := ca.issue(account)
	cert := save(t, client.certPEM)
	for phrase, settings := range map[string]security.TLS{
		"ca_file: open":            {CAFile: cert + "-missing"},
		"holds no PEM certificate": {CAFile: save(t, client.keyPEM)},
		"go together":              {CertFile: cert},
		"key_file: open":           {CertFile: cert, KeyFile: cert + "-missing"},
		"does not match":           {CertFile: cert, KeyFile: save(t, ca.keyPEM)},
	} {
		settings.Enabled = true
		_, err := settings.Config()
		wantError(t, err, phrase)
	}
	if config, err := (security.TLS{CAFile: "unread"}).Config(); config != nil || err != nil {
		t.Errorf("without TLS: got %v, %v", config, err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	ca := newAuthority()
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	for name, encode := range map[string]func(string) string{
		"plain": func(text string) string { return text },
		"CRLF":  crlf,
		"BOM":   func(text string) string { return "\ufeff" + text },
		"UTF-16": func(text string) string {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(text)))
		},
	} {
		if secret, err := security.ReadSecret(save(t, encode(" pässword \n"))); secret != " pässword " {
			t.Errorf("%s: read %q, %v", name, secret, err)
		}
		cert := save(t, encode(ca.certPEM))
		if _, err := (security.TLS{Enabled: true, CAFile: cert, CertFile: cert, KeyFile: save(t, encode(ca.keyPEM))}).Config(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
