package search

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/stage/plan/model"
	"github.com/rankbook/rankbook/analysis/plan"
)

// limits bounds the usual choices. Values that a request lists are not held to them.
type limits struct {
	// devices is the largest size tried, unless another is asked for.
	devices int
	// Ring attention with fewer tokens than contextTokens on a rank is all transfer.
	contextTokens int
	// Past virtualStages chunks a rank, or microBatch sequences, nothing more is gained.
	virtualStages, microBatch int
	// kept is how many layouts of each size and device type are estimated in full, and listed how many of each type are shown.
	kept, listed int
}

var usual = limits{devices: 4096, contextTokens: 2048, virtualStages: 8, microBatch: 256, kept: 10, listed: 10}

// Space is the layouts that a search may try on one type of device.
type Space struct {
	Sequence, GlobalBatch int
	// Devices is the one size to try. Without it, sizes up to MostDevices are, in whole nodes of PerNode.
	Devices, MostDevices, PerNode int
	Only                          plan.Choices
	// Keep is how many layouts of each size to return.
	Keep int
	// Near is a traced layout, if there is one. As many again are kept of those with
	// its tp, cp and pp, since a trace says most about them and may rank them higher.
	Near plan.Layout
}

// Found is what a search of a space gave.
type Found struct {
	// Safe holds the fastest layouts whose high end of memory fits, by size and then by speed.
	Safe []plan.Layout
	// Smallest is the layout that needs least memory. It has no devices if no layout divides evenly.
	Smallest plan.Layout
}

// Projectable narrows the choices to what a trace in that layout can be projected onto:
// one without expert parallelism says nothing of its traffic.
func Projectable(only plan.Choices, traced plan.Layout) plan.Choices {
	if traced.EP == 1 && len(only.EP) == 0 {
		only.EP = []int{1}
	}
	return only
}

func divisors(n, most int) (all []int) {
	for d := 1; d <= min(n, most); d++ {
		if n%d == 0 {
			all = append(all, d)
		}
	}
	return all
}

// choose returns the values asked for, or else the usual ones, that are possible.
func choose(asked, usual []int, possible func(int) bool) []int {
	if len(asked) > 0 {
		usual = slices.Compact(slices.Sorted(slices.Values(asked)))
	}
	return slices.DeleteFunc(usual, func(n int) bool { return !possible(n) })
}

func powersOfTwo(most int) []int {
	all := []int{1}
	for n := 2; n <= most; n *= 2 {
		all = append(all, n)
	}
	return all
}

// stageCounts lists the numbers of pipeline stages. Layers must divide evenly,
// unless their number leaves hardly a choice, as 61 and 126 do: the last stage then takes fewer.
func stageCounts(layers int) []int {
	counts := divisors(layers, layers)
	for _, pp := range powersOfTwo(layers) {
		if layers%4 != 0 && layers%pp != 0 && lastTakesRest(layers, pp) {
			counts = append(counts, pp)
		}
	}
	return counts
}

// lastTakesRest reports whether layers are left for the last stage when the others take equally many, rounded up.
func lastTakesRest(layers, pp int) bool { return (layers+pp-1)/pp*(pp-1) < layers }

type ranked struct {
	layout plan.Layout
	step   float64
	tried  int // its place in the search, which settles ties
}

// shelf is the layouts that compete with each other.
type shelf struct {
	devices int
	near    bool
}

// searcher keeps the best of what has been tried.
type searcher struct {
	*model.Device
	Space
	shelves  map[shelf][]ranked
	smallest plan.Layout
	least    float64
	tried    int
}

// Search tries every layout of a space that divides evenly. If the size is
// given and none of those is safe, it tries pipelines with a shorter last stage too.
func Search(ctx context.Context, d *model.Device, space Space) (Found, error) {
	found, err := searchSpace(ctx, d, space)
	if err != nil || len(found.Safe) > 0 || space.Devices == 0 || len(space.Only.PP) > 0 {
		return found, err
	}
	space.Only.PP = slices.DeleteFunc(divisors(space.Devices, d.Model.Layers), func(pp int) bool { return !lastTakesRest(d.Model.Layers, pp) })
	return searchSpace(ctx, d, space)
}

