// Package comm measures what each kind of parallelism costs:
// the engine behind package profiletime.
package comm

import (
	"context"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/match"
	"github.com/rankbook/rankbook/analysis/internal/stage"
	"github.com/rankbook/rankbook/analysis/internal/stage/layout"
	"github.com/rankbook/rankbook/analysis/internal/stage/steps"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/internal/parallel"
)

// Result is a job's communication.
type Result struct {
	stage.Notes
	Matched *match.Result
	Model   *profiletime.Model

	measured profiletime.Input
}

type input struct {
	Matched *match.Result
	Tree    *ranktree.Tree
	Devices []*device.Profile // of each rank of Matched
}

// Run measures the communication. devices runs parallel to the ranks.
func Run(ctx context.Context, times *steps.Result, placed *layout.Placement, matched *match.Result, devices []*device.Profile) (*Result, error) {
	r := &Result{Matched: matched}
	in := input{matched, placed.Tree, devices}
	r.measured = profiletime.Input{
		Tree: placed.Tree, Ranks: make([]profiletime.Rank, len(times.Ranks)),
		Pipeline: findPipeline(matched, placed.Layout), Collectives: listCollectives(in),
	}
	matmuls := newMatmulTimes(matched)
	sources := make([]matmulSources, len(times.Ranks))
	r.measured.Usual = make([][]profiletime.Profile, len(times.Ranks))
	err := parallel.Each(ctx, len(times.Ranks), func(n int) error {
		m := newMeter(in, n, matmuls)
		r.measured.Ranks[n], r.measured.Usual[n] = m.measure()
		sources[n] = m.sources
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, rank := range times.Ranks {
		if rank.SummaryOnly() && rank.Events.Len() == 0 && rank.Split.Communication+rank.Split.Overlapped > 0 {
			r.measured.Unlisted = append(r.measured.Unlisted, rank.ID)
		}
	}
	model, assumed, err := profiletime.New(ctx, r.measured)
	if err != nil {
		return nil, err
	}
	// Keeping the model's own slices, and not a second set, halves what stays in memory.
	r.Model, r.measured.Ranks, r.measured.Collectives = model, model.Ranks, model.Collectives
	r.Assumptions = append(append(r.Assumptions, describeSources(sources)...), assumed...)
	r.noteWorkedOutFacts()
	r.noteHostCollectives()
	return r, nil
}

// Copy returns a model that shares nothing that a caller can reach with the job's.
func (r *Result) Copy() *profiletime.Model {
	model, _, _ := profiletime.New(context.Background(), r.measured) // it did not fail on this input before
	return model
}
