package analysis_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/synth"
)

// compareJobs also checks that every account adds up.
func compareJobs(t *testing.T, before, after *analysis.Job) *diagnose.Comparison {
	t.Helper()
	c, err := analysis.Compare(before, after)
	if err != nil {
		t.Fatal(err)
	}
	want := diagnose.Part{Before: before.StepTime().Mean, After: after.StepTime().Mean, Change: c.Change}
	for name, parts := range map[string][]diagnose.Part{"bound": c.ByBound, "dimension": c.ByDimension, "stage": c.ByStage, "operator": c.ByOperator} {
		var sum diagnose.Part
		for _, p := range parts {
			sum.Before, sum.After, sum.Change = sum.Before+p.Before.Abs(), sum.After+p.After.Abs(), sum.Change+p.Change
		}
		if sum != want {
			t.Errorf("by %s the parts add up to %+v, want %+v", name, sum, want)
		}
	}
	return c
}

func hasNote(c *diagnose.Comparison, words string) bool {
	return slices.ContainsFunc(c.Notes, func(note string) bool { return strings.Contains(note, words) })
}

func TestCompareWorkedByHand(t *testing.T) {
	const ms = time.Millisecond
	before := lockstep{4, 3, nil, nil}.open(t, analysis.Options{})
	after := lockstep{4, 3, when(140, 100, func(r, _ int) bool { return r == 0 }), nil}.open(t, analysis.Options{})
	c := compareJobs(t, before, after)
	// The mean rank computes for 10 ms more, and waits for 30.
	want := []diagnose.Part{{Name: "dp", Before: 10 * ms, After: 40 * ms, Change: 30 * ms}, {Name: "(computing)", Before: 100 * ms, After: 110 * ms, Change: 10 * ms}}
	if diff := cmp.Diff(want, c.ByDimension); diff != "" {
		t.Error(diff)
	}
	if !strings.HasPrefix(c.Headline, "The step got slower by 40.0 ms (36.4%), from 110 ms to 150 ms: “waiting for a slower rank” grew by 30.0 ms") || len(c.Notes) > 0 {
		t.Errorf("%s %q", c.Headline, c.Notes)
	}
	if same := compareJobs(t, before, before); same.Change != 0 || !strings.Contains(same.Headline, "unchanged") {
		t.Error(same.Headline)
	}
}

func TestRecordingsWithoutStepsMustHoldTheSameWork(t *testing.T) {
	const head = "rank,name,kind,start_us,duration_us\n"
	two := openEventTable(t, head+"0,gemm,compute,0,600\n0,gemm,compute,600,600\n", analysis.Options{})
	one := openEventTable(t, head+"0,gemm,compute,0,1200\n", analysis.Options{})
	if c := compareJobs(t, two, one); !c.UnequalWork || !strings.Contains(c.Headline, "not known") || !strings.Contains(c.Headline, "2 times in 1.20 ms before") {
		t.Error(c.Headline)
	}
	if c := compareJobs(t, one, openEventTable(t, head+"0,other,compute,0,1200\n", analysis.Options{})); !c.UnequalWork {
		t.Error(c.Headline)
	}
	if runs, err := analysis.CompareRuns(one, two); err != nil || runs.Row(1).Value("change").Known() {
		t.Error(runs, err)
	}
	faster := openEventTable(t, head+"0,gemm,compute,0,600\n", analysis.Options{})
	if c := compareJobs(t, one, faster); c.UnequalWork || !strings.Contains(c.Headline, "got faster by 600 µs") || !hasNote(c, "Neither run has steps") {
		t.Error(c.Headline, c.Notes)
	}
}

func TestCompareNamesTheStageThatGrew(t *testing.T) {
	c := synth.Config{PP: 4, Format: synth.Table}
	before, _ := planAndOpen(t, c)
	c.Faults = []synth.Fault{{Kind: synth.HeavyStage, Stage: 2, Factor: 1.5}}
	after, _ := planAndOpen(t, c)
	stages := slices.DeleteFunc(compareJobs(t, before, after).ByStage, func(p diagnose.Part) bool { return !strings.HasPrefix(p.Name, "stage") })
	if stages[0].Name != "stage 2" || stages[1].Change.Abs() > stages[0].Change/5 {
		t.Errorf("got %+v", stages)
	}
}

func TestCompareUnlikeRuns(t *testing.T) {
	other, _ := planAndOpen(t, synth.Config{PP: 2, Format: synth.Ascend})
	c := compareJobs(t, lockstep{4, 3, nil, nil}.open(t, analysis.Options{}), other)
	for _, words := range []string{"share no operators", "4 ranks and 2", "after is synthetic"} {
		if !hasNote(c, words) {
			t.Errorf("no %q in %q", words, c.Notes)
		}
	}
	if _, err := analysis.Compare(other, nil); err == nil {
		t.Error("no error without a second run")
	}
}

func TestCompareAcrossVendors(t *testing.T) {
	c := compareJobs(t, openCapture(t, "kineto/h100-bert", analysis.Options{}), openCapture(t, "kineto/mi300-bert", analysis.Options{}))
	if hasNote(c, "operators") || !hasNote(c, "Python stacks") || c.Before.Device == c.After.Device {
		t.Error(c)
	}
}
