package layout

import (
	"cmp"
	"slices"

	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/internal/text"
)

// Experts have a grid of their own over the ranks of each stage: etp x ep x
// expert dp. It is settled after the dense grid, which does not depend on it.

// withExperts is a mapping with another grid of experts.
type withExperts struct {
	ranktree.Mapping
	sizes        ranktree.Sizes
	ep, expertDP []int // by rank
}

func (m withExperts) Sizes() ranktree.Sizes { return m.sizes }

func (m withExperts) Coord(rank int) ranktree.Coord {
	c := m.Mapping.Coord(rank)
	c.EP, c.ExpertDP = m.ep[rank], m.expertDP[rank]
	return c
}

// expertsFit reports whether the mapping keeps together the ranks of the experts' listed groups.
func (f *finder) expertsFit(m ranktree.Mapping) bool {
	if len(f.expertGroups) == 0 {
		return true
	}
	layout, err := ranktree.NewLayout(m, "")
	return err == nil && misfit(layout, f.expertGroups) == nil
}

// placeExperts returns the mapping with the grid of experts that the listed groups
// show, for an expert tensor size of etp or, if that is 0, for the first that agrees.
// It returns the mapping as it is if none does.
func (f *finder) placeExperts(m ranktree.Mapping, etp int) ranktree.Mapping {
	dense, err := ranktree.NewLayout(m, "")
	if err != nil || dense.EP == 1 || f.expertsFit(m) {
		return m
	}
	for _, place := range []func(*ranktree.Layout, withExperts) bool{expertsFirst, expertsLast, f.expertsAsListed} {
		for size := 1; size <= max(etp, dense.TP); size++ {
			if etp != 0 && size != etp {
				continue
			}
			if other, ok := regrid(m, dense, dense.EP, size, place); ok && f.expertsFit(other) {
				return other
			}
		}
	}
	return m
}

// regrid lays a grid of experts over a mapping, whose layout is dense. It returns false if the sizes do not divide a stage.
func regrid(m ranktree.Mapping, dense *ranktree.Layout, ep, etp int, place func(*ranktree.Layout, withExperts) bool) (ranktree.Mapping, bool) {
	other := withExperts{m, dense.Sizes, make([]int, dense.World), make([]int, dense.World)}
	other.sizes.EP, other.sizes.ETP = ep, etp
	return other, dense.World/dense.PP%(ep*etp) == 0 && place(dense, other)
}

// eachSet calls visit for each rank with the number, within its stage, of the set
// of etp ranks that share its experts. Unless experts are folded, that is its tp group.
func eachSet(l *ranktree.Layout, etp int, visit func(rank, set int)) bool {
	placed := map[ranktree.Coord]int{}
	for rank := range l.World {
		among, size := ranktree.Coord{PP: l.Coord(rank).PP}, etp
		if etp == l.TP {
			among.TP, size = l.Coord(rank).TP, 1
		}
		visit(rank, placed[among]/size)
		placed[among]++
	}
	return true
}

// expertsFirst numbers a stage's ranks along etp, then ep, then expert dp, as Megatron-LM and torchtitan do.
func expertsFirst(l *ranktree.Layout, m withExperts) bool {
	return eachSet(l, m.sizes.ETP, func(rank, set int) { m.ep[rank], m.expertDP[rank] = set%m.sizes.EP, set/m.sizes.EP })
}

func expertsLast(l *ranktree.Layout, m withExperts) bool {
	replicas := m.sizes.Of(ranktree.ExpertDP)
	return eachSet(l, m.sizes.ETP, func(rank, set int) { m.ep[rank], m.expertDP[rank] = set/replicas, set%replicas })
}

// expertsAsListed takes each rank's place from its ep group, and so needs them all.
func (f *finder) expertsAsListed(l *ranktree.Layout, m withExperts) bool {
	groupOf := map[int][]int{}
	for _, a := range f.expertGroups {
		for _, rank := range a.ranks {
			if a.axis == ranktree.EP && len(a.ranks) == m.sizes.EP {
				groupOf[rank] = a.ranks
			}
		}
	}
	groups := make([]int, l.PP)
	for rank := range l.World {
		group := groupOf[rank]
		if group == nil {
			return false
		}
		if m.ep[rank], m.expertDP[rank] = slices.Index(group, rank), m.expertDP[group[0]]; group[0] == rank {
			m.expertDP[rank] = groups[l.Coord(rank).PP] / m.sizes.ETP
			groups[l.Coord(rank).PP]++
		}
	}
	return true
}

// checkExperts warns if the experts' listed groups are not the layout's.
func (f *finder) checkExperts() {
	if a := misfit(f.Layout, f.expertGroups); a != nil && len(f.Warnings) == 0 {
		f.warnf("the layout %s puts rank %d in one %s group with %s, but the trace has %s in one, so ranks may be misplaced among the experts; check --ep and --etp, or leave them out",
			f.Layout.Sizes, a.ranks[0], a.axis, text.Ranks(f.Layout.Group(a.axis, a.ranks[0])), text.Ranks(a.ranks))
	}
}

// expertsOf returns the dense sizes with those of the experts: as given, or else as the capture shows them if they fit.
func expertsOf(s, given ranktree.Sizes, seen observation) ranktree.Sizes {
	for _, experts := range [][2]int{
		{cmp.Or(given.EP, seen.sizes.EP), cmp.Or(given.ETP, seen.stated.ETP)}, {cmp.Or(given.EP, seen.sizes.EP), given.ETP}, {cmp.Or(given.EP, 1), given.ETP},
	} {
		if s.EP, s.ETP = experts[0], experts[1]; s.EP == 1 && given.ETP == 0 && seen.sizes.ETP == 0 {
			s.ETP = 0 // a dense job's groups only repeat the tp that the user overruled
		}
		if _, err := ranktree.Megatron(s, ""); err == nil {
			break
		}
	}
	return s
}

// meshWithExperts gives a device mesh that has no ep dimension the experts' sizes in s.
func meshWithExperts(mesh ranktree.Mapping, s ranktree.Sizes) (ranktree.Mapping, error) {
	checked, err := ranktree.Megatron(s, "")
	if err != nil || checked.Sizes() == mesh.Sizes() {
		return mesh, err
	}
	dense, err := ranktree.NewLayout(mesh, "")
	if err != nil {
		return nil, err
	}
	m, _ := regrid(mesh, dense, s.EP, checked.Sizes().Of(ranktree.ETP), expertsFirst)
	return m, nil
}
