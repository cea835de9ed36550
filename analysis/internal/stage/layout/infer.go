package layout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
)

// infer adds to the sizes that o states those that follow from who communicates with whom.
func (f *finder) infer(o *observation) ranktree.Sizes {
	guess := o.stated
	o.source = ranktree.Inferred
	var pipeline *chains
	for i := range f.traffic.chains {
		c := &f.traffic.chains[i]
		size, stated, axis := &guess.PP, &o.stated.PP, ranktree.PP
		if c.ring {
			size, stated, axis = &guess.CP, &o.stated.CP, ranktree.CP
		}
		if *size != 0 {
			continue
		}
		length, sure := f.lengthOf(c)
		if *size = length; sure {
			*stated = length
		}
		for _, run := range c.runs {
			f.aligned = append(f.aligned, alignment{axis, run})
		}
		if !c.ring {
			pipeline = c
		}
	}
	assume := func(size *int, found int, format string) {
		if *size == 0 && found > 1 {
			*size, o.assumptions = found, append(o.assumptions, fmt.Sprintf(format, found))
		}
	}
	if size := f.sizeByOperators(trace.TP); !f.traffic.exchanges || size >= f.tensorGroupSize() {
		assume(&guess.TP, size, "Collectives are launched by tensor-parallel operators, so tp is taken to be %d.")
	}
	assume(&guess.CP, f.sizeByOperators(trace.CP), "Collectives are launched by context-parallel attention, so cp is taken to be %d.")
	assume(&guess.EP, f.sizeByOperators(trace.EP), "All-to-alls run around expert layers, so ep is taken to be %d.")
	assume(&guess.TP, f.tensorGroupSize(), "Groups of %d ranks that reduce activations in the forward pass are taken to be tensor parallel.")
	if !f.traffic.phased {
		assume(&guess.TP, f.crossedGroupSize(pipeline), "Groups of %d neighbouring ranks, crossed by other groups, are taken to be tensor parallel.")
	}
	assume(&guess.TP, f.spacing(), "The ranks that communicate are %d apart, so one rank in %[1]d is taken to be recorded, and tp to be %[1]d.")
	if pipeline == nil && filled(guess).World() == 1 {
		if f.onlyTensor() {
			assume(&guess.TP, f.world(), "All communication is tensor parallel and names no group, so tp is taken to be %d.")
		} else if k := f.stridedGroups(); k > 1 {
			assume(&guess.TP, k, "Every group joins ranks that are %d apart, so the ranks between are taken to be tensor parallel.")
			o.source = ranktree.Assumed // nothing is seen to join them
		}
	}
	assume(&guess.EP, f.expertGroupSize(), "Groups of %d ranks that run all-to-alls are taken to be expert parallel.")
	if guess.PP == 0 && guess.DP > 0 && f.recorded > 0 {
		guess.PP = f.recorded / filled(guess).World()
	}
	return guess
}

// onlyTensor reports whether all that the ranks exchange is tensor parallel, and in no recorded group.
func (f *finder) onlyTensor() bool {
	return f.traffic.ungrouped.tensor && !f.traffic.ungrouped.notTensor &&
		!slices.ContainsFunc(f.traffic.groups, func(u usage) bool { return u.tensor || u.notTensor })
}

// lengthOf returns how many ranks a chain has, and whether one was seen from end to end.
func (f *finder) lengthOf(c *chains) (length int, sure bool) {
	present := func(id int) bool {
		_, ok := slices.BinarySearchFunc(f.Ranks, id, func(r *timeline.Rank, id int) int { return r.ID - id })
		return ok
	}
	for _, run := range c.runs {
		length = max(length, len(run))
		sure = sure || present(run[0]) && present(run[len(run)-1])
	}
	if world := f.world(); !sure && !c.ring && world%c.stride == 0 {
		// It may go on among the missing ranks, and stages usually vary slowest.
		length = max(length, world/c.stride)
	}
	return length, sure
}

// likelier chooses between the sizes of two groups that behave alike; a may be 0.
// A larger one usually spans a second axis, but beside experts a smaller one is theirs.
func (f *finder) likelier(a, b int) int {
	if f.traffic.exchanges {
		return max(a, b)
	}
	return min(cmp.Or(a, b), b)
}

// sizeByOperators returns the size of the groups whose operations the operators
// around them put in a dimension, or 0.
func (f *finder) sizeByOperators(d trace.Dimension) int {
	size, neighbours := 0, f.world()
	for i, g := range f.Groups.Groups {
		if use := &f.traffic.groups[i]; g.Size > 1 && use.around[d] && len(use.purposes(g)) == 0 {
			size = f.likelier(size, g.Size)
		}
		if g.Whole() && g.Size > 1 && strideOf(g.Members) == 1 {
			neighbours = min(neighbours, g.Size)
		}
	}
	// A server's own all-reduce names no group. It runs among neighbouring ranks, and
	// among all only if no other parallelism needs some.
	switch use := &f.traffic.ungrouped; {
	case size > 0 || !use.around[d]:
		return size
	case d == trace.TP && neighbours < f.world():
		return neighbours
	case len(f.traffic.chains) > 0 || d != trace.EP && (use.hooks || use.unexplained) || d == trace.CP && use.around[trace.TP]:
		return 0
	}
	return f.world()
}

