package replay

import "time"

// A gate is where ranks wait for each other.
type gate struct {
	missing int32 // the arrivals still to come
	waiter  int32 // the first of the ranks that are blocked at it, or none
}

func (r *run) block(c *cursor, id int32) {
	c.awaits, c.behind, r.gates[id].waiter = id, r.gates[id].waiter, c.rank
}

// latestAt returns the last arrival at a gate so far, in each scenario.
func (r *run) latestAt(id int32) []time.Duration {
	return r.latest[int(id)*len(r.scenarios):][:len(r.scenarios)]
}

func (r *run) arrive(id int32, at *times) {
	latest := r.latestAt(id)
	for k := range latest {
		latest[k] = max(latest[k], at[k])
	}
	g := &r.gates[id]
	if g.missing--; g.missing == 0 {
		r.wake(id)
	}
}

func (r *run) wake(id int32) {
	for rank := r.gates[id].waiter; rank != none; rank = r.cursors[rank].behind {
		r.cursors[rank].awaits, r.runnable = none, append(r.runnable, rank)
	}
	r.gates[id].waiter = none
}

// breakCycle follows who waits for whom from a blocked rank until it comes
// round, and unties the operation at which it does. Its members then keep their recorded durations.
func (r *run) breakCycle(rank int) {
	seen := map[int]bool{}
	for !seen[rank] {
		seen[rank] = true
		id := r.cursors[rank].awaits
		// A meeting is only inferred, so it gives way first, and costs no warning.
		if n := int(id) - len(r.Ops); n >= 0 {
			r.meetings[n].untied = true
			r.wake(id)
			return
		}
		for _, m := range r.Members(int(id)) {
			if c := &r.cursors[m.Rank]; !c.done && c.event <= int(m.Event) {
				rank = int(m.Rank)
				break
			}
		}
	}
	op := r.cursors[rank].awaits
	for _, m := range r.Members(int(op)) {
		if k := r.lanes[m.Rank].linkOf(m.Event); k != nil {
			k.role = alone
		}
	}
	r.Ops[op].arrivals, r.Ops[op].Whole = 0, false
	r.Cycles++
	r.wake(op)
}
