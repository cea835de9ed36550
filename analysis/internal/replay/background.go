package replay

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/parallel"
)

// Gradient reductions run in the background of the backward pass, one after
// another. Read by the plain rule, each would hold up whichever kernel happened
// to start after it, and one that sat in the queue would seem to need all the
// computing done meanwhile. Both false ties hide most of what fixing a slow
// rank saves, so this file undoes them where the trace shows them to be false.

const (
	// prompt is how soon after one event's end another must start to look released by it.
	prompt = 50 * time.Microsecond
	// stalled is how long computing must have stood still to look held up.
	stalled = 100 * time.Microsecond
)

// A queued operation follows an earlier data-parallel one, or was held back for other ranks.
type queued struct {
	event int32
	after int32 // that one, as a place in lane.links, or none
	// held says that its event began only when the last member arrived, though this rank was ready before.
	held bool
	// anchor, unless it is none, is the last computing event that the operation
	// can have needed. It stands in for all that ended before the operation began.
	anchor int32
	// afterMark and anchorMark are the two events' places in lane.marks.
	afterMark, anchorMark int32
}

func (o *Op) background() bool { return o.Dimension == trace.DP }

// reduces tells gradients, which nothing needs until the optimizer, from
// parameters, which the next layer does.
func (o *Op) reduces() bool {
	return o.Collective == trace.AllReduce || o.Collective == trace.ReduceScatter
}

// A position says how far through its step's computing a rank was when an operation began.
type position struct{ done, of int32 }

