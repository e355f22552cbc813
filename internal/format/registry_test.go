package format

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

const userSchema = `{"type":"record","name":"R","fields":[{"name":"user","type":"string"}]}`

// testRegistry is a fake registry, a client of it, and that client's clock.
type testRegistry struct {
	*srfake.Registry
	url      string
	client   *Registry
	format   selector.Format
	now      time.Time
	requests atomic.Int64
}

func newTestRegistry(t testing.TB) *testRegistry {
	r := &testRegistry{Registry: srfake.NewRegistry()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		r.Handler().ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	r.url, r.client = server.URL, must(NewRegistry(server.URL, "", "", nil))
	r.client.now = func() time.Time { return r.now }
	r.format = must(New(Options{Name: "registry"}, r.client))
	return r
}

func (r *testRegistry) register(subject string, kind sr.SchemaType, text string, refs ...sr.SchemaReference) int {
	id, _, err := r.RegisterSchema(subject, sr.Schema{Type: kind, Schema: text, References: refs})
	return must(id, err)
}

func TestOneTopicMixesSchemasAndEachIsFetchedOnce(t *testing.T) {
	registry := newTestRegistry(t)
	payloads := [][]byte{
		framed(registry.register("a", sr.TypeAvro, userSchema), 2, 'u'),
		framed(registry.register("a", sr.TypeAvro, `{"type":"record","name":"R","fields":[
			{"name":"n","type":"int"},{"name":"name","aliases":["user"],"type":["null","string"]}]}`), 8, 2, 2, 'u'),
		framed(registry.register("p", sr.TypeProtobuf, `syntax = "proto3"; message M { string user = 1; }`), 0, 0x0a, 1, 'u'),
		framed(registry.register("j", sr.TypeJSON, `{"type":"object"}`), []byte(`{"user":"u"}`)...),
	}
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			r := newReader(registry.format, "value.user")
			for i := range 100 {
				if got, err := firstField(r, payloads[i%len(payloads)]); got != "u" || err != nil {
					t.Errorf("%q: got %q, %v", payloads[i%len(payloads)], got, err)
				}
			}
		})
	}
	readers.Wait()
	if n := registry.requests.Load(); n != int64(len(payloads)) {
		t.Errorf("%d requests for %d schemas", n, len(payloads))
	}
	checkInvalid(t, registry.format, "value.user", []byte(`{"user":"u"}`), "not in the Schema Registry wire format")
	checkInvalid(t, registry.format, "value.user", []byte{0, 0}, "not in the Schema Registry wire format")
}

func TestReferencesInADiamond(t *testing.T) {
	registry := newTestRegistry(t)
	ref := func(name string) sr.SchemaReference { return sr.SchemaReference{Name: name, Subject: name, Version: 1} }

	registry.register("x.ID", sr.TypeAvro, `{"type":"record","name":"x.ID","fields":[
		{"name":"at","type":{"type":"long","connect.name":"io.debezium.time.Timestamp"}}]}`)
	registry.register("x.Left", sr.TypeAvro, `{"type":"record","name":"Left","namespace":"x","fields":[{"name":"id","type":"ID"}]}`, ref("x.ID"))
	registry.register("y.Right", sr.TypeAvro, `{"type":"record","name":"y.Right","fields":[{"name":"id","type":"x.ID"}]}`, ref("x.ID"))
	union := framed(registry.register("avro", sr.TypeAvro, `["x.Left","y.Right"]`, ref("x.Left"), ref("y.Right")), 2, 10)
	if got, _, err := readTime(registry.format, "value.id.at", union); got != 5e6 || err != nil {
		t.Errorf("Avro: got %d, %v", got, err)
	}

	const head = `syntax = "proto3"; package x; `
	registry.register("a/id.proto", sr.TypeProtobuf, head+`message ID { int32 n = 1; }`)
	registry.register("left.proto", sr.TypeProtobuf, head+`import "a/id.proto"; message Left { ID id = 1; }`, ref("a/id.proto"))
	id := registry.register("proto", sr.TypeProtobuf, head+`import "left.proto"; import "a/id.proto"; message M { Left left = 1; ID id = 2; }`,
		ref("left.proto"), ref("a/id.proto"))
	checkFields(t, registry.format, framed(id, []byte("\x00\x0a\x04\x0a\x02\x08\x01\x12\x02\x08\x02")...),
		map[string]string{"value.left.id.n": "1", "value.id.n": "2"})
}

