package analysis

import (
	"context"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commrules"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/table"
)

type topologyState struct {
	layout  *ranktree.Layout
	tree    *ranktree.Tree
	matched *match.Result // its ranks are j.ranks
	model   *profiletime.Model
}

// communicationRules returns a function that gives a rank whose communication
// kernels are marked as such, leaving its argument as it was.
func (j *Job) communicationRules() (func(*capture.Rank) *capture.Rank, error) {
	rules, err := commrules.Load(j.options.CommRules)
	if err != nil {
		return nil, err
	}
	return rules.Apply, nil
}

func (j *Job) analyseTopology(ctx context.Context) error {
	t := &j.topology
	mapping, err := ranktree.Megatron(ranktree.Sizes{DP: max(j.ranks[0].World, j.ranks[len(j.ranks)-1].ID+1)}, "")
	if err != nil {
		return err
	}
	if t.layout, err = ranktree.NewLayout(mapping, ranktree.Assumed); err != nil {
		return err
	}
	samples := make([]ranktree.Sample, len(j.ranks))
	for i, r := range j.ranks {
		samples[i] = ranktree.Sample{Rank: r.ID, Host: r.Host, Time: r.Split}
	}
	t.tree = ranktree.New(t.layout, samples)
	if t.matched, err = match.Match(ctx, j.ranks, t.layout); err != nil {
		return err
	}
	t.model, err = profiletime.New(ctx, profiletime.Input{Matched: t.matched, Tree: t.tree})
	return err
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
