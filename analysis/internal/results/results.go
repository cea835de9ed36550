// Package results runs the stages of an analysis in order, and holds what they
// return. What needs several of them at once, such as the summary, a comparison
// or a plan, takes a Job from here.
package results

import (
	"cmp"
	"context"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stage"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/internal/stage/comm"
	"github.com/rankbook/rankbook/analysis/internal/stage/diagnosis"
	"github.com/rankbook/rankbook/analysis/internal/stage/layout"
	"github.com/rankbook/rankbook/analysis/internal/stage/memory"
	"github.com/rankbook/rankbook/analysis/internal/stage/serving"
	"github.com/rankbook/rankbook/analysis/internal/stage/steps"
	"github.com/rankbook/rankbook/analysis/internal/stage/waits"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/progress"
)

// Options holds each stage's own.
type Options struct {
	Steps     steps.Options
	Layout    layout.Given
	Device    string // a profile's name, or the path of a file with one
	Bounds    bounds.Options
	Diagnosis diagnosis.Options
}

// Job is all that was found out about a job. Nothing in it changes once Run has returned it.
type Job struct {
	// Notes holds those of the input and of every stage, in order.
	stage.Notes
	Sources []string

	Steps     *steps.Result
	Layout    *layout.Placement
	Waits     *waits.Result
	Comm      *comm.Result
	Bounds    *bounds.Result
	Memory    *memory.Result
	Serving   *serving.Result
	Account   *account.Result
	Diagnosis *diagnosis.Result
}

// Run analyses a capture. A panic in any stage comes back as an error.
func Run(ctx context.Context, set *capture.Set, options Options) (_ *Job, err error) {
	defer parallel.Recover(&err)
	j := &Job{Sources: set.Sources}
	var (
		cut     *steps.Result
		devices *bounds.Devices
	)
	stages := []func() error{
		func() (err error) { cut, err = steps.Run(ctx, set, options.Steps); return err },
		func() (err error) { j.Layout, err = layout.Run(set, cut, options.Layout); return err },
		func() (err error) { devices, err = bounds.FindDevices(cut.Ranks, options.Device); return err },
		func() (err error) { j.Waits, err = waits.Run(ctx, cut.Ranks, j.Layout); return err },
		func() error {
			j.Steps = steps.Settle(cut, steps.Ties{Graph: j.Waits.Graph, Judges: j.Waits.Judges, OneHost: j.Waits.OneHost})
			j.Waits = waits.Over(j.Waits, j.Steps.Ranks)
			return nil
		},
		func() (err error) {
			j.Comm, err = comm.Run(ctx, j.Steps, j.Layout, j.Waits.Matched, devices.OfRank)
			return err
		},
		func() (err error) {
			j.Bounds, err = bounds.Run(ctx, j.Steps, j.Layout, devices, options.Bounds)
			return err
		},
		func() error { j.Memory = memory.Run(j.Steps, devices.OfRank); return nil },
		func() error { j.Serving = serving.Run(j.Bounds); return nil },
		func() (err error) {
			j.Account, err = account.Run(ctx, j.Steps, j.Layout, j.Waits, j.Bounds)
			return err
		},
		func() (err error) {
			j.Diagnosis, err = diagnosis.Run(ctx, j.ForDiagnosis(), options.Diagnosis)
			return err
		},
	}
	for i, run := range stages {
		progress.Report(ctx, "analysing", int64(i), int64(len(stages)))
		if err := cmp.Or(run(), ctx.Err()); err != nil {
			return nil, err
		}
	}
	progress.Report(ctx, "analysing", int64(len(stages)), int64(len(stages)))

	j.Warnings, j.Assumptions = slices.Clone(set.Warnings), slices.Clone(set.Assumptions)
	for _, r := range set.Ranks {
		j.Warnings = append(j.Warnings, r.Warnings...)
	}
	for _, notes := range []stage.Notes{
		cut.Notes, j.Steps.Notes, j.Layout.Notes, j.Waits.Notes, j.Comm.Notes, devices.Notes, j.Bounds.Notes, j.Serving.Notes, j.Account.Notes,
	} {
		j.Take(notes)
	}
	return j, nil
}

// ForDiagnosis returns the results that the diagnosis starts from.
func (j *Job) ForDiagnosis() diagnosis.Input {
	return diagnosis.Input{Steps: j.Steps, Placed: j.Layout, Waits: j.Waits, Comm: j.Comm, Bounds: j.Bounds, Account: j.Account, Memory: j.Memory}
}
