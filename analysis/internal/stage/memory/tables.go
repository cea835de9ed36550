package memory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stage/modules"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/measured"
	"github.com/rankbook/rankbook/internal/text"
)

// Table gives each rank's peaks, headroom, fragmentation and growth.
func Table(res *Result) *table.Table {
	t := table.New("Device memory by rank",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "allocated", Title: "Peak allocated", Unit: table.Bytes, NoSum: true, Help: "The most that tensors held at once."},
		table.Column{Name: "reserved", Title: "Peak reserved", Unit: table.Bytes, NoSum: true, Help: "The most that the framework's allocator held at once."},
		table.Column{Name: "capacity", Unit: table.Bytes, NoSum: true, Help: "The device's memory as recorded, or else as its profile gives it."},
		table.Column{Name: "headroom", Unit: table.Bytes, NoSum: true, Help: "Capacity less the larger peak. The driver and communication buffers take some of it."},
		table.Column{Name: "headroom_share", Unit: table.Share, Help: "Headroom over capacity."},
		table.Column{Name: "fragmentation", Unit: table.Bytes, NoSum: true,
			Help: "Reserved but not allocated when most was allocated: cached blocks of the wrong size, or left from before the recording."},
		table.Column{Name: "growth", Title: "Growth per step", Unit: table.Bytes, NoSum: true,
			Help: "The median change in what is allocated from the end of one step to the end of the next. Steady growth is a leak."},
	)
	for _, r := range res.Ranks {
		share := table.Maybe[float64]{Value: float64(r.Headroom.Value) / float64(r.Capacity.Value), Known: r.Headroom.Known, Reason: r.Headroom.Reason}
		t.Add(r.Timeline.ID, r.Allocated, r.Reserved, r.Capacity, r.Headroom, share, r.Fragmentation, r.Growth)
	}
	return t
}

// chosen returns those of the ranks that have memory over time, or the fullest if none is given, and a note on the rest.
func (res *Result) chosen(ids []int) (ranks []*Rank, note string) {
	if len(ids) == 0 {
		fullest := cmp.Or(res.Fullest, &res.Ranks[0])
		if ids = []int{fullest.Timeline.ID}; len(res.Ranks) > 1 {
			note = "Of the ranks that recorded memory, " + text.Ranks(ids) + " is the fullest."
		}
	}
	var lacking []int
	var why string
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		n, present := res.times.Index(id)
		switch {
		case !present:
		case len(res.Ranks[n].Timeline.Memory.Samples) > 0:
			ranks = append(ranks, &res.Ranks[n])
		default:
			lacking, why = append(lacking, id), unrecorded(res.Ranks[n].Timeline)
		}
	}
	switch {
	case len(lacking) > 0 && res.Fullest == nil:
		note = "In this capture " + why + "."
	case len(lacking) > 0:
		note = "On " + text.Ranks(lacking) + ", " + why + "."
	case len(ranks) == 0:
		note = "The capture does not hold " + text.Ranks(ids) + "."
	}
	return ranks, note
}

// OverTime gives the allocator's counters on the given ranks, or on the fullest.
func OverTime(res *Result, ids []int) *table.Table {
	t := table.New("Device memory over time",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "time", Unit: table.Duration, NoSum: true, Help: "On the host's clock, from the rank's first row. Of each five-hundredth of the time, the highest and lowest rows are kept."},
		table.Column{Name: "step", Unit: table.Index, Help: "The step that the host was in."},
		table.Column{Name: "allocated", Unit: table.Bytes, NoSum: true, Help: "What tensors held."},
		table.Column{Name: "reserved", Unit: table.Bytes, NoSum: true, Help: "What the framework's allocator held."},
	)
	var series []measured.Memory
	series, t.Note = Series(res, ids)
	for _, m := range series {
		for _, s := range m.Samples {
			t.Add(m.Rank, s.Time, s.Step, s.Allocated, s.Reserved)
		}
	}
	return t
}

// Series is OverTime as plain values.
func Series(res *Result, ids []int) (series []measured.Memory, note string) {
	ranks, note := res.chosen(ids)
	for _, r := range ranks {
		m, samples := measured.Memory{Rank: r.Timeline.ID, Peak: r.Allocated.Value, Capacity: r.Capacity, Headroom: r.Headroom}, r.Timeline.Memory.Samples
		for _, s := range samples {
			reserved := r.Reserved
			reserved.Value = s.Reserved
			m.Samples = append(m.Samples, measured.MemorySample{Time: s.Time - samples[0].Time, Step: stepAt(r.Timeline, s.Time), Allocated: s.Allocated, Reserved: reserved})
		}
		series = append(series, m)
	}
	return series, note
}

// A holder is who allocated some of the memory that is live at the peak.
type holder struct {
	phase            trace.Phase
	module, operator string
}

// AtPeak gives what is live when most is allocated on the given ranks, or on the fullest. A rank's rows add up to its peak.
func AtPeak(res *Result, ids []int) *table.Table {
	t := table.New("Live at the peak of memory",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "operator", Unit: table.Name, Help: "The operator that allocated it."},
		table.Column{Name: "phase", Help: "The part of the step that allocated it. What the forward pass leaves is activations."},
		table.Column{Name: "live", Unit: table.Bytes, Help: "Allocated and not yet released when most was allocated."},
		table.Column{Name: "share", Title: "Share of peak", Unit: table.Share, Help: "Live, over the rank's peak."},
		table.Column{Name: "blocks", Unit: table.Count, Help: "How many allocations that is."},
		table.Column{Name: "module", Help: "The module that allocated it, as in the table of modules."},
	)
	var ranks []*Rank
	ranks, t.Note = res.chosen(ids)
	for _, r := range ranks {
		id, peak := r.Timeline.ID, r.Allocated.Value
		holders, sums := holdersOf(r.Timeline.Rank)
		rest := peak
		for _, sum := range sums {
			rest -= sum.Bytes
		}
		// It is negative only if releases were lost, and is shown all the same.
		if name := "(before recording began, or not recorded)"; rest != 0 {
			t.Add(id, name, "before", rest, float64(rest)/float64(peak), table.Unknown[int]("they were not recorded"), "")
		}
		for _, h := range holders {
			sum := sums[h]
			t.Add(id, cmp.Or(h.operator, "(no operator)"), h.phase, sum.Bytes, float64(sum.Bytes)/float64(peak), int(sum.Count), h.module)
		}
	}
	if len(ranks) > 0 {
		t.Note = strings.TrimSpace(t.Note + " Weights and the optimizer's state are mostly allocated before recording begins.")
	}
	return t
}

// holdersOf joins the repeats of each layer, and returns the holders with the largest first.
func holdersOf(r *capture.Rank) (holders []holder, sums map[holder]capture.Allocation) {
	outline, sums := modules.NewOutline(r), map[holder]capture.Allocation{}
	for _, a := range r.Memory.AtPeak {
		h := holder{phase: a.Phase, module: outline.PathOfScope(a.Scope)}
		if a.Op != capture.None {
			h.operator = r.Names[a.Op]
		}
		sum, seen := sums[h]
		if !seen {
			holders = append(holders, h)
		}
		sums[h] = capture.Allocation{Bytes: sum.Bytes + a.Bytes, Count: sum.Count + a.Count}
	}
	slices.SortStableFunc(holders, func(a, b holder) int { return cmp.Compare(sums[b].Bytes, sums[a].Bytes) })
	return holders, sums
}
