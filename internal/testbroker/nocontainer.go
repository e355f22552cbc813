//go:build !containers

package testbroker

import (
	"os"
	"testing"
)

func startOwn(t testing.TB) *Broker {
	t.Helper()
	if os.Getenv("KAFKA_IMAGE") != "" {
		t.Fatal("KAFKA_IMAGE is set, but containers need `go test -tags containers`")
	}
	return Embedded(t)
}
