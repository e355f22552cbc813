//go:build containers

package testbroker

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

const defaultImage = "apache/kafka:4.4.0"

// shared is the one container that a package's tests use. The reaper of
// testcontainers removes it when the process ends.
var shared struct {
	once sync.Once
	addr string
	err  error
}

func startOwn(t testing.TB) *Broker {
	t.Helper()
	shared.once.Do(func() {
		shared.addr = FreeAddr(t)
		shared.err = runContainer(cmp.Or(os.Getenv("KAFKA_IMAGE"), defaultImage), netip.MustParseAddrPort(shared.addr))
	})
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return &Broker{Addrs: []string{shared.addr}}
}

// runContainer starts one node from an image that takes its settings as
// apache/kafka does. Kafka must know the address that clients use before it
// starts, so the port is chosen here and Docker has to run on this machine.
func runContainer(image string, addr netip.AddrPort) error {
	const clientPort = "9092/tcp"
	_, err := testcontainers.Run(context.Background(), image,
		testcontainers.WithExposedPorts(clientPort),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.PortBindings = network.PortMap{
				network.MustParsePort(clientPort): {{HostIP: addr.Addr(), HostPort: strconv.Itoa(int(addr.Port()))}},
			}
		}),
		testcontainers.WithEnv(map[string]string{
			"CLUSTER_ID":                                     "dedupconsumer-tests-0A",
			"KAFKA_HEAP_OPTS":                                "-Xmx512m",
			"KAFKA_NODE_ID":                                  "1",
			"KAFKA_PROCESS_ROLES":                            "broker,controller",
			"KAFKA_LISTENERS":                                "CLIENT://:9092,BROKER://127.0.0.1:9093,CONTROLLER://127.0.0.1:9094",
			"KAFKA_ADVERTISED_LISTENERS":                     "CLIENT://" + addr.String() + ",BROKER://127.0.0.1:9093",
			"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP":           "CLIENT:PLAINTEXT,BROKER:PLAINTEXT,CONTROLLER:PLAINTEXT",
			"KAFKA_INTER_BROKER_LISTENER_NAME":               "BROKER",
			"KAFKA_CONTROLLER_LISTENER_NAMES":                "CONTROLLER",
			"KAFKA_CONTROLLER_QUORUM_VOTERS":                 "1@127.0.0.1:9094",
			"KAFKA_AUTO_CREATE_TOPICS_ENABLE":                "false",
			"KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS":         "0",
			"KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS":             "1000",
			"KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS":             "3",
			"KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR":         "1",
			"KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS":     "3",
			"KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR": "1",
			"KAFKA_TRANSACTION_STATE_LOG_MIN_ISR":            "1",
		}),
		testcontainers.WithWaitStrategyAndDeadline(2*time.Minute, wait.ForLog("Kafka Server started").WithStartupTimeout(2*time.Minute)),
	)
	if err != nil {
		return fmt.Errorf("start a container from %s: %w", image, err)
	}
	return nil
}
