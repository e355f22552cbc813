package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Settings returns a topic's configuration, defaults included.
func (c *Client) Settings(ctx context.Context, topic string) (map[string]string, error) {
	settings := map[string]string{}
	body := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic},
	}}
	return settings, c.retry(ctx, func() error {
		response, err := callAny[*kmsg.DescribeConfigsResponse](ctx, c, body)
		if err != nil {
			return err
		}
		for _, resource := range response.Resources {
			if err := (subject{operation: "DescribeConfigs", topic: topic}).failure(resource.ErrorCode, resource.ErrorMessage); err != nil {
				return err
			}
			for _, setting := range resource.Configs {
				if setting.Value != nil {
					settings[setting.Name] = *setting.Value
				}
			}
		}
		return nil
	})
}

// CreateTopic makes a topic, unless another instance just has.
func (c *Client) CreateTopic(ctx context.Context, topic Topic, settings map[string]string) error {
	return c.createTopic(ctx, topic, settings, false)
}

func (c *Client) createTopic(ctx context.Context, topic Topic, settings map[string]string, validateOnly bool) error {
	wanted := kmsg.CreateTopicsRequestTopic{
		Topic: topic.Name, NumPartitions: int32(topic.Partitions), ReplicationFactor: int16(topic.Replication),
	}
	for name, value := range settings {
		wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	body := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{wanted}, TimeoutMillis: c.brokerTimeout(), ValidateOnly: validateOnly}
	return c.atController(ctx, kerr.TopicAlreadyExists, func(address string) error {
		response, err := call[*kmsg.CreateTopicsResponse](ctx, c, request{address: address, body: body})
		if err != nil {
			return err
		}
		for _, result := range response.Topics {
			err = subject{operation: "Create", topic: topic.Name}.failure(result.ErrorCode, result.ErrorMessage)
		}
		return err
	})
}

// GrowTopic gives a topic at least this many partitions.
func (c *Client) GrowTopic(ctx context.Context, topic string, partitions int) error {
	body := &kmsg.CreatePartitionsRequest{
		Topics:        []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: int32(partitions)}},
		TimeoutMillis: c.brokerTimeout(),
	}
	return c.atController(ctx, kerr.InvalidPartitions, func(address string) error {
		response, err := call[*kmsg.CreatePartitionsResponse](ctx, c, request{address: address, body: body})
		if err != nil {
			return err
		}
		for _, result := range response.Topics {
			err = subject{operation: "Alter", topic: topic}.failure(result.ErrorCode, result.ErrorMessage)
		}
		return err
	})
}

// atController retries a change to the cluster. The error alreadyDone counts as success.
func (c *Client) atController(ctx context.Context, alreadyDone error, try func(address string) error) error {
	err := c.retry(ctx, func() error {
		if _, err := c.describeOnce(ctx, nil); err != nil {
			return err
		}
		c.cluster.mu.Lock()
		address := c.cluster.controller
		c.cluster.mu.Unlock()
		return try(address)
	})
	switch {
	case err == nil, errors.Is(err, alreadyDone):
		return nil
	case passing(err), errors.Is(err, kerr.InvalidReplicationFactor): // a broker is down
		return err
	}
	return Fatal(err)
}

// Trim deletes a partition's records before an offset.
func (c *Client) Trim(ctx context.Context, p Partition, before int64) error {
	body := &kmsg.DeleteRecordsRequest{TimeoutMillis: c.brokerTimeout(), Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: p.Topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: p.Number, Offset: before}},
	}}}
	return c.atLeader(ctx, p, func(l leader) error {
		response, err := call[*kmsg.DeleteRecordsResponse](ctx, c, request{address: l.address, body: body})
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, result := range topic.Partitions {
				err = subject{operation: "Delete", topic: p.Topic}.failure(result.ErrorCode, nil)
			}
		}
		return err
	})
}

// brokerTimeout is how long a broker may work on a request: short enough that
// it says so itself before we give the request up for lost.
func (c *Client) brokerTimeout() int32 {
	return int32(c.options.RequestTimeout.Milliseconds() * 4 / 5)
}
