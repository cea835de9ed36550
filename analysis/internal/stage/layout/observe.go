package layout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commgroup"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/internal/text"
)

// observation is the layout that the capture shows by itself.
type observation struct {
	sizes ranktree.Sizes
	// stated holds the sizes for which there is evidence, and 0 for the others.
	stated      ranktree.Sizes
	source      ranktree.Source
	order       string           // as recorded, if it was
	mesh        ranktree.Mapping // when the groups are those of a device mesh
	assumptions []string
}

func (f *finder) observe() observation {
	described, named := f.fromGroups()
	if d := f.declared(); d != nil {
		o := observation{source: ranktree.FromMetadata, order: d.Order, stated: ranktree.Sizes{TP: d.TP, CP: d.CP, DP: d.DP, PP: d.PP, EP: d.EP}}
		for i, size := range fields(&o.stated) {
			*size = cmp.Or(*size, *fields(&described)[i])
		}
		o.stated.ETP = described.ETP
		if f.settle(&o, o.stated) {
			return o
		}
		s := filled(o.stated)
		f.warnf("the job's metadata gives tp %d x cp %d x dp %d x pp %d = %d, which does not fit its %s, and is ignored; give the layout with --tp, --cp, --dp and --pp",
			s.TP, s.CP, s.DP, s.PP, s.World(), text.Plural(f.world(), "rank"))
	}

	o := observation{source: ranktree.FromGroups, stated: described}
	if named && f.settle(&o, described) && !f.sendsBeyond(described) {
		o.mesh = f.meshOf(o.sizes)
		return o
	}
	stated := len(f.aligned)
	if guess := f.infer(&o); max(guess.TP, guess.CP, guess.PP, guess.EP) > 1 && f.settle(&o, guess) {
		return o
	}
	f.aligned, f.expertGroups = f.aligned[:stated], nil
	o = observation{source: ranktree.Assumed, stated: described, sizes: filled(ranktree.Sizes{DP: f.world()})}
	if o.sizes.DP > 1 {
		o.assumptions = []string{fmt.Sprintf("The capture does not show the layout, so all %s are assumed to be data parallel. If they are not, give it with --tp, --cp, --pp and --ep.",
			text.Plural(o.sizes.DP, "rank"))}
		if most := slices.MaxFunc(append(slices.Clip(f.traffic.groups), f.traffic.ungrouped), func(a, b usage) int { return a.inForward - b.inForward }); most.inForward >= manyReductions && !most.hooks {
			o.assumptions = append(o.assumptions, fmt.Sprintf("A forward pass runs %d reductions, which is the mark of tensor parallelism. If the ranks share one model that way, pass --tp %d, and the time shown under dp moves to tp.",
				most.inForward, o.sizes.DP))
		}
	}
	return o
}

// manyReductions is the number in one forward pass from which a job does not look data parallel.
const manyReductions = 4

// sendsBeyond reports whether there are chains of sends for which the sizes have no axis.
func (f *finder) sendsBeyond(s ranktree.Sizes) bool {
	return slices.ContainsFunc(f.traffic.chains, func(c chains) bool { return c.ring && s.CP == 0 || !c.ring && s.PP == 0 }) &&
		filled(s).World() < f.world()
}

// settle gives the ranks that the known sizes leave over to dp, and reports whether they fit.
func (f *finder) settle(o *observation, known ranktree.Sizes) bool {
	s := filled(known)
	s.EP, s.ETP = 1, 0
	if _, err := ranktree.Megatron(s, ""); err != nil {
		return false
	}
	if known.DP == 0 {
		replica := s.World()
		s.DP = (f.world() + replica - 1) / replica
	}
	for _, etp := range []int{0, known.ETP} {
		if m, err := ranktree.Megatron(ranktree.Sizes{TP: s.TP, CP: s.CP, DP: s.DP, PP: s.PP, EP: known.EP, ETP: etp}, ""); err == nil {
			s = m.Sizes()
		}
	}
	o.sizes, o.stated.EP = s, min(o.stated.EP, s.EP)
	return f.checkWorld(s) == nil
}

// declared returns the layout that the training script recorded, if it did.
func (f *finder) declared() *capture.Declared {
	var first *capture.Declared
	var agree, differ []int
	for _, r := range f.Ranks {
		d := r.Declared
		switch {
		case d == nil || max(d.TP, d.CP, d.DP, d.PP, d.EP) < 1:
		case first == nil || *d == *first:
			first, agree = d, append(agree, r.ID)
		default:
			differ = append(differ, r.ID)
		}
	}
	if len(differ) > 0 {
		f.warnf("the metadata of %s gives another layout than that of %s, which is used; check that the files are of one job", text.Ranks(differ), text.Ranks(agree))
	}
	return first
}

