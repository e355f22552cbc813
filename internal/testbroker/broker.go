// Package testbroker gives a test a Kafka cluster, and a client other than the
// product's own (franz-go) to fill it and to witness what ends up there.
//
// The same test runs on three kinds of cluster:
//
//	go test ./...                         embedded (kfake); needs only Go
//	KAFKA_BROKERS=host:port go test ./... one that already runs, such as .ci/kafka's
//	go test -tags containers ./...        one in Docker, from the image KAFKA_IMAGE
package testbroker

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Broker is a cluster that tests may share, so each names its own topics and groups.
type Broker struct {
	Addrs []string
	Fake  *kfake.Cluster // nil on real Kafka

	// LogFile is the log of a node that Apache started.
	LogFile string

	// Options come first in every client's, for a cluster that needs TLS or a login.
	Options []kgo.Opt
}

// Start returns the cluster that the environment and the build tags ask for.
func Start(t testing.TB) *Broker {
	t.Helper()
	if addrs := os.Getenv("KAFKA_BROKERS"); addrs != "" {
		return &Broker{Addrs: strings.Split(addrs, ",")}
	}
	return startOwn(t)
}

// Embedded starts three kfake nodes, which stop with the test.
func Embedded(t testing.TB, opts ...kfake.Opt) *Broker {
	t.Helper()
	defaults := []kfake.Opt{
		kfake.NumBrokers(3),
		kfake.GroupMinSessionTimeout(100 * time.Millisecond),
		kfake.ListenFn(func(network, address string) (net.Listener, error) {
			if strings.HasSuffix(address, ":0") {
				return listenLow()
			}
			return net.Listen(network, address)
		}),
	}
	cluster, err := kfake.NewCluster(append(defaults, opts...)...)
	if err != nil {
		t.Fatalf("start the embedded broker: %v", err)
	}
	t.Cleanup(cluster.Close)
	return &Broker{Addrs: cluster.ListenAddrs(), Fake: cluster}
}

// listenLow listens on a free loopback port below 32768, where the kernel gives
// none to outgoing connections: a node that restarts finds its port still free.
func listenLow() (listener net.Listener, err error) {
	const first, end = 24000, 32768
	for range 100 {
		listener, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", first+mathrand.N(end-first)))
		if err == nil {
			break
		}
	}
	return listener, err
}

// handedOut holds the addresses that FreeAddr has returned.
var handedOut sync.Map

// FreeAddr returns a loopback address that nothing listens on, for another
// process to take. It never returns the same one twice.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for {
		listener, err := listenLow()
		if err == nil {
			err = listener.Close()
		}
		if err != nil {
			t.Fatalf("find a free port: %v", err)
		}
		addr := listener.Addr().String()
		if _, used := handedOut.LoadOrStore(addr, true); !used {
			return addr
		}
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns a new name for a group or a topic, which tells whose it is.
func (*Broker) Name(t testing.TB) string {
	return fmt.Sprintf("%.40s-%.8s", notInName.ReplaceAllString(strings.ToLower(t.Name()), "-"), strings.ToLower(rand.Text()))
}
