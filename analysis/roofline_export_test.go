package analysis

import (
	"context"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/results"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
)

// WithoutOperators analyses a one-rank job again as if the chosen events had no operator.
func (j *Job) WithoutOperators(ctx context.Context, chosen func(event int) bool) (*Job, error) {
	rank := *j.set.Ranks[0]
	rank.Events.Call = slices.Clone(rank.Events.Call)
	for i := range rank.Events.Call {
		if chosen(i) {
			rank.Events.Call[i] = capture.None
		}
	}
	return New(ctx, &capture.Set{Ranks: []*capture.Rank{&rank}}, j.options)
}

// RooflineAgain repeats only the roofline's part of the analysis.
func (j *Job) RooflineAgain(ctx context.Context) error {
	_, err := bounds.Run(ctx, j.results.Steps, j.results.Layout, j.results.Bounds.Devices, bounds.Options{})
	return err
}

// Results returns what the stages found, for tests that disturb a real capture.
func (j *Job) Results() *results.Job { return j.results }
