package kafka

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// offer is what a member brings to a rebalance. The exported fields travel as
// user data, and the others in the consumer protocol's own fields.
type offer struct {
	// Counts holds each topic's partitions as this member sees them. The leader
	// takes the highest, so its own metadata may lag.
	Counts map[string]int `json:"counts"`
	// Join differs each time, because the broker rebalances for a known member
	// only if its offer has changed.
	Join int `json:"join"`

	held       []Partition
	generation int32 // in which they were held
}

func encodeOffer(o offer) []byte {
	encoded := kmsg.ConsumerMemberMetadata{Version: 2, Topics: slices.Sorted(maps.Keys(o.Counts)), Generation: o.generation}
	encoded.UserData, _ = json.Marshal(o) // strings and numbers always encode
	for topic, numbers := range numbersByTopic(o.held) {
		encoded.OwnedPartitions = append(encoded.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: numbers})
	}
	return encoded.AppendTo(nil)
}

func decodeOffer(bytes []byte) (o offer, err error) {
	var encoded kmsg.ConsumerMemberMetadata
	if err := encoded.ReadFrom(bytes); err != nil {
		return o, err
	}
	o.generation = encoded.Generation
	for _, topic := range encoded.OwnedPartitions {
		for _, number := range topic.Partitions {
			o.held = append(o.held, Partition{topic.Topic, number})
		}
	}
	return o, json.Unmarshal(encoded.UserData, &o)
}

func encodeAssignment(a Assignment) []byte {
	var encoded kmsg.ConsumerMemberAssignment
	encoded.UserData, _ = json.Marshal(a.Counts)
	for topic, numbers := range numbersByTopic(a.Partitions) {
		encoded.Topics = append(encoded.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: numbers})
	}
	return encoded.AppendTo(nil)
}

func decodeAssignment(bytes []byte) (a Assignment, err error) {
	var encoded kmsg.ConsumerMemberAssignment
	if err := cmp.Or(encoded.ReadFrom(bytes), json.Unmarshal(encoded.UserData, &a.Counts)); err != nil {
		return a, fmt.Errorf("reading the assignment: %w", err)
	}
	for _, topic := range encoded.Topics {
		for _, number := range topic.Partitions {
			a.Partitions = append(a.Partitions, Partition{topic.Topic, number})
		}
	}
	slices.SortFunc(a.Partitions, Partition.Compare)
	return a, nil
}

// shareOut is the leader's part in a rebalance.
func shareOut(members []kmsg.JoinGroupResponseMember) ([]kmsg.SyncGroupRequestGroupAssignment, error) {
	offers := make([]offer, len(members))
	for i, member := range members {
		var err error
		if offers[i], err = decodeOffer(member.ProtocolMetadata); err != nil {
			return nil, fmt.Errorf("reading the subscription of member %q: %w", member.MemberID, err)
		}
	}
	shares := make([]kmsg.SyncGroupRequestGroupAssignment, len(members))
	for i, assignment := range assign(offers) {
		shares[i] = kmsg.SyncGroupRequestGroupAssignment{MemberID: members[i].MemberID, MemberAssignment: encodeAssignment(assignment)}
	}
	return shares, nil
}

// assign spreads each topic evenly by itself, since partitions of different
// topics cost differently, and moves as few as that allows: a move is a restore.
func assign(offers []offer) []Assignment {
	counts := map[string]int{}
	owners := map[Partition]int{}
	for member, o := range offers {
		for topic, count := range o.Counts {
			counts[topic] = max(counts[topic], count)
		}
		for _, p := range o.held {
			// An expelled member still claims what has since gone to another.
			if rival, claimed := owners[p]; !claimed || offers[rival].generation < o.generation {
				owners[p] = member
			}
		}
	}
	assignments := make([]Assignment, len(offers))
	for _, topic := range slices.Sorted(maps.Keys(counts)) {
		assignTopic(Topic{Name: topic, Partitions: counts[topic]}, owners, assignments)
	}
	for i := range assignments {
		assignments[i].Counts = counts
	}
	return assignments
}

func assignTopic(topic Topic, owners map[Partition]int, assignments []Assignment) {
	held := make([][]Partition, len(assignments))
	var free []Partition
	for _, p := range topic.All() {
		if owner, ok := owners[p]; ok {
			held[owner] = append(held[owner], p)
		} else {
			free = append(free, p)
		}
	}
	// Where the count does not divide, the larger shares go to those who hold
	// that many already, and then to those with the least of other topics.
	share, larger := topic.Partitions/len(assignments), topic.Partitions%len(assignments)
	order := make([]int, len(assignments))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(max(len(held[b]), share), max(len(held[a]), share)),
			cmp.Compare(len(assignments[a].Partitions), len(assignments[b].Partitions)))
	})
	quotas := make([]int, len(assignments))
	for rank, member := range order {
		if quotas[member] = share; rank < larger {
			quotas[member]++
		}
		keep := min(quotas[member], len(held[member]))
		free, held[member] = append(free, held[member][keep:]...), held[member][:keep]
	}
	for member, kept := range held {
		missing := quotas[member] - len(kept)
		assignments[member].Partitions = slices.Concat(assignments[member].Partitions, kept, free[:missing])
		free = free[missing:]
	}
}
