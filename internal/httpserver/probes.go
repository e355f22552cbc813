package httpserver

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
)

// probe answers 200, or 503 with the fault that it finds.
func probe(status func() consumer.Status, fault func(consumer.Status) string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if why := fault(status()); why != "" {
			http.Error(w, why, http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // the client has gone
	})
}

func stuck(status consumer.Status) string {
	if status.Stuck() {
		return fmt.Sprintf("stuck: no progress for %v", time.Since(status.Alive).Round(time.Second))
	}
	return ""
}

func unready(status consumer.Status) string {
	switch {
	case status.Ready():
		return ""
	case status.Stuck():
		return stuck(status)
	case status.Serving:
		return "not ready: restoring partitions"
	}
	return "not ready: connecting, rebalancing or recovering from a failed transaction"
}
