package layout

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
)

// listed is a mapping that no order of axes describes.
type listed struct {
	sizes  ranktree.Sizes
	coords []ranktree.Coord
}

func (listed) Name() string                    { return "as the sends show" }
func (l listed) Sizes() ranktree.Sizes         { return l.sizes }
func (l listed) Coord(rank int) ranktree.Coord { return l.coords[rank] }

// bySends returns the mapping that the pipelines' sends show, if the regular one
// contradicts them: the stages may run from the highest rank down, or a
// scheduler may have numbered the ranks in no order at all. It returns nil otherwise.
func (f *finder) bySends(regular ranktree.Mapping) ranktree.Mapping {
	paths := f.pipelines()
	layout, err := ranktree.NewLayout(regular, "")
	if paths == nil || err != nil {
		return nil
	}
	last := len(paths[0]) - 1
	follows := func(stage func(at int) int) bool {
		for _, path := range paths {
			for at, rank := range path {
				if !layout.Together(ranktree.PP, path[0], rank) || layout.Coord(rank).PP != stage(at) {
					return false
				}
			}
		}
		return layout.PP == last+1
	}
	m := listed{layout.Sizes, make([]ranktree.Coord, layout.World)}
	switch {
	case follows(func(at int) int { return at }):
		return nil
	case follows(func(at int) int { return last - at }):
		for rank := range m.coords {
			m.coords[rank] = layout.Coord(rank)
			m.coords[rank].PP = last - m.coords[rank].PP
		}
	case len(paths)*(last+1) == f.world() && max(layout.TP, layout.CP, layout.EP) == 1:
		m = listed{filled(ranktree.Sizes{DP: len(paths), PP: last + 1}), make([]ranktree.Coord, f.world())}
		for replica, path := range paths {
			for stage, rank := range path {
				m.coords[rank] = ranktree.Coord{DP: replica, PP: stage}
			}
		}
	default:
		return nil
	}
	return m
}

// pipelines returns each pipeline's ranks from its first stage to its last. It
// returns nil unless the hops form separate chains of one length that hold every
// rank present, each with one end that opens its steps by sending and one by receiving.
func (f *finder) pipelines() [][]int {
	neighbours := map[int][]int{}
	for _, h := range f.traffic.hops {
		neighbours[h.low], neighbours[h.high] = append(neighbours[h.low], h.high), append(neighbours[h.high], h.low)
		if len(neighbours[h.low]) > 2 || len(neighbours[h.high]) > 2 {
			return nil
		}
	}
	opens := map[int]trace.Collective{}
	for _, r := range f.Ranks {
		opens[r.ID] = firstTransfer(r)
	}
	var paths [][]int
	placed := 0
	for _, r := range f.Ranks {
		if len(neighbours[r.ID]) != 1 || opens[r.ID] != trace.Send {
			continue
		}
		path := []int{r.ID, neighbours[r.ID][0]}
		for n := len(path); len(neighbours[path[n-1]]) == 2; n++ {
			both := neighbours[path[n-1]]
			path = append(path, both[0]+both[1]-path[n-2])
		}
		if len(paths) > 0 && len(path) != len(paths[0]) || slices.ContainsFunc(path[1:], func(id int) bool { return opens[id] != trace.Recv }) {
			return nil
		}
		paths, placed = append(paths, path), placed+len(path)
	}
	if placed != len(f.Ranks) || slices.ContainsFunc(f.traffic.chains, func(c chains) bool { return c.ring }) {
		return nil
	}
	return paths
}

// firstTransfer returns the kind of the first point-to-point operation that a complete, marked step launched.
func firstTransfer(r *timeline.Rank) trace.Collective {
	for i, kind := range r.Events.Kind {
		if c := r.Comm(i); kind == trace.Communication && c != nil && c.Collective.PointToPoint() &&
			r.Events.Step[i] != capture.None && r.Windows[r.WindowOf(i)].Complete {
			return c.Collective
		}
	}
	return trace.UnknownCollective
}
