// Package kafka is the thin layer between the consumer and the brokers.
//
// Connections, TLS and SASL are kafka-go's Transport. Its Reader and Writer
// cannot give exactly-once (they show aborted records and send no producer ID),
// so requests are encoded with kmsg and passed through the Transport as raw
// bytes, and the loops over record batches are written here.
//
// Unless it says otherwise, a method retries through leader moves and broken
// connections until its context ends.
package kafka

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	clientID = "dedupconsumer"

	// maxResponse is above the 100 MiB that a broker takes in one request by
	// default, so any record that could be written can be read.
	maxResponse = 256 << 20
)

// Options say how to reach a cluster.
type Options struct {
	Brokers        []string
	TLS            *tls.Config
	SASL           sasl.Mechanism
	ConnectTimeout time.Duration // how long Connect waits for a broker
	RequestTimeout time.Duration // when a request counts as lost
	Log            *slog.Logger
}

// Client is a connection to a cluster. It is safe for concurrent use.
type Client struct {
	options     Options
	transport   *kafkago.Transport
	formatter   *kmsg.RequestFormatter
	correlation atomic.Int32
	versions    sync.Map // address to *kmsg.ApiVersionsResponse
	cluster     cluster
	readers     chan struct{} // a slot for each Read that holds a response
	lastWarning atomic.Int64
}

// Connect returns a client once a broker has answered.
func Connect(ctx context.Context, options Options) (*Client, error) {
	c := &Client{
		options:   options,
		formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)),
		readers:   make(chan struct{}, maxReaders),
		transport: &kafkago.Transport{
			ClientID:    clientID,
			TLS:         options.TLS,
			SASL:        options.SASL,
			DialTimeout: options.RequestTimeout,
			// The Transport does not refresh its metadata on errors, so we keep
			// our own and address each broker directly. This keeps its copy small.
			MetadataTopics: []string{},
			MetadataTTL:    10 * time.Second,
		},
	}
	c.cluster.init(options.Brokers)
	c.lastWarning.Store(time.Now().UnixNano()) // Connect reports its own failure

	ctx, cancel := context.WithTimeout(ctx, options.ConnectTimeout)
	defer cancel()
	if _, err := c.Describe(ctx); err != nil {
		c.Close()
		return nil, explainConnect(options, err)
	}
	c.lastWarning.Store(0)
	return c, nil
}

// Close drops the client's connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// request is one call to one broker.
type request struct {
	address string
	body    kmsg.Request
	timeout time.Duration // zero: Options.RequestTimeout
	legacy  bool          // use the transaction protocol from before KIP-890
	size    int           // a hint: about how long the encoded request is
}

// call sends a request once.
func call[R kmsg.Response](ctx context.Context, c *Client, r request) (R, error) {
	response, _, err := callBorrowing[R](ctx, c, r)
	return response, err
}

// callBorrowing also returns the buffer that the response's byte slices point
// into, for callers that recycle it.
func callBorrowing[R kmsg.Response](ctx context.Context, c *Client, r request) (response R, buffer []byte, err error) {
	if err := c.negotiate(ctx, r); err != nil {
		return response, nil, err
	}
	decoded, buffer, err := c.roundTrip(ctx, r)
	if err != nil {
		return response, nil, err
	}
	return decoded.(R), buffer, nil
}

func (c *Client) roundTrip(ctx context.Context, r request) (kmsg.Response, []byte, error) {
	// The Transport may send it all the same, and an expelled member's
	// InitProducerID would fence the rightful owner.
	if err := ctx.Err(); err != nil {
		return nil, nil, connectionError(r, err)
	}
	if r.timeout == 0 {
		r.timeout = c.options.RequestTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()

	e := &exchange{key: r.body.Key(), id: c.correlation.Add(1)}
	e.out = c.formatter.AppendRequest(getBuffer(r.size), r.body, e.id)
	if _, err := c.transport.RoundTrip(ctx, kafkago.TCP(r.address), e); err != nil {
		// The I/O may outlive a cancelled RoundTrip, so its buffers are not recycled.
		c.versions.Delete(r.address) // the broker may come back as another version
		return nil, nil, connectionError(r, err)
	}
	putBuffer(e.out)

	response, body := r.body.ResponseKind(), kbin.Reader{Src: e.in}
	if r.body.IsFlexible() && r.body.Key() != kmsg.ApiVersions.Int16() {
		kmsg.SkipTags(&body)
	}
	if err := response.ReadFrom(body.Src); err != nil {
		return nil, nil, connectionError(r, err)
	}
	return response, e.in, nil
}

// exchange carries one encoded request through the Transport, and its response back.
type exchange struct {
	key     int16
	id      int32
	out, in []byte
}

func (e *exchange) ApiKey() protocol.ApiKey { return protocol.ApiKey(e.key) }

func (e *exchange) Required(map[protocol.ApiKey]int16) bool { return true }

func (e *exchange) RawExchange(conn io.ReadWriter) (protocol.Message, error) {
	if _, err := conn.Write(e.out); err != nil {
		return nil, err
	}
	var header [8]byte
	if _, err := io.ReadFull(conn, header[:]); err != nil {
		return nil, err
	}
	size := int(int32(binary.BigEndian.Uint32(header[:]))) - 4
	if size < 0 || int32(binary.BigEndian.Uint32(header[4:])) != e.id {
		return nil, fmt.Errorf("the answer is not Kafka's protocol (it begins % x)", header)
	}
	if size > maxResponse {
		return nil, fmt.Errorf("the answer has %d bytes, past the limit of %d MiB", size, maxResponse>>20)
	}
	if e.key == kmsg.Fetch.Int16() {
		e.in = getBuffer(size)[:size]
	} else {
		e.in = make([]byte, size)
	}
	_, err := io.ReadFull(conn, e.in)
	return e, err
}
