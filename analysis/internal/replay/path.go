package replay

import (
	"slices"
	"time"
)

// Leg is a stretch of a critical path.
type Leg struct {
	Rank     int
	Event    int // -1 for an idle gap
	Duration time.Duration
	Start    time.Duration // on the common clock
}

// Window returns the place among a rank's windows of the step with that number, or -1.
func (g *Graph) Window(rank, step int) int {
	for w, window := range g.lanes[rank].Windows {
		if window.Number == step {
			return w
		}
	}
	return none
}

// CriticalPath walks back from the end of a step, as recorded, always to what
// ended last before the event in hand, and from a communication to the member
// that arrived last. It returns nothing if no replayed rank has the step.
func (g *Graph) CriticalPath(step int) []Leg {
	rank, end := none, never
	for i := range g.lanes {
		l := &g.lanes[i]
		if w := g.Window(i, step); l.replayed() && w != none && l.Windows[w].End-l.offset > end {
			rank, end = i, l.Windows[w].End-l.offset
		}
	}
	if rank == none {
		return nil
	}
	tracks := map[int]*track{}
	trackOf := func(rank int) *track {
		if tracks[rank] == nil {
			tracks[rank] = g.newTrack(rank, step)
		}
		return tracks[rank]
	}
	var legs []Leg
	t := trackOf(rank)
	now := t.end // on the clock of the rank in hand
	add := func(event int, since time.Duration) {
		if since = max(since, t.start); since < now {
			legs, now = append(legs, Leg{rank, event, now - since, since - g.lanes[rank].offset}), since
		}
	}
	for event := t.last; event != none && now > t.start; {
		l := &g.lanes[rank]
		t.visited = event
		add(none, l.Events.End(event))
		since := l.Events.Start[event]
		if m, transfer, ok := g.lastToArrive(l, event); ok && int(m.Rank) != rank {
			// Only go further back on a rank than the walk has been, so that it ends.
			if to := trackOf(int(m.Rank)); int(m.Event) >= to.first && int(m.Event) < to.visited {
				// The transfer counts on the late member, whose event holds no waiting.
				transfer -= l.Events.End(event) - now
				rank, event, t = int(m.Rank), int(m.Event), to
				t.visited, since = event, g.lanes[rank].Events.Start[event]
				now = since + transfer
				if transfer < 0 {
					since = now
				}
			}
		}
		add(event, since)
		event = int(t.before[event-t.first])
	}
	add(none, t.start)
	slices.Reverse(legs)
	return legs
}

// lastToArrive returns the member that a communication waited for, and the transfer that followed.
func (g *Graph) lastToArrive(l *lane, event int) (last Member, transfer time.Duration, ok bool) {
	k := l.linkOf(int32(event))
	if k == nil || k.role != joined {
		return Member{}, 0, false
	}
	lateness := never
	for _, m := range g.Members(int(k.op)) {
		other := &g.lanes[m.Rank]
		late := -other.Events.Dur[m.Event]
		if g.Ops[k.op].byClock {
			late = other.Events.Start[m.Event] - other.offset
		}
		if other.replayed() && late > lateness {
			last, lateness = m, late
		}
	}
	transfer, fixed := g.own(l, *k)
	return last, transfer + fixed, true
}

// A track is one rank's events within one step's window.
type track struct {
	start, end time.Duration
	first      int
	before     []int32 // for each event from first on, the last to end of those that it follows
	last       int     // the event that ends last
	visited    int     // the earliest event that the walk has reached
}

func (g *Graph) newTrack(rank, step int) *track {
	l, w := &g.lanes[rank], g.Window(rank, step)
	if w == none {
		return &track{last: none}
	}
	t := &track{start: l.Windows[w].Start, end: l.Windows[w].End, last: none}
	t.first, _ = slices.BinarySearch(l.Events.Start, t.start)
	t.visited, _ = slices.BinarySearch(l.Events.Start, t.end)
	var inFlight flights
	latest := int32(none)
	for i := t.first; i < t.visited; i++ {
		for ; len(inFlight) > 0 && inFlight[0].release <= l.Events.Start[i]; inFlight.pop() {
			if e := inFlight[0].event; latest == none || l.Events.End(int(e)) >= l.Events.End(int(latest)) {
				latest = e
			}
		}
		t.before = append(t.before, latest)
		inFlight.push(&flight{release: l.release(i), event: int32(i)})
		if t.last == none || l.Events.End(i) >= l.Events.End(t.last) {
			t.last = i
		}
	}
	return t
}
