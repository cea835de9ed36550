// Package testjob opens synthetic jobs for tests, through the real readers.
package testjob

import (
	"testing"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/synth"
)

// Plan schedules a job.
func Plan(tb testing.TB, config synth.Config) *synth.Job {
	tb.Helper()
	planned, err := synth.Plan(tb.Context(), config)
	if err != nil {
		tb.Fatalf("%+v: %v", config, err)
	}
	return planned
}

// Open analyses the files of a planned job.
func Open(tb testing.TB, planned *synth.Job) *analysis.Job {
	tb.Helper()
	files, err := planned.FS(tb.Context())
	if err != nil {
		tb.Fatal(err)
	}
	job, err := load.Options{}.OpenFS(tb.Context(), files)
	if err != nil {
		tb.Fatal(err)
	}
	return job
}

// New plans a job and analyses it.
func New(tb testing.TB, config synth.Config) *analysis.Job {
	tb.Helper()
	return Open(tb, Plan(tb, config))
}
