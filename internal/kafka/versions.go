package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// spoken holds the versions of each request whose fields we fill in. The oldest
// are Kafka 2.5's, the first release to check the group's generation inside a
// transaction. Where legacy is set, later versions switch on KIP-890's protocol.
var spoken = map[kmsg.Key]struct{ oldest, legacy, newest int16 }{
	kmsg.Produce:            {7, 11, 12},
	kmsg.Fetch:              {11, 0, 13},
	kmsg.ListOffsets:        {5, 0, 7},
	kmsg.Metadata:           {8, 0, 12},
	kmsg.OffsetFetch:        {7, 0, 7},
	kmsg.FindCoordinator:    {2, 0, 3},
	kmsg.JoinGroup:          {5, 0, 9},
	kmsg.Heartbeat:          {3, 0, 4},
	kmsg.LeaveGroup:         {3, 0, 5},
	kmsg.SyncGroup:          {3, 0, 5},
	kmsg.DescribeGroups:     {3, 0, 5},
	kmsg.CreateTopics:       {4, 0, 7},
	kmsg.DeleteRecords:      {1, 0, 2},
	kmsg.InitProducerID:     {1, 0, 4},
	kmsg.AddPartitionsToTxn: {1, 0, 3},
	kmsg.AddOffsetsToTxn:    {1, 0, 3},
	kmsg.EndTxn:             {1, 4, 5},
	kmsg.TxnOffsetCommit:    {3, 4, 5},
	kmsg.DescribeConfigs:    {2, 0, 4},
	kmsg.CreatePartitions:   {1, 0, 3},
}

// negotiate gives a request the newest version that both sides speak.
func (c *Client) negotiate(ctx context.Context, r request) error {
	broker, err := c.apiVersions(ctx, r.address)
	if err != nil {
		return err
	}
	ours := spoken[kmsg.Key(r.body.Key())]
	if r.legacy && ours.legacy > 0 {
		ours.newest = ours.legacy
	}
	for _, theirs := range broker.ApiKeys {
		version := min(ours.newest, theirs.MaxVersion)
		if theirs.ApiKey == r.body.Key() && version >= max(ours.oldest, theirs.MinVersion) {
			r.body.SetVersion(version)
			return nil
		}
	}
	return Fatal(fmt.Errorf("the broker at %s does not speak %s v%d to v%d: Kafka 2.5 or later is needed",
		r.address, kmsg.NameForKey(r.body.Key()), ours.oldest, ours.newest))
}

// apiVersions asks the broker itself, because the Transport reports only the
// versions that kafka-go can encode.
func (c *Client) apiVersions(ctx context.Context, address string) (*kmsg.ApiVersionsResponse, error) {
	if known, ok := c.versions.Load(address); ok {
		return known.(*kmsg.ApiVersionsResponse), nil
	}
	body := &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: clientID, ClientSoftwareVersion: "1"}
	response, _, err := c.roundTrip(ctx, request{address: address, body: body})
	if err != nil {
		return nil, err
	}
	c.versions.Store(address, response)
	return response.(*kmsg.ApiVersionsResponse), nil
}

// bumpsEpochs reports whether the cluster has KIP-890's transactions, in which
// each one gets an epoch of its own and partitions join it implicitly.
func bumpsEpochs(broker *kmsg.ApiVersionsResponse) bool {
	for _, feature := range broker.FinalizedFeatures {
		if feature.Name == "transaction.version" {
			return feature.MaxVersionLevel >= 2
		}
	}
	return false
}
