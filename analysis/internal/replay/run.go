package replay

import (
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/scratch"
)

// A run is one replay in progress. Ranks advance until they need an operation
// that some member has not reached, and are woken when the last one does.
type run struct {
	*Graph
	Scenario
	cursors  []cursor
	gates    []gate // by operation and then by meeting
	runnable []int32
	lengths  [][]time.Duration // by rank and window
}

// A gate is where ranks wait for each other.
type gate struct {
	latest  time.Duration // the last arrival so far
	missing int32         // the arrivals still to come
	waiter  int32         // the first of the ranks that are blocked at it, or none
}

var spareGates scratch.Pool[gate]

// A cursor is how far a rank has got. Recorded times are on the rank's clock,
// and replayed ones on the common clock.
type cursor struct {
	event, link, queued, mark, seat int // the next of each
	seated                          int // the seats that it has arrived at

	flights flights
	marked  []time.Duration // a flight's at, for each of lane.marks
	// followed and ready are the latest end, recorded and replayed, of the events that the next one follows.
	followed, ready time.Duration
	computing       time.Duration // recorded: when the computing begun so far ends

	window int           // the open one, or none
	opened time.Duration // replayed: when it began
	fresh  bool          // no event of this stretch of recording has begun
	skewed bool          // the stretch's first matched communication is still to come

	awaits int32 // the operation or meeting that it is blocked on, or none
	behind int32 // the next rank that is blocked on the same, or none
	rank   int32
	done   bool
}

// Run replays every step under a scenario, in time linear in the number of events.
func (g *Graph) Run(s Scenario) Result { return g.RunAll(s)[0] }

// RunAll is Run for several scenarios. What blocks a rank does not depend on durations,
// so the runs keep in step, and each finds in the cache the events that the first fetched.
func (g *Graph) RunAll(scenarios ...Scenario) []Result {
	runs, results := make([]*run, len(scenarios)), make([]Result, len(scenarios))
	for i, s := range scenarios {
		runs[i] = g.newRun(s)
		if i == 0 {
			runs[0].gates = g.appendGates(runs[0].gates)
		} else {
			runs[i].gates = append(runs[i].gates, runs[0].gates...)
		}
		defer spareGates.Put(runs[i].gates)
	}
	if len(runs) > 0 {
		finish(runs)
	}
	for i, r := range runs {
		results[i] = g.result(r.lengths)
	}
	return results
}

func (g *Graph) appendGates(gates []gate) []gate {
	for i := range g.Ops {
		gates = append(gates, gate{never, g.Ops[i].arrivals, none})
	}
	for i := range g.meetings {
		gates = append(gates, gate{never, int32(len(g.meetings[i].members)), none})
	}
	return gates
}

func (g *Graph) newRun(s Scenario) *run {
	r := &run{
		Graph: g, Scenario: s, cursors: make([]cursor, len(g.lanes)),
		gates: spareGates.Get(len(g.Ops) + len(g.meetings)), lengths: make([][]time.Duration, len(g.lanes)),
	}
	for i := range g.lanes {
		l := &g.lanes[i]
		r.cursors[i] = cursor{rank: int32(i), window: none, awaits: none, fresh: true, done: !l.replayed(), marked: make([]time.Duration, len(l.marks))}
		if r.lengths[i] = make([]time.Duration, len(l.Windows)); l.replayed() {
			r.runnable = append(r.runnable, int32(i))
		}
	}
	return r
}

func finish(runs []*run) {
	first := runs[0]
	for unfinished := 0; ; {
		for n := len(first.runnable); n > 0; n = len(first.runnable) {
			rank := first.runnable[n-1]
			for _, r := range runs {
				r.runnable = r.runnable[:n-1]
				r.advance(int(rank))
			}
		}
		for unfinished < len(first.cursors) && first.cursors[unfinished].done {
			unfinished++
		}
		if unfinished == len(first.cursors) {
			return
		}
		untied := first.breakCycle(unfinished) // only the runs within Build get here
		for _, r := range runs {
			r.wake(untied)
		}
	}
}

// advance replays a rank until it is blocked or done.
func (r *run) advance(rank int) {
	l, c := &r.lanes[rank], &r.cursors[rank]
	for c.event < l.Events.Len() {
		start := l.Events.Start[c.event]
		next := c.window + 1
		for next+1 < len(l.Windows) && l.Windows[next+1].Start <= start {
			next++
		}
		opens := next < len(l.Windows) && (l.Windows[next].Start <= start || c.window == none)
		if opens && !c.fresh && l.Windows[c.window].End != l.Windows[c.window+1].Start && !r.endStretch(rank, l, c) {
			return
		}
		if c.fresh {
			r.beginStretch(l, c, next)
		}
		if !r.land(l, c, start) {
			return
		}
		if !opens && l.Events.Kind[c.event] != trace.Communication && r.glide(rank, l, c) {
			continue
		}
		at, ok := r.startOf(rank, l, c)
		if !ok {
			return
		}
		if opens {
			began := at
			if c.fresh {
				began = c.ready
			} else {
				r.closeWindow(rank, c, at)
			}
			delay := r.delay(rank, l, c, next)
			at, c.ready = at+delay, c.ready+delay
			c.window, c.opened, c.fresh = next, began+delay, false
		}
		r.begin(rank, l, c, at)
		c.event++
	}
	c.done = r.endStretch(rank, l, c)
}

