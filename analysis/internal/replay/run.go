package replay

import (
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/scratch"
)

// times holds one replayed time for each scenario of a run.
type times [6]time.Duration

// A run is one replay in progress. Ranks advance until they need an operation
// that some member has not reached, and are woken when the last one does. What
// blocks a rank does not depend on durations, so one run serves several scenarios.
type run struct {
	*Graph
	scenarios []Scenario
	cursors   []cursor
	gates     []gate          // by operation and then by meeting
	latest    []time.Duration // by gate and scenario
	runnable  []int32
	lengths   [][][]time.Duration // by scenario, rank and window
}

var (
	spareGates scratch.Pool[gate]
	spareTimes scratch.Pool[time.Duration]
)

// A cursor is how far a rank has got. Recorded times are on the rank's clock,
// and replayed ones on the common clock.
type cursor struct {
	event, link, queued, mark, seat int // the next of each
	seated                          int // the seats that it has arrived at

	flights flights
	marked  []time.Duration // a flight's at, by place in lane.marks and scenario
	// followed and ready are the latest end, recorded and replayed, of the events that the next one follows.
	followed  time.Duration
	ready     times
	computing time.Duration // recorded: when the computing begun so far ends

	window int   // the open one, or none
	opened times // when it began
	fresh  bool  // no event of this stretch of recording has begun
	skewed bool  // the stretch's first matched communication is still to come

	awaits int32 // the operation or meeting that it is blocked on, or none
	behind int32 // the next rank that is blocked on the same, or none
	rank   int32
	done   bool
}

// Run replays every step under a scenario, in time linear in the number of events.
func (g *Graph) Run(s Scenario) Result { return g.RunAll(s)[0] }

// RunAll is Run for several scenarios, of which all but the first cost little.
func (g *Graph) RunAll(scenarios ...Scenario) []Result {
	var results []Result
	for some := range slices.Chunk(scenarios, len(times{})) {
		r := g.newRun(some)
		r.finish()
		spareGates.Put(r.gates)
		spareTimes.Put(r.latest)
		for _, lengths := range r.lengths {
			results = append(results, g.result(lengths))
		}
	}
	return results
}

func (g *Graph) newRun(scenarios []Scenario) *run {
	gates := len(g.Ops) + len(g.meetings)
	r := &run{
		Graph: g, scenarios: scenarios, cursors: make([]cursor, len(g.lanes)), lengths: make([][][]time.Duration, len(scenarios)),
		gates: spareGates.Get(gates), latest: spareTimes.Get(gates * len(scenarios))[:gates*len(scenarios)],
	}
	for i := range g.Ops {
		r.gates = append(r.gates, gate{g.Ops[i].arrivals, none})
	}
	for i := range g.meetings {
		r.gates = append(r.gates, gate{int32(len(g.meetings[i].members)), none})
	}
	for i := range r.latest {
		r.latest[i] = never
	}
	for i := range g.lanes {
		l := &g.lanes[i]
		r.cursors[i] = cursor{rank: int32(i), window: none, awaits: none, fresh: true, done: !l.replayed(), marked: make([]time.Duration, len(l.marks)*len(scenarios))}
		for k := range r.lengths {
			r.lengths[k] = append(r.lengths[k], make([]time.Duration, len(l.Windows)))
		}
		if l.replayed() {
			r.runnable = append(r.runnable, int32(i))
		}
	}
	return r
}

func (r *run) finish() {
	for unfinished := 0; ; {
		for n := len(r.runnable); n > 0; n = len(r.runnable) {
			rank := r.runnable[n-1]
			r.runnable = r.runnable[:n-1]
			r.advance(int(rank))
		}
		for unfinished < len(r.cursors) && r.cursors[unfinished].done {
			unfinished++
		}
		if unfinished == len(r.cursors) {
			return
		}
		r.breakCycle(unfinished) // only the run within Build gets here
	}
}

