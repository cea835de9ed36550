package analysis

import (
	"context"
	"errors"

	"github.com/rankbook/rankbook/analysis/internal/answers"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/search"
	"github.com/rankbook/rankbook/analysis/plan"
)

// Plan says which layout to train a model in, on how many devices of which
// type, and whether it will fit. It needs no trace and no hardware; measured
// runs in the request sharpen it. Job.Plan starts from a trace.
func Plan(ctx context.Context, request plan.Request) (*plan.Result, error) {
	return search.Run(ctx, request, nil)
}

func answersOf(calibration []*Job) ([]*answers.Job, error) {
	all := make([]*answers.Job, len(calibration))
	for i, j := range calibration {
		if j == nil {
			return nil, errors.New("a calibration job is nil; check the error of the call that opened it")
		}
		all[i] = j.answers
	}
	return all, nil
}

// Plan is the function Plan for the model that the job trains. The request needs
// a model only if the trace's shapes do not show it, and takes the job's
// sequence length, global batch and device unless it gives others.
func (j *Job) Plan(ctx context.Context, request plan.Request) (*plan.Result, error) {
	return j.answers.OnRequest.Plan(ctx, request)
}

// Project returns how fast the job would run on another device, in another
// layout, or after some other change. Calibration jobs are any that really ran
// on the target device: operators then take their efficiency from those, and
// not from the data sheet.
func (j *Job) Project(target plan.Target, calibration ...*Job) (*plan.Projection, error) {
	others, err := answersOf(calibration)
	if err != nil {
		return nil, err
	}
	return j.answers.OnRequest.Project(target, others)
}

// Capacity returns how many devices, days and how much money a goal takes, and
// scenarios to compare. With no inputs it still gives each scenario's step
// time. Each calibration job applies to the device that it ran on.
func (j *Job) Capacity(ctx context.Context, in plan.Inputs, calibration ...*Job) (*plan.Capacity, error) {
	others, err := answersOf(calibration)
	if err != nil {
		return nil, err
	}
	return j.answers.OnRequest.Capacity(ctx, in, others)
}
