package analysis_test

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testenv"
)

// checkLaws checks what must hold of every job's account and findings: the first six laws of docs/account.md.
func checkLaws(t *testing.T, job *analysis.Job) {
	t.Helper()
	step, account, findings := job.StepSplit(), job.Account(), job.Diagnosis()
	lines := map[string]diagnose.Line{}
	for _, line := range account {
		if _, twice := lines[line.Name]; twice || line.Time < 0 {
			t.Errorf("law 1: the line %+v is negative or comes twice", line)
		}
		lines[line.Name] = line
	}
	checkAddsUp(t, "the job", account, step)
	var least, most, floor []time.Duration
	for _, rank := range job.Ranks() {
		usual := job.Steps().Where("rank", rank).Where("usual", true)
		if usual.Len() == 0 {
			continue
		}
		var computing []time.Duration
		for row := range usual.Rows() {
			computing = append(computing, row.Duration("computing"))
		}
		least, most = append(least, slices.Min(computing)), append(most, slices.Max(computing))
		floor = append(floor, slices.Min(computing))
		var own time.Duration
		for _, line := range job.Account(rank) {
			if line.Part == "computing" {
				own += line.Time
			}
		}
		if (own - stats.Mean(computing)).Abs() > 4 {
			t.Errorf("law 1: rank %d's lines of computing add up to %v, and its usual steps compute for %v", rank, own, computing)
		}
	}
	if len(floor) == 0 {
		return
	}
	if step.Computing < stats.Mean(least)-4 || step.Computing > stats.Mean(most)+4 {
		t.Errorf("law 4: one step computes for %v, and the steps for %v to %v", step.Computing, stats.Mean(least), stats.Mean(most))
	}
	for _, line := range account {
		explains := func(f diagnose.Finding) bool { return slices.Contains(f.Lines, line.Name) }
		if line.Part != "computing" && 10*line.Time >= step.Total && !slices.ContainsFunc(findings, explains) {
			t.Errorf("law 2: %+v of a step of %v has no finding", line, step.Total)
		}
	}
	if slowdown := job.Replay().Slowdown.Value; slowdown >= 1.1 && len(job.OneOffList()) == 0 &&
		!slices.ContainsFunc(findings, func(f diagnose.Finding) bool { return f.Straggler }) {
		t.Errorf("law 5: nothing explains a slowdown of %.2f", slowdown)
	}
	for _, f := range findings {
		var sum time.Duration
		onlyWaits := len(f.Lines) > 0
		for _, name := range f.Lines {
			sum, onlyWaits = sum+lines[name].Time, onlyWaits && lines[name].Part != "computing"
		}
		if f.Saving >= step.Total || onlyWaits && f.Saving > step.Total-slices.Min(floor) {
			t.Errorf("law 3: %s saves %v of %v", f.Kind, f.Saving, step.Total)
		}
		if f.Saving > f.Loss || len(f.Lines) > 0 && f.Loss > sum {
			t.Errorf("law 6: %s saves %v of a loss of %v, in lines of %v", f.Kind, f.Saving, f.Loss, sum)
		}
		checkCauses(t, job, f)
	}
}

func checkAddsUp(t *testing.T, whose string, account diagnose.Account, step trace.Split) {
	t.Helper()
	parts := map[string]time.Duration{}
	for _, line := range account {
		parts[line.Part] += line.Time
	}
	got := trace.Split{
		Total: account.Total(), Computing: parts["computing"], Communication: parts["communication"],
		Copy: parts["copy"], Free: parts["free"], Overlapped: step.Overlapped,
	}
	if got != step {
		t.Errorf("law 1: the account of %s adds up to %+v, want %+v", whose, got, step)
	}
}

// checkCauses checks that a finding's causes together are no more than its lines on its own ranks.
func checkCauses(t *testing.T, job *analysis.Job, f diagnose.Finding) {
	t.Helper()
	var mean, named time.Duration
	for _, line := range job.Account(f.Ranks...) {
		if slices.Contains(f.Lines, line.Name) {
			mean += line.Time
		}
	}
	for _, c := range f.Causes {
		if named += c.Time; c.Least > c.Time || c.Time > c.Most {
			t.Errorf("law 6: %s has the cause %+v", f.Kind, c)
		}
	}
	// Operators are means over ranks with kernels, and spans over a sample of many ranks.
	if float64(named) > 1.02*float64(mean)+100 && len(f.Ranks) <= 16 {
		t.Errorf("law 6: the causes of %s add up to %v, and its lines to %v", f.Kind, named, mean)
	}
}

func TestLawsHoldOnEveryReferenceCapture(t *testing.T) {
	testenv.Slow(t)
	sets, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "traces"), "*", "*"))
	read := 0
	for _, path := range sets {
		// Licences lie beside the captures, and some captures are meant to be refused.
		if job, err := (load.Options{}).Open(t.Context(), path); err == nil {
			read++
			t.Run(filepath.Base(path), func(t *testing.T) { checkFindings(t, job) })
		}
	}
	if 2*read < len(sets) {
		t.Errorf("only %d of %d could be read", read, len(sets))
	}
}
