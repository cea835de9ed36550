package analysis

import "github.com/rankbook/rankbook/analysis/table"

// Serving returns an inference server's mean prefill, mixed and decode step:
// its batch, time for each token, tokens a second, bounds, and share of memory
// bandwidth. It has no rows unless the capture holds vLLM's or SGLang's steps.
func (j *Job) Serving() *table.Table { return j.answers.Serving.Table() }

// ServingSteps returns the same for every step of every rank.
func (j *Job) ServingSteps() *table.Table { return j.answers.Serving.StepTable() }
