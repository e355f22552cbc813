package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// broker is a one-node Apache Kafka on loopback.
type broker struct {
	script, dir string
	addr        string
	pid         int
	admin       *kadm.Client
}

func (k *broker) start(ctx context.Context, port int) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute) // the first start downloads Kafka
	defer cancel()
	cmd := exec.CommandContext(ctx, k.script, "start", "--tuned", "--heap", "1g", "--dir", k.dir, "--port", strconv.Itoa(port),
		"--set", "log.segment.delete.delay.ms=0", "--set", "log.initial.task.delay.ms=0",
		// The peers fill batches of 1 MiB, and 100 kB socket buffers would hold everyone back.
		"--set", "message.max.bytes=4194304", "--set", "socket.send.buffer.bytes=-1", "--set", "socket.receive.buffer.bytes=-1")
	cmd.Stderr = os.Stderr
	addr, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("starting Kafka: %w", err)
	}
	k.addr = strings.TrimSpace(string(addr))
	pid, err := os.ReadFile(filepath.Join(k.dir, "node-1", "pid"))
	if err != nil {
		return err
	}
	if k.pid, err = strconv.Atoi(strings.TrimSpace(string(pid))); err != nil {
		return err
	}
	client, err := k.client(kgo.MetadataMinAge(10 * time.Millisecond))
	if err != nil {
		return err
	}
	k.admin = kadm.NewClient(client)
	return nil
}

// cleanup returns a context for work that must happen even once ctx has ended.
func cleanup(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
}

func (k *broker) stop(ctx context.Context) error {
	ctx, cancel := cleanup(ctx)
	defer cancel()
	if k.admin != nil {
		k.admin.Close()
	}
	return exec.CommandContext(ctx, k.script, "stop", "--dir", k.dir).Run()
}

func (k *broker) client(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(k.addr))...)
}

// createTopics returns once the topics serve.
func (k *broker) createTopics(ctx context.Context, partitions int, topics ...string) error {
	created, err := k.admin.CreateTopics(ctx, int32(partitions), 1, nil, topics...)
	if err = errors.Join(err, created.Error()); err != nil {
		return fmt.Errorf("creating %v: %w", topics, err)
	}
	for {
		if _, err := k.written(ctx, topics...); err == nil || sleep(ctx, 20*time.Millisecond) != nil {
			return err
		}
	}
}

// deleteTopics deletes the topics whose names start with prefix.
func (k *broker) deleteTopics(ctx context.Context, prefix string) {
	ctx, cancel := cleanup(ctx)
	defer cancel()
	sizes, err := k.sizes(ctx, func(topic string) bool { return strings.HasPrefix(topic, prefix) })
	var topics []string
	for p := range sizes {
		if p.number == 0 {
			topics = append(topics, p.topic)
		}
	}
	if err == nil {
		var deleted kadm.DeleteTopicResponses
		deleted, err = k.admin.DeleteTopics(ctx, topics...)
		err = errors.Join(err, deleted.Error())
	}
	if err != nil {
		slog.Warn("topics stay until the broker stops", "prefix", prefix, "cause", err)
	}
}

// cache reads a topic's files, so that every contender finds them in the page
// cache, however long the one before it took.
func (k *broker) cache(topic string) error {
	segments, err := filepath.Glob(filepath.Join(k.dir, "node-1", "data", topic+"-*", "*.log"))
	if err != nil {
		return err
	}
	for _, path := range segments {
		segment, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, segment)
		if err = errors.Join(err, segment.Close()); err != nil {
			return err
		}
	}
	return nil
}

// ends returns the topics' high watermarks.
func (k *broker) ends(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
	ends, err := k.admin.ListEndOffsets(ctx, topics...)
	return ends, errors.Join(err, ends.Error())
}

// written counts the topics' offsets: records, committed or not, and transaction markers.
func (k *broker) written(ctx context.Context, topics ...string) (int, error) {
	ends, err := k.ends(ctx, topics...)
	total := 0
	ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
	return total, err
}

type partition struct {
	topic  string
	number int32
}

// sizes returns the bytes on disk of each partition of the matching topics.
func (k *broker) sizes(ctx context.Context, match func(topic string) bool) (map[partition]int64, error) {
	dirs, err := k.admin.DescribeBrokerLogDirs(ctx, 1, nil)
	sizes := map[partition]int64{}
	dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
		if match(p.Topic) {
			sizes[partition{p.Topic, p.Partition}] = p.Size
		}
	})
	return sizes, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
