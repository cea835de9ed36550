package analyse

import (
	"context"
	"iter"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/answers"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/results"
	"github.com/rankbook/rankbook/analysis/internal/stage/compare"
	"github.com/rankbook/rankbook/analysis/internal/stage/fusion"
	"github.com/rankbook/rankbook/analysis/internal/stage/memory"
	"github.com/rankbook/rankbook/analysis/internal/stage/modules"
	planning "github.com/rankbook/rankbook/analysis/internal/stage/plan"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/measured"
)

// onRequest is a job's answers.OnRequest.
type onRequest struct {
	set     *capture.Set
	results *results.Job
	planner *planning.Source
}

func (o *onRequest) Events(rank int) iter.Seq[trace.Event] {
	return func(yield func(trace.Event) bool) {
		n, ok := o.results.Steps.Index(rank)
		if !ok {
			return
		}
		r := o.results.Steps.Ranks[n]
		for i := range r.Events.Len() {
			if !yield(r.Event(i)) {
				return
			}
		}
	}
}

func (o *onRequest) Verdicts(ranks []int) iter.Seq2[trace.Event, *roofline.Verdict] {
	return func(yield func(trace.Event, *roofline.Verdict) bool) {
		for _, r := range o.results.Bounds.Of(ranks) {
			for i := range r.Timeline.Events.Len() {
				if !yield(r.Timeline.Event(i), r.Of(i)) {
					return
				}
			}
		}
	}
}

func (o *onRequest) Host(rank int) string {
	if n, ok := o.results.Steps.Index(rank); ok {
		return o.results.Steps.Ranks[n].Host
	}
	return ""
}

func (o *onRequest) StepList() []measured.Step {
	var steps []measured.Step
	for _, r := range o.results.Steps.Ranks {
		for _, w := range r.Windows {
			steps = append(steps, measured.Step{Rank: r.ID, Number: w.Number, Complete: w.Complete, Usual: w.Usual, Split: w.Split})
		}
	}
	return steps
}

func (o *onRequest) CopyComm() *profiletime.Model { return o.results.Comm.Copy() }

func (o *onRequest) Modules(ranks []int) *table.Table { return modules.Table(o.results.Bounds, ranks) }

func (o *onRequest) Sequences(ranks []int) *table.Table { return fusion.Table(o.results.Bounds, ranks) }

func (o *onRequest) Memory() *table.Table { return memory.Table(o.results.Memory) }

func (o *onRequest) MemoryOverTime(ranks []int) *table.Table {
	return memory.OverTime(o.results.Memory, ranks)
}

func (o *onRequest) MemoryAtPeak(ranks []int) *table.Table {
	return memory.AtPeak(o.results.Memory, ranks)
}

func (o *onRequest) MemorySeries(ranks []int) ([]measured.Memory, string) {
	return memory.Series(o.results.Memory, ranks)
}

func (o *onRequest) Compare(after *answers.Job) (*diagnose.Comparison, error) {
	return compare.Run(o.results, behind(after).results)
}

func (o *onRequest) Plan(ctx context.Context, request plan.Request) (*plan.Result, error) {
	return planning.Search(ctx, o.planner, request)
}

func (o *onRequest) Project(target plan.Target, calibration []*answers.Job) (*plan.Projection, error) {
	return planning.Project(o.planner, target, resultsOf(calibration))
}

func (o *onRequest) Capacity(ctx context.Context, in plan.Inputs, calibration []*answers.Job) (*plan.Capacity, error) {
	return planning.Capacity(ctx, o.planner, in, resultsOf(calibration))
}

func resultsOf(jobs []*answers.Job) []*results.Job {
	all := make([]*results.Job, len(jobs))
	for i, j := range jobs {
		all[i] = behind(j).results
	}
	return all
}