// glide replays the plain events ahead, and reports whether there were any. Those are most
// of a rank's: tied to nothing, within the open window, and each over before the next begins.
// It does what startOf, begin and land would, several times faster.
func (r *run) glide(rank int, l *lane, c *cursor) bool {
	starts, durs, kinds := l.Events.Start, l.Events.Dur, l.Events.Kind
	end, until := len(starts)-1, time.Duration(math.MaxInt64)
	if c.link < len(l.links) {
		end = min(end, int(l.links[c.link].event))
	}
	if c.queued < len(l.queue) {
		end = min(end, int(l.queue[c.queued].event))
	}
	if c.mark < len(l.marks) {
		end = min(end, int(l.marks[c.mark]))
	}
	if c.seat < len(l.seats) {
		end = min(end, int(l.seats[c.seat].event))
	}
	if c.window+1 < len(l.Windows) {
		until = l.Windows[c.window+1].Start
	}
	if len(c.flights) > 0 {
		until = min(until, c.flights[0].release)
	}
	first, followed, computing, ready := c.event, c.followed, c.computing, c.ready
	stalls := r.Stall != nil && !r.Tight && !c.skewed
	i := first
	for ; i < end && starts[i] < until && kinds[i] != trace.Communication; i++ {
		start, d := starts[i], durs[i]
		if starts[i+1] < release(start, d) {
			break
		}
		gap := start - followed
		if r.Tight {
			gap = 0
		} else if stall := start - max(followed, computing); stalls && stall > 0 {
			gap += r.Stall(rank, i, stall) - stall
		}
		followed, computing = max(followed, start+d), max(computing, start+d)
		if r.Work != nil {
			d = r.Work(rank, i, d)
		}
		ready += max(0, gap+d)
	}
	c.event, c.followed, c.computing, c.ready = i, followed, computing, ready
	return i > first
}

// afterGap returns when an event starts, given when those that it follows ended, as recorded and as replayed.
func (r *run) afterGap(rank, event int, c *cursor, start, followed, ready time.Duration) time.Duration {
	if r.Tight {
		return ready
	}
	ready += start - followed
	if stall := start - max(followed, c.computing); r.Stall != nil && !c.skewed && stall > 0 {
		ready += r.Stall(rank, event, stall) - stall
	}
	return ready
}

// beginStretch starts a stretch of recording, of which a capture may hold several.
func (r *run) beginStretch(l *lane, c *cursor, window int) {
	c.followed = min(l.Windows[window].Start, l.Events.Start[c.event])
	c.ready, c.computing, c.skewed = c.followed-l.offset, never, false
	if r.Tight {
		c.ready = 0
	}
	last := window
	for last+1 < len(l.Windows) && l.Windows[last].End == l.Windows[last+1].Start {
		last++
	}
	for _, k := range l.links[c.link:] {
		if k.role != alone || l.Events.Start[k.event] > l.Windows[last].End {
			c.skewed = l.Events.Start[k.event] <= l.Windows[last].End
			break
		}
	}
	c.skewed = c.skewed || c.seat < len(l.seats) && l.Events.Start[l.seats[c.seat].event] <= l.Windows[last].End
}

func (r *run) endStretch(rank int, l *lane, c *cursor) bool {
	if !r.land(l, c, math.MaxInt64) {
		return false
	}
	end := c.ready
	if !r.Tight {
		end += l.Windows[c.window].End - c.followed
	}
	r.closeWindow(rank, c, end)
	c.fresh = true
	return true
}

func (r *run) closeWindow(rank int, c *cursor, end time.Duration) {
	r.lengths[rank][c.window] = max(0, end-c.opened)
}

// land takes in the events that one starting at the recorded time t follows.
// It reports false if the rank is blocked.
func (r *run) land(l *lane, c *cursor, t time.Duration) bool {
	for len(c.flights) > 0 && c.flights[0].release <= t {
		f := &c.flights[0]
		end := f.at
		if f.link != none {
			var known bool
			if end, known = r.endOf(l, c, l.links[f.link], f.at); !known {
				return false
			}
		}
		c.followed, c.ready = max(c.followed, l.Events.End(int(f.event))), max(c.ready, end)
		c.flights.pop()
	}
	return true
}

// endOf returns when a communication that started at the given time ends, or blocks the rank.
func (r *run) endOf(l *lane, c *cursor, k link, start time.Duration) (time.Duration, bool) {
	if k.role == joined {
		if r.gates[k.op].missing > 0 {
			r.block(c, k.op)
			return 0, false
		}
		start = r.gates[k.op].latest
	}
	transfer, fixed := r.own(l, k)
	if r.Transfer != nil {
		transfer = r.Transfer(int(k.op), transfer)
	}
	return start + fixed + transfer, true
}

