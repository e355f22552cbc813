package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// Fatal marks an error that only an operator can mend.
func Fatal(err error) error { return fatalError{err} }

// IsFatal reports whether trying again is pointless.
func IsFatal(err error) bool {
	return errors.As(err, new(fatalError)) || errors.As(err, new(*DeniedError))
}

// DeniedError names a missing ACL.
type DeniedError struct {
	Operation string // as kafka-acls spells it
	Kind      string // topic, group or transactional ID
	Name      string
}

func (e *DeniedError) Error() string {
	return fmt.Sprintf("not authorized: this principal needs the ACL %s on %s %q", e.Operation, e.Kind, e.Name)
}

// brokenError is a request that got no answer, so it may or may not have taken effect.
type brokenError struct{ error }

func (e brokenError) Unwrap() error { return e.error }

func connectionError(r request, err error) error {
	var remote *net.OpError
	switch {
	case errors.Is(err, kafkago.SASLAuthenticationFailed):
		// kafka-go puts the code's name, twice, before the broker's reason.
		reason := strings.TrimPrefix(err.Error(), kafkago.SASLAuthenticationFailed.Error()+": ")
		return Fatal(fmt.Errorf("the login to %s was refused; check kafka.sasl: %q", r.address, reason))
	case errors.Is(err, kafkago.UnsupportedSASLMechanism):
		return Fatal(fmt.Errorf("the broker at %s does not offer this kafka.sasl.mechanism", r.address))
	case errors.Is(err, kafkago.IllegalSASLState):
		return Fatal(fmt.Errorf("the broker at %s takes no login; remove kafka.sasl, or name a SASL listener in kafka.brokers", r.address))
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return Fatal(fmt.Errorf("connecting to %s: its certificate is not trusted; check ca_file and server_name in kafka.tls: %w", r.address, err))
	case errors.As(err, &remote) && remote.Op == "remote error":
		err = fmt.Errorf("the TLS handshake was refused; check cert_file and key_file in kafka.tls: %w", err)
	}
	return brokenError{fmt.Errorf("%s to %s: %w", kmsg.NameForKey(r.body.Key()), r.address, err)}
}

func explainConnect(options Options, err error) error {
	if IsFatal(err) {
		return err
	}
	hint := "check kafka.brokers"
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		hint = "it closes the connection, so check that kafka.tls and kafka.sasl match its listener"
	}
	return fmt.Errorf("no Kafka broker answered at %s within %v (%s): %w",
		strings.Join(options.Brokers, ", "), options.ConnectTimeout, hint, err)
}

// subject says what a request was about, so that a refusal can name it.
type subject struct {
	operation     string // the ACL that the request needs on the topic
	topic         string
	group         string
	transactional string
}

// failure turns a response's error code into an error, or nil.
func (s subject) failure(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return &DeniedError{s.operation, "topic", s.topic}
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return &DeniedError{"Read", "group", s.group}
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return &DeniedError{"Write", "transactional ID", s.transactional}
	}
	if message != nil && *message != "" {
		err = fmt.Errorf("%w (%s)", err, *message)
	}
	if s.topic != "" {
		err = fmt.Errorf("topic %q: %w", s.topic, err)
	}
	return err
}

// passing reports whether the same request may succeed if it is sent again.
func passing(err error) bool {
	return errors.As(err, new(brokenError)) || kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions)
}

const (
	firstBackoff = time.Millisecond // a previous transaction's markers take about this long
	lastBackoff  = 250 * time.Millisecond
	warnAfter    = 5 * time.Second
	warnEvery    = 30 * time.Second
)

// retry calls try until it succeeds, fails for good or ctx ends.
func (c *Client) retry(ctx context.Context, try func() error) error {
	var cause error
	start := time.Now()
	for backoff := firstBackoff; ; backoff = min(backoff+backoff/2, lastBackoff) {
		err := try()
		if err == nil || !passing(err) {
			return err
		}
		// An attempt that ctx cut short says less than the one before it.
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		if !Sleep(ctx, backoff) {
			return cause
		}
		c.warnIfLong(start, err)
	}
}

// warnIfLong makes sure that waiting for Kafka is never silent.
func (c *Client) warnIfLong(since time.Time, err error) {
	now, last := time.Now(), c.lastWarning.Load()
	if now.Sub(since) > warnAfter && now.UnixNano()-last > int64(warnEvery) && c.lastWarning.CompareAndSwap(last, now.UnixNano()) {
		c.options.Log.Warn("waiting for Kafka", "for", now.Sub(since).Round(time.Second), "error", err)
	}
}

// Sleep waits for d, and returns false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
