package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/internal/parallel"
)

// A point is the same place in the programs of different ranks: the nth event of a name in a step.
type point struct {
	step, nth int
	name      string
}

// An arrival is a rank at a point. Its times are on the rank's clock.
type arrival struct {
	rank, event int
	point       point
	// idle is when its device ran out of work, and start when the event began.
	idle, surely, perhaps, start time.Duration
}

func (a *arrival) gap() time.Duration { return a.start - a.idle }

func (a *arrival) member() Member { return Member{int32(a.rank), int32(a.event)} }

func (f *meetingFinder) arrive(rank int, g timeline.Gap) *arrival {
	a := &arrival{rank: rank, event: g.After, idle: g.Start, surely: g.Start, perhaps: g.Start, start: g.End}
	if f.Readiness != nil && g.End > g.Start {
		a.surely, a.perhaps = f.Readiness(rank, g)
	}
	return a
}

// gather finds the long gaps, and every rank's arrival at the points where they end.
func (f *meetingFinder) gather() {
	least := max(meetingThresholds.shortest, Scale(f.step, meetingThresholds.leastShare))
	long := parallel.Map(len(f.lanes), func(rank int) (found []*arrival) {
		l := &f.lanes[rank]
		for g := range l.GapsOver(least - 1) {
			if g.After != capture.None {
				if a := f.arrive(rank, g); a.start-a.perhaps >= least || f.isLarge(a) && a.start-a.surely >= least {
					found = append(found, a)
				}
			}
		}
		if rest := found; len(rest) > 0 {
			l.eachPoint(func(event, step, nth int, _ timeline.Gap) {
				if len(rest) > 0 && rest[0].event == event {
					rest[0].point, rest = point{step, nth, l.Name(event)}, rest[1:]
				}
			})
		}
		return found
	})
	if f.waiting = slices.Concat(long...); len(f.waiting) == 0 {
		return
	}
	slices.SortStableFunc(f.waiting, func(a, b *arrival) int { return cmp.Compare(b.gap(), a.gap()) })
	f.at = map[point][]*arrival{}
	names := map[string]bool{}
	for _, a := range f.waiting {
		f.at[a.point], names[a.point.name] = nil, true
	}
	all := parallel.Map(len(f.lanes), func(rank int) (found []*arrival) {
		l := &f.lanes[rank]
		wanted := make([]bool, len(l.Names))
		for n, name := range l.Names {
			wanted[n] = names[name]
		}
		l.eachPoint(func(event, step, nth int, g timeline.Gap) {
			if !wanted[l.Events.Name[event]] {
				return
			}
			p := point{step, nth, l.Name(event)}
			if _, ok := f.at[p]; ok {
				found = append(found, f.arrive(rank, g))
				found[len(found)-1].point = p
			}
		})
		return found
	})
	for _, a := range slices.Concat(all...) {
		f.at[a.point] = append(f.at[a.point], a)
	}
}

// eachPoint visits every event with its step, its count among those of its name there, and the gap before it, which may be empty.
func (l *lane) eachPoint(visit func(event, step, nth int, g timeline.Gap)) {
	if !l.replayed() {
		return
	}
	counts, window, last := make([]int, len(l.Names)), 0, capture.None
	for i, start := range l.Events.Start {
		g := timeline.Gap{Start: start, End: start, Before: last, After: i, Window: window}
		for ; window+1 < len(l.Windows) && l.Windows[window+1].Start <= start; window++ {
			if clear(counts); l.EndsRecording(window) {
				last = capture.None
			}
		}
		if last != capture.None {
			g.Start = min(start, l.Events.End(last))
		}
		visit(i, l.Windows[window].Number, counts[l.Events.Name[i]], g)
		if counts[l.Events.Name[i]]++; last == capture.None || l.Events.End(i) >= l.Events.End(last) {
			last = i
		}
	}
}

// gapBefore returns the idle time before an event, which may be none.
func (l *lane) gapBefore(event int) timeline.Gap {
	const lookBack = 16 // more events than a device has streams
	start := l.Events.Start[event]
	g := timeline.Gap{Start: start, End: start, Before: capture.None, After: event, Window: l.WindowAt(start - 1)}
	for i := max(0, event-lookBack); i < event; i++ {
		if g.Before == capture.None || l.Events.End(i) >= l.Events.End(g.Before) {
			g.Before, g.Start = i, min(start, l.Events.End(i))
		}
	}
	return g
}
