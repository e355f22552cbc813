package check

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dedupconsumer/dedupconsumer/internal/kafka"
	"github.com/dedupconsumer/dedupconsumer/internal/topics"
)

// topicACL is what run needs on one topic. A test holds these against docs/security.md.
type topicACL struct {
	name       string
	operations []string
}

func (c *checker) topicACLs() []topicACL {
	output := []string{"Write", "DescribeConfigs", "Create"}
	internal := []string{"Read", "Write", "Delete", "DescribeConfigs", "Create"}
	names := c.cfg.Topics
	acls := []topicACL{
		{names.Input, []string{"Read", "DescribeConfigs"}},
		{names.Accepted, output}, {names.Rejected, output}, {topics.StateName(c.cfg.Group), internal},
	}
	if rekey := topics.RekeyName(c.cfg.Group); c.cfg.Rules.Rekeyed {
		acls = append(acls, topicACL{rekey, internal}, topicACL{topics.StateName(rekey), internal})
	}
	return acls
}

func (c *checker) checkACLs(ctx context.Context, all map[string]found) {
	defer c.section("ACLs")
	probed := func(resource, name, operation string, err error) {
		if _, denied := errors.AsType[*kafka.DeniedError](err); denied {
			c.add(failure, resource, name, operation, "lacks "+operation)
		} else if err != nil {
			c.add(failure, resource, name, operation, err.Error())
		} else {
			c.add(fine, resource, name, operation, "granted")
		}
	}
	group := c.cfg.Group
	probed("group", group, "Read", c.client.MayJoin(ctx, group))
	probed("transactional ID prefix", group+".", "Write",
		c.client.MayTransact(ctx, topics.TransactionalID(group, kafka.Partition{Topic: c.cfg.Topics.Input})))
	for _, acl := range c.topicACLs() {
		f := all[acl.name]
		if f.mustGrow {
			acl.operations = append(slices.Clone(acl.operations), "Alter")
		}
		g, text := judgeACL(acl, f)
		c.add(g, "topic", acl.name, strings.Join(acl.operations, ", "), text)
	}
}

func judgeACL(acl topicACL, f found) (grade, string) {
	_, denied := errors.AsType[*kafka.DeniedError](f.create)
	switch {
	case denied:
		return failure, "lacks Create"
	case f.missing && f.create == nil:
		return fine, "Create is granted; the rest can be tested once the topic exists"
	case f.Partitions == 0:
		return warning, "not tested"
	}
	var lacking []string
	for _, operation := range acl.operations {
		allowed, told := f.Allows(operation)
		if !told {
			return warning, "not tested, since the broker does not tell"
		}
		if !allowed && operation != "Create" { // the topic exists
			lacking = append(lacking, operation)
		}
	}
	switch {
	case len(lacking) == 0:
		return fine, "all that is needed is granted"
	case slices.Equal(lacking, []string{"Delete"}):
		return warning, "lacks Delete, so the topic will keep growing"
	}
	return failure, "lacks " + strings.Join(lacking, ", ")
}
