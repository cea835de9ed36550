package analysis

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/table"
)

type (
	diagnosisState        struct{}
	diagnosisDocument     struct{}
	diagnosisRankDocument struct{}
)

var errNoReplay = errors.New("the job has not been replayed")

func (j *Job) diagnose(context.Context) error { return nil }

func (j *Job) describeDiagnosis(*document) {}

// Diagnosis returns the findings, largest saving first. Savings overlap: never add them up.
func (j *Job) Diagnosis() []diagnose.Finding { return nil }

// Findings returns Diagnosis as a table.
func (j *Job) Findings() *table.Table { return table.New("Findings") }

// Replay says how closely the replay reproduces the measured step, and gives the straggler slowdown.
func (j *Job) Replay() diagnose.Replay { return diagnose.Replay{} }

// ClockOffsets returns how far each rank's clock is ahead of the common one.
func (j *Job) ClockOffsets() *table.Table { return table.New("Clock offsets") }

// Idle returns why each rank's device ran nothing, with launch delay and queue depth.
func (j *Job) Idle() *table.Table { return table.New("Idle time") }

// TypicalStep returns the number of the complete step whose length is nearest the job's step time.
func (j *Job) TypicalStep() int { return 0 }

// CriticalPath returns the chain of events, across ranks, that decided when a step ended.
func (j *Job) CriticalPath(step int) (*diagnose.Path, error) { return nil, errNoReplay }

// Timeline returns one step of the given ranks on one clock, with the critical
// path marked. Given no ranks, it picks the few that matter most to the step.
func (j *Job) Timeline(step int, ranks ...int) (*diagnose.Timeline, error) { return nil, errNoReplay }

// WhatIf returns the job's step time after a change, by replay. With no change
// it is StepTime().Median. The profiler's overhead is not taken out.
func (j *Job) WhatIf(change diagnose.Change) table.Maybe[time.Duration] {
	return table.Unknown[time.Duration](errNoReplay.Error())
}

// ExportOptions chooses what Export writes.
type ExportOptions struct {
	Ranks, Steps []int
}

// Export writes ranks and steps as one clock-aligned trace for Perfetto.
func (j *Job) Export(ctx context.Context, w io.Writer, options ExportOptions) error {
	return errNoReplay
}

// Compare accounts for the change in step time between two runs.
func Compare(before, after *Job) (*diagnose.Comparison, error) { return nil, errNoReplay }