// advance replays a rank until it is blocked or done.
func (r *run) advance(rank int) {
	l, c := &r.lanes[rank], &r.cursors[rank]
	var at times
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
		if !r.startOf(rank, l, c, &at) {
			return
		}
		if opens {
			r.openWindow(rank, l, c, next, &at)
		}
		r.begin(rank, l, c, &at)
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
	i, followed, computing, busy := c.event, c.followed, c.computing, time.Duration(0)
	for ; i < end && starts[i] < until && kinds[i] != trace.Communication; i++ {
		start, d := starts[i], durs[i]
		if starts[i+1] < release(start, d) {
			break
		}
		followed, computing, busy = max(followed, start+d), max(computing, start+d), busy+d
	}
	for k := range r.scenarios {
		switch s := &r.scenarios[k]; {
		case s.Work != nil || s.Stall != nil:
			c.ready[k] += s.changedLength(rank, l, c, i)
		case s.Tight:
			c.ready[k] += busy
		default:
			c.ready[k] += followed - c.followed
		}
	}
	glided := i > c.event
	c.event, c.followed, c.computing = i, followed, computing
	return glided
}

// changedLength returns how long the plain events from the cursor up to end take, with their gaps.
func (s *Scenario) changedLength(rank int, l *lane, c *cursor, end int) (length time.Duration) {
	followed, computing := c.followed, c.computing
	for i := c.event; i < end; i++ {
		start, d := l.Events.Start[i], l.Events.Dur[i]
		gap := start - followed
		if s.Tight || s.Stall != nil {
			gap = s.gap(rank, i, c.skewed, gap, start-max(followed, computing))
		}
		followed, computing = max(followed, start+d), max(computing, start+d)
		if s.Work != nil {
			d = s.Work(rank, i, d)
		}
		length += max(0, gap+d)
	}
	return length
}

// gap returns what becomes of the recorded gap before an event, in the last part of which, the stall, nothing computed.
func (s *Scenario) gap(rank, event int, skewed bool, recorded, stall time.Duration) time.Duration {
	switch {
	case s.Tight:
		return 0
	case s.Stall != nil && !skewed && stall > 0:
		return recorded + s.Stall(rank, event, stall) - stall
	}
	return recorded
}