// tensorGroupSize returns the size of the groups that behave as tensor
// parallelism does, or 0. One that holds every rank says nothing of who
// communicates with whom, and counts only if it runs fused kernels.
func (f *finder) tensorGroupSize() int {
	size, world := 0, f.world()
	for i, g := range f.Groups.Groups {
		use := &f.traffic.groups[i]
		if g.Listed && g.Size > 1 && len(use.purposes(g)) == 0 && use.likeTensor() && (g.Size < world || use.fused) {
			size = f.likelier(size, g.Size)
		}
	}
	return size
}

// expertGroupSize returns the size of the groups made for all-to-alls, or 0.
func (f *finder) expertGroupSize() int {
	size, world := 0, f.world()
	for i, g := range f.Groups.Groups {
		use := &f.traffic.groups[i]
		if g.Listed && !g.Purpose.Mixed && len(use.purposes(g)) == 0 && use.allToAll && (g.Size < world || !use.others) {
			size = max(size, g.Size)
		}
	}
	return size
}

// crossedGroupSize looks for groups of consecutive ranks that other groups cut
// across. Alone, such a group could as well be data parallel. It returns 0 for none.
func (f *finder) crossedGroupSize(pipeline *chains) int {
	var sizes, strides []int
	for i, g := range f.Groups.Groups {
		use := f.traffic.groups[i]
		if !use.others || !g.Whole() || g.Size < 2 || pipeline != nil && pipeline.holds(g.Members) {
			continue
		}
		switch stride := strideOf(g.Members); {
		case stride == 1 && !use.hooks && !use.allToAll && len(use.purposes(g)) == 0:
			sizes = append(sizes, g.Size)
		case stride > 1:
			strides = append(strides, stride)
		}
	}
	slices.Sort(sizes)
	for _, size := range slices.Compact(sizes) {
		inRing := slices.ContainsFunc(f.traffic.chains, func(c chains) bool { return c.ring && c.stride < size })
		if !inRing && slices.ContainsFunc(strides, func(stride int) bool { return stride%size == 0 }) {
			return size
		}
	}
	return 0
}

// stridedGroups returns k if every group in use takes each kth rank of the whole
// job, or else 0. Data parallelism over all ranks would have no such groups.
func (f *finder) stridedGroups() (k int) {
	for i, g := range f.Groups.Groups {
		if use := f.traffic.groups[i]; !use.others && !use.allToAll || g.Size == 1 {
			continue
		} else if !g.Whole() || use.allToAll || use.hooks || len(use.purposes(g)) > 0 {
			return 0
		}
		if k = cmp.Or(k, strideOf(g.Members)); strideOf(g.Members) != k || g.Size*k != f.recorded {
			return 0
		}
	}
	return k
}

// holds reports whether the ranks, which are in order, are all stages of one pipeline.
func (c *chains) holds(ranks []int) bool {
	return ranks[len(ranks)-1]-ranks[0] < c.stride*len(c.runs[0]) &&
		!slices.ContainsFunc(ranks, func(rank int) bool { return (rank-ranks[0])%c.stride != 0 })
}

// strideOf returns the distance between evenly spaced ranks, or 0.
func strideOf(ranks []int) int {
	stride := ranks[1] - ranks[0]
	for i := range ranks[1:] {
		if ranks[i+1]-ranks[i] != stride {
			return 0
		}
	}
	return stride
}

// spacing returns k if the ranks present, and all that they are seen to
// communicate with, are multiples of k apart. It returns 0 if they are seen to
// communicate with none.
func (f *finder) spacing() int {
	var partners []int
	for _, c := range f.traffic.chains {
		partners = append(partners, slices.Concat(c.runs...)...)
	}
	chained := len(partners) > 0
	for i, g := range f.Groups.Groups {
		// The group of all ranks says nothing of the layout.
		if everyone := g.Size == f.recorded && chained; f.traffic.groups[i].others && g.Listed && g.Size > 1 && !everyone {
			partners = append(partners, g.Members...)
		}
	}
	if len(partners) == 0 || len(f.Ranks) < 2 {
		return 0
	}
	for _, r := range f.Ranks {
		partners = append(partners, r.ID)
	}
	k := 0
	for _, id := range partners {
		for d := max(id-partners[0], partners[0]-id); d != 0; {
			k, d = d, k%d
		}
	}
	if f.recorded > 0 && f.recorded%max(1, k) != 0 {
		return 0
	}
	return k
}
