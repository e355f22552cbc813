package format

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/sync/singleflight"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

const (
	requestTimeout = 3 * time.Second
	maxAnswerBytes = 32 << 20
	maxReferences  = 1000
	maxSchemas     = 4096 // in each cache

	// A failed look-up is remembered only briefly, since an ID that is unknown
	// now may be registered next. While maxFailures are remembered, look-ups
	// wait: that bounds what made-up IDs cost without guessing at a verdict.
	failureLifetime = time.Second
	maxFailures     = 256
)

var errTooManyFailures = fmt.Errorf("%w: look-ups are paused after %d schema IDs failed within %v",
	selector.ErrUnavailable, maxFailures, failureLifetime)

// Registry fetches and caches schemas. It is safe for concurrent use. Each
// look-up is one attempt; waiting and trying again is left to the caller.
type Registry struct {
	client   *sr.Client
	http     *http.Client
	now      func() time.Time
	fetching singleflight.Group

	mu       sync.Mutex
	schemas  map[uint32]selector.Format
	failures map[uint32]failure
}

type failure struct {
	err     error
	expires time.Time
}

// NewRegistry checks its arguments but does not connect. The address may be a
// comma-separated list of URLs, which are tried in order.
func NewRegistry(address, username, password string, tlsConfig *tls.Config) (*Registry, error) {
	var urls []string
	for text := range strings.SplitSeq(address, ",") {
		// The errors do not repeat the URL, which may hold a password.
		u, err := url.Parse(strings.TrimSpace(text))
		if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, errors.New("the registry's URL must look like https://host:8081 or http://host:8081")
		}
		if tlsConfig != nil && u.Scheme != "https" {
			return nil, errors.New("the registry has TLS settings, so its URL must start with https://")
		}
		if u.User != nil && username == "" {
			username = u.User.Username()
			password, _ = u.User.Password()
		}
		u.User = nil
		urls = append(urls, u.String())
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = tlsConfig.Clone()
	r := &Registry{
		http:     &http.Client{Transport: boundedAnswers{transport}, Timeout: requestTimeout},
		now:      time.Now,
		schemas:  map[uint32]selector.Format{},
		failures: map[uint32]failure{},
	}
	opts := []sr.ClientOpt{sr.URLs(urls...), sr.HTTPClient(r.http), sr.UserAgent("dedupconsumer")}
	if username != "" || password != "" {
		opts = append(opts, sr.BasicAuth(username, password))
	}
	var err error
	if r.client, err = sr.NewClient(opts...); err != nil {
		return nil, fmt.Errorf("setting up the registry's client: %w", err)
	}
	return r, nil
}

type boundedAnswers struct {
	next http.RoundTripper
}

func (t boundedAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

// schema returns the format of what follows the prefix in records with this ID.
func (r *Registry) schema(id uint32) (selector.Format, error) {
	if schema, err := r.cached(id); schema != nil || err != nil {
		return schema, err
	}
	result, err, _ := r.fetching.Do(strconv.FormatUint(uint64(id), 10), func() (any, error) {
		// Another goroutine's fetch may have ended since the first look.
		if schema, err := r.cached(id); schema != nil || err != nil {
			return schema, err
		}
		schema, err := r.fetch(id)
		r.mu.Lock()
		defer r.mu.Unlock()
		if err != nil {
			r.failures[id] = failure{err, r.now().Add(failureLifetime)}
		} else {
			putBounded(r.schemas, id, schema)
		}
		return schema, err
	})
	if err != nil {
		return nil, err
	}
	return result.(selector.Format), nil
}

// cached returns neither a schema nor an error if the registry is to be asked.
func (r *Registry) cached(id uint32) (selector.Format, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if schema, ok := r.schemas[id]; ok {
		return schema, nil
	}
	now := r.now()
	if f, ok := r.failures[id]; ok && now.Before(f.expires) {
		return nil, f.err
	}
	maps.DeleteFunc(r.failures, func(_ uint32, f failure) bool { return !now.Before(f.expires) })
	if len(r.failures) >= maxFailures {
		return nil, errTooManyFailures
	}
	return nil, nil
}

// putBounded adds to a cache, and makes room by dropping an arbitrary entry.
func putBounded[V any](cache map[uint32]V, id uint32, v V) {
	for old := range cache {
		if len(cache) < maxSchemas {
			break
		}
		delete(cache, old)
	}
	cache[id] = v
}

// A source is the text of one schema, and the name by which others import it.
type source struct {
	name, text string
}

func (r *Registry) fetch(id uint32) (selector.Format, error) {
	unknown := fmt.Errorf("written with schema %d, which the registry does not have", id)
	if int32(id) < 0 {
		return nil, unknown // registries count in 31 bits, and answer these with a bare 404
	}
	schema, err := r.client.SchemaByID(context.Background(), int(id))
	// A bare 404 may come from a proxy or a wrong URL, and proves nothing.
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok &&
		answer.StatusCode == http.StatusNotFound && answer.ErrorCode == sr.ErrSchemaNotFound.Code {
		return nil, unknown
	}
	var format selector.Format
	if err == nil {
		format, err = r.parse(schema)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: schema %d: %s", selector.ErrUnavailable, id, describe(err))
	}
	return format, nil
}

func (r *Registry) parse(schema sr.Schema) (selector.Format, error) {
	if schema.Schema == "" {
		return nil, errors.New("the answer holds no schema")
	}
	if schema.Type == sr.TypeJSON {
		return jsonSchema{}, nil
	}
	sources, err := r.appendReferences(nil, schema.References, map[sr.SchemaReference]bool{})
	if err != nil {
		return nil, err
	}
	sources = append(sources, source{text: schema.Schema})
	if schema.Type == sr.TypeProtobuf {
		return parseProto(sources)
	}
	return parseAvro(sources)
}

// appendReferences adds each schema after those that it refers to.
func (r *Registry) appendReferences(sources []source, refs []sr.SchemaReference, seen map[sr.SchemaReference]bool) ([]source, error) {
	// Records outlive the versions that their schemas refer to.
	ctx := sr.WithParams(context.Background(), sr.ShowDeleted)
	for _, ref := range refs {
		if seen[ref] {
			continue
		}
		if seen[ref] = true; len(seen) > maxReferences {
			return nil, fmt.Errorf("it has more than %d references", maxReferences)
		}
		found, err := r.client.SchemaByVersion(ctx, ref.Subject, ref.Version)
		if err != nil {
			return nil, fmt.Errorf("its reference to %s version %d: %s", selector.Quote([]byte(ref.Subject)), ref.Version, describe(err))
		}
		if sources, err = r.appendReferences(sources, found.References, seen); err != nil {
			return nil, err
		}
		sources = append(sources, source{ref.Name, found.Schema.Schema})
	}
	return sources, nil
}

// describe words a failure for the log. It leaves out the body of an answer,
// in which a proxy may echo our credentials.
func describe(err error) string {
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		text := fmt.Sprintf("the answer was HTTP %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
		switch answer.StatusCode {
		case http.StatusUnauthorized, http.StatusForbidden:
			text += "; check registry.username and registry.password, and that login's permission to read schemas"
		case http.StatusNotFound:
			text += "; check registry.url"
		}
		return text
	}
	if failed, ok := errors.AsType[*url.Error](err); ok && failed.Timeout() {
		return fmt.Sprintf("no answer in time from %q", failed.URL)
	}
	const limit = 300
	text := err.Error()
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.Map(func(r rune) rune {
		if !strconv.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}
