package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/project"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/search"
	"github.com/rankbook/rankbook/analysis/plan"
)

// Search answers a request for the model that a job trains.
func Search(ctx context.Context, s *Source, r plan.Request) (*plan.Result, error) {
	measured, given := s.measured(), r.Inputs.Target
	target := plan.Target{
		Model: cmp.Or(r.Model, given.Model), Precision: cmp.Or(r.Precision, given.Precision), Sequence: given.Sequence,
		MeasuredMicrobatches: given.MeasuredMicrobatches, DevicesPerNode: given.DevicesPerNode,
	}
	if measured.TokensPerStep(target.MeasuredMicrobatches) == 0 { // without shapes, the length asked for is taken to be the one traced
		target.Sequence = cmp.Or(target.Sequence, r.Sequence)
	}
	described, err := project.Describe(ctx, measured, target, cmp.Or(r.Inputs.TokensPerStep, s.tokensPerStep))
	if err != nil {
		return nil, err
	}
	if described.Estimator == nil {
		return nil, errors.New("no layouts can be searched: " + described.Unknown)
	}
	traced := described.Run.Layout
	r.Model, r.Precision = described.Estimator.Model, described.Estimator.Precision
	r.Sequence, r.GlobalBatch = cmp.Or(r.Sequence, traced.Sequence), cmp.Or(r.GlobalBatch, traced.GlobalBatch)
	trace := &search.Trace{
		Run: described.Run, Estimator: described.Estimator, Unpriced: s.unpriced(),
		Cautions: measured.Cautions, Assumptions: slices.Concat(described.Assumptions, measured.Assumptions),
	}
	if other := measured.OtherBatch(cmp.Or(r.Inputs.TokensPerStep, s.tokensPerStep), target.MeasuredMicrobatches); other != "" {
		trace.Cautions = append([]string{other + " The shapes are used; to plan for another batch, give --global-batch."}, trace.Cautions...)
	}

	// Measured kernels say nothing of another sequence length, and cannot be weighed against other runs.
	if len(r.Runs) > 0 || r.Sequence != traced.Sequence || slices.ContainsFunc(r.Layouts, func(l plan.Layout) bool { return cmp.Or(l.Sequence, r.Sequence) != traced.Sequence }) {
		trace.Assumptions = append(trace.Assumptions, fmt.Sprintf("The trace, with sequences of %d tokens, counts as one measured run.", traced.Sequence))
	} else {
		var projectors sync.Map // a search has one goroutine for each device
		trace.Step = func(profile *device.Profile, l plan.Layout) (*plan.Projection, error) {
			p, ok := projectors.Load(profile)
			if !ok {
				p = project.New(measured, project.Options{Device: profile, Description: described})
				projectors.Store(profile, p)
			}
			t := target
			t.Layout = l
			return p.(*project.Projector).Run(t)
		}
		r.Only = search.Projectable(r.Only, traced)
	}
	result, err := search.Run(ctx, r, trace)
	if err != nil {
		return nil, err
	}
	result.Synthetic = measured.Synthetic
	return result, nil
}
