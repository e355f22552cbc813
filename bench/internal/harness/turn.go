package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

// turn is one contender at work on one input, in a group and with outputs of its own.
type turn struct {
	contender
	bench *bench
	input *input
	pace  pace

	group, accepted, rejected string
	dir                       string
	process                   *process
	registry                  *httptest.Server
}

func (b *bench) begin(ctx context.Context, name string, in *input, pace pace) (*turn, error) {
	group := b.newName()
	t := &turn{
		contender: contenders[name], bench: b, input: in, pace: pace,
		group: group, accepted: group + ".accepted", rejected: group + ".rejected", dir: filepath.Join(b.dir, group),
	}
	err := b.broker.createTopics(ctx, in.Partitions, t.accepted, t.rejected)
	if err == nil {
		err = t.start()
	}
	if err != nil {
		t.end(ctx)
		return nil, err
	}
	return t, nil
}

// start runs the contender with an empty disk, as on a machine that takes over.
func (t *turn) start() error {
	if err := os.RemoveAll(t.dir); err != nil {
		return err
	}
	if err := os.Mkdir(t.dir, 0o700); err != nil {
		return err
	}
	argv, err := t.command(t)
	if err != nil {
		return err
	}
	process, err := startProcess(argv)
	if err == nil {
		t.process = process
	}
	return err
}

func (t *turn) end(ctx context.Context) {
	if t.process != nil {
		t.process.stop(time.Second)
	}
	if t.registry != nil {
		t.registry.Close()
	}
	t.bench.broker.deleteTopics(ctx, t.group)
	if err := os.RemoveAll(t.dir); err != nil {
		slog.Warn("files stay until the run ends", "cause", err)
	}
}

// serveSchema starts a schema registry that knows the input's one schema, and returns its URL.
func (t *turn) serveSchema() string {
	if t.registry == nil {
		schema, schemaType := t.input.Encoding.Schema()
		mux := http.NewServeMux()
		mux.HandleFunc(fmt.Sprint("GET /schemas/ids/", workload.SchemaID), func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(map[string]string{"schema": schema, "schemaType": schemaType}) // the client reports a failure
		})
		t.registry = httptest.NewServer(mux)
	}
	return t.registry.URL
}
