// Package layout works out a job's layout. What the user gave comes first,
// then the job's own metadata, its process groups, and who sends to whom. Each
// fills in only the sizes that those before it left open, and data parallelism
// takes the ranks that remain.
//
// The order is the first that agrees with the groups' members: tp-cp-ep-dp-pp, then
// tp-cp-ep-pp-dp, then any other, which is listed among the assumptions. Where the sends show
// that the stages run from the highest rank down, or that ranks are numbered in no order, each
// rank gets its place in its chain of sends. That needs step marks, peers, and every stage of
// each pipeline. etp and the experts' places come from their listed groups; without those, etp
// is tp, or 1 if only that fits.
//
// Sizes are inferred as follows, and all but the first two are listed among the assumptions:
//
//   - pp is the length of the chains of ranks that send to their neighbours. A kernel named
//     SendRecv is no evidence, since all-to-all runs under that name too.
//   - cp is the length of the loops in which every rank sends and receives at once.
//   - Where the operators around a group's collectives show tp, cp or ep, that size is the
//     group's. With no group, tp is the smallest listed group of neighbouring ranks, or all
//     ranks if nothing else communicates; ep is all ranks.
//   - tp is the size of a group of some of the ranks that reduces 64 KiB or more at least twice
//     before the backward pass, or of any group that runs mc2 kernels.
//   - With no phases recorded, tp is the size of groups of consecutive ranks that other groups
//     cut across.
//   - tp is k if all ranks present, and all that they communicate with, are k apart.
//   - ep is the size of a group that runs all-to-alls, other than the default group.
package layout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/commgroup"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/internal/text"
)

// Given is what the user said of the layout. Zero values were left open.
type Given struct {
	ranktree.Sizes
	Order, Mesh string
	Mapping     ranktree.Mapping
}

// Input is what a layout is found from.
type Input struct {
	Given  Given
	Ranks  []*timeline.Rank // in order of id, at least one
	Groups *commgroup.Set
	// Others lists ranks that are known to exist but are not in Ranks.
	Others []int
}

// Result is a layout, with what a reader must know of how it was found.
type Result struct {
	Layout *ranktree.Layout
	// WorldKnown is false when the job may have more ranks than the layout.
	WorldKnown            bool
	Warnings, Assumptions []string
}

type finder struct {
	Input
	Result
	recorded int // the world size that the capture states, or 0
	highest  int // the highest rank that it names
	traffic  *traffic
	// aligned lists sets of ranks that the capture puts along one axis.
	aligned []alignment
	// expertGroups is the same for the axes of the experts' grid.
	expertGroups []alignment
}

type alignment struct {
	axis  ranktree.Axis
	ranks []int
}

// mostRanks is the largest world that a layout can have.
const mostRanks = 1 << 20

// Find returns the layout, or an error if the sizes given cannot be the job's.
func Find(in Input) (*Result, error) {
	f := &finder{Input: in, traffic: survey(in.Ranks, in.Groups)}
	f.findWorld()
	if world := f.world(); world > mostRanks {
		return nil, fmt.Errorf("the capture speaks of %s, and rankbook handles %s; check the world size and the rank numbers in its files",
			text.Plural(world, "rank"), text.Integer(mostRanks))
	}
	seen := f.observe()
	mapping, source, err := f.choose(seen)
	if err != nil {
		return nil, err
	}
	if in.Given.Order == "" && in.Given.Mesh == "" && in.Given.Mapping == nil {
		// Sends may move ranks about, but they overrule only sizes that were guessed.
		guessed := source == ranktree.Inferred || source == ranktree.Assumed
		if m := f.bySends(mapping); m != nil && (guessed || m.Sizes() == mapping.Sizes()) {
			if guessed {
				source = ranktree.Inferred
			}
			// What was read from distances between ranks means nothing here.
			mapping, seen.stated.PP, f.aligned = m, m.Sizes().PP, nil
			f.Assumptions = append(f.Assumptions, "The ranks are not numbered along their pipelines, so stages are told from who sends to whom.")
		}
	}
	if in.Given.Mapping == nil {
		mapping = f.placeExperts(mapping, cmp.Or(in.Given.ETP, seen.stated.ETP))
	}
	if f.Layout, err = ranktree.NewLayout(mapping, source); err != nil {
		return nil, err
	}
	f.WorldKnown = f.recorded > 0 || source == ranktree.FromFlags
	if source == ranktree.FromFlags || in.Given.Order != "" {
		f.checkAgainst(seen)
	} else if !f.fits(mapping) {
		f.warnf("no order of the axes of %s agrees with the members of the trace's process groups, so ranks may be misplaced in the tree; give the layout with --tp, --cp, --dp, --pp and --order, or with --mesh", f.Layout.Sizes)
	}
	f.checkExperts()
	if source != ranktree.FromFlags {
		f.Assumptions = append(f.Assumptions, seen.assumptions...)
	}
	if !f.WorldKnown && f.Layout.World > 1 {
		f.Assumptions = append(f.Assumptions, fmt.Sprintf("The capture does not record the number of ranks, which is taken to be %s.", text.Integer(int64(f.Layout.World))))
	}
	return &f.Result, nil
}

