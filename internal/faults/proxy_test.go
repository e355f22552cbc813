//go:build integration

package faults

import (
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// restoreFetch is the kind of a Fetch from a state topic. Other requests go by their names.
const restoreFetch = "Fetch(state)"

// proxy stands between one member and the brokers. It understands enough of
// the protocol to keep the member coming back to it, and to pick out requests.
type proxy struct {
	firstPort int
	listeners []net.Listener
	legacy    atomic.Bool  // hide that the cluster has KIP-890's transactions
	requests  atomic.Int64 // seen so far
	topics    sync.Map     // ID to name

	mu      sync.Mutex
	traps   []*trap
	clients map[net.Conn]bool
}

// trap takes over the requests of one kind.
type trap struct {
	kind   string
	handle func(*call)
	once   bool
	sprung chan struct{}
}

// call is a request in the proxy's hands. Whatever a trap leaves undone is lost.
type call struct {
	proxy          *proxy
	client, broker net.Conn
	request, reply []byte // whole frames
	body           kmsg.Request
}

// startProxy takes the first free run of ports after the cluster's.
func startProxy() (p *proxy, err error) {
	for port := firstPort + 2*nodes; port+nodes <= lastPort; port += nodes {
		if p, err = startProxyAt(port); err == nil {
			break
		}
	}
	return p, err
}

func startProxyAt(port int) (*proxy, error) {
	p := &proxy{firstPort: port, clients: map[net.Conn]bool{}}
	for i, broker := range brokerAddresses() {
		listener, err := net.Listen("tcp", loopback(p.firstPort+i))
		if err != nil {
			p.close()
			return nil, err
		}
		p.listeners = append(p.listeners, listener)
		go func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				go p.serve(client, broker)
			}
		}()
	}
	return p, nil
}

func (p *proxy) addresses() (addresses []string) {
	for _, listener := range p.listeners {
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func (p *proxy) close() {
	for _, listener := range p.listeners {
		_ = listener.Close()
	}
	p.cutAll()
}

// cutAll closes the member's connections, and returns how many it had.
func (p *proxy) cutAll() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for client := range p.clients {
		_ = client.Close()
	}
	return len(p.clients)
}

func (p *proxy) set(kind string, once bool, handle func(*call)) *trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &trap{kind: kind, handle: handle, once: once, sprung: make(chan struct{})}
	p.traps = append(p.traps, t)
	return t
}

// remove reports whether the trap had sprung.
func (p *proxy) remove(t *trap) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = slices.DeleteFunc(p.traps, func(other *trap) bool { return other == t })
	return t.hasSprung()
}

func (t *trap) hasSprung() bool {
	select {
	case <-t.sprung:
		return true
	default:
		return false
	}
}

func (p *proxy) handlerFor(kind string) func(*call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.traps {
		switch {
		case t.kind != kind:
		case !t.hasSprung():
			close(t.sprung)
			return t.handle
		case !t.once:
			return t.handle
		}
	}
	return (*call).pass
}

// serve takes one request at a time, as the product sends them.
func (p *proxy) serve(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	broker, err := net.DialTimeout("tcp", address, time.Second)
	if err != nil {
		return
	}
	defer func() { _ = broker.Close() }()
	p.mu.Lock()
	p.clients[client] = true
	p.mu.Unlock()
	for request := readFrame(client); request != nil; request = readFrame(client) {
		p.requests.Add(1)
		c := &call{proxy: p, client: client, broker: broker, request: request}
		p.handlerFor(c.kind())(c)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.clients, client)
}

// readFrame returns nil once the connection has failed.
func readFrame(conn net.Conn) []byte {
	var size [4]byte
	if _, err := io.ReadFull(conn, size[:]); err != nil {
		return nil
	}
	frame := make([]byte, len(size)+int(binary.BigEndian.Uint32(size[:])))
	if _, err := io.ReadFull(conn, frame[copy(frame, size[:]):]); err != nil {
		return nil
	}
	return frame
}

func (c *call) kind() string {
	in := kbin.Reader{Src: c.request[4:]}
	c.body = kmsg.RequestForKey(in.Int16())
	c.body.SetVersion(in.Int16())
	in.Int32()          // correlation ID
	in.NullableString() // client ID
	if c.body.IsFlexible() {
		kmsg.SkipTags(&in)
	}
	if fetch, ok := c.body.(*kmsg.FetchRequest); ok && fetch.ReadFrom(in.Src) == nil && len(fetch.Topics) > 0 {
		if name, ok := c.proxy.topics.Load(fetch.Topics[0].TopicID); ok && strings.HasSuffix(name.(string), ".state") {
			return restoreFetch
		}
	}
	return kmsg.NameForKey(c.body.Key())
}

func (c *call) pass() {
	c.deliver()
	c.answer()
}

// deliver takes the request to the broker, even if the member has given up on it or died.
func (c *call) deliver() {
	if _, err := c.broker.Write(c.request); err == nil {
		c.reply = readFrame(c.broker)
	}
}

// answer takes the reply to the member.
func (c *call) answer() {
	if c.reply == nil {
		c.cut()
		return
	}
	_, _ = c.client.Write(c.rewritten()) // a failure shows at the next read
}

func (c *call) cut() { _ = c.client.Close() }

func (c *call) rewritten() []byte {
	key := kmsg.Key(c.body.Key())
	if key != kmsg.Metadata && key != kmsg.FindCoordinator && key != kmsg.ApiVersions {
		return c.reply
	}
	response, in := c.body.ResponseKind(), kbin.Reader{Src: c.reply[8:]}
	if c.body.IsFlexible() && key != kmsg.ApiVersions {
		kmsg.SkipTags(&in)
	}
	if err := response.ReadFrom(in.Src); err != nil {
		panic(err)
	}
	shift := int32(c.proxy.firstPort - firstPort)
	switch r := response.(type) {
	case *kmsg.MetadataResponse:
		for i := range r.Brokers {
			r.Brokers[i].Port += shift
		}
		for _, topic := range r.Topics {
			if topic.Topic != nil {
				c.proxy.topics.Store(topic.TopicID, *topic.Topic)
			}
		}
	case *kmsg.FindCoordinatorResponse:
		r.Port += shift
		for i := range r.Coordinators {
			r.Coordinators[i].Port += shift
		}
	case *kmsg.ApiVersionsResponse:
		if c.proxy.legacy.Load() {
			r.FinalizedFeatures = nil
		}
	}
	frame := response.AppendTo(slices.Clone(c.reply[:len(c.reply)-len(in.Src)]))
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}
