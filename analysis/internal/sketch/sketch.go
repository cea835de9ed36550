// Package sketch writes small captures by hand, for tests. Times are in microseconds.
package sketch

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Formats like those of the readers. Ranks begin as FrameworkTrace.
var (
	FrameworkTrace = capture.Format{Name: "framework", Noun: "a framework's trace",
		Features: capture.Kernels | capture.Launches | capture.Operators | capture.Shapes | capture.HostSpans | capture.MemoryCounters,
		HowTo:    capture.HowTo{Operators: "record operators", Shapes: "record shapes", Groups: "record groups", HostSpans: "record the host", Stacks: "record stacks", Memory: "record memory"}}
	VendorProfile = capture.Format{Name: "vendor", Noun: "a vendor's profile", Family: "Ascend",
		Features: capture.Kernels | capture.KernelOperators | capture.Shapes | capture.Cores | capture.MarkedCommunication | capture.LinkTraffic}
	Timers = capture.Format{Name: "timers", Noun: "a table of timers", Features: capture.Stated | capture.MarkedCommunication}
)

// Rank is a capture being written. Events go into step 1 until Step says otherwise.
type Rank struct {
	capture.Rank
	step  int32
	clock time.Duration
	rows  []capture.Row
}

// Ranks begins a capture of the ranks with the given ids. A world of 0 is not recorded.
func Ranks(world int, ids ...int) []*Rank {
	ranks := make([]*Rank, len(ids))
	for i, id := range ids {
		ranks[i] = &Rank{Rank: capture.Rank{ID: id, World: world, Format: FrameworkTrace, Device: capture.Device{Name: "NVIDIA H100 80GB HBM3"}}}
		ranks[i].Step(1)
	}
	return ranks
}

// All begins a capture of every rank of a job.
func All(world int) []*Rank {
	ids := make([]int, world)
	for i := range ids {
		ids[i] = i
	}
	return Ranks(world, ids...)
}

// Step says which step launches the events that follow; trace.LeadIn is none.
func (r *Rank) Step(number int) *Rank {
	r.step = int32(slices.IndexFunc(r.Steps, func(s capture.Step) bool { return s.Number == number }))
	if r.step < 0 && number != trace.LeadIn {
		r.step, r.Steps = int32(len(r.Steps)), append(r.Steps, capture.Step{Number: number})
	}
	return r
}

// Shift puts the rank's clock ahead.
func (r *Rank) Shift(d time.Duration) { r.clock = d }

// Event is the event last added, which its methods fill in.
type Event struct {
	rank  *Rank
	index int
}

func (e Event) row() *capture.Row { return &e.rank.rows[e.index] }

// Kernel adds a kernel.
func (r *Rank) Kernel(name string, start, end int) Event {
	row := capture.NoRow()
	row.Start, row.Dur, row.Step = time.Duration(start)*time.Microsecond, time.Duration(end-start)*time.Microsecond, r.step
	if row.Name = int32(slices.Index(r.Names, name)); row.Name < 0 {
		row.Name, r.Names = int32(len(r.Names)), append(r.Names, name)
	}
	r.rows = append(r.rows, row)
	return Event{r, len(r.rows) - 1}
}

// Comm adds an NCCL kernel of which only the kind is recorded.
func (r *Rank) Comm(kind trace.Collective, start, end int) Event {
	return r.Kernel("ncclDevKernel_Generic", start, end).With(func(c *capture.Comm) { c.Collective, c.Label = kind, 0 })
}

// With changes what is recorded of the event's communication.
func (e Event) With(change func(*capture.Comm)) Event {
	if e.row().Comm == capture.None {
		e.row().Comm, e.rank.Comms = int32(len(e.rank.Comms)), append(e.rank.Comms, capture.NoComm())
	}
	change(&e.rank.Comms[e.row().Comm])
	return e
}

// In puts the event in the group with that description, which is also its name.
func (e Event) In(description string, members ...int) Event {
	return e.InGroup(capture.Group{Name: description, Description: description, Size: len(members), Members: members})
}

// InGroup puts the event in a group.
func (e Event) InGroup(g capture.Group) Event {
	r := e.rank
	at := slices.IndexFunc(r.Groups, func(o capture.Group) bool { return o.Name == g.Name && slices.Equal(o.Members, g.Members) })
	if at < 0 {
		at, r.Groups = len(r.Groups), append(r.Groups, g)
	}
	return e.With(func(c *capture.Comm) { c.Group = int32(at) })
}

// Peer names the other end of a send or a receive.
func (e Event) Peer(rank int) Event { return e.With(func(c *capture.Comm) { c.Peer = int32(rank) }) }

// Bytes gives the size going in.
func (e Event) Bytes(n int64) Event { return e.With(func(c *capture.Comm) { c.In = n }) }

// Phase gives the event's phase.
func (e Event) Phase(p trace.Phase) Event {
	e.row().Phase = p
	return e
}

// Under puts the event's launch inside a named range.
func (e Event) Under(name string) Event {
	e.row().Scope = int32(len(e.rank.Scopes))
	e.rank.Scopes = append(e.rank.Scopes, capture.Scope{Name: name, Parent: capture.None})
	return e
}

// Op gives the operator that launched the event.
func (e Event) Op(op trace.Op) Event {
	r := e.rank
	e.row().Call = int32(len(r.Calls))
	r.Calls, r.Ops = append(r.Calls, capture.Call{Op: int32(len(r.Ops)), Parent: capture.None}), append(r.Ops, op)
	return e
}

// Pipes gives the event's pipe counters.
func (e Event) Pipes(p capture.Pipes) Event {
	e.row().Detail = int32(e.rank.Details.Len())
	e.rank.Details.Append(capture.Detail{Pipes: p})
	return e
}

// Set finishes the capture.
func Set(ranks []*Rank) *capture.Set {
	set := new(capture.Set)
	for _, r := range ranks {
		done := r.Rank
		for _, row := range r.rows {
			row.Start += r.clock
			done.Events.Append(row)
		}
		done.Events.Sort()
		set.Ranks = append(set.Ranks, &done)
	}
	return set
}
