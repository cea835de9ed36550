// Package analyse makes an analysis.Job of a capture: it runs the stages, and
// puts their results behind the description in package answers.
package analyse

import (
	"context"
	"errors"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/internal/answers"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/present"
	"github.com/rankbook/rankbook/analysis/internal/results"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/internal/stage/diagnosis"
	"github.com/rankbook/rankbook/analysis/internal/stage/layout"
	planning "github.com/rankbook/rankbook/analysis/internal/stage/plan"
	"github.com/rankbook/rankbook/analysis/internal/stage/steps"
	"github.com/rankbook/rankbook/analysis/ranktree"
)

// Run analyses what package load has read.
func Run(ctx context.Context, set *capture.Set, options analysis.Options) (*analysis.Job, error) {
	if len(set.Ranks) == 0 {
		return nil, errors.New("there are no ranks to analyse")
	}
	r, err := results.Run(ctx, set, forStages(options))
	if err != nil {
		return nil, err
	}
	all := &answers.Job{
		Sources: r.Sources, Warnings: r.Warnings, Assumptions: r.Assumptions,
		Steps: r.Steps, StepTime: r.Steps.Time, StepSplit: r.Steps.Split,
		Overhead: r.Steps.Overhead.PerStep, WithStack: r.Steps.Overhead.WithStack,
		Layout: r.Layout, Tree: r.Layout.Tree, Comm: r.Comm.Model,
		Bounds: r.Bounds, Utilization: r.Bounds.Utilization, Device: r.Bounds.Devices.Usual, Devices: r.Bounds.Devices.OfRank,
		Serving: r.Serving, Account: r.Account,
		Diagnosis: r.Diagnosis, Findings: r.Diagnosis.Findings, OneOffs: r.Diagnosis.OneOffs, Replay: r.Diagnosis.Replay,
		View: present.Of(r), OnRequest: &onRequest{set, r, planning.From(r, options.TokensPerStep)},
	}
	again := func(ctx context.Context, options analysis.Options) (*analysis.Job, error) {
		return Run(ctx, set, options)
	}
	return analysis.New(all, options, again), nil
}

// Capture returns what a job was analysed from.
func Capture(j *analysis.Job) *capture.Set { return behind(analysis.AnswersOf(j)).set }

// Results returns what the stages found out about a job.
func Results(j *analysis.Job) *results.Job { return behind(analysis.AnswersOf(j)).results }

func behind(j *answers.Job) *onRequest {
	o, _ := j.OnRequest.(*onRequest) // only Run makes one
	return o
}

func forStages(o analysis.Options) results.Options {
	var lender *bounds.Result
	if o.ShapesFrom != nil {
		lender = Results(o.ShapesFrom).Bounds
	}
	return results.Options{
		Steps: steps.Options{CommRules: o.CommRules, StepName: o.StepName, Steps: o.Steps, Unprofiled: o.StepTime},
		Layout: layout.Given{
			Sizes: ranktree.Sizes{TP: o.TP, CP: o.CP, DP: o.DP, PP: o.PP, EP: o.EP, ETP: o.ETP},
			Order: o.Order, Mesh: o.Mesh, Mapping: o.Mapping,
		},
		Device:    o.Device,
		Bounds:    bounds.Options{TokensPerStep: o.TokensPerStep, ModelFlops: o.ModelFlops, ShapesFrom: lender},
		Diagnosis: diagnosis.Options{OneOffEvery: o.OneOffEvery},
	}
}
