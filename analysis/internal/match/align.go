package match

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// pairing holds, for each item of one lane, the index of its partner in another, or capture.None.
type pairing []int32

func noPairs(n int) pairing { return slices.Repeat(pairing{capture.None}, n) }

func (p pairing) count() int {
	n := 0
	for _, at := range p {
		if at != capture.None {
			n++
		}
	}
	return n
}

// align pairs the items of two lanes.
//
// Sequence numbers decide, or else positions within the steps in which both
// ranks did the same. Where that is not enough, or may mislead because the
// members are not sure or no steps are marked, time decides: the members of an
// operation end together, so their ends differ by the same amount throughout.
// That amount is found from the lanes, so the clocks need not agree.
func (m *matcher) align(a, b *lane, sure bool) pairing {
	p := bySequence(a, b)
	numbered := p != nil
	if !numbered {
		p = byPosition(a, b, false)
		if sure && a.Marked && b.Marked {
			m.compareNumbering(a, b, p)
		}
	}
	offset, steady := offsetOf(a, b, p)
	paired := p.count()
	if paired > 0 && (steady || sure && (numbered || a.Marked && b.Marked)) {
		if sure && steady {
			m.clocks.note(a.index, b.index, offset)
		}
		if !steady && atAnotherPace(a, b, p) {
			m.strangers[a.ID] = append(m.strangers[a.ID], b.ID)
		}
		if sure && steady {
			paired += backwards(a, b, p, offset)
		}
		if (!numbered || unnumbered(&a.items[0]) || unnumbered(&b.items[0])) && paired < min(len(a.items), len(b.items)) {
			byTime(a, b, p, offset)
		}
		return p
	}

	timed := noPairs(len(a.items))
	if offset, ok := m.findOffset(a, b); ok {
		byTime(a, b, timed, offset)
	}
	switch found := timed.count(); {
	case sure && 2*found < paired: // timers too coarse to tell
		return p
	case sure && found == 0:
		return byPosition(a, b, true)
	}
	return timed
}

// bySequence pairs collectives by their numbers. It returns nil if those are
// absent, repeat, or pair operations of different kinds.
func bySequence(a, b *lane) pairing {
	for _, l := range []*lane{a, b} {
		last := int64(capture.None)
		for k := range l.items {
			switch it := &l.items[k]; {
			case unnumbered(it):
			case it.seq <= last || it.collective.PointToPoint(): // a rank numbers its sends and receives by itself
				return nil
			default:
				last = it.seq
			}
		}
	}
	p, j := noPairs(len(a.items)), 0
	for k := range a.items {
		x := &a.items[k]
		if unnumbered(x) {
			continue
		}
		for j < len(b.items) && b.items[j].seq < x.seq {
			j++
		}
		if j < len(b.items) && b.items[j].seq == x.seq {
			if y := &b.items[j]; !alike(x, y) || x.step != y.step && x.step != noStep && y.step != noStep {
				return nil
			}
			p[k] = int32(j)
		}
	}
	if p.count() == 0 {
		return nil
	}
	return p
}

// unnumbered reports whether an item is left over from before the recording, and so has no number.
func unnumbered(it *item) bool { return it.seq == capture.None && it.step == noStep }

// byPosition pairs the items of each step in which both lanes hold the same
// operations, or if lenient, as many from each step's start as agree.
func byPosition(a, b *lane, lenient bool) pairing {
	p := noPairs(len(a.items))
	ours, theirs := a.bySteps(), b.bySteps()
	_, stepless := ours[noStep]
	if stepless = stepless && len(ours) == 1; a.Marked != b.Marked {
		ours, theirs = map[int][]int32{0: identity(len(a.items))}, map[int][]int32{0: identity(len(b.items))}
	}
	for step, x := range ours {
		y := theirs[step]
		// What is left over from before the recording differs from rank to rank.
		if step == noStep && a.Marked && (!stepless || lenient) {
			continue
		}
		n := 0
		for n < min(len(x), len(y)) && alike(&a.items[x[n]], &b.items[y[n]]) {
			n++
		}
		if lenient || n == len(x) && n == len(y) {
			for i := range n {
				p[x[i]] = y[i]
			}
		}
	}
	return p
}

