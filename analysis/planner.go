package analysis

import (
	"context"

	"github.com/rankbook/rankbook/analysis/internal/results"
	planning "github.com/rankbook/rankbook/analysis/internal/stage/plan"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/search"
	"github.com/rankbook/rankbook/analysis/plan"
)

// Plan says which layout to train a model in, on how many devices of which
// type, and whether it will fit. It needs no trace and no hardware; measured
// runs in the request sharpen it. Job.Plan starts from a trace.
func Plan(ctx context.Context, request plan.Request) (*plan.Result, error) {
	return search.Run(ctx, request, nil)
}

// planner is a job's ways into the planning stage, as values for the reason that engines gives.
type planner struct {
	source   *planning.Source
	project  func(*planning.Source, plan.Target, []*results.Job) (*plan.Projection, error)
	capacity func(context.Context, *planning.Source, plan.Inputs, []*results.Job) (*plan.Capacity, error)
	search   func(context.Context, *planning.Source, plan.Request) (*plan.Result, error)
}

func newPlanner(found *results.Job, tokensPerStep float64) planner {
	return planner{planning.From(found, tokensPerStep), planning.Project, planning.Capacity, planning.Search}
}

func resultsOf(jobs []*Job) []*results.Job {
	all := make([]*results.Job, len(jobs))
	for i, j := range jobs {
		all[i] = j.results
	}
	return all
}

// Plan is the function Plan for the model that the job trains. The request needs
// a model only if the trace's shapes do not show it, and takes the job's
// sequence length, global batch and device unless it gives others.
func (j *Job) Plan(ctx context.Context, request plan.Request) (*plan.Result, error) {
	return j.planner.search(ctx, j.planner.source, request)
}

// Project returns how fast the job would run on another device, in another
// layout, or after some other change. Calibration jobs are any that really ran
// on the target device: operators then take their efficiency from those, and
// not from the data sheet.
func (j *Job) Project(target plan.Target, calibration ...*Job) (*plan.Projection, error) {
	return j.planner.project(j.planner.source, target, resultsOf(calibration))
}

// Capacity returns how many devices, days and how much money a goal takes, and
// scenarios to compare. With no inputs it still gives each scenario's step
// time. Each calibration job applies to the device that it ran on.
func (j *Job) Capacity(ctx context.Context, in plan.Inputs, calibration ...*Job) (*plan.Capacity, error) {
	return j.planner.capacity(ctx, j.planner.source, in, resultsOf(calibration))
}
