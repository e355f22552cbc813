package main

import (
	"context"
	"log/slog"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/internal/httpserver"
)

// serve runs the consumer and its HTTP server until ctx ends. Started hears of
// both before the consumer connects, with an empty url if there is no server.
func serve(ctx context.Context, cfg *config.Config, log *slog.Logger, started func(c *consumer.Consumer, url string), onCommit func(consumer.Commit)) error {
	var server *httpserver.Server
	c, err := consumer.New(cfg, log, func(commit consumer.Commit) {
		if server != nil {
			server.Observe(commit)
		}
		onCommit(commit)
	})
	if err != nil {
		return err
	}
	if server, err = httpserver.Start(cfg, log, buildVersion(), c.Status); err != nil {
		return err
	}
	url := ""
	if server != nil {
		defer server.Close()
		url = server.URL
	}
	started(c, url)
	return c.Run(ctx)
}