// beginStretch starts a stretch of recording, of which a capture may hold several.
func (r *run) beginStretch(l *lane, c *cursor, window int) {
	c.followed = min(l.Windows[window].Start, l.Events.Start[c.event])
	c.computing, c.skewed = never, false
	for k := range r.scenarios {
		if c.ready[k] = c.followed - l.offset; r.scenarios[k].Tight {
			c.ready[k] = 0
		}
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
	for k := range r.scenarios {
		end := c.ready[k]
		if !r.scenarios[k].Tight {
			end += l.Windows[c.window].End - c.followed
		}
		r.lengths[k][rank][c.window] = max(0, end-c.opened[k])
	}
	c.fresh = true
	return true
}

// openWindow ends the open window, if any, at the event that begins the next. That may then start later.
func (r *run) openWindow(rank int, l *lane, c *cursor, window int, at *times) {
	for k := range r.scenarios {
		began := c.ready[k]
		if !c.fresh {
			began = at[k]
			r.lengths[k][rank][c.window] = max(0, began-c.opened[k])
		}
		delay := r.scenarios[k].delay(rank, l, c, window)
		at[k], c.ready[k], c.opened[k] = at[k]+delay, c.ready[k]+delay, began+delay
	}
	c.window, c.fresh = window, false
}

// delay returns how much later than recorded a rank begins a window.
func (s *Scenario) delay(rank int, l *lane, c *cursor, window int) time.Duration {
	switch {
	case s.Tight || !c.skewed:
		return 0
	case s.Delay != nil:
		return s.Delay(rank, window)
	}
	return l.Windows[window].Skew.Total
}

// land takes in the events that one starting at the recorded time t follows.
// It reports false if the rank is blocked.
func (r *run) land(l *lane, c *cursor, t time.Duration) bool {
	for len(c.flights) > 0 && c.flights[0].release <= t {
		f := &c.flights[0]
		if f.link == none {
			for k := range r.scenarios {
				c.ready[k] = max(c.ready[k], f.at[k])
			}
		} else if !r.await(l, c, l.links[f.link], f.at[:], &c.ready) {
			return false
		}
		c.followed = max(c.followed, l.Events.End(int(f.event)))
		c.flights.pop()
	}
	return true
}

// await moves ready on to the end of a communication that started at the given times, or blocks the rank.
func (r *run) await(l *lane, c *cursor, link link, start []time.Duration, ready *times) bool {
	if link.role == joined {
		if r.gates[link.op].missing > 0 {
			r.block(c, link.op)
			return false
		}
		start = r.latestAt(link.op)
	}
	recorded, fixed := r.own(l, link)
	for k := range r.scenarios {
		transfer := recorded
		if change := r.scenarios[k].Transfer; change != nil {
			transfer = change(int(link.op), recorded)
		}
		ready[k] = max(ready[k], start[k]+fixed+transfer)
	}
	return true
}

// startOf sets at to when the rank's next event starts, or blocks the rank.
func (r *run) startOf(rank int, l *lane, c *cursor, at *times) bool {
	followed, n := c.followed, len(r.scenarios)
	*at = c.ready
	inQueue := c.queued < len(l.queue) && int(l.queue[c.queued].event) == c.event
	if inQueue {
		q := l.queue[c.queued]
		if q.anchor != none {
			followed = l.Events.End(int(q.anchor))
			copy(at[:n], c.marked[int(q.anchorMark)*n:])
		}
		if q.after != none {
			after := l.links[q.after]
			if !r.await(l, c, after, c.marked[int(q.afterMark)*n:], at) {
				return false
			}
			followed = max(followed, l.Events.End(int(after.event)))
		}
		if q.held {
			// The operation waits for its members by itself, so a meeting before it only learns of the arrival.
			for ; c.seat < len(l.seats) && int(l.seats[c.seat].event) == c.event; c.seat, c.seated = c.seat+1, c.seat+1 {
				r.arrive(int32(len(r.Ops))+l.seats[c.seat].meeting, at)
			}
			c.queued++
			return true
		}
	}
	start := l.Events.Start[c.event]
	for k := range r.scenarios {
		at[k] += r.scenarios[k].gap(rank, c.event, c.skewed, start-followed, start-max(followed, c.computing))
	}
	ok := r.meet(l, c, at)
	if ok && inQueue {
		c.queued++
	}
	return ok
}

// meet takes the rank through the meetings before its next event, which would start at
// the given times if it waited as long as it did. It sets them to when it starts, or blocks the rank.
func (r *run) meet(l *lane, c *cursor, at *times) bool {
	end := c.seat
	for end < len(l.seats) && int(l.seats[end].event) == c.event {
		end++
	}
	if end == c.seat {
		return true
	}
	recorded := *at
	arrival := func(s seat) *times {
		arrives := recorded
		for k := range r.scenarios {
			if !r.scenarios[k].Tight {
				arrives[k] -= s.before
			}
		}
		return &arrives
	}
	for ; c.seated < end; c.seated++ {
		s := l.seats[c.seated]
		r.arrive(int32(len(r.Ops))+s.meeting, arrival(s))
	}
	for _, s := range l.seats[c.seat:end] {
		id := int32(len(r.Ops)) + s.meeting
		if s.leads || r.meetings[s.meeting].untied {
			continue
		}
		if r.gates[id].missing > 0 {
			r.block(c, id)
			return false
		}
		arrives := arrival(s)
		for k, latest := range r.latestAt(id) {
			if at[k] = latest; !r.scenarios[k].Tight {
				at[k] = max(arrives[k], latest+s.after)
			}
		}
	}
	// What other streams begin after the same wait follows it too.
	if slices.ContainsFunc(l.seats[c.seat:end], func(s seat) bool { return !s.leads && s.before > 0 }) {
		c.followed, c.ready = l.Events.Start[c.event], *at
	}
	c.seat, c.skewed = end, false
	return true
}

// begin starts the rank's next event at the given times.
func (r *run) begin(rank int, l *lane, c *cursor, at *times) {
	i := c.event
	f := flight{release: l.release(i), at: *at, event: int32(i), link: none}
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
		works := l.Events.Kind[i] != trace.Communication
		if works {
			c.computing = max(c.computing, l.Events.End(i))
		}
		for k := range r.scenarios {
			d := l.Events.Dur[i]
			if change := r.scenarios[k].Work; works && change != nil {
				d = change(rank, i, d)
			}
			f.at[k] += d
		}
	}
	if n := len(r.scenarios); c.mark < len(l.marks) && int(l.marks[c.mark]) == i {
		copy(c.marked[c.mark*n:], f.at[:n])
		c.mark++
	}
	if !loose {
		c.flights.push(&f)
	}
}
