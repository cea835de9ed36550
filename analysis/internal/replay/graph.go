// Package replay rebuilds a job's steps from their dependencies, so that
// durations can be changed and the steps run again.
//
// Three rules make the graph. An event follows the events of its rank that ended
// before it began. A matched communication begins when its last member arrives,
// and then takes its own time, the transfer. Ranks that leave their idle gaps
// together were waiting for the last of them. The first rule needs no stored
// edges: a run sweeps each rank in order of start and keeps only the events
// still in flight, so a Graph costs memory for communication alone.
//
// A Graph never changes once built, and may be run from several goroutines.
package replay

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/spill"
)

const (
	none = -1
	// maxSlack is how long an event may outlast the start of one that follows
	// it: timers on different streams are read at slightly different moments.
	maxSlack = 200 * time.Microsecond
	// clockSlack is how far aligned clocks may differ and still count as agreeing.
	clockSlack = 5 * time.Microsecond
	never      = time.Duration(math.MinInt64 / 2)
)

// Member is one rank's part in a communication.
type Member struct {
	Rank  int32 // a place in the list of ranks, not an id
	Event int32
}

// Operation is one communication, matched across ranks as far as it could be.
type Operation struct {
	Members    []Member
	Collective trace.Collective
	Dimension  trace.Dimension
	// Group is the same for the operations of one set of ranks.
	Group int32
	// Whole says that every member is in the capture, so that none of the
	// transfer is waiting for a rank that cannot be seen.
	Whole bool
}

// Op is an Operation as the graph holds it.
type Op struct {
	// Transfer is the operation's own time, without waiting: the least over its members.
	Transfer   time.Duration
	last       time.Duration // when the last member arrived, on the common clock
	first, end int32         // its stretch of Graph.members
	arrivals   int32         // members whose arrival it waits for
	Group      int32
	Collective trace.Collective
	Dimension  trace.Dimension
	Whole      bool
	byClock    bool // the members' clocks agree about it
	together   bool // all its members begin it at once, so any waiting was not recorded
	offstage   bool // some members have only a summary, and are not replayed
}

// A role is how a member takes part in an operation.
type role uint8

const (
	alone   role = iota // depends on no other rank
	joined              // waits for all to arrive
	leading             // is waited for, but does not wait: a buffered send, the root of a broadcast
)

// A link ties an event to its operation.
type link struct {
	event, op int32
	role      role
	// loose marks a gradient reduction that runs in the background: only the
	// operation queued behind it follows it.
	loose bool
}

// A lane is one rank in the graph.
type lane struct {
	*timeline.Rank
	offset time.Duration // its clock less the common one
	links  []link        // in order of event
	queue  []queued      // in order of event
	marks  []int32       // in order, the events whose replayed times the queue needs
	seats  []seat        // in order of event
	step   []int         // for each window, its place in Graph.Steps, or none
}

// Graph is a job's dependencies.
type Graph struct {
	Ops []Op
	// Steps lists the numbers of the usual steps, in order.
	Steps  []int
	Clocks []Clock // by rank
	// Cycles counts operations left unmatched because they waited for each other.
	Cycles int
	// HandsOver is set for a pipeline whose sends and receives were not recorded. Its later
	// stages begin each step with a wait that shows only as a gap.
	HandsOver bool
	// Measured is the step times as recorded, and Baseline as replayed with nothing changed.
	Measured, Baseline Result
	// WithoutGaps is the tight replay.
	WithoutGaps Result

	lanes    []lane
	members  []Member
	meetings []meeting
}

