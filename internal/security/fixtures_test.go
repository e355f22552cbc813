package security_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// must is for steps of a fixture that fail only if the fixture is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	overwrite(t, path, content)
	return path
}

func overwrite(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got error %v, want one that says %q", err, phrase)
	}
}

// identity is a certificate and its key, which can sign others if it is a CA's.
type identity struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM string
}

func newAuthority() *identity {
	return certify(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test CA " + rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
}

// issue makes an identity that is good for a client and for a server on loopback.
func (ca *identity) issue(name string) *identity {
	return certify(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, ca)
}

func certify(template *x509.Certificate, signer *identity) *identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if signer == nil {
		signer = &identity{cert: template, key: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	der := must(x509.CreateCertificate(rand.Reader, template, signer.cert, key.Public(), signer.key))
	return &identity{
		cert:    must(x509.ParseCertificate(der)),
		key:     key,
		certPEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		keyPEM:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})),
	}
}

// The one account that every fixture knows.
const (
	account  = "app"
	password = "hunter2-right"
	wrong    = "hunter2-wrong"
)

var signingKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

// keySet is the JWKS by which a broker checks an issuer's tokens.
func keySet() string {
	modulus := base64.RawURLEncoding.EncodeToString(signingKey().N.Bytes())
	return fmt.Sprintf(`{"keys":[{"kty":"RSA","kid":"1","alg":"RS256","use":"sig","e":"AQAB","n":%q}]}`, modulus)
}

// issuer is an OAuth token endpoint that grants signed JWTs for client credentials.
type issuer struct {
	url    string
	issued atomic.Int32
	outage atomic.Bool
}

// newIssuer's tokens are for the audience that the requested scope names. With
// a lifetime of zero, its replies do not say when they expire.
func newIssuer(t *testing.T, lifetime time.Duration) *issuer {
	i := new(issuer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		reply := map[string]any{}
		switch id, secret, _ := r.BasicAuth(); {
		case i.outage.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case id != account || secret != password || r.FormValue("grant_type") != "client_credentials":
			w.WriteHeader(http.StatusUnauthorized)
			reply["error"] = "invalid_client"
			reply["error_description"] = "not the secret: " + secret + r.FormValue("client_secret")
		default:
			now := time.Now()
			reply["token_type"] = "Bearer"
			reply["access_token"] = signedToken(map[string]any{
				"jti": fmt.Sprint(i.issued.Add(1)), "iss": "tests", "sub": id, "aud": r.FormValue("scope"),
				"iat": now.Unix(), "exp": now.Add(lifetime).Unix(),
			})
			if lifetime > 0 {
				reply["expires_in"] = int(lifetime.Seconds())
			}
		}
		if err := json.NewEncoder(w).Encode(reply); err != nil {
			t.Logf("token endpoint: %v", err)
		}
	}))
	t.Cleanup(server.Close)
	i.url = server.URL
	return i
}

func signedToken(claims map[string]any) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"RS256","typ":"JWT","kid":"1"}`)) + "." + encode(must(json.Marshal(claims)))
	digest := sha256.Sum256([]byte(signed))
	return signed + "." + encode(must(rsa.SignPKCS1v15(nil, signingKey(), crypto.SHA256, digest[:])))
}
