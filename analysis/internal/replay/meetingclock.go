package replay

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/stats"
)

// tieClocks aligns the clocks of ranks that no matched operation ties together,
// if they plainly wait for each other all the same: they keep one pace, and in
// every step most of them stand idle longest at one point. They leave it together.
func (f *meetingFinder) tieClocks() {
	var paces []time.Duration
	references := map[int]bool{}
	for i := range f.lanes {
		if l := &f.lanes[i]; l.replayed() {
			paces, references[f.Clocks[i].Reference] = append(paces, l.UsualStep().Total), true
		}
	}
	if len(references) < 2 || len(f.Steps) < 2 || slices.Max(paces)-slices.Min(paces) > Scale(f.step, meetingThresholds.samePace) {
		return
	}
	samples, spread := map[int][]time.Duration{}, time.Duration(0)
	anchor := none
	for _, p := range f.longestWaits() {
		list := f.at[p]
		if anchor == none {
			anchor = list[0].rank
		}
		if list[0].rank != anchor {
			continue
		}
		for _, a := range list {
			reference := f.Clocks[a.rank].Reference
			samples[reference], spread = append(samples[reference], f.common(a)-f.common(list[0])), max(spread, f.spread(a))
		}
	}
	shifts := map[int]time.Duration{}
	for reference, list := range samples {
		// Clocks that agree as recorded stay so, and so do those whose differences wander.
		if shift := stats.Median(list); len(list) > 1 && shift.Abs() > spread && stats.Deviation(list) <= spread && reference != f.Clocks[anchor].Reference {
			shifts[reference] = shift
		}
	}
	if len(shifts) == 0 {
		return
	}
	for i := range f.lanes {
		shift := shifts[f.Clocks[i].Reference]
		f.Clocks[i].Offset += shift
		f.lanes[i].offset += shift
	}
	for op := range f.Ops {
		f.Ops[op].last -= shifts[f.Clocks[f.Members(op)[0].Rank].Reference]
	}
}

// longestWaits returns, for each step that has one, the point at which at least half the ranks idle longest through no fault of their hosts.
func (f *meetingFinder) longestWaits() []point {
	var points []point
	seen := map[int]bool{}
	for _, a := range f.waiting {
		if seen[a.point.step] || !f.isLarge(a) {
			continue
		}
		waiting := 0
		for _, b := range f.at[a.point] {
			if 2*(b.start-b.perhaps) > a.gap() {
				waiting++
			}
		}
		if waiting > 0 && 2*waiting >= len(f.at[a.point]) {
			seen[a.point.step], points = true, append(points, a.point)
		}
	}
	return points
}