func searchSpace(ctx context.Context, d *model.Device, space Space) (Found, error) {
	s := searcher{Device: d, Space: space, shelves: map[shelf][]ranked{}}
	m, only, most := &d.Model, space.Only, cmp.Or(space.Devices, space.MostDevices, usual.devices)
	// Tensor parallelism stays inside a node, where its transfers are fast enough.
	tps := choose(only.TP, divisors(cmp.Or(d.Profile.DevicesPerNode(), space.PerNode, 8), most), func(tp int) bool {
		return m.KVHeads%tp == 0 && m.FeedForward%tp == 0 && m.ExpertSize%tp == 0 && space.Sequence%tp == 0
	})
	pps := choose(only.PP, stageCounts(m.Layers), func(pp int) bool { return pp <= m.Layers })
	dps := divisors(space.GlobalBatch, most)
	for _, tp := range tps {
		// Ring attention gives each rank two pieces of a sequence.
		for _, cp := range choose(only.CP, powersOfTwo(space.Sequence/usual.contextTokens), func(cp int) bool { return cp == 1 || space.Sequence%(2*cp*tp) == 0 }) {
			for _, pp := range pps {
				if err := ctx.Err(); err != nil {
					return Found{}, err
				}
				layers := d.StageLayers(pp)
				for _, dp := range dps {
					if size := tp * cp * pp * dp; size == space.Devices || space.Devices == 0 && size <= most && (size <= space.PerNode || size%max(1, space.PerNode) == 0) {
						s.tryGrid(plan.Layout{
							Device: d.Profile.Name, Devices: size, Sequence: space.Sequence, GlobalBatch: space.GlobalBatch,
							TP: tp, CP: cp, PP: pp, DP: dp, SequenceParallel: tp > 1,
						}, layers)
					}
				}
			}
		}
	}
	found := Found{Smallest: s.smallest}
	all := slices.Concat(slices.Collect(maps.Values(s.shelves))...)
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.layout.Devices, b.layout.Devices), cmp.Compare(a.step, b.step), cmp.Compare(a.tried, b.tried))
	})
	found.Safe = mapped(all, func(r ranked) plan.Layout { return r.layout })
	return found, d.Err()
}

// tryGrid tries the layouts on one grid of ranks.
func (s *searcher) tryGrid(l plan.Layout, layers []int) {
	experts, batch := max(1, s.Model.Experts), l.GlobalBatch/l.DP
	even := slices.Min(layers) == slices.Max(layers)
	chunks := choose(s.Only.VirtualStages, divisors(layers[0], usual.virtualStages), func(v int) bool { return v == 1 || l.PP > 1 && even && layers[0]%v == 0 })
	// A pipeline would gather fully sharded weights for each of its many microbatches.
	stages := []int{0, 1, 3}
	if l.DP*l.CP == 1 {
		stages = stages[:1]
	} else if l.PP > 1 {
		stages = stages[:2]
	}
	stages = choose(s.Only.ZeRO, stages, func(int) bool { return true })
	// A pipeline needs a microbatch for each stage.
	sizes := choose(s.Only.MicroBatch, divisors(batch, usual.microBatch), func(n int) bool { return batch%n == 0 && batch/n >= l.PP })
	for _, l.EP = range choose(s.Only.EP, divisors(experts, experts), func(ep int) bool { return experts%ep == 0 && l.DP*l.CP%ep == 0 }) {
		for _, l.ZeRO = range stages {
			for _, l.VirtualStages = range chunks {
				for _, l.MicroBatch = range sizes {
					// The interleaved schedule runs microbatches in groups of one for each rank.
					if l.VirtualStages > 1 && l.Microbatches()%l.PP != 0 {
						continue
					}
					if !s.tryRecomputing(l, even && layers[0]/l.VirtualStages%2 == 0) {
						break // nor will a larger microbatch fit
					}
				}
			}
		}
	}
}

// tryRecomputing keeps a layout with the least recomputation that makes it safe, and reports whether any might fit.
func (s *searcher) tryRecomputing(l plan.Layout, halves bool) (mayFit bool) {
	usable, keep := model.Usable(s.Profile.MemoryBytes), cmp.Or(s.Keep, usual.kept)
	for _, l.Recompute = range [...]plan.Recompute{plan.RecomputeNone, plan.RecomputeHalf, plan.RecomputeFull} {
		if only := s.Only.Recompute; len(only) > 0 && !slices.Contains(only, l.Recompute) || len(only) == 0 && l.Recompute == plan.RecomputeHalf && !halves {
			continue
		}
		bytes := s.ExpectedMemory(&l)
		if s.smallest.Devices == 0 || bytes < s.least {
			s.smallest, s.least = l, bytes
		}
		if bytes > s.Profile.MemoryBytes {
			continue
		}
		mayFit = true
		s.tried++
		on := shelf{l.Devices, l.TP == s.Near.TP && l.CP == s.Near.CP && l.PP == s.Near.PP}
		step, kept := s.ExpectedStep(&l), s.shelves[on]
		at, _ := slices.BinarySearchFunc(kept, step, func(r ranked, step float64) int { return cmp.Or(cmp.Compare(r.step, step), -1) })
		if at == keep {
			break
		}
		if memory, _ := s.Memory(&l); float64(memory.High) <= usable {
			kept = slices.Insert(kept, at, ranked{l, step, s.tried})
			s.shelves[on] = kept[:min(len(kept), keep)]
			break
		}
	}
	return mayFit
}