// startOf returns when the rank's next event starts, or blocks the rank.
func (r *run) startOf(rank int, l *lane, c *cursor) (time.Duration, bool) {
	followed, ready := c.followed, c.ready
	inQueue := c.queued < len(l.queue) && int(l.queue[c.queued].event) == c.event
	if inQueue {
		q := l.queue[c.queued]
		if q.anchor != none {
			followed, ready = l.Events.End(int(q.anchor)), c.marked[q.anchorMark]
		}
		if q.after != none {
			after := l.links[q.after]
			end, known := r.endOf(l, c, after, c.marked[q.afterMark])
			if !known {
				return 0, false
			}
			followed, ready = max(followed, l.Events.End(int(after.event))), max(ready, end)
		}
		if q.held {
			// The operation waits for its members by itself, so a meeting before it only learns of the arrival.
			for ; c.seat < len(l.seats) && int(l.seats[c.seat].event) == c.event; c.seat, c.seated = c.seat+1, c.seat+1 {
				r.arrive(int32(len(r.Ops))+l.seats[c.seat].meeting, ready)
			}
			c.queued++
			return ready, true
		}
	}
	at, ok := r.meet(l, c, r.afterGap(rank, c.event, c, l.Events.Start[c.event], followed, ready))
	if ok && inQueue {
		c.queued++
	}
	return at, ok
}

// meet takes the rank through the meetings before its next event, which would
// start at the given time if it waited as long as it did. It returns when the event starts, or blocks the rank.
func (r *run) meet(l *lane, c *cursor, at time.Duration) (time.Duration, bool) {
	end := c.seat
	for end < len(l.seats) && int(l.seats[end].event) == c.event {
		end++
	}
	if end == c.seat {
		return at, true
	}
	arrival := func(s seat) time.Duration {
		if r.Tight {
			return at
		}
		return at - s.before
	}
	for ; c.seated < end; c.seated++ {
		s := l.seats[c.seated]
		r.arrive(int32(len(r.Ops))+s.meeting, arrival(s))
	}
	start := at
	for _, s := range l.seats[c.seat:end] {
		id := int32(len(r.Ops)) + s.meeting
		switch {
		case s.leads || r.meetings[s.meeting].untied:
		case r.gates[id].missing > 0:
			r.block(c, id)
			return 0, false
		case r.Tight:
			start = r.gates[id].latest
		default:
			start = max(arrival(s), r.gates[id].latest+s.after)
		}
	}
	// What other streams begin after the same wait follows it too.
	if slices.ContainsFunc(l.seats[c.seat:end], func(s seat) bool { return !s.leads && s.before > 0 }) {
		c.followed, c.ready = l.Events.Start[c.event], start
	}
	c.seat, c.skewed = end, false
	return start, true
}

// delay returns how much later than recorded a rank begins a window.
func (r *run) delay(rank int, l *lane, c *cursor, window int) time.Duration {
	switch {
	case r.Tight || !c.skewed:
		return 0
	case r.Delay != nil:
		return r.Delay(rank, window)
	}
	return l.Windows[window].Skew.Total
}

// begin starts the rank's next event at the given time.
func (r *run) begin(rank int, l *lane, c *cursor, at time.Duration) {
	i := c.event
	f := flight{release: l.release(i), at: at, event: int32(i), link: none}
	loose := false
	if c.link < len(l.links) && int(l.links[c.link].event) == i {
		k := l.links[c.link]
		f.link, loose = int32(c.link), k.loose
		c.link++
		if k.role != alone {
			c.skewed = false
			r.arrive(k.op, at)
		}
	} else {
		d, kind := l.Events.Dur[i], l.Events.Kind[i]
		if kind != trace.Communication {
			c.computing = max(c.computing, l.Events.End(i))
			if r.Work != nil {
				d = r.Work(rank, i, d)
			}
		}
		f.at += d
	}
	if c.mark < len(l.marks) && int(l.marks[c.mark]) == i {
		c.marked[c.mark] = f.at
		c.mark++
	}
	if !loose {
		c.flights.push(f)
	}
}

func (r *run) block(c *cursor, id int32) {
	c.awaits, c.behind, r.gates[id].waiter = id, r.gates[id].waiter, c.rank
}

func (r *run) arrive(id int32, at time.Duration) {
	g := &r.gates[id]
	g.latest = max(g.latest, at)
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
// round, and unties the operation at which it does, whose gate it returns. Its members then keep their recorded durations.
func (r *run) breakCycle(rank int) int32 {
	seen := map[int]bool{}
	for !seen[rank] {
		seen[rank] = true
		id := r.cursors[rank].awaits
		// A meeting is only inferred, so it gives way first, and costs no warning.
		if n := int(id) - len(r.Ops); n >= 0 {
			r.meetings[n].untied = true
			return id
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
	return op
}
