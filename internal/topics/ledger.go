package topics

import (
	"slices"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
)

// Ledger is the role of the topic in which redrive notes what it has copied.
const Ledger Role = "redrive's ledger"

// LedgerNeed derives the ledger from a group's Plan. Like the state topic, it
// keeps everything until it is trimmed. Only redrive needs it.
func LedgerNeed(group string, plan []Need) Need {
	need := NeedFor(State, plan)
	need.Role, need.Name, need.Partitions = Ledger, group+config.LedgerSuffix, 1
	return need
}

// NeedFor picks from a Plan a role that it is known to have.
func NeedFor(role Role, plan []Need) Need {
	return plan[slices.IndexFunc(plan, func(n Need) bool { return n.Role == role })]
}
