package replay

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/interval"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Real jobs wait for each other in host barriers, and in collectives that nobody
// recorded. The waiting then shows as idle gaps. Replayed as fixed, those would
// hide all that fixing the late rank saves. They give themselves away by ending
// together, at like points of the ranks' programs, once the last rank is ready.

// Hints is what finding meetings needs to know beyond the events.
type Hints struct {
	// Readiness says until when a rank held itself up in a gap: for certain, and
	// counting host code that may be a barrier. Nil stands for no time at all.
	Readiness func(rank int, g timeline.Gap) (surely, perhaps time.Duration)
	// Operations and Events, their members in all, say how much room to make. They may be 0.
	Operations, Events int
	// Layout may be nil.
	Layout *ranktree.Layout
}

// A meeting is a point at which some ranks wait for each other outside any recorded operation.
type meeting struct {
	members []Member // each with the event that follows the meeting
	untied  bool     // to break a cycle
}

// A seat is one rank's part in a meeting.
type seat struct {
	event, meeting int32
	// before is the time from the rank's arrival to the event's start, and after that from the last arrival.
	before, after time.Duration
	leads         bool // it is waited for, and does not wait
	forStage      bool // the last to arrive is in another stage of the pipeline
}

// meetingThresholds say which gaps are looked at, and when they end together.
var meetingThresholds = struct {
	// shortest and leastShare, of a step, bound the gaps from below: launches alone differ by less.
	shortest   time.Duration
	leastShare float64
	// largeShare, of a step, is what a gap must take for coincidence to be unlikely:
	// only then can host code be a barrier, or unlike events end one meeting.
	largeShare float64
	// Ranks leave a meeting within spreadOfGap of the wait or, in a long step, within
	// spreadOfStep of the step: a barrier on the host lets them go milliseconds apart.
	spreadOfGap, spreadOfStep float64
	// prompt is the share of a wait within which the last arrival must precede its end, if only host code covers it.
	prompt float64
	// samePace is how far the step times of ranks that wait for each other can differ.
	samePace float64
}{
	shortest: 50 * time.Microsecond, leastShare: 0.0002, largeShare: 0.01,
	spreadOfGap: 0.05, spreadOfStep: 0.0025, prompt: 0.1, samePace: 0.03,
}

type meetingFinder struct {
	*Graph
	Hints
	step    time.Duration
	waiting []*arrival // after long gaps, the longest first
	at      map[point][]*arrival
	seated  map[Member]bool
	groups  map[ranktree.Axis][][]int // by rank id, filled as needed
}

func (g *Graph) findMeetings(hints Hints) {
	g.HandsOver = hints.Layout != nil && hints.Layout.PP > 1 &&
		!slices.ContainsFunc(g.Ops, func(o Op) bool { return o.Collective.PointToPoint() && o.arrivals > 0 })
	var lengths []time.Duration
	replayed := 0
	for i := range g.lanes {
		if g.lanes[i].replayed() {
			replayed++
			for _, w := range g.lanes[i].Windows {
				if w.Complete {
					lengths = append(lengths, w.Split.Total)
				}
			}
		}
	}
	if replayed < 2 {
		return
	}
	f := &meetingFinder{Graph: g, Hints: hints, step: stats.Median(lengths), seated: map[Member]bool{}, groups: map[ranktree.Axis][][]int{}}
	if f.gather(); len(f.waiting) == 0 {
		return
	}
	if !g.HandsOver { // stages leave like points one after another
		f.tieClocks()
	}
	var large []*arrival
	for _, a := range f.waiting {
		if f.isLarge(a) && 2*(a.perhaps-a.idle) < a.gap() {
			large = append(large, a)
		}
	}
	slices.SortFunc(large, func(a, b *arrival) int { return cmp.Compare(f.common(a), f.common(b)) })
	for _, list := range f.at {
		slices.SortFunc(list, func(a, b *arrival) int { return cmp.Compare(f.common(a), f.common(b)) })
	}
	for _, a := range f.waiting {
		if g.HandsOver && !f.seated[a.member()] {
			f.handOver(a)
		}
		if !f.seated[a.member()] {
			f.meetAt(a, large)
		}
	}
	for i := range g.lanes {
		slices.SortStableFunc(g.lanes[i].seats, func(a, b seat) int { return cmp.Compare(a.event, b.event) })
	}
}

// common returns when the event began on the common clock.
func (f *meetingFinder) common(a *arrival) time.Duration { return a.start - f.lanes[a.rank].offset }

func (f *meetingFinder) isLarge(a *arrival) bool {
	return a.gap() >= Scale(f.step, meetingThresholds.largeShare)
}

