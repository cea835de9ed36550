// Package present shows a job's results: as the terminal summary, as JSON, and
// as timelines on one clock. It works out no figure of its own.
package present

import "github.com/rankbook/rankbook/analysis/internal/results"

// View shows one job.
type View struct{ *results.Job }

// Of returns the view of a job.
func Of(j *results.Job) View { return View{j} }