// fromGroups returns the sizes that the groups' descriptions state, and whether any names an axis.
func (f *finder) fromGroups() (s ranktree.Sizes, named bool) {
	dataAndContext := 0
	sizes := map[ranktree.Axis]*int{ranktree.TP: &s.TP, ranktree.CP: &s.CP, ranktree.PP: &s.PP, ranktree.EP: &s.EP, ranktree.ETP: &s.ETP, ranktree.DP: &s.DP, ranktree.DPCP: &dataAndContext}
	for i, g := range f.Groups.Groups {
		for _, p := range f.traffic.groups[i].purposes(g) {
			named = true
			switch {
			case !g.Listed || len(g.Members) < 2 || p.Loose:
			case !p.Expert:
				f.aligned = append(f.aligned, alignment{p.Axis, g.Members})
			case !p.Part:
				f.expertGroups = append(f.expertGroups, alignment{p.Axis, g.Members})
			}
			if !p.Part {
				*sizes[p.Axis] = max(*sizes[p.Axis], g.Size)
			}
		}
	}
	if s.EP > 1 && s.TP > 1 && f.Ranks[0].Format.Has(capture.Stated) {
		// A table calls the experts' replicas dp too, and folded experts have them across tp ranks.
		f.aligned = slices.DeleteFunc(f.aligned, func(a alignment) bool { return a.axis == ranktree.DPCP })
	}
	switch {
	case dataAndContext == 0:
	case s.DP == 0:
		s.DP = dataAndContext / max(1, s.CP)
	case s.CP == 0 && dataAndContext%s.DP == 0:
		s.CP = dataAndContext / s.DP
	}
	// Some jobs give the plain name to the group of their gradients, which spans cp too.
	if s.CP > 1 && s.DP > 0 && s.DP%s.CP == 0 && f.spansContext() {
		s.DP /= s.CP
		for i := range f.aligned {
			if f.aligned[i].axis == ranktree.DP {
				f.aligned[i].axis = ranktree.DPCP
			}
		}
	}
	// An event table with no groups can show only a dimension that all its ranks share.
	if only := f.traffic.ungrouped.stated; len(f.Groups.Groups) == 0 && len(only) == 1 && f.Ranks[0].Format.Has(capture.Stated) {
		if size := sizes[commgroup.AxisOf(only[0])]; size != &dataAndContext {
			*size, named = f.world(), true
		}
	}
	return s, named
}

// spansContext reports whether a group named as data parallel holds two ranks of one context-parallel group.
func (f *finder) spansContext() bool {
	on := func(axis ranktree.Axis) []int {
		if i := slices.IndexFunc(f.aligned, func(a alignment) bool { return a.axis == axis && slices.Contains(a.ranks, f.Ranks[0].ID) }); i >= 0 {
			return f.aligned[i].ranks
		}
		return nil
	}
	data := on(ranktree.DP)
	return slices.ContainsFunc(on(ranktree.CP), func(rank int) bool { return rank != f.Ranks[0].ID && slices.Contains(data, rank) })
}

// meshOf returns the device mesh that the groups were made from, or nil.
func (f *finder) meshOf(s ranktree.Sizes) ranktree.Mapping {
	mesh, replicas, sharded := false, 1, false
	for _, g := range f.Groups.Groups {
		if p := g.Purpose; p.Mesh && p.Axis != "" {
			mesh, sharded = true, sharded || p.Axis == ranktree.DPCP && p.Part && !p.Replicate
			if p.Replicate {
				replicas = max(replicas, g.Size)
			}
		}
	}
	if !mesh || s.EP > 1 || s.ETP > 0 || s.World() == 1 || s.DP%replicas != 0 {
		return nil
	}
	data := "dp"
	if sharded {
		data = "dp_shard"
	}
	dims := []ranktree.MeshDim{
		{Name: "pp", Size: s.PP}, {Name: "dp_replicate", Size: replicas}, {Name: data, Size: s.DP / replicas},
		{Name: "cp", Size: s.CP}, {Name: "tp", Size: s.TP},
	}
	m, err := ranktree.Mesh(slices.DeleteFunc(dims, func(d ranktree.MeshDim) bool { return d.Size == 1 })...)
	if err != nil {
		return nil
	}
	return m
}
