package commgroup

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
)

// Grid finds a rank's group along any axis of a layout at once.
type Grid struct {
	*ranktree.Layout
	groups map[ranktree.Axis][][]int // for each rank, its group along the axis
}

// Everyone is the axis along which all ranks form one group.
const Everyone ranktree.Axis = "everyone"

// NewGrid returns the grid of a layout.
func NewGrid(layout *ranktree.Layout) *Grid {
	return &Grid{layout, map[ranktree.Axis][][]int{}}
}

// Along returns a rank's group along an axis. Do not change it.
func (g *Grid) Along(axis ranktree.Axis, rank int) []int {
	if g.groups[axis] == nil {
		groups := g.Groups(axis)
		if axis == Everyone {
			groups = [][]int{slices.Sorted(slices.Values(slices.Concat(groups...)))}
		}
		g.groups[axis] = make([][]int, g.World)
		for _, members := range groups {
			for _, member := range members {
				g.groups[axis][member] = members
			}
		}
	}
	return g.groups[axis][rank]
}

// Refine returns the set with the members that the capture does not list
// filled in from the layout, where that leaves no doubt. A name that several
// groups share becomes several groups. whole says that every rank of the job is in ranks.
func (s *Set) Refine(ranks []*timeline.Rank, grid *Grid, whole bool) *Set {
	axes := make([]ranktree.Axis, len(s.Groups))
	for i, g := range s.Groups {
		if !g.Listed && !g.Whole() {
			axes[i] = g.axisIn(grid, whole)
		}
	}
	type piece struct {
		group int32
		first int
	}
	out, index := &Set{Of: make([][]int32, len(ranks))}, map[piece]int32{}
	for n, r := range ranks {
		for _, at := range s.Of[n] {
			g, key := *s.Groups[at], piece{group: at}
			if axes[at] != "" {
				g.Members = grid.Along(axes[at], r.ID)
				g.Size, key.first = len(g.Members), g.Members[0]
			}
			if _, ok := index[key]; !ok {
				index[key], out.Groups = int32(len(out.Groups)), append(out.Groups, &g)
			}
			out.Of[n] = append(out.Of[n], index[key])
		}
	}
	return out
}

// alone is the axis along which each rank is a group by itself.
const alone ranktree.Axis = "alone"

// axisIn returns the axis whose groups the name stands for, or "".
func (g *Group) axisIn(grid *Grid, whole bool) ranktree.Axis {
	switch {
	case g.Size == grid.World:
		return Everyone
	case g.Size == 1:
		return alone
	case g.Size > 0 && grid.Of(g.Purpose.Axis) == g.Size:
		return g.Purpose.Axis
	case !whole || g.Size > len(g.Members):
		return ""
	}
	// The ranks that have the name are all that do. Ascend tells groups apart by
	// three digits, so those ranks may make up several groups. The largest that fit are taken.
	best, size := ranktree.Axis(""), 1
	for _, axis := range []ranktree.Axis{Everyone, ranktree.TP, ranktree.CP, ranktree.PP, ranktree.DP, ranktree.DPCP, ranktree.EP, ranktree.ExpertDP, ranktree.ETP, ranktree.Model} {
		if n := len(grid.Along(axis, g.Members[0])); n > size && (g.Size == 0 || n == g.Size) && g.madeOf(grid, axis) {
			best, size = axis, n
		}
	}
	return best
}

// madeOf reports whether the members are whole groups along the axis.
func (g *Group) madeOf(grid *Grid, axis ranktree.Axis) bool {
	counts := map[int]int{}
	for _, rank := range g.Members {
		counts[grid.Along(axis, rank)[0]]++
	}
	return len(counts)*len(grid.Along(axis, g.Members[0])) == len(g.Members)
}