// Build makes the graph of the given ranks. Those with only a summary lend the
// durations of their communication, and are not replayed. Operations may reuse
// its slice of members.
func Build(ctx context.Context, ranks []*timeline.Rank, operations iter.Seq[Operation], hints Hints) (*Graph, error) {
	g := &Graph{lanes: make([]lane, len(ranks))}
	for i, r := range ranks {
		g.lanes[i].Rank = r
	}
	g.Ops, g.members = spill.Make[Op](ctx, hints.Operations)[:0], spill.Make[Member](ctx, hints.Events)[:0]
	for o := range operations {
		first := int32(len(g.members))
		g.members = append(g.members, o.Members...)
		g.Ops = append(g.Ops, Op{
			first: first, end: int32(len(g.members)),
			Group: o.Group, Collective: o.Collective, Dimension: o.Dimension, Whole: o.Whole,
		})
	}
	g.numberSteps()
	g.alignClocks()
	g.linkOperations(ctx)
	err := parallel.Each(ctx, len(g.lanes), func(i int) error {
		slices.SortStableFunc(g.lanes[i].links, func(a, b link) int { return cmp.Compare(a.event, b.event) })
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := g.findBackground(ctx); err != nil {
		return nil, err
	}
	g.findMeetings(hints)
	both := g.RunAll(Scenario{}, Scenario{Tight: true})
	g.Baseline, g.WithoutGaps = both[0], both[1]
	return g, ctx.Err()
}

// Over returns the same graph over copies of its ranks that differ only in
// which steps are usual. A rank that waited for others to begin recording starts that much later.
func Over(g *Graph, ranks []*timeline.Rank) *Graph {
	c := *g
	c.lanes, c.Steps = slices.Clone(g.lanes), nil
	for i, r := range ranks {
		c.lanes[i].Rank = r
	}
	c.numberSteps()
	c.WithoutGaps = c.result(g.WithoutGaps.Windows)
	if slices.ContainsFunc(ranks, func(r *timeline.Rank) bool { return r.Skew.Length() > 0 }) {
		c.Baseline = c.Run(Scenario{})
	} else {
		c.Baseline = c.result(g.Baseline.Windows)
	}
	return &c
}

// Members returns an operation's members. The slice is the graph's own.
func (g *Graph) Members(op int) []Member { return g.members[g.Ops[op].first:g.Ops[op].end] }

// Replayed reports whether a rank is in the replay.
func (g *Graph) Replayed(rank int) bool { return g.lanes[rank].replayed() }

func (l *lane) replayed() bool { return !l.SummaryOnly() && l.Events.Len() > 0 }

// Joined reports whether any rank in the replay waits for another.
func (g *Graph) Joined() bool {
	return len(g.meetings) > 0 || slices.ContainsFunc(g.Ops, func(o Op) bool { return o.arrivals > 0 })
}

// StepOf returns the place in Steps of a rank's window, or -1 if the window is not a usual step.
func (g *Graph) StepOf(rank, window int) int { return g.lanes[rank].step[window] }

func (g *Graph) numberSteps() {
	seen := map[int]bool{}
	// With nothing to replay, the steps of summaries can still be compared.
	anyReplayed := slices.ContainsFunc(g.lanes, func(l lane) bool { return l.replayed() })
	for i := range g.lanes {
		for _, w := range g.lanes[i].Windows {
			if w.Usual && (g.lanes[i].replayed() || !anyReplayed) && !seen[w.Number] {
				seen[w.Number] = true
				g.Steps = append(g.Steps, w.Number)
			}
		}
	}
	slices.Sort(g.Steps)
	lengths := make([][]time.Duration, len(g.lanes))
	for i := range g.lanes {
		l := &g.lanes[i]
		l.step, lengths[i] = make([]int, len(l.Windows)), make([]time.Duration, len(l.Windows))
		for k, w := range l.Windows {
			s, found := slices.BinarySearch(g.Steps, w.Number)
			if !found || !w.Usual {
				s = none
			}
			l.step[k], lengths[i][k] = s, w.Measured().Total
		}
	}
	g.Measured = g.result(lengths)
}

func (g *Graph) linkOperations(ctx context.Context) {
	counts := make([]int, len(g.lanes))
	for _, m := range g.members {
		counts[m.Rank]++
	}
	for i := range g.lanes {
		g.lanes[i].links = spill.Make[link](ctx, counts[i])[:0]
	}
	for i := range g.Ops {
		g.timeOperation(i)
		o := &g.Ops[i]
		for _, m := range g.Members(i) {
			l := &g.lanes[m.Rank]
			if !l.replayed() {
				continue
			}
			k := link{event: m.Event, op: int32(i)}
			switch {
			case o.arrivals == 0:
			case o.byClock && l.Events.End(int(m.Event))-l.offset < o.last-clockSlack:
				k.role = leading
			default:
				k.role = joined
			}
			l.links = append(l.links, k)
		}
	}
}

// timeOperation works out when an operation's last member arrived, and its transfer.
func (g *Graph) timeOperation(op int) {
	o := &g.Ops[op]
	o.last, o.Transfer, o.byClock = never, math.MaxInt64, true
	members := g.Members(op)
	for _, m := range members {
		l := &g.lanes[m.Rank]
		o.Transfer = min(o.Transfer, l.Events.Dur[m.Event])
		if l.replayed() {
			o.arrivals++
			o.last = max(o.last, l.Events.Start[m.Event]-l.offset)
		} else {
			o.offstage = true
		}
	}
	if o.arrivals < 2 {
		o.arrivals = 0
		return
	}
	least := o.Transfer
	o.together = o.Whole && !o.offstage
	for _, m := range members {
		l := &g.lanes[m.Rank]
		if !l.replayed() {
			continue
		}
		o.together = o.together && o.last-(l.Events.Start[m.Event]-l.offset) <= prompt
		if own := l.Events.End(int(m.Event)) - l.offset - o.last; own >= -clockSlack {
			least = min(least, max(own, 0))
		} else if !mayLeaveEarly(o.Collective, l.Comm(int(m.Event)) != nil && l.Comm(int(m.Event)).Collective == trace.Recv) {
			o.byClock = false
		}
	}
	if o.byClock {
		o.Transfer = least
	}
}

// mayLeaveEarly reports whether a member can finish before another has begun.
func mayLeaveEarly(c trace.Collective, receives bool) bool {
	switch c {
	case trace.Broadcast, trace.Reduce, trace.Gather, trace.Scatter:
		return true
	}
	return c.PointToPoint() && !receives
}

// own returns the part of a member's duration that is transfer, and the part
// that no replay changes: its wait for members that are not replayed.
func (g *Graph) own(l *lane, k link) (transfer, fixed time.Duration) {
	o := &g.Ops[k.op]
	transfer = l.Events.Dur[k.event]
	if k.role == joined {
		if !o.byClock {
			return o.Transfer, 0
		}
		transfer = max(0, l.Events.End(int(k.event))-l.offset-o.last)
	}
	if (o.offstage || k.role == alone) && transfer > o.Transfer {
		return o.Transfer, transfer - o.Transfer
	}
	return transfer, 0
}

// linkOf returns the link of an event, or nil if it is no communication.
func (l *lane) linkOf(event int32) *link {
	k, found := slices.BinarySearchFunc(l.links, event, func(k link, e int32) int { return cmp.Compare(k.event, e) })
	if !found {
		return nil
	}
	return &l.links[k]
}

// Wait returns how long a communication event waited for its last member, and 0 for any other event.
func (g *Graph) Wait(rank, event int) time.Duration {
	l := &g.lanes[rank]
	k := l.linkOf(int32(event))
	if k == nil {
		return 0
	}
	transfer, _ := g.own(l, *k)
	return l.Events.Dur[event] - transfer
}

// release returns the earliest recorded start at which another event counts as following event i.
func (l *lane) release(i int) time.Duration { return release(l.Events.Start[i], l.Events.Dur[i]) }

func release(start, length time.Duration) time.Duration {
	return start + length - min(maxSlack, length/2)
}
