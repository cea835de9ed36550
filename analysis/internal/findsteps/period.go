package findsteps

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

// A period divides a sequence into repeats, each from one occurrence of an
// anchor to the next. An anchor is a pair of kernels that follow each other on a
// stream. Some pair runs just once in a step, if only across the seam between
// two passes, though every single kernel may run many times.
type period struct {
	anchors []int32 // positions in the sequence, from the first alike repeat to the end of the last
	usual   int     // the repeat that the others are compared with, as an index into anchors
	length  int     // its kernels
	tally   *tally  // of those
	spread  int     // the most that an alike repeat's length differs from that
	repeats int     // how many are alike
	odd     int     // how many are not
	// plain says that nothing in a repeat shows it to be a whole step: no update of the weights, and no layers.
	plain bool
	// wraps says that what precedes the first anchor and what follows the last make one more repeat.
	wraps bool
}

// findPeriod returns the period that is the step, or why there is none.
func (s *sequence) findPeriod() (best *period, why string) {
	why = "no sequence of kernels repeats often enough"
	for _, sameCount := range s.anchors() {
		var found *period
		for _, anchors := range sameCount {
			p, doubt := s.try(anchors)
			if why = cmp.Or(doubt, why); p != nil && (found == nil || p.tidier(found)) {
				found = p
			}
			if found != nil && found.wraps && found.odd == 0 {
				break
			}
		}
		if found != nil && (best == nil || s.outranks(found, best)) {
			best = found
		}
	}
	if best != nil && !best.plain || s.updates[len(s.names)] > 0 {
		return best, why
	}
	// Where the kernels show no seam between two steps, the host's time may: it
	// pauses there to run its loop, to read a result or to launch the next graph.
	for _, anchors := range s.longPauses() {
		if p, _ := s.try(anchors); p != nil && p.odd == 0 && (best == nil || p.length > best.length) {
			return p, ""
		}
	}
	return best, why
}

// tidier reports whether p is the better of two ways to anchor one period.
func (p *period) tidier(other *period) bool {
	if p.odd != other.odd {
		return p.odd < other.odd
	}
	return p.wraps && !other.wraps || p.wraps == other.wraps && p.repeats > other.repeats
}

// longPauses returns the sets of positions before which the sequence pauses clearly longer than anywhere else, largest set first.
func (s *sequence) longPauses() (sets [][]int32) {
	pauses := make([]time.Duration, max(0, len(s.names)-1))
	for n := range pauses {
		pauses[n] = s.at(n+1) - s.at(n)
	}
	sorted := slices.Clone(pauses)
	slices.Sort(sorted)
	for i := 1; i < len(sorted)-1 && len(sets) < limits.anchors; i++ {
		if float64(sorted[i]) > limits.pause*float64(sorted[i-1]) && i >= len(sorted)/2 {
			set := []int32{0}
			for n, pause := range pauses {
				if pause >= sorted[i] {
					set = append(set, int32(n+1))
				}
			}
			sets = append(sets, set)
		}
	}
	return sets
}

// anchors returns the positions of the pairs that are worth trying, grouped by how often they occur, rarest first.
func (s *sequence) anchors() [][][]int32 {
	index, last := map[[2]int32]int32{}, map[int32]int32{}
	pairs := make([]int32, len(s.names))
	var counts []int
	stream, previous := int32(0), int32(0)
	for n, name := range s.names {
		if own := s.rank.Events.Stream[s.events[n]]; own != stream {
			last[stream], stream = previous, own
			previous = last[own]
		}
		key := [2]int32{previous, name}
		pair, seen := index[key]
		if !seen {
			pair = int32(len(counts))
			index[key], counts = pair, append(counts, 0)
		}
		pairs[n], previous = pair, name+1
		counts[pair]++
	}
	byCount := map[int][]int32{}
	var order []int
	for pair, count := range counts {
		if count > 1 {
			if byCount[count] == nil {
				order = append(order, count)
			}
			byCount[count] = append(byCount[count], int32(pair))
		}
	}
	slices.Sort(order)
	order = order[:min(len(order), limits.counts)]
	groups, into := make([][][]int32, len(order)), make([]*[]int32, len(counts))
	for g, count := range order {
		all := byCount[count]
		groups[g] = make([][]int32, min(len(all), limits.anchors))
		for k := range groups[g] { // from different parts of the program
			into[all[(2*k+1)*len(all)/(2*len(groups[g]))]] = &groups[g][k]
		}
	}
	for n, pair := range pairs {
		if list := into[pair]; list != nil {
			*list = append(*list, int32(n))
		}
	}
	return groups
}

