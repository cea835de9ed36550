package findsteps

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

// An opening is the kernels on either side of a step's beginning. Ranks that run
// one program are cut at the same one, or their steps would hold different collectives.
type opening []string

// cut divides the sequence into steps. It sets first to their opening unless that is set already.
func (s *sequence) cut(p *period, first **opening) []step {
	n, begin := len(s.names), s.find(*first, p)
	if begin < 0 {
		begin = s.beginning(p)
	}
	if *first == nil {
		*first = &opening{}
		for j := -limits.context; j < limits.context; j++ {
			**first = append(**first, s.rank.Names[s.cyclic(p, begin+j)])
		}
	}
	cuts := s.cuts(p, begin)
	if len(cuts) < 2 {
		return nil
	}
	partial := cuts[len(cuts)-1] < n
	if partial {
		cuts = append(cuts, n)
	}
	times := s.eventTimes()
	steps := make([]step, len(cuts)-1)
	for i := range steps {
		owns := capture.Span{Start: s.boundary(p, cuts[i], times), End: s.boundary(p, cuts[i+1], times)}
		steps[i] = step{owns: owns, byLaunch: s.byLaunch, kernels: cuts[i+1] - cuts[i]}
		start := func(cut int) time.Duration { return s.rank.Events.Start[s.events[min(cut, n-1)]] }
		if steps[i].device = (capture.Span{Start: start(cuts[i]), End: start(cuts[i+1])}); s.byLaunch {
			steps[i].Host = owns
		}
	}
	steps[len(steps)-1].CutShort = partial
	return steps
}

// cuts returns the positions between whole steps, given one of them in the usual repeat.
func (s *sequence) cuts(p *period, begin int) (cuts []int) {
	// next moves by one step, if that is whole and like the others.
	next := func(from, by int) (int, bool) {
		if from+by < -p.wholeSlack() || from+by > len(s.names)+p.wholeSlack() {
			return 0, false
		}
		at := s.locate(p, begin, from+by)
		return at, p.tally.missedBy(s.names[min(at, from):max(at, from)]) <= p.slack()
	}
	// Steps go on where anchors are lacking: at either end, and where two kernels changed places.
	fill := func(limit int) {
		for at, ok := next(cuts[len(cuts)-1], p.length); ok && at <= limit; at, ok = next(at, p.length) {
			cuts = append(cuts, at)
		}
	}
	lead := int(p.anchors[p.usual+1]) - begin
	for at, ok := s.locate(p, begin, int(p.anchors[1])-lead), true; ok; at, ok = next(at, -p.length) {
		cuts = append(cuts, at)
	}
	slices.Reverse(cuts)
	for _, anchor := range p.anchors[2:] {
		// An anchor that comes too soon is a stray.
		if at := s.locate(p, begin, int(anchor)-lead); 2*(at-cuts[len(cuts)-1]) > p.length {
			fill(at - p.length + p.slack())
			cuts = append(cuts, at)
		}
	}
	fill(len(s.names))
	return cuts
}

// cyclic returns the name at a position of the usual repeat, as if that repeat went on for ever.
func (s *sequence) cyclic(p *period, at int) int32 {
	from := int(p.anchors[p.usual])
	return s.names[from+((at-from)%p.length+p.length)%p.length]
}

// find returns the only place in the usual repeat, its end included, that has the opening, or -1.
func (s *sequence) find(o *opening, p *period) int {
	found, from := -1, int(p.anchors[p.usual])
	for at := from + 1; o != nil && at <= from+p.length; at++ {
		j := 0
		for j < len(*o) && (*o)[j] == s.rank.Names[s.cyclic(p, at+j-limits.context)] {
			j++
		}
		if j == len(*o) && found >= 0 {
			return -1
		} else if j == len(*o) {
			found = at
		}
	}
	return found
}

// beginning returns where in the usual repeat, its end included, a step most likely begins.
func (s *sequence) beginning(p *period) int {
	from, end := int(p.anchors[p.usual]), int(p.anchors[p.usual+1])
	if head := int(p.anchors[0]); p.wraps && head < p.length {
		return end - head // the recording holds whole steps, so it began with one
	}
	// After the last kernel of the update, which is the one furthest from the next.
	best, longest, last := -1, 0, -1
	for at := from; at < end+p.length; at++ {
		if own := from + (at-from)%p.length; s.updates[own+1] > s.updates[own] {
			if last >= 0 && at-last > longest {
				best, longest = from+(last-from)%p.length+1, at-last
			}
			last = at
		}
	}
	if best >= 0 && !s.together(best-1, best) {
		return best
	}
	// Else at the longest pause, where a loop reads a result or fetches input. One
	// that is in every repeat counts, and not a stall in one of them.
	var repeats []int
	for i := len(p.anchors) - 2; i >= 0 && len(repeats) < 5; i-- {
		if int(p.anchors[i+1]-p.anchors[i]) == p.length {
			repeats = append(repeats, int(p.anchors[i]))
		}
	}
	widest := time.Duration(-1)
	for j := 1; j <= p.length; j++ {
		if pause := median(repeats, func(at int) time.Duration { return s.at(at+j) - s.at(at+j-1) }); pause > widest {
			best, widest = from+j, pause
		}
	}
	return best
}

// locate returns the place near at whose surroundings are most like those of begin.
// Repeats differ by a few kernels, so counting from the anchor may miss it.
func (s *sequence) locate(p *period, begin, at int) int {
	n := len(s.names)
	switch {
	case at <= p.wholeSlack():
		return 0
	case at >= n-p.wholeSlack():
		return n
	}
	best, bestScore := at, -1
	for distance := 0; distance <= p.spread && bestScore < 2*limits.context; distance++ {
		for _, place := range [...]int{at - distance, at + distance} {
			score := 0
			for j := -limits.context; j < limits.context; j++ {
				if place+j >= 0 && place+j < n && s.names[place+j] == s.cyclic(p, begin+j) {
					score++
				}
			}
			if score > bestScore {
				best, bestScore = place, score
			}
		}
	}
	for best > 0 && best < n && s.together(best-1, best) {
		best--
	}
	return best
}

// eventTimes returns, in order, the times by which all the window's events fall into steps.
func (s *sequence) eventTimes() []time.Duration {
	e := &s.rank.Events
	if !s.byLaunch {
		return e.Start[s.from:s.to]
	}
	times := make([]time.Duration, 0, s.to-s.from)
	for i := s.from; i < s.to; i++ {
		if e.Flags[i]&capture.Launched != 0 {
			times = append(times, e.Launch[i])
		}
	}
	slices.Sort(times)
	return times
}

// boundary returns the time of a cut. The copies between two steps' kernels
// divide at the longest pause: results go out before it, and input comes in after.
func (s *sequence) boundary(p *period, cut int, times []time.Duration) time.Duration {
	switch cut {
	case 0:
		// Copies long before the first kernel load the model.
		oneStep := s.at(int(p.anchors[p.usual+1])) - s.at(int(p.anchors[p.usual]))
		i, _ := slices.BinarySearch(times, s.at(0)-oneStep)
		return times[i]
	case len(s.names):
		return times[len(times)-1] + 1
	}
	from, _ := slices.BinarySearch(times, s.at(cut-1))
	best, widest := s.at(cut), time.Duration(0)
	for i := from + 1; i < len(times) && times[i] <= s.at(cut); i++ {
		if pause := times[i] - times[i-1]; pause > widest {
			best, widest = times[i], pause
		}
	}
	return best
}
