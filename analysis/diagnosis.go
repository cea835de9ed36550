package analysis

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/notice"
)

// Diagnosis returns the findings, largest saving first. Savings overlap: never add them up.
func (j *Job) Diagnosis() []diagnose.Finding {
	all := slices.Clone(j.answers.Findings)
	for i := range all {
		f := &all[i]
		f.Text, f.Remedy = notice.Reword(f.Text), notice.Reword(f.Remedy)
		f.Evidence, f.Caveats = slices.Clone(f.Evidence), reworded(f.Caveats)
		f.Ranks, f.Steps, f.Places = slices.Clone(f.Ranks), slices.Clone(f.Steps), slices.Clone(f.Places)
		f.Lines, f.Causes = slices.Clone(f.Lines), copyCauses(f.Causes)
		for p := range f.Places {
			f.Places[p].Files = slices.Clone(f.Places[p].Files)
		}
	}
	return all
}

// Replay says how closely the replay reproduces the measured step, and gives the straggler slowdown.
func (j *Job) Replay() diagnose.Replay {
	r := j.answers.Replay
	r.Caveats = slices.Clone(r.Caveats)
	return r
}

// WhatIf returns the job's step time after a change, by replay. With no change
// it is StepTime().Mean. The profiler's overhead is not taken out.
func (j *Job) WhatIf(change diagnose.Change) table.Maybe[time.Duration] {
	return j.answers.Diagnosis.WhatIf(change)
}

// Findings returns Diagnosis as a table.
func (j *Job) Findings() *table.Table { return j.answers.Diagnosis.Table() }

// ClockOffsets returns how far each rank's clock is ahead of the common one.
func (j *Job) ClockOffsets() *table.Table { return j.answers.Diagnosis.ClockOffsets() }
