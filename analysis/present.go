package analysis

import (
	"context"
	"io"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/internal/notice"
)

// String returns the summary for a screen of 100 columns and 40 lines.
func (j *Job) String() string { return j.Summary(100, 40) }

// Summary returns what is wrong with the job and where its time goes, in as
// much detail as fits a screen of that size. It needs about 80 by 22.
func (j *Job) Summary(columns, lines int) string {
	return notice.Reword(j.answers.View.Summary(columns, lines))
}

// HTML returns the summary for a notebook.
func (j *Job) HTML() string { return j.answers.View.HTML() }

// MarshalJSON gives what `rankbook analyze --json` prints.
func (j *Job) MarshalJSON() ([]byte, error) { return j.answers.View.JSON() }

// TypicalStep returns the number of the complete step whose length is nearest the job's step time.
func (j *Job) TypicalStep() int { return j.answers.View.TypicalStep() }

// CriticalPath returns the chain of events, across ranks, that decided when a step ended.
func (j *Job) CriticalPath(step int) (*diagnose.Path, error) {
	return j.answers.View.CriticalPath(step)
}

// Timeline returns one step of the given ranks on one clock, with the critical
// path marked. Given no ranks, it picks the few that matter most to the step.
func (j *Job) Timeline(step int, ranks ...int) (*diagnose.Timeline, error) {
	return j.answers.View.Timeline(step, ranks...)
}

// ExportOptions chooses what Export writes. An empty list chooses all.
type ExportOptions struct {
	Ranks, Steps []int
}

// Export writes ranks and steps as one clock-aligned trace for Perfetto, in
// Chrome's JSON format. The critical path of each complete step, which is found
// over all ranks of the job, has a track of its own, and its events are in the category "critical".
func (j *Job) Export(ctx context.Context, w io.Writer, options ExportOptions) error {
	return j.answers.View.Export(ctx, w, options.Ranks, options.Steps)
}