func TestTroubleAtTheRegistryNeverMakesARecordInvalid(t *testing.T) {
	answer := func(status int, body string) func(http.ResponseWriter, *http.Request) {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	for _, c := range []struct {
		cause  string
		answer func(http.ResponseWriter, *http.Request)
	}{
		{"HTTP 500", answer(500, `{"error_code":40403}`)},
		{"HTTP 429", answer(429, "")},
		{"check registry.username", answer(401, "secret")},
		{"permission to read", answer(403, `{"error_code":40403,"message":"secret"}`)},
		{"check registry.url", answer(404, "<html>secret</html>")},
		{"check registry.url", answer(404, `{"error_code":404}`)},
		{"unable to decode", answer(200, "<html>")},
		{"holds no schema", answer(200, "{}")},
		{"too large", answer(200, strings.Repeat(" ", maxAnswerBytes+1))},
		{"parsing it as Avro", answer(200, `{"schema":"\"\\u001b[2J\\n`+strings.Repeat("x", 5000)+`\""}`)},
		{"parsing it as Protobuf", answer(200, `{"schemaType":"PROTOBUF","schema":"message {"}`)},
		{"parsing it as Avro", answer(200, `{"schema":"\"Self\"","references":[{"name":"Self","subject":"s","version":1}]}`)},
		{"EOF", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
		{"no answer in time", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		{`reference to "gone"`, func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/subjects") {
				answer(404, `{"error_code":40403}`)(w, r)
			} else {
				answer(200, `{"schema":"\"G\"","references":[{"name":"G","subject":"gone","version":1}]}`)(w, r)
			}
		}},
	} {
		t.Run(c.cause, func(t *testing.T) {
			registry := newTestRegistry(t)
			if c.cause == "no answer in time" {
				registry.client.http.Timeout = 50 * time.Millisecond
			}
			payload := framed(registry.register("s", sr.TypeAvro, userSchema), 2, 'u')
			registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool { c.answer(w, r); return true })
			r := newReader(registry.format, "value.user")
			_, err := firstField(r, payload)
			text := fmt.Sprint(err)
			if !errors.Is(err, selector.ErrUnavailable) || !strings.Contains(text, c.cause) ||
				strings.Contains(text, "secret") || strings.ContainsAny(text, "\n\x1b") || len(text) > 400 {
				t.Errorf("got %q", text)
			}

			asked := registry.requests.Load()
			if _, again := firstField(r, payload); !errors.Is(again, selector.ErrUnavailable) || registry.requests.Load() != asked {
				t.Errorf("trying again at once gave %v after %d requests", again, registry.requests.Load()-asked)
			}
			registry.ClearInterceptors()
			registry.client.http.Timeout = requestTimeout
			registry.now = registry.now.Add(failureLifetime)
			if got, err := firstField(r, payload); got != "u" || err != nil {
				t.Errorf("after recovery: %q, %v", got, err)
			}
		})
	}
}

func TestAFloodOfUnknownIDsIsBounded(t *testing.T) {
	registry := newTestRegistry(t)
	known := framed(registry.register("s", sr.TypeAvro, userSchema), 2, 'u')
	checkFields(t, registry.format, known, map[string]string{"value.user": "u"})
	checkInvalid(t, registry.format, "value.user", framed(-1), "which the registry does not have")
	checkInvalid(t, registry.format, "value.user", framed(2), "schema 2, which the registry does not have")

	r := newReader(registry.format, "value.user")
	for id := 3; id < 5000; id++ {
		if _, err := firstField(r, framed(id)); err == nil || errors.Is(err, selector.ErrUnavailable) != (id > maxFailures) {
			t.Fatalf("ID %d: %v", id, err)
		}
	}
	if n := registry.requests.Load(); n > maxFailures+1 || len(registry.client.failures) > maxFailures {
		t.Errorf("%d requests, %d failures held", n, len(registry.client.failures))
	}
	checkFields(t, registry.format, known, map[string]string{"value.user": "u"})

	registry.now = registry.now.Add(failureLifetime)
	later := framed(registry.register("later", sr.TypeJSON, "{}"), []byte(`{"user":"u"}`)...)
	checkFields(t, registry.format, later, map[string]string{"value.user": "u"})
}

func TestLoginTLSAndFailover(t *testing.T) {
	fake := srfake.NewRegistry(srfake.WithAuth("Basic " + base64.StdEncoding.EncodeToString([]byte("ann:hunter2"))))
	fake.SeedSchema("s", 1, 1, sr.Schema{Schema: userSchema})
	server := httptest.NewUnstartedServer(fake.Handler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	broken := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer broken.Close()
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AddCert(server.Certificate())
	withLogin := strings.Replace(server.URL, "//", "//ann:hunter2@", 1)

	for _, c := range []struct {
		registry *Registry
		cause    string
	}{
		{must(NewRegistry(server.URL, "ann", "hunter2", trusting)), ""},
		{must(NewRegistry(withLogin, "", "", trusting)), ""},
		{must(NewRegistry(broken.URL+", "+server.URL, "ann", "hunter2", trusting)), ""},
		{must(NewRegistry(server.URL, "ann", "hunter3", trusting)), "check registry.username and registry.password"},
		{must(NewRegistry(withLogin, "", "", nil)), "certificate"},
	} {
		got, err := firstField(newReader(framedFormat{c.registry}, "value.user"), framed(1, 2, 'u'))
		if c.cause == "" && got != "u" || c.cause != "" &&
			(!errors.Is(err, selector.ErrUnavailable) || !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "hunter")) {
			t.Errorf("got %q, %v; want the cause %q", got, err, c.cause)
		}
	}
	for _, address := range []string{"", "host:8081", "ftp://host", "https://ann:hunter2@host:port", "http://host"} {
		if _, err := NewRegistry(address, "", "", trusting); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v", address, err)
		}
	}
}