func (g *Graph) findBackground(ctx context.Context) error {
	if !slices.ContainsFunc(g.Ops, func(o Op) bool { return o.background() }) {
		return nil
	}
	positions := make([][]position, len(g.lanes))
	err := parallel.Each(ctx, len(g.lanes), func(i int) error {
		l := &g.lanes[i]
		c := l.computing()
		for _, k := range l.links {
			if g.Ops[k.op].background() {
				first, end := c.window(int(k.event))
				done := min(max(c.endedBy(l.Events.Start[k.event]), first), end)
				positions[i] = append(positions[i], position{int32(done - first), int32(end - first)})
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Members that run the same kernels need the same ones done, so the member
	// that had done fewest shows how many that is.
	earliest := map[int32]position{}
	for i := range g.lanes {
		n := 0
		for _, k := range g.lanes[i].links {
			if !g.Ops[k.op].background() {
				continue
			}
			if p, seen := earliest[k.op]; !seen || positions[i][n].done < p.done {
				earliest[k.op] = positions[i][n]
			}
			n++
		}
	}
	return parallel.Each(ctx, len(g.lanes), func(i int) error {
		g.queueUp(&g.lanes[i], earliest)
		return nil
	})
}

func (g *Graph) queueUp(l *lane, earliest map[int32]position) {
	c := l.computing()
	var latest []int32 // the last link so far of each group
	for n, k := range l.links {
		if !g.Ops[k.op].background() {
			continue
		}
		event := int(k.event)
		p := g.ahead(l, k, latest)
		if i := slices.IndexFunc(latest, func(p int32) bool { return g.Ops[l.links[p].op].Group == g.Ops[k.op].Group }); i >= 0 {
			latest[i] = int32(n)
		} else {
			latest = append(latest, int32(n))
		}
		q, start, behind := queued{event: k.event, after: p, anchor: none}, l.Events.Start[event], false
		if p != none {
			before := int(l.links[p].event)
			l.links[p].loose = g.Ops[l.links[p].op].reduces() && c.ranBeside(before)
			behind = start-l.Events.End(before) <= prompt
		}
		if behind || g.Ops[k.op].together {
			q.anchor = c.anchor(event, earliest[k.op])
		}
		if !behind && q.anchor != none {
			if q.held = start-l.Events.End(int(q.anchor)) > stalled; !q.held {
				q.anchor = none
			}
		}
		if q.anchor != none {
			l.marks = append(l.marks, q.anchor)
		} else if p == none || !l.links[p].loose {
			continue
		}
		if l.queue = append(l.queue, q); p != none {
			l.marks = append(l.marks, l.links[p].event)
		}
	}
	slices.Sort(l.marks)
	l.marks = slices.Compact(l.marks)
	mark := func(event int32) int32 {
		n, _ := slices.BinarySearch(l.marks, event)
		return int32(n)
	}
	for i := range l.queue {
		q := &l.queue[i]
		if q.anchorMark = mark(q.anchor); q.after != none {
			q.afterMark = mark(l.links[q.after].event)
		}
	}
}

// ahead returns which of the candidates stood before k in the queue, or none:
// the last to end of those in k's group and those whose end let k start.
func (g *Graph) ahead(l *lane, k link, candidates []int32) int32 {
	found, foundEnd := int32(none), never
	start := l.Events.Start[k.event]
	for _, p := range candidates {
		e := int(l.links[p].event)
		end := l.Events.End(e)
		related := g.Ops[l.links[p].op].Group == g.Ops[k.op].Group || start-end <= prompt
		if related && end > foundEnd && l.release(e) <= start && l.WindowOf(e) == l.WindowOf(int(k.event)) {
			found, foundEnd = p, end
		}
	}
	return found
}

// computingEvents lists a rank's events other than communication, in order of start. Copies count, as they too can wait for a reduction.
type computingEvents struct {
	*lane
	events []int32
}

func (l *lane) computing() computingEvents {
	c := computingEvents{l, make([]int32, 0, l.Events.Len()-len(l.links))}
	for i, kind := range l.Events.Kind {
		if kind != trace.Communication {
			c.events = append(c.events, int32(i))
		}
	}
	return c
}

// startedBefore counts the events that began before t.
func (c computingEvents) startedBefore(t time.Duration) int {
	return sort.Search(len(c.events), func(n int) bool { return c.Events.Start[c.events[n]] >= t })
}

// endedBy is startedBefore, less the last of those events if it was still running.
func (c computingEvents) endedBy(t time.Duration) int {
	n := c.startedBefore(t)
	if n > 0 && c.release(int(c.events[n-1])) > t {
		n--
	}
	return n
}

// window returns the stretch of events that lie in the same window as event i.
func (c computingEvents) window(i int) (first, end int) {
	w := c.Windows[c.WindowOf(i)]
	return c.startedBefore(w.Start), c.startedBefore(w.End)
}

// ranBeside reports whether computing went on during event i, and shows no sign of having waited for its end.
func (c computingEvents) ranBeside(i int) bool {
	first, next := c.startedBefore(c.Events.Start[i]), c.startedBefore(c.Events.End(i))
	if next == 0 {
		return false
	}
	stopped := c.Events.End(int(c.events[next-1]))
	if first == next && stopped <= c.Events.Start[i]+c.Events.Dur[i]/2 {
		return false
	}
	if next == len(c.events) {
		return true
	}
	resumed := c.Events.Start[c.events[next]]
	return resumed-stopped < stalled || resumed-c.Events.End(i) > prompt
}

// anchor returns the last computing event that event i can have needed, or
// none if that may be the last one to end before it.
func (c computingEvents) anchor(i int, earliest position) int32 {
	first, end := c.window(i)
	done := min(c.endedBy(c.Events.Start[i]), end)
	needed := done
	if int(earliest.of) == end-first {
		needed = min(needed, first+int(earliest.done))
	}
	if c.Events.Flags[i]&capture.Launched != 0 && needed > first {
		// Nothing can depend on work that was launched after it.
		needed = first + sort.Search(needed-first, func(n int) bool {
			e := c.events[first+n]
			return c.Events.Flags[e]&capture.Launched != 0 && c.Events.Launch[e] > c.Events.Launch[i]
		})
	}
	if needed <= first || needed >= done {
		return none
	}
	return c.events[needed-1]
}