func (f *meetingFinder) spread(a *arrival) time.Duration {
	t := &meetingThresholds
	return max(Scale(a.gap(), t.spreadOfGap), min(Scale(f.step, t.spreadOfStep), a.gap()/2))
}

// within returns those of some arrivals, in order of time, whose events begin within spread of a moment.
func (f *meetingFinder) within(list []*arrival, moment, spread time.Duration) []*arrival {
	first := sort.Search(len(list), func(n int) bool { return f.common(list[n]) >= moment-spread })
	return list[first:sort.Search(len(list), func(n int) bool { return f.common(list[n]) > moment+spread })]
}

// meetAt makes a meeting of the ranks that go on when a does, if it is one.
func (f *meetingFinder) meetAt(a *arrival, large []*arrival) {
	moment, spread := f.common(a), f.spread(a)
	var members []*arrival
	present := map[int]bool{}
	add := func(b *arrival) {
		if !present[b.rank] && !f.seated[b.member()] {
			present[b.rank], members = true, append(members, b)
		}
	}
	// The nearest explanation comes first: the last member of the operation that follows has only just arrived.
	partners := f.partners(a, moment, spread)
	whole := len(partners) > 1
	for _, b := range append([]*arrival{a}, partners...) {
		add(b)
	}
	var seeds []*arrival
	if !slices.ContainsFunc(partners, func(b *arrival) bool {
		return b.start-b.perhaps <= Scale(a.gap(), meetingThresholds.prompt) && b.rank != a.rank
	}) {
		if seeds = append(seeds, a); f.isLarge(a) {
			seeds = append(seeds, f.within(large, moment, spread)...)
		}
	}
	seen := map[point]bool{}
	for _, seed := range seeds {
		if add(seed); !seen[seed.point] {
			seen[seed.point] = true
			alike := f.within(f.at[seed.point], moment, spread)
			whole = whole || len(alike) > 1 && 4*len(alike) >= 3*len(f.at[seed.point])
			for _, b := range alike {
				add(b)
			}
		}
	}
	// Among many ranks some are always at one point by chance, but not a whole group.
	if len(members) < 2 || !whole && !f.holdsGroup(a.rank, present) {
		return
	}
	lastOf := func(ready func(*arrival) time.Duration) time.Duration {
		last := never
		for _, b := range members {
			last = max(last, ready(b)-f.lanes[b.rank].offset)
		}
		return last
	}
	// Host code is a barrier in disguise only if it ends as soon as the last device is done, and not just once.
	ready := func(b *arrival) time.Duration { return b.surely }
	if lag := moment - lastOf(ready); !f.isLarge(a) || lag > Scale(a.gap(), meetingThresholds.prompt) || !f.repeats(a, members) {
		ready = func(b *arrival) time.Duration { return b.perhaps }
	}
	last := lastOf(ready)
	if !slices.ContainsFunc(members, func(b *arrival) bool { return last-(ready(b)-f.lanes[b.rank].offset) >= meetingThresholds.shortest }) {
		return
	}
	m := meeting{}
	latest := members[slices.IndexFunc(members, func(b *arrival) bool { return ready(b)-f.lanes[b.rank].offset == last })]
	for _, b := range members {
		l := &f.lanes[b.rank]
		l.seats = append(l.seats, seat{
			event: int32(b.event), meeting: int32(len(f.meetings)), before: b.start - ready(b), after: f.common(b) - last,
			forStage: f.Layout != nil && f.Layout.Coord(l.ID).PP != f.Layout.Coord(f.lanes[latest.rank].ID).PP,
		})
		m.members, f.seated[b.member()] = append(m.members, b.member()), true
	}
	f.meetings = append(f.meetings, m)
}

// repeats reports whether a's long wait is no coincidence: several ranks share it, or another step has one at that point.
func (f *meetingFinder) repeats(a *arrival, members []*arrival) bool {
	const several = 3
	waiting := 0
	for _, b := range members {
		if 2*b.gap() > a.gap() {
			waiting++
		}
	}
	if waiting >= min(several, len(members)-1) && waiting > 1 {
		return true
	}
	return slices.ContainsFunc(f.Steps, func(step int) bool {
		list := f.at[point{step, a.point.nth, a.point.name}]
		if step == a.point.step || len(list) < 2 {
			return false
		}
		byGap := func(x, y *arrival) int { return cmp.Compare(x.gap(), y.gap()) }
		longest := slices.MaxFunc(list, byGap)
		together := f.within(list, f.common(longest), f.spread(longest))
		return f.isLarge(longest) && slices.MinFunc(together, byGap).gap() <= Scale(longest.gap(), meetingThresholds.prompt)
	})
}