// backwards adds to p the work left over from before the recording. Ranks differ in
// how much of it they have, but its last operations are the same ones on all. It
// stops at two that did not run together, and returns how many pairs it added.
func backwards(a, b *lane, p pairing, offset time.Duration) (added int) {
	first := slices.IndexFunc(p, func(at int32) bool { return at != capture.None })
	if slices.ContainsFunc(p[first:], func(at int32) bool { return at != capture.None && at < p[first] }) {
		return 0
	}
	for i, j := first-1, p[first]-1; i >= 0 && j >= 0; i, j = i-1, j-1 {
		x, y := &a.items[i], &b.items[j]
		if x.step != noStep && y.step != noStep || !alike(x, y) || !overlap(x, y, offset) {
			break
		}
		p[i], added = j, added+1
	}
	return added
}

// overlap reports whether two items ran at the same time, once y's clock is put back by offset.
func overlap(x, y *item, offset time.Duration) bool {
	return max(x.start, y.start-offset) <= min(x.end, y.end-offset)+tolerance(x, y)
}

// sample returns some of the pairs, evenly spread, and by how much b's end follows a's in each.
func sample(a, b *lane, p pairing) (pairs [][2]*item, offsets []time.Duration) {
	const mostSamples = 64
	every, seen := p.count()/mostSamples+1, 0
	for k, at := range p {
		if at == capture.None {
			continue
		}
		if seen++; (seen-1)%every == 0 {
			x, y := &a.items[k], &b.items[at]
			pairs, offsets = append(pairs, [2]*item{x, y}), append(offsets, y.end-x.end)
		}
	}
	return pairs, offsets
}

// offsetOf returns the median by which b's ends follow a's, and whether nearly
// all pairs run at the same time once that is taken out.
func offsetOf(a, b *lane, p pairing) (offset time.Duration, steady bool) {
	pairs, offsets := sample(a, b, p)
	if len(pairs) == 0 {
		return 0, false
	}
	slices.Sort(offsets)
	offset = offsets[len(offsets)/2]
	together := 0
	for _, pair := range pairs {
		if overlap(pair[0], pair[1], offset) {
			together++
		}
	}
	return offset, 10*together >= 9*len(pairs)
}

// atAnotherPace reports whether the time from the first pair to the last differs
// between the lanes by more than any clock could explain. Members of a collective
// end together, so such lanes were not recorded in one run.
func atAnotherPace(a, b *lane, p pairing) bool {
	first, last := capture.None, capture.None
	for k, at := range p {
		// In other kinds of operation a member can leave early.
		if c := a.items[k].collective; at != capture.None && (c == trace.AllReduce || c == trace.AllGather || c == trace.ReduceScatter || c == trace.AllToAll) {
			if last = k; first == capture.None {
				first = k
			}
		}
	}
	if first == last {
		return false
	}
	ours, theirs := a.items[last].end-a.items[first].end, b.items[p[last]].end-b.items[p[first]].end
	return (ours - theirs).Abs() > max(ours, theirs)/10+time.Millisecond
}

// byEnd is the indexes of some of a lane's items, in order of their ends.
type byEnd struct {
	lane  *lane
	order []int32
}

func sortByEnd(l *lane, skip func(k int32) bool) byEnd {
	order := slices.DeleteFunc(identity(len(l.items)), skip)
	slices.SortStableFunc(order, func(i, j int32) int { return cmp.Compare(l.items[i].end, l.items[j].end) })
	return byEnd{l, order}
}

// search returns the place of the first item that ends at t or later.
func (s byEnd) search(t time.Duration) int {
	at, _ := slices.BinarySearchFunc(s.order, t, func(k int32, t time.Duration) int { return cmp.Compare(s.lane.items[k].end, t) })
	return at
}

// nearest returns the item like x that ends closest to it, within the tolerance, and how close.
func (s byEnd) nearest(x *item, offset time.Duration) (best int32, gap time.Duration) {
	const reach = 3
	best, at := capture.None, s.search(x.end+offset)
	for _, k := range s.order[max(0, at-reach):min(len(s.order), at+reach)] {
		y := &s.lane.items[k]
		if d := (y.end - offset - x.end).Abs(); alike(x, y) && d <= tolerance(x, y) && (best == capture.None || d < gap) {
			best, gap = k, d
		}
	}
	return best, gap
}

// byTime adds to p the items still unpaired that are each other's nearest by their ends.
func byTime(a, b *lane, p pairing, offset time.Duration) {
	taken := make([]bool, len(b.items))
	for _, at := range p {
		if at != capture.None {
			taken[at] = true
		}
	}
	ours := sortByEnd(a, func(k int32) bool { return p[k] != capture.None })
	theirs := sortByEnd(b, func(k int32) bool { return taken[k] })
	for _, k := range ours.order {
		if at, _ := theirs.nearest(&a.items[k], offset); at != capture.None {
			if back, _ := ours.nearest(&b.items[at], -offset); back == k {
				p[k] = at
			}
		}
	}
}
