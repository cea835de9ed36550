// Package memory says how full each device's memory is: its peak and what is
// live then, the headroom, the fragmentation, and the growth from step to step.
// All is as the framework's allocator counts it, so the driver's own memory and
// communication buffers are not in it.
package memory

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stage/steps"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/table"
)

// Rank is one rank's memory, in bytes.
type Rank struct {
	Timeline *timeline.Rank
	// Allocated and Reserved are the peaks, and Capacity is the device's size.
	Allocated, Reserved, Capacity table.Maybe[int64]
	// Headroom is Capacity less the larger peak.
	Headroom table.Maybe[int64]
	// Fragmentation is what was reserved and not allocated when most was allocated.
	Fragmentation table.Maybe[int64]
	// Growth is the median change in what is allocated, from the end of one step to the end of the next.
	Growth table.Maybe[int64]
}

// Result is the memory of a job.
type Result struct {
	Ranks []Rank // parallel to the ranks of the steps' result
	// Fullest is the rank with the least headroom or, where that is unknown, the highest peak. It is nil if no memory was recorded.
	Fullest *Rank

	times *steps.Result
}

// Run measures every rank. devices runs parallel to the ranks.
func Run(times *steps.Result, devices []*device.Profile) *Result {
	res := &Result{Ranks: make([]Rank, len(times.Ranks)), times: times}
	for n, t := range times.Ranks {
		r := &res.Ranks[n]
		*r = measure(t, devices[n])
		if r.Allocated.Known && (res.Fullest == nil || r.fullerThan(res.Fullest)) {
			res.Fullest = r
		}
	}
	return res
}

func (r *Rank) fullerThan(o *Rank) bool {
	if r.Headroom.Known && o.Headroom.Known && r.Headroom.Value != o.Headroom.Value {
		return r.Headroom.Value < o.Headroom.Value
	}
	return r.Allocated.Value > o.Allocated.Value
}

// unrecorded says why a rank has no memory over time, and how to get it.
func unrecorded(t *timeline.Rank) string {
	why := "memory was not recorded"
	if t.Memory.Allocated > 0 {
		why = "only the peaks of memory were kept"
	}
	if how := t.Format.HowTo.Memory; how != "" {
		why += "; " + how
	}
	return why
}

func measure(t *timeline.Rank, profile *device.Profile) Rank {
	size := func(bytes int64, reason string) table.Maybe[int64] {
		if bytes <= 0 {
			return table.Unknown[int64](reason)
		}
		return table.Known(bytes)
	}
	m, why := &t.Memory, unrecorded(t)
	r := Rank{
		Timeline: t, Allocated: size(m.Allocated, why), Reserved: size(m.Reserved, why),
		Capacity:      size(cmp.Or(t.Device.MemoryBytes, int64(profile.MemoryBytes)), "the device's memory size is not known"),
		Fragmentation: table.Unknown[int64](why), Growth: table.Unknown[int64](why),
	}
	if r.Headroom = size(max(m.Allocated, m.Reserved), why); r.Headroom.Known && !r.Capacity.Known {
		r.Headroom = r.Capacity
	} else if r.Headroom.Known {
		r.Headroom.Value = r.Capacity.Value - r.Headroom.Value
	}
	if len(m.Samples) == 0 {
		return r
	}
	if peak := peakOf(m); peak.Reserved >= peak.Allocated {
		r.Fragmentation = table.Known(peak.Reserved - peak.Allocated)
	} else {
		r.Fragmentation.Reason = "the allocator does not say what it has reserved"
	}
	r.Growth = growth(t)
	return r
}

func peakOf(m *capture.Memory) capture.MemorySample {
	return slices.MaxFunc(m.Samples, func(a, b capture.MemorySample) int { return cmp.Compare(a.Allocated, b.Allocated) })
}

// growth compares the ends of steps, where activations are gone. Of two middle changes it takes the
// smaller, since what grows once, such as the optimizer's state, is no leak.
func growth(t *timeline.Rank) table.Maybe[int64] {
	complete := map[int]bool{}
	for _, w := range t.Windows {
		complete[w.Number] = w.Complete
	}
	samples := t.Memory.Samples
	var changes []int64
	var before capture.Step
	allocated := int64(-1)
	for _, s := range t.Steps {
		last := sort.Search(len(samples), func(i int) bool { return samples[i].Time > s.Host.End }) - 1
		if !complete[s.Number] || last < 0 {
			continue
		}
		if allocated >= 0 && s.Number > before.Number {
			changes = append(changes, (samples[last].Allocated-allocated)/int64(s.Number-before.Number))
		}
		before, allocated = s, samples[last].Allocated
	}
	if len(changes) == 0 {
		return table.Unknown[int64]("it takes two complete steps to see growth")
	}
	slices.Sort(changes)
	low, high := changes[(len(changes)-1)/2], changes[len(changes)/2]
	return table.Known(min(max(0, low), high))
}

// stepAt returns the number of the step that the host was in.
func stepAt(t *timeline.Rank, at time.Duration) table.Maybe[int] {
	i := sort.Search(len(t.Steps), func(i int) bool { return t.Steps[i].Host.Start > at }) - 1
	if i < 0 || at > t.Steps[i].Host.End {
		return table.Unknown[int]("it lies in no step that the host marked")
	}
	return table.Known(t.Steps[i].Number)
}
