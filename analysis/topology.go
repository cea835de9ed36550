package analysis

import (
	"context"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commgroup"
	"github.com/rankbook/rankbook/analysis/internal/commrules"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/stage/layout"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

type topologyState struct {
	layout  *ranktree.Layout
	tree    *ranktree.Tree
	matched *match.Result // its ranks are j.ranks
	model   *profiletime.Model
}

// communicationRules returns a function that gives a rank whose communication
// kernels are marked as such, leaving its argument as it was.
func communicationRules(options Options) (func(*capture.Rank) *capture.Rank, error) {
	rules, err := commrules.Load(options.CommRules)
	if err != nil {
		return nil, err
	}
	return rules.Apply, nil
}

func analyseTopology(ctx context.Context, j *Job) error {
	t := &j.topology
	o, groups := j.options, commgroup.Resolve(j.ranks)
	excused := j.ranksToldOf()
	found, err := layout.Find(layout.Input{
		Ranks: j.ranks, Groups: groups, Others: excused,
		Given: layout.Given{
			Sizes: ranktree.Sizes{TP: o.TP, CP: o.CP, DP: o.DP, PP: o.PP, EP: o.EP},
			Order: o.Order, Mesh: o.Mesh, Mapping: o.Mapping,
		},
	})
	if err != nil {
		return err
	}
	t.layout = found.Layout
	j.warnings, j.assumptions = append(j.warnings, found.Warnings...), append(j.assumptions, found.Assumptions...)

	samples := make([]ranktree.Sample, len(j.ranks))
	for i, r := range j.ranks {
		samples[i] = ranktree.Sample{Rank: r.ID, Host: r.Host, Time: r.Split}
	}
	t.tree = ranktree.New(t.layout, samples)
	j.noteMissingRanks(excused)

	t.matched, err = match.Match(ctx, match.Input{Ranks: j.ranks, Groups: groups, Layout: t.layout, WorldKnown: found.WorldKnown})
	if err != nil {
		return err
	}
	j.warnings, j.assumptions = append(j.warnings, t.matched.Warnings...), append(j.assumptions, t.matched.Assumptions...)

	model, assumed, err := profiletime.New(ctx, profiletime.Input{Matched: t.matched, Tree: t.tree, Devices: j.devices().ofRank})
	t.model, j.assumptions = model, append(j.assumptions, assumed...)
	j.noteWorkedOutFacts()
	j.noteHostCollectives()
	return err
}

// ranksToldOf lists the absent ranks that have a warning already: those that
// could not be read, and those that lack the chosen steps.
func (j *Job) ranksToldOf() []int {
	var ids []int
	for _, u := range j.set.Unreadable {
		if u.ID != capture.None {
			ids = append(ids, u.ID)
		}
	}
	for _, r := range j.set.Ranks {
		if _, ok := j.rankIndex(r.ID); !ok {
			ids = append(ids, r.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (j *Job) noteMissingRanks(toldOf []int) {
	missing := slices.DeleteFunc(j.MissingRanks(), func(id int) bool {
		_, told := slices.BinarySearch(toldOf, id)
		return told
	})
	present, world := text.Integer(int64(len(j.ranks))), text.Plural(j.topology.layout.World, "rank")
	switch {
	case len(missing) == 0:
	case j.set.Partial:
		j.assumef("Only %s of the job's %s were read, as chosen. Waits for the others are not counted.", present, world)
	default:
		j.warnf("the capture holds %s of the job's %s (missing: %s), so waits are lower bounds or unknown and a straggler among the others goes unseen; add their traces for the whole picture",
			present, world, text.Ranks(missing))
	}
}

func (j *Job) noteHostCollectives() {
	var ids []int
	for _, r := range j.ranks {
		if idle.HasHostCollectives(r) {
			ids = append(ids, r.ID)
		}
	}
	if len(ids) > 0 {
		j.assumef("Collectives over Gloo run no kernel on %s, so their time counts as free and copy, not as communication.", text.Ranks(ids))
	}
}

// Layout returns the job's sizes, each rank's place, and how they were found.
func (j *Job) Layout() *ranktree.Layout { return j.topology.layout }

// Tree returns the ranks nested as ROOT > DP > PP > CP > TP, with their times on every node.
func (j *Job) Tree() *ranktree.Tree { return j.topology.tree }

// MissingRanks lists the ranks of the layout that are not in the capture.
func (j *Job) MissingRanks() []int { return j.topology.tree.Root.Missing() }

// RollUp returns the ranks' times gathered along one axis: "pp" (by stage),
// "dp" (by replica), "cp", "tp", "ep", "expert_dp" or "host".
func (j *Job) RollUp(axis ranktree.Axis) *table.Table { return j.topology.tree.RollUp(axis) }

// Communication returns what each dimension costs one rank in one step: its
// total, the part that is waiting, and the part hidden under computing.
func (j *Job) Communication() *table.Table { return j.topology.model.Table() }

// CommunicationBy returns the same as Communication for every "rank", "step" or tree "node".
func (j *Job) CommunicationBy(level profiletime.Level) *table.Table {
	return j.topology.model.CostsBy(level)
}

// Collectives returns the operations by group, kind and size, with their bandwidths.
func (j *Job) Collectives() *table.Table { return j.topology.model.CollectivesTable() }

// ProfileTime returns all that is known of the job's communication as typed
// values. Its Figures and FiguresBy list the figures that only one dimension
// has, such as a pipeline's bubbles.
func (j *Job) ProfileTime() *profiletime.Model { return j.topology.model }
