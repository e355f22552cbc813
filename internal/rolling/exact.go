package rolling

// exact is what Dedup and Limit share. Both remember every record in the deque,
// and keep sorted logs only for the few keys that need them. A key that has a
// log has all its times in it.
type exact struct {
	Queue
	logs Logs
}

// The entries are all of the state.

func (*exact) appendHeader(dst []byte) []byte                 { return dst }
func (*exact) restoreHeader(*Reader)                          {}
func (*exact) appendTrailer(dst []byte, _ int) ([]byte, bool) { return dst, false }
func (*exact) restoreTrailer(*Reader)                         {}