// try returns the period that the anchors make, or nil. It gives a doubt where
// they do make one, but not one that looks like a step.
func (s *sequence) try(anchors []int32) (p *period, doubt string) {
	n, last := len(s.names), len(anchors)-1
	lengths := make([]int, last)
	for i := range lengths {
		lengths[i] = int(anchors[i+1] - anchors[i])
	}
	p = &period{length: median(lengths, func(l int) int { return l })}
	slack := p.slack()
	near := func(length int) bool { return abs(length-p.length) <= slack }
	// Lengths alone rule out most anchors, at no cost.
	var candidates []int
	for i, length := range lengths {
		if near(length) {
			candidates = append(candidates, i)
		}
	}
	if float64(len(candidates)) < limits.alike*float64(last) || float64((len(candidates)+1)*(p.length+slack)) < limits.covered*float64(n) {
		return nil, ""
	}
	// A late repeat is past any warm-up.
	for _, i := range candidates {
		if lengths[i] == p.length {
			p.usual = i
		}
	}
	from, to := int(anchors[p.usual]), int(anchors[p.usual+1])
	usual := newTally(s.names[from:to], len(s.attention))
	p.tally = usual
	first, end, kernels, work := last, 0, 0, 0.0
	var updatesIn []int
	for _, i := range candidates {
		if a, b := anchors[i], anchors[i+1]; usual.missedBy(s.names[a:b]) <= slack {
			first, end = min(first, i), i+1
			p.repeats, p.spread = p.repeats+1, max(p.spread, abs(lengths[i]-p.length))
			kernels, work = kernels+lengths[i], work+s.work[b]-s.work[a]
			updatesIn = append(updatesIn, int(s.updates[b]-s.updates[a]))
		}
	}
	if float64(p.repeats) < limits.alike*float64(last) {
		return nil, ""
	}
	p.anchors, p.usual, p.odd = anchors[first:end+1], p.usual-first, last-p.repeats
	head, tail := int(anchors[first]), int(anchors[end])
	// The two ends count for as much of a repeat as they hold.
	before, after := s.names[max(0, head-p.length):head], s.names[tail:min(n, tail+p.length)]
	ends := usual.sharedWith(before) + usual.sharedWith(after)
	kernels, work = kernels+ends, work+float64(ends)/float64(p.length)*(s.work[to]-s.work[from])
	p.repeats += (ends + slack) / p.length
	p.wraps = abs(head+n-tail-p.length) <= p.wholeSlack() && ends+slack >= p.length
	covered := min(float64(kernels)/float64(n), work/s.work[n])

	// A microbatch with the update may be much like one without, so no one repeat can tell.
	updates, attention := median(updatesIn, func(n int) int { return n }), s.mostAttention(from, to)
	p.plain = updates == 0 && attention == 0 && p.length < 2*len(usual.seen)
	switch {
	case !(covered >= limits.covered) || p.repeats < 2 || updates == p.length && int(s.updates[n]) < n:
		return nil, ""
	case s.together(from, to):
		return nil, "the kernels repeat only within one launched program"
	case p.length == 1 && s.to-s.from < 2*n && s.rank.Events.Flags[s.events[from]]&capture.FromGraph == 0:
		return nil, "one kernel runs again and again, with no input or result copied between"
	case updates > 0:
		return p, "" // two updates of the weights are two steps
	case s.updates[n] > 0:
		return nil, "what repeats holds no update of the weights, and is a part of a step"
	case p.repeats < 3:
		return nil, ""
	case s.trains && s.workOutside(usual, head) > limits.negligible*(s.work[to]-s.work[from]):
		return nil, "other work, which may be the update of the weights, follows only some repeats, so they may be microbatches"
	case attention > limits.layerAttention:
		return p, ""
	case attention > 0:
		return nil, "what repeats is one layer of a model"
	case covered < limits.plainCovered || p.plain && usual.strangers(s.names[tail:]) > slack:
		// Layers are followed by a head. A loop that runs many layers itself may be followed by anything.
		return nil, "what repeats may be only a part of a step"
	}
	return p, ""
}