// partners returns the members of the operation that follows a gap, if they all begin it together.
func (f *meetingFinder) partners(a *arrival, moment, spread time.Duration) (found []*arrival) {
	k := f.lanes[a.rank].linkOf(int32(a.event))
	if k == nil || k.role == alone {
		return nil
	}
	for _, m := range f.Members(int(k.op)) {
		l := &f.lanes[m.Rank]
		if !l.replayed() {
			continue
		}
		if (l.Events.Start[m.Event] - l.offset - moment).Abs() > spread {
			return nil
		}
		found = append(found, f.arrive(int(m.Rank), l.gapBefore(int(m.Event))))
	}
	return found
}

// holdsGroup reports whether some ranks include all the replayed members of one of a rank's groups.
func (f *meetingFinder) holdsGroup(rank int, present map[int]bool) bool {
	if f.Layout == nil {
		return false
	}
	return slices.ContainsFunc([]ranktree.Axis{ranktree.TP, ranktree.CP, ranktree.DP, ranktree.EP}, func(axis ranktree.Axis) bool {
		count := 0
		for _, id := range f.group(axis, f.lanes[rank].ID) {
			if other, ok := f.placeOf(id); ok {
				if count++; !present[other] {
					return false
				}
			}
		}
		return count > 1
	})
}

// group returns the ids of a rank's group along an axis.
func (f *meetingFinder) group(axis ranktree.Axis, id int) []int {
	if f.groups[axis] == nil {
		f.groups[axis] = make([][]int, f.Layout.World)
		for _, members := range f.Layout.Groups(axis) {
			for _, member := range members {
				f.groups[axis][member] = members
			}
		}
	}
	return f.groups[axis][id]
}

// placeOf returns the place of a replayed rank.
func (g *Graph) placeOf(id int) (int, bool) {
	rank := sort.Search(len(g.lanes), func(i int) bool { return g.lanes[i].ID >= id })
	return rank, rank < len(g.lanes) && g.lanes[rank].ID == id && g.lanes[rank].replayed()
}

// handOver ties a gap to the neighbouring stage that finished something just before it ended,
// in a pipeline whose sends and receives were not recorded.
func (f *meetingFinder) handOver(a *arrival) {
	if 2*(a.perhaps-a.idle) > a.gap() {
		return
	}
	l := &f.lanes[a.rank]
	stages, stage := f.group(ranktree.PP, l.ID), f.Layout.Coord(l.ID).PP
	var giver Member
	moment, done := f.common(a), never
	for _, id := range stages {
		rank, ok := f.placeOf(id)
		away, phase := f.Layout.Coord(id).PP-stage, l.Events.Phase[a.event]
		if !ok || away*away != 1 || phase == trace.Forward && away > 0 || phase == trace.Backward && away < 0 {
			continue
		}
		other := &f.lanes[rank]
		next, _ := slices.BinarySearch(other.Events.Start, moment+other.offset)
		for i := max(0, next-2); i < min(next, other.Events.Len()-1); i++ {
			// Nothing has aligned the clocks, so the giver may seem to end a little later.
			if end := other.Events.End(i) - other.offset; end <= moment+f.spread(a) && end > done && other.Events.Start[i+1]-other.offset >= end {
				giver, done = Member{int32(rank), int32(i + 1)}, end
			}
		}
	}
	if done < moment-max(f.spread(a), Scale(a.gap(), meetingThresholds.prompt)) {
		return
	}
	other, id := &f.lanes[giver.Rank], int32(len(f.meetings))
	other.seats = append(other.seats, seat{event: giver.Event, meeting: id, before: other.Events.Start[giver.Event] - other.offset - done, leads: true})
	l.seats = append(l.seats, seat{event: int32(a.event), meeting: id, before: a.start - a.perhaps, after: moment - done, forStage: true})
	f.meetings, f.seated[a.member()] = append(f.meetings, meeting{members: []Member{giver, a.member()}}), true
}

// UnrecordedWaits returns the time in which a rank stood idle for another, on its own clock,
// and the part of it in which that one was in another stage.
func (g *Graph) UnrecordedWaits(rank int) (waits, forStage *interval.Set) {
	l := &g.lanes[rank]
	waits, forStage = new(interval.Set), new(interval.Set)
	for _, s := range l.seats {
		if start := l.Events.Start[s.event]; !s.leads {
			waits.Add(start-s.before, start-max(s.after, 0))
			if s.forStage {
				forStage.Add(start-s.before, start-max(s.after, 0))
			}
		}
	}
	return waits, forStage
}
