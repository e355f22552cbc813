package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A broker checks a request's ACL before anything else. So a request that is
// bound to be refused for another reason tests the ACL, and disturbs nobody.

// MayJoin returns a *DeniedError unless this principal may be a member of the group.
func (c *Client) MayJoin(ctx context.Context, group string) error {
	return onlyDenial(c.Heartbeat(ctx, Identity{Group: group, ID: "not-a-member", Generation: -1}))
}

// MayTransact returns a *DeniedError unless this principal may use a
// transactional ID. Unlike NewProducer, it does not fence whoever has it.
func (c *Client) MayTransact(ctx context.Context, name string) error {
	nobody := &Producer{client: c, name: name, legacy: true, id: -1, epoch: -1}
	return onlyDenial(nobody.end(ctx, false))
}

// onlyDenial drops the refusal that a probe expects.
func onlyDenial(err error) error {
	if _, refused := errors.AsType[*kerr.Error](err); refused && !passing(err) {
		return nil
	}
	return err
}

// MayCreate returns what CreateTopic would, and creates nothing.
func (c *Client) MayCreate(ctx context.Context, topic Topic, settings map[string]string) error {
	return c.createTopic(ctx, topic, settings, true)
}

// Allows reports whether this principal has an ACL on the topic, given as
// kafka-acls spells it. Told is false if the broker has not said.
func (t Topic) Allows(operation string) (allowed, told bool) {
	code, err := kmsg.ParseACLOperation(operation)
	return t.Allowed&(1<<code) != 0, err == nil && t.Allowed >= 0
}
