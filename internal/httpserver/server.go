// Package httpserver is the consumer's HTTP side: it listens, answers the health
// probes, and routes to the metrics and the status page.
package httpserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/metrics"
	"github.com/dedupconsumer/dedupconsumer/internal/statuspage"
)

const (
	requestTimeout = 30 * time.Second
	idleTimeout    = 5 * time.Minute
)

// Server serves one consumer.
type Server struct {
	// URL is where a browser on this machine finds it.
	URL string

	http         http.Server
	metrics      *metrics.Metrics
	page         *statuspage.Page
	stopSampling context.CancelFunc
}

// Start listens on the configured address and serves until Close. It returns nil
// and no error if HTTP is off, or if the default address is taken: a second
// instance on one machine should not need a setting to start.
func Start(cfg *config.Config, log *slog.Logger, version string, status func() consumer.Status) (*Server, error) {
	if cfg.HTTP == "" {
		return nil, nil
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	collector, err := metrics.Register(registry, cfg, version, status)
	if err != nil {
		return nil, fmt.Errorf("registering metrics: %w", err)
	}

	listener, err := net.Listen("tcp", cfg.HTTP)
	if errors.Is(err, syscall.EADDRINUSE) && !cfg.HTTPChosen {
		log.Warn("the default address is taken, so this instance has no metrics, probes or status page; give it another with --http", "address", cfg.HTTP)
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot serve HTTP: %w; set http (or --http) to another address, or to off", err)
	}
	address := listener.Addr().(*net.TCPAddr)

	sampling, stopSampling := context.WithCancel(context.Background())
	s := &Server{URL: localURL(address), metrics: collector, page: statuspage.New(cfg, version, status), stopSampling: stopSampling}
	go s.page.Run(sampling)

	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	mux := http.NewServeMux()
	mux.Handle("GET /", s.page.Handler(address.IP.IsLoopback()))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorLog: errorLog}))
	mux.Handle("GET /healthz", probe(status, stuck))
	mux.Handle("GET /readyz", probe(status, unready))
	s.http = http.Server{Handler: mux, ErrorLog: errorLog, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout}
	go func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server has stopped", "error", err)
		}
	}()
	log.Info("listening", "url", s.URL)
	return s, nil
}

func localURL(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return "http://localhost:" + strconv.Itoa(address.Port)
	}
	return "http://" + address.String()
}

// Observe takes note of a committed transaction. It does not block.
func (s *Server) Observe(commit consumer.Commit) {
	s.metrics.ObserveCommit(commit.Took)
	s.page.Observe(commit.Drops)
	s.page.Observe(commit.Marks)
}

// Close stops serving at once.
func (s *Server) Close() {
	s.stopSampling()
	_ = s.http.Close() // it can only fail to close the listener, and the process is ending
}