// workOutside returns the work of the kernels, from a position on, whose names the tally lacks.
func (s *sequence) workOutside(t *tally, from int) (work float64) {
	for n := from; n < len(s.names); n++ {
		if t.counts[s.names[n]] == 0 {
			work += s.work[n+1] - s.work[n]
		}
	}
	return work
}

// slack returns in how many kernels a repeat may differ and be alike.
func (p *period) slack() int { return int(limits.unlike * float64(p.length)) }

// wholeSlack returns how many kernels a repeat at either end may lack.
func (p *period) wholeSlack() int { return max(p.spread, int(limits.whole*float64(p.length))) }

// outranks reports whether p, whose anchor is the commoner, is more likely the step than rare.
func (s *sequence) outranks(p, rare *period) bool {
	if 2*p.length > rare.length+rare.length/2 { // the same period, by another anchor
		return p.tidier(rare)
	}
	if s.updates[len(s.names)] > 0 {
		return true // both update the weights, and a step does so once
	}
	work := func(p *period) float64 { return s.work[p.anchors[p.usual+1]] - s.work[p.anchors[p.usual]] }
	// What the long repeat holds beyond a number of short ones.
	extra := math.Abs(work(rare) - math.Floor(work(rare)/work(p)+limits.negligible)*work(p))
	return extra < limits.negligible*work(p) && rare.length%p.length <= p.slack()
}

// mostAttention returns how often the commonest attention kernel runs in a stretch.
func (s *sequence) mostAttention(from, to int) (most int32) {
	counts := map[int32]int32{}
	for _, name := range s.names[from:to] {
		if stem := s.attention[name]; stem != 0 {
			counts[stem]++
			most = max(most, counts[stem])
		}
	}
	return most
}

// A tally counts a stretch's kernels by name. Stretches are compared by these
// counts and not in order, since streams interleave differently every time.
type tally struct {
	counts, taken []int32
	seen          []int32 // the names that it has
	total         int
}

func newTally(names []int32, distinct int) *tally {
	t := &tally{counts: make([]int32, distinct), taken: make([]int32, distinct), total: len(names)}
	for _, name := range names {
		if t.counts[name]++; t.counts[name] == 1 {
			t.seen = append(t.seen, name)
		}
	}
	return t
}

// sharedWith returns how many kernels the two stretches have in common.
func (t *tally) sharedWith(names []int32) (shared int) {
	for _, name := range names {
		if t.taken[name] < t.counts[name] {
			t.taken[name]++
			shared++
		}
	}
	for _, name := range t.seen {
		t.taken[name] = 0
	}
	return shared
}

// missedBy returns how many kernels the longer of the two stretches has that the other lacks.
func (t *tally) missedBy(names []int32) int { return max(t.total, len(names)) - t.sharedWith(names) }

// strangers returns how many of the kernels have a name that the tally lacks.
func (t *tally) strangers(names []int32) (n int) {
	for _, name := range names {
		if t.counts[name] == 0 {
			n++
		}
	}
	return n
}

func abs(n int) int { return max(n, -n) }
