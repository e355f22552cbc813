package kafka

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAssignIsCompleteEvenAndSticky(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		counts := map[string]int{"input": 1 + random.IntN(30), "rekey": 1 + random.IntN(30)}
		offers := []offer{{Counts: counts}}
		for generation := range int32(12) {
			if len(offers) > 1 && random.IntN(3) == 0 {
				offers = slices.Delete(offers, 0, 1)
			} else {
				offers = append(offers, offer{Counts: counts})
			}
			assignments := assign(offers)
			for topic, count := range counts {
				seen := map[Partition]bool{}
				for member, assignment := range assignments {
					other := func(p Partition) bool { return p.Topic != topic }
					had, has := slices.DeleteFunc(slices.Clone(offers[member].held), other), slices.DeleteFunc(slices.Clone(assignment.Partitions), other)
					kept := 0
					for _, p := range has {
						if seen[p] {
							t.Fatalf("seed %d: %v has two owners", seed, p)
						}
						if seen[p] = true; slices.Contains(had, p) {
							kept++
						}
					}
					if share := count / len(offers); len(has) < share || len(has) > share+1 || kept != min(len(had), len(has)) {
						t.Fatalf("seed %d: one of %d members went from %v to %v, of %d", seed, len(offers), had, has, count)
					}
				}
				if len(seen) != count {
					t.Fatalf("seed %d: %d of %d partitions have an owner", seed, len(seen), count)
				}
			}
			for member := range offers {
				offers[member].held, offers[member].generation = assignments[member].Partitions, generation
			}
		}
	}
}

func TestALaterGenerationsClaimWins(t *testing.T) {
	counts, contested := map[string]int{"input": 2}, []Partition{{"input", 0}}
	assignments := assign([]offer{{Counts: counts, held: contested, generation: 3}, {Counts: counts, held: contested, generation: 4}})
	if !slices.Equal(assignments[1].Partitions, contested) {
		t.Errorf("got %v", assignments)
	}
}
