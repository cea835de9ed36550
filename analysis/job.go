// Package analysis holds Job: one capture of a multi-rank job, and the
// questions that it answers. Get a Job from load.Open.
//
// Most methods return a table, which shows itself in a notebook and can be
// filtered, sorted, grouped and saved. A Job never changes, and is safe to use
// from several goroutines.
package analysis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/project"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/progress"
)

// Job is an analysed capture.
type Job struct {
	set     *capture.Set // as read, for analysing again
	options Options

	ranks    []*timeline.Rank // those present, in order
	stepTime trace.StepTime

	topology  topologyState
	roofline  rooflineState
	diagnosis diagnosisState
	measured  func() *project.Measured // worked out on first use

	warnings    []string
	assumptions []string
}

// New analyses what package load has read. Other code calls load.Open.
func New(ctx context.Context, set *capture.Set, options Options) (*Job, error) {
	if len(set.Ranks) == 0 {
		return nil, errors.New("there are no ranks to analyse")
	}
	j := &Job{set: set, options: options, warnings: slices.Clone(set.Warnings)}
	j.measured = sync.OnceValue(j.measure)
	for _, r := range set.Ranks {
		j.warnings = append(j.warnings, r.Warnings...)
	}
	stages := []func(context.Context) error{j.analyseTime, j.analyseTopology, j.analyseRoofline, j.diagnose}
	for i, stage := range stages {
		progress.Report(ctx, "analysing", int64(i), int64(len(stages)))
		if err := stage(ctx); err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	progress.Report(ctx, "analysing", int64(len(stages)), int64(len(stages)))
	return j, nil
}

// Options returns the options that the job was analysed with.
func (j *Job) Options() Options { return j.options }

// Reanalyze analyses the same capture again without reading it again: with
// other options, or after registering an estimator or a classifier.
func (j *Job) Reanalyze(ctx context.Context, options Options) (*Job, error) {
	return New(ctx, j.set, options)
}

// Warnings lists what is wrong with the input, and the figures that this cost.
func (j *Job) Warnings() []string { return slices.Clone(j.warnings) }

// Assumptions lists what was assumed or left out where the capture is silent.
func (j *Job) Assumptions() []string { return slices.Clone(j.assumptions) }

func (j *Job) warnf(format string, args ...any) {
	j.warnings = append(j.warnings, fmt.Sprintf(format, args...))
}

func (j *Job) assumef(format string, args ...any) {
	j.assumptions = append(j.assumptions, fmt.Sprintf(format, args...))
}

// Ranks lists the ranks present in the capture, in order.
func (j *Job) Ranks() []int {
	ids := make([]int, len(j.ranks))
	for i, r := range j.ranks {
		ids[i] = r.ID
	}
	return ids
}

// rankIndex returns the place in j.ranks of the rank with that id.
func (j *Job) rankIndex(id int) (int, bool) {
	return slices.BinarySearchFunc(j.ranks, id, func(r *timeline.Rank, id int) int { return r.ID - id })
}

// Sources lists the paths that the job was read from.
func (j *Job) Sources() []string { return slices.Clone(j.set.Sources) }

// Synthetic reports whether any rank was generated and not measured.
func (j *Job) Synthetic() bool {
	return slices.ContainsFunc(j.ranks, func(r *timeline.Rank) bool { return r.Synthetic })
}
