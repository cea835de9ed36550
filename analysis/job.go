// Package analysis holds Job: one capture of a multi-rank job, and the
// questions that it answers. Get a Job from load.Open.
//
// Most methods return a table, which shows itself in a notebook and can be
// filtered, sorted, grouped and saved. A Job never changes: what it returns is
// a copy. It is safe to use from several goroutines.
package analysis

import (
	"context"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/answers"
)

// Job is an analysed capture.
type Job struct {
	answers *answers.Job
	options Options
	again   func(context.Context, Options) (*Job, error)
}

// New is for package analyse, which runs the stages. Other code calls load.Open.
func New(all *answers.Job, options Options, again func(context.Context, Options) (*Job, error)) *Job {
	return &Job{all, options.clone(), again}
}

// AnswersOf returns what New was given.
func AnswersOf(j *Job) *answers.Job { return j.answers }

// Options returns the options that the job was analysed with.
func (j *Job) Options() Options { return j.options.clone() }

// Reanalyze analyses the same capture again without reading it again: with
// other options, or after registering an estimator or a classifier.
func (j *Job) Reanalyze(ctx context.Context, options Options) (*Job, error) {
	return j.again(ctx, options)
}

// Warnings lists what is wrong with the input, and the figures that this cost.
func (j *Job) Warnings() []string { return reworded(j.answers.Warnings) }

// Assumptions lists what was assumed or left out where the capture is silent.
func (j *Job) Assumptions() []string { return reworded(j.answers.Assumptions) }

// Ranks lists the ranks present in the capture, in order.
func (j *Job) Ranks() []int { return j.answers.Steps.IDs() }

// Sources lists the paths that the job was read from.
func (j *Job) Sources() []string { return slices.Clone(j.answers.Sources) }

// Synthetic reports whether any rank was generated and not measured.
func (j *Job) Synthetic() bool { return j.answers.Steps.Synthetic() }
