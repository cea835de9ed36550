package layout

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commgroup"
	"github.com/rankbook/rankbook/analysis/internal/stage"
	"github.com/rankbook/rankbook/analysis/internal/stage/steps"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/internal/text"
)

// Placement is where a job's ranks sit.
type Placement struct {
	stage.Notes
	Layout *ranktree.Layout
	Tree   *ranktree.Tree
	Groups *commgroup.Set
	// WorldKnown is false when the job may have more ranks than the layout.
	WorldKnown bool

	samples []ranktree.Sample
}

// Run finds the layout, and builds the rank tree on it.
func Run(set *capture.Set, times *steps.Result, given Given) (*Placement, error) {
	groups, excused := commgroup.Resolve(times.Ranks), ranksToldOf(set, times)
	found, err := Find(Input{Given: given, Ranks: times.Ranks, Groups: groups, Others: excused})
	if err != nil {
		return nil, err
	}
	p := &Placement{
		Notes:  stage.Notes{Warnings: found.Warnings, Assumptions: found.Assumptions},
		Layout: found.Layout, Groups: groups, WorldKnown: found.WorldKnown,
	}
	for _, r := range times.Ranks {
		p.samples = append(p.samples, ranktree.Sample{Rank: r.ID, Host: r.Host, Time: r.Split})
	}
	p.Tree = ranktree.New(p.Layout, p.samples)
	p.noteMissingRanks(excused, set.Partial)
	return p, nil
}

// CopyLayout returns a layout that a caller may change.
func (p *Placement) CopyLayout() *ranktree.Layout { return new(*p.Layout) }

// CopyTree returns a tree that a caller may change.
func (p *Placement) CopyTree() *ranktree.Tree { return ranktree.New(p.CopyLayout(), p.samples) }

// ranksToldOf lists the absent ranks that have a warning already: those that
// could not be read, and those that lack the chosen steps.
func ranksToldOf(set *capture.Set, times *steps.Result) []int {
	var ids []int
	for _, u := range set.Unreadable {
		if u.ID != capture.None {
			ids = append(ids, u.ID)
		}
	}
	for _, r := range set.Ranks {
		if _, ok := times.Index(r.ID); !ok {
			ids = append(ids, r.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (p *Placement) noteMissingRanks(toldOf []int, chosen bool) {
	missing := slices.DeleteFunc(p.Tree.Root.Missing(), func(id int) bool {
		_, told := slices.BinarySearch(toldOf, id)
		return told
	})
	present, world := text.Integer(int64(len(p.samples))), text.Plural(p.Layout.World, "rank")
	switch {
	case len(missing) == 0:
	case chosen:
		p.Assumef("Only %s of the job's %s were read, as chosen. Waits for the others are not counted.", present, world)
	default:
		p.Warnf("the capture holds %s of the job's %s (missing: %s), so waits are lower bounds or unknown and a straggler among the others goes unseen; add their traces for the whole picture",
			present, world, text.Ranks(missing))
	}
}

// MostListedChildren is the number beyond which a node of the tree lists only the children that have a rank present.
const MostListedChildren = 1024
