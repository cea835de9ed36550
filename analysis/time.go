package analysis

import (
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// StepTime returns the job's step time, over ranks and usual steps.
func (j *Job) StepTime() trace.StepTime { return j.answers.StepTime }

// StepSplit divides the usual step of the mean rank. Its Total is StepTime().Mean.
func (j *Job) StepSplit() trace.Split { return j.answers.StepSplit }

// Overhead is what the profiler itself added to each step.
type Overhead struct {
	// PerStep is the part of free time that the profiler caused. It is known
	// only when Options.StepTime gives the step time without the profiler;
	// until then any loss to the host is an upper bound.
	PerStep table.Maybe[time.Duration] `json:"per_step_ns"`
	// WithStack says that Python stacks were recorded. That slows the host so
	// much that free time never becomes money unless PerStep is known.
	WithStack bool `json:"with_stack"`
}

// Overhead returns what is known of the profiler's own cost.
func (j *Job) Overhead() Overhead { return Overhead{j.answers.Overhead, j.answers.WithStack} }

// Times returns each rank's time over the whole capture, split into computing,
// exposed communication, copies and free time.
func (j *Job) Times() *table.Table { return j.answers.Steps.Times() }

// Steps returns the same split as Times for each rank and step. A rank's rows
// add up to its total. Step -1 is work from before the first recorded step.
func (j *Job) Steps() *table.Table { return j.answers.Steps.Steps() }

// Inputs returns where each rank's figures came from.
func (j *Job) Inputs() *table.Table { return j.answers.Steps.Inputs() }
