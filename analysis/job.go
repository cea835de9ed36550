// Package analysis holds Job: one capture of a multi-rank job, and the
// questions that it answers. Get a Job from load.Open.
//
// Most methods return a table, which shows itself in a notebook and can be
// filtered, sorted, grouped and saved. A Job never changes: what it returns is
// a copy. It is safe to use from several goroutines.
package analysis

import (
	"context"
	"errors"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/results"
)

// Job is an analysed capture.
type Job struct {
	set     *capture.Set // as read, for analysing again
	options Options
	results *results.Job

	planner planner
	engines engines
}

// engines are a job's ways into the code that does the heavy work. A notebook
// cell that holds a Job links every one of its methods and all that they call,
// which is most of the cell's time. So the stages of the analysis are functions
// and not methods, and methods reach them only through these values, which New sets.
type engines struct {
	analyse func(context.Context, *capture.Set, Options) (*Job, error)
}

// New analyses what package load has read. Other code calls load.Open.
func New(ctx context.Context, set *capture.Set, options Options) (*Job, error) {
	if len(set.Ranks) == 0 {
		return nil, errors.New("there are no ranks to analyse")
	}
	found, err := results.Run(ctx, set, options.forStages())
	if err != nil {
		return nil, err
	}
	j := &Job{set: set, options: options.clone(), results: found, engines: engines{New}, planner: newPlanner(found, options.TokensPerStep)}
	return j, nil
}

// Options returns the options that the job was analysed with.
func (j *Job) Options() Options { return j.options.clone() }

// Reanalyze analyses the same capture again without reading it again: with
// other options, or after registering an estimator or a classifier.
func (j *Job) Reanalyze(ctx context.Context, options Options) (*Job, error) {
	return j.engines.analyse(ctx, j.set, options)
}

// Warnings lists what is wrong with the input, and the figures that this cost.
func (j *Job) Warnings() []string { return reworded(j.results.Warnings) }

// Assumptions lists what was assumed or left out where the capture is silent.
func (j *Job) Assumptions() []string { return reworded(j.results.Assumptions) }

// Ranks lists the ranks present in the capture, in order.
func (j *Job) Ranks() []int { return j.results.Steps.IDs() }

// Sources lists the paths that the job was read from.
func (j *Job) Sources() []string { return slices.Clone(j.set.Sources) }

// Synthetic reports whether any rank was generated and not measured.
func (j *Job) Synthetic() bool { return j.results.Steps.Synthetic() }