func (f *finder) warnf(format string, args ...any) {
	f.Warnings = append(f.Warnings, fmt.Sprintf(format, args...))
}

// world returns the recorded number of ranks, or else the fewest that the capture allows.
func (f *finder) world() int { return max(f.recorded, f.highest+1) }

func (f *finder) findWorld() {
	f.highest = f.Ranks[len(f.Ranks)-1].ID
	for _, r := range f.Ranks {
		f.recorded = max(f.recorded, r.World)
	}
	if f.recorded > 0 && f.highest >= f.recorded {
		f.warnf("the capture records a world of %s but holds rank %d, so that size is ignored; check that the files are of one job", text.Plural(f.recorded, "rank"), f.highest)
		f.recorded = 0
	}
	if f.recorded > 0 {
		return
	}
	f.highest = max(f.highest, f.traffic.highestPeer, slices.Max(append([]int{0}, f.Others...)))
	for _, g := range f.Groups.Groups {
		f.highest = max(f.highest, g.Size-1, g.Members[len(g.Members)-1])
	}
}

// choose returns the mapping to use, and where it came from.
func (f *finder) choose(seen observation) (ranktree.Mapping, ranktree.Source, error) {
	given := f.Given
	mapping := given.Mapping
	if mapping == nil && given.Mesh != "" {
		var err error
		if mapping, err = ranktree.ParseMesh(given.Mesh); err != nil {
			return nil, "", err
		}
	}
	onlyExperts := given.Sizes == ranktree.Sizes{EP: given.EP, ETP: given.ETP}
	switch {
	case given.Mapping == nil && mapping != nil && onlyExperts && given.Order == "" && mapping.Sizes().EP == 1:
		if err := f.checkWorld(filled(mapping.Sizes())); err != nil {
			return nil, "", err
		}
		mapping, err := meshWithExperts(mapping, expertsOf(mapping.Sizes(), given.Sizes, seen))
		return mapping, ranktree.FromFlags, err
	case mapping != nil && (given.Sizes != ranktree.Sizes{} || given.Order != ""):
		return nil, "", errors.New("the layout is given twice; give either a mesh or mapping, or the sizes and order")
	case mapping != nil:
		return mapping, ranktree.FromFlags, f.checkWorld(filled(mapping.Sizes()))
	case given.Sizes != ranktree.Sizes{}:
		sizes, err := f.completeGiven(seen)
		if err != nil {
			return nil, "", err
		}
		mapping, err = f.arrange(sizes, given.Order, seen.order)
		return mapping, ranktree.FromFlags, err
	case given.Order == "" && seen.mesh != nil && f.fits(seen.mesh):
		return seen.mesh, seen.source, nil
	}
	mapping, err := f.arrange(seen.sizes, given.Order, seen.order)
	return mapping, seen.source, err
}

// arrange numbers the ranks in the order given, or else in the first that agrees with the capture.
func (f *finder) arrange(sizes ranktree.Sizes, given, recorded string) (ranktree.Mapping, error) {
	usual, err := ranktree.Megatron(sizes, given)
	if err != nil || given != "" {
		return usual, err
	}
	for _, order := range append([]string{recorded}, orders()...) {
		if m, err := ranktree.Megatron(sizes, order); err == nil && f.fits(m) {
			if !slices.Contains([]string{recorded, ranktree.DefaultOrder, otherOrder}, order) {
				f.Assumptions = append(f.Assumptions, fmt.Sprintf("The ranks are taken to be numbered in the order %s, fastest-varying first, since neither of Megatron's orders agrees with the trace.", m.Name()))
			}
			return m, nil
		}
	}
	return usual, nil
}

// otherOrder is Megatron's second order.
const otherOrder = "tp-cp-ep-pp-dp"

// orders lists every order of the axes, Megatron's two first.
func orders() []string {
	all := []string{ranktree.DefaultOrder, otherOrder}
	var extend func(prefix string, rest []string)
	extend = func(prefix string, rest []string) {
		if len(rest) == 0 {
			all = append(all, prefix[1:])
		}
		for i, axis := range rest {
			extend(prefix+"-"+axis, slices.Delete(slices.Clone(rest), i, i+1))
		}
	}
	extend("", []string{"tp", "cp", "ep-dp", "pp"})
	return all
}

// fits reports whether the mapping keeps together the ranks that the capture puts along one axis.
func (f *finder) fits(m ranktree.Mapping) bool {
	if len(f.aligned) == 0 {
		return true
	}
	layout, err := ranktree.NewLayout(m, "")
	return err == nil && misfit(layout, f.aligned) == nil
}

func misfit(l *ranktree.Layout, aligned []alignment) *alignment {
	for i, a := range aligned {
		if slices.ContainsFunc(a.ranks, func(rank int) bool { return rank < l.World && !l.Together(a.axis, a.ranks[0], rank) }) {
			return &aligned[i]
		}
	}
	return nil
}
