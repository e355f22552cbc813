// Package statuspage is the read-only page at /. The page is static, and draws
// what it polls from status.json.
//
// Whatever came from a record is left out of status.json unless the viewer may
// see it (privacy.go), and the script only ever sets it as text.
package statuspage

import (
	"context"
	"embed"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
)

//go:embed assets
var assets embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

const (
	sampleEvery = time.Second
	keptSamples = 301 // five minutes of rates
)

// Page is the status page of one consumer. It is safe for concurrent use.
type Page struct {
	cfg     *config.Config
	version string
	status  func() consumer.Status
	started time.Time

	mu        sync.Mutex
	history   []sample // oldest first
	offenders offenders
	recent    recentDrops
}

// sample is the running totals at one time.
type sample struct {
	at    time.Time
	tally consumer.Tally
}

// New returns a page whose chart fills while Run runs.
func New(cfg *config.Config, version string, status func() consumer.Status) *Page {
	return &Page{cfg: cfg, version: version, status: status, started: time.Now(), recent: recentDrops{}}
}

// Run samples the totals until ctx ends, so that a page just opened has a past to show.
func (p *Page) Run(ctx context.Context) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		p.sample(time.Now())
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (p *Page) sample(now time.Time) {
	tally := p.status().Tally
	p.mu.Lock()
	defer p.mu.Unlock()
	p.history = append(p.history[max(len(p.history)+1-keptSamples, 0):], sample{now, tally})
}

// Observe takes note of a transaction's sample of rejects, or of shadow marks.
func (p *Page) Observe(drops []consumer.Drop) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, drop := range drops {
		p.offenders.add(drop)
		p.recent.add(drop)
	}
}

// Handler serves the page for a listener, which is on a loopback address or not.
func (p *Page) Handler(loopback bool) http.Handler {
	mux := http.NewServeMux()
	for pattern, name := range map[string]string{
		"/{$}": "index.html", "/status.css": "status.css", "/status.js": "status.js", "/icon.svg": "icon.svg",
	} {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, "assets/"+name) })
	}
	mux.HandleFunc("GET /status.json", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		report := p.report(time.Now(), whyHidden(r, loopback, p.cfg.ShowUsers))
		_ = json.NewEncoder(w).Encode(report) // the client has gone
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}
