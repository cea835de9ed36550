// Package alloc reduces an allocator's events, of which there can be millions,
// to what is kept of a rank's memory: a thinned series, and who held what at the peak.
package alloc

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

// Event is an allocation or a release, with the allocator's counters after it.
type Event struct {
	capture.MemorySample
	Bytes   int64 // negative for a release, and zero if not recorded
	Address int64
	Thread  int16 // or capture.None
}

// Reduce takes events in order of time. owner says who made an allocation, and leaves Bytes and Count zero.
func Reduce(events []Event, steps []capture.Step, owner func(*Event) capture.Allocation) capture.Memory {
	m, peak := Series(len(events), func(i int) capture.MemorySample { return events[i].MemorySample }, steps)
	if m.Allocated == 0 {
		return m
	}
	live := map[int64]int{}
	for i, e := range events[:peak+1] {
		if e.Bytes > 0 {
			live[e.Address] = i
		} else if e.Bytes < 0 {
			delete(live, e.Address)
		}
	}
	var blocks []capture.Allocation
	for i := range events[:peak+1] {
		if e := &events[i]; e.Bytes > 0 {
			if at, ok := live[e.Address]; ok && at == i {
				a := owner(e)
				a.Bytes = e.Bytes
				blocks = append(blocks, a)
			}
		}
	}
	m.AtPeak = Sum(blocks)
	return m
}

// Sum joins the blocks that have one owner, and counts them. The largest come first.
func Sum(blocks []capture.Allocation) []capture.Allocation {
	var owners capture.Interner[capture.Allocation]
	var sums []capture.Allocation
	for _, b := range blocks {
		owner := capture.Allocation{Op: b.Op, Scope: b.Scope, Phase: b.Phase}
		i := int(owners.Index(owner))
		if i == len(sums) {
			sums = append(sums, owner)
		}
		sums[i].Bytes, sums[i].Count = sums[i].Bytes+b.Bytes, sums[i].Count+1
	}
	slices.SortStableFunc(sums, func(a, b capture.Allocation) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return slices.Clone(sums)
}

// stretches is about as many points as a chart is wide.
const stretches = 512

// Series finds the peaks of n samples in order of time, and thins them. It keeps
// the highest and lowest of each stretch of time, both peaks, and the last sample
// before each step begins and ends. peak is the first sample at which most was allocated.
func Series(n int, sample func(i int) capture.MemorySample, steps []capture.Step) (m capture.Memory, peak int) {
	if n == 0 {
		return m, 0
	}
	var bounds []time.Duration
	for _, s := range steps {
		bounds = append(bounds, s.Host.Start, s.Host.End)
	}
	slices.Sort(bounds)
	first := sample(0).Time
	width := sample(n-1).Time/stretches - first/stretches + 1
	kept := []int{0, n - 1}
	var low, high, mostReserved int
	for i := range n {
		s := sample(i)
		if s.Allocated > m.Allocated {
			m.Allocated, peak = s.Allocated, i
		}
		if s.Reserved > m.Reserved {
			m.Reserved, mostReserved = s.Reserved, i
		}
		for ; len(bounds) > 0 && bounds[0] < s.Time; bounds = bounds[1:] {
			kept = append(kept, max(0, i-1))
		}
		switch {
		case (s.Time-first)/width != (sample(low).Time-first)/width:
			kept, low, high = append(kept, low, high), i, i
		case s.Allocated < sample(low).Allocated:
			low = i
		case s.Allocated > sample(high).Allocated:
			high = i
		}
	}
	kept = append(kept, low, high, peak, mostReserved)
	slices.Sort(kept)
	kept = slices.Compact(kept)
	m.Samples = make([]capture.MemorySample, len(kept))
	for i, at := range kept {
		m.Samples[i] = sample(at)
	}
	return m, peak
}
