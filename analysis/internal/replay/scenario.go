package replay

import "time"

// Scenario says what to change for a run. A nil function changes nothing, and
// ranks are places in the list given to Build.
type Scenario struct {
	// Work gives the duration of an event that is not a communication.
	Work func(rank, event int, recorded time.Duration) time.Duration
	// Transfer gives the own time of an operation.
	Transfer func(op int, recorded time.Duration) time.Duration
	// Stall gives the length of the stretch, just before an event, in which
	// nothing computed and nothing that the event follows was running. It is not
	// asked before a rank's first matched communication: ranks begin to record
	// at different moments, and that must earn no saving.
	Stall func(rank, event int, recorded time.Duration) time.Duration
	// Delay gives how much later a rank begins a window. It is asked only before the rank's first matched communication.
	Delay func(rank, window int) time.Duration
	// Tight starts all ranks together and removes every gap.
	Tight bool
}

// Changes reports whether the scenario changes anything.
func (s Scenario) Changes() bool {
	return s.Work != nil || s.Transfer != nil || s.Stall != nil || s.Delay != nil || s.Tight
}

// And returns the scenario that makes s's changes and then those of next.
func (s Scenario) And(next Scenario) Scenario {
	both := Scenario{Work: chain(s.Work, next.Work), Stall: chain(s.Stall, next.Stall), Transfer: s.Transfer, Delay: s.Delay, Tight: s.Tight || next.Tight}
	if s.Transfer == nil {
		both.Transfer = next.Transfer
	} else if next.Transfer != nil {
		both.Transfer = func(op int, d time.Duration) time.Duration { return next.Transfer(op, s.Transfer(op, d)) }
	}
	return both
}

func chain(first, second func(int, int, time.Duration) time.Duration) func(int, int, time.Duration) time.Duration {
	if first == nil {
		return second
	}
	if second == nil {
		return first
	}
	return func(rank, event int, d time.Duration) time.Duration {
		return second(rank, event, first(rank, event, d))
	}
}

// Scale multiplies a time.
func Scale(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }
