package analysis_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testjob"
)

// lockstep is a data-parallel job as a coarse timer sees it. In each step a rank
// pauses, computes, and joins an all-reduce of 10 ms. It shares nothing with package synth.
type lockstep struct {
	ranks, steps int
	// work and pause give milliseconds: 100 and 0 if nil.
	work, pause func(rank, step int) float64
}

func (l lockstep) open(t *testing.T, options analysis.Options) *analysis.Job {
	t.Helper()
	var rows strings.Builder
	rows.WriteString("rank,step,name,kind,start_us,duration_us,collective,group\n")
	group := make([]string, l.ranks)
	for rank := range group {
		group[rank] = fmt.Sprint(rank)
	}
	now := 0.0
	for step := range l.steps {
		arrivals := make([]float64, l.ranks)
		for rank := range arrivals {
			start, work := now, 100.0
			if l.pause != nil {
				start += l.pause(rank, step)
			}
			if l.work != nil {
				work = l.work(rank, step)
			}
			arrivals[rank] = start + work
			fmt.Fprintf(&rows, "%d,%d,step,compute,%.3f,%.3f,,\n", rank, step, 1000*start, 1000*work)
		}
		now = slices.Max(arrivals) + 10
		for rank, at := range arrivals {
			fmt.Fprintf(&rows, "%d,%d,grads,comm,%.3f,%.3f,all_reduce,%s\n", rank, step, 1000*at, 1000*(now-at), strings.Join(group, " "))
		}
	}
	return openEventTable(t, rows.String(), options)
}

func openEventTable(t *testing.T, rows string, options analysis.Options) *analysis.Job {
	t.Helper()
	job, err := load.Options{Options: options}.OpenFS(t.Context(), fstest.MapFS{"events.csv": {Data: []byte(rows)}})
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// when returns a function that gives yes where the test holds, and no elsewhere.
func when(yes, no float64, test func(rank, step int) bool) func(int, int) float64 {
	return func(rank, step int) float64 {
		if test(rank, step) {
			return yes
		}
		return no
	}
}

func findingOf(job *analysis.Job, kind diagnose.Kind) (diagnose.Finding, bool) {
	for _, f := range job.Diagnosis() {
		if f.Kind == kind {
			return f, true
		}
	}
	return diagnose.Finding{}, false
}

func closeTo(got, want time.Duration, tolerance float64) bool {
	return math.Abs(float64(got-want)) <= tolerance*float64(want)
}

func TestFindingsWorkedByHand(t *testing.T) {
	rank2 := func(rank, _ int) bool { return rank == 2 }
	for _, c := range []struct {
		name      string
		job       lockstep
		kind      diagnose.Kind
		ranks     []int
		saving    float64 // ms
		tentative bool
	}{
		{"a slow rank", lockstep{4, 5, when(130, 100, rank2), nil}, diagnose.SlowRank, []int{2}, 30, false},
		{"one of two", lockstep{2, 5, when(130, 100, func(r, _ int) bool { return r == 0 }), nil}, diagnose.SlowRank, []int{0}, 30, false},
		{"in a single step", lockstep{4, 1, when(130, 100, rank2), nil}, diagnose.SlowRank, []int{2}, 30, true},
		{"half the ranks in a single step", lockstep{4, 1, when(130, 100, func(r, _ int) bool { return r >= 2 }), nil}, diagnose.SlowRank, []int{2, 3}, 30, true},
		{"two that mask each other", lockstep{8, 5, when(130, 100, func(r, _ int) bool { return r >= 6 }), nil}, diagnose.SlowRank, []int{6, 7}, 30, false},
		{"work that moves", lockstep{4, 4, when(140, 100, func(r, s int) bool { return r == s }), nil}, diagnose.UnevenWork, []int{0, 1, 2, 3}, 30, false},
		{"one rank's pause", lockstep{4, 5, nil, when(25, 0, rank2)}, diagnose.InputStall, []int{2}, 25, true},
		{"every rank's pause", lockstep{4, 5, nil, func(int, int) float64 { return 25 }}, diagnose.InputStall, []int{0, 1, 2, 3}, 25, true},
		{"every fifth step", lockstep{2, 10, when(300, 100, func(_, s int) bool { return s%5 == 2 }), nil}, diagnose.UnusualStep, []int{0, 1}, 40, false},
		{"the all-reduce", lockstep{2, 3, nil, nil}, diagnose.ExposedCommunication, []int{0, 1}, 10, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			job := c.job.open(t, analysis.Options{})
			all := job.Diagnosis()
			if len(all) == 0 {
				t.Fatal("no findings")
			}
			f := all[0]
			if f.Kind != c.kind || !slices.Equal(f.Ranks, c.ranks) || f.Tentative != c.tentative || !closeTo(f.Saving, time.Duration(c.saving*1e6), 0.001) {
				t.Errorf("got %s on %v, tentative %t:\n%v", f.Kind, f.Ranks, f.Tentative, f)
			}
			for _, other := range all[1:] {
				if other.Loss > 0 && other.Kind != diagnose.ExposedCommunication {
					t.Errorf("also found: %s", other.Text)
				}
			}
			checkFindings(t, job)
		})
	}
}

// checkFindings checks what must hold of every job's findings.
func checkFindings(t *testing.T, job *analysis.Job) {
	t.Helper()
	checkLaws(t, job)
	all := job.Diagnosis()
	for i, f := range all {
		switch {
		case i > 0 && f.Saving > all[i-1].Saving:
			t.Errorf("%s is out of order", f.Kind)
		case f.Saving < 0 || f.Share < 0 || f.Share > 1 || f.Saving == 0 && !f.Unpriced:
			t.Errorf("%s saves %v, a share of %v", f.Kind, f.Saving, f.Share)
		case f.Title == "" || f.Action == "" || f.Remedy == "" || len(f.Evidence) == 0 || len(f.Ranks) == 0 || len(f.Places) == 0 || len(f.Steps) == 0:
			t.Errorf("%s lacks a part: %#v", f.Kind, f)
		case strings.Contains(f.String(), "%!") || strings.Contains(f.String(), "NaN"):
			t.Errorf("%s is garbled: %v", f.Kind, f)
		}
		for _, jargon := range []string{"rank", "kernel", "GPU", "host", "aten::", "pipeline"} {
			if strings.Contains(f.Title+f.Action, jargon) {
				t.Errorf("%s speaks to a manager of %q", f.Kind, jargon)
			}
		}
	}
	if job.Findings().Len() != len(all) {
		t.Errorf("the table has %d rows for %d findings", job.Findings().Len(), len(all))
	}
}

// Some rank is always last, and with few events a step their jitter does not average out.
func TestJitterBlamesNobody(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 3))
		l := lockstep{ranks: oneOf(r, 2, 3, 4, 8, 16, 64), steps: oneOf(r, 1, 2, 3, 8), work: func(int, int) float64 { return 100 + 2*r.NormFloat64() }}
		if f, found := firstStraggler(l.open(t, analysis.Options{})); found {
			t.Errorf("seed %d, %d ranks, %d steps: %s", seed, l.ranks, l.steps, f.Text)
		}
	}
}

func TestALateStartBlamesNobody(t *testing.T) {
	for _, steps := range []int{1, 2, 4} {
		job := lockstep{4, steps, nil, when(80, 0, func(r, s int) bool { return r == 1 && s == 0 })}.open(t, analysis.Options{})
		for _, f := range job.Diagnosis() {
			if f.Loss > 0 && f.Kind != diagnose.ExposedCommunication {
				t.Errorf("%d steps: %s", steps, f.Text)
			}
		}
		if s := job.Replay().Slowdown; s.Value != 1 {
			t.Errorf("%d steps: a slowdown of %v", steps, s)
		}
	}
}

func TestWhatIf(t *testing.T) {
	job := lockstep{4, 5, when(130, 100, func(r, _ int) bool { return r == 2 }), nil}.open(t, analysis.Options{})
	for change, want := range map[diagnose.Change]time.Duration{
		{}:                     140,
		{Communication: 1}:     140,
		{Communication: 0.5}:   135,
		{Communication: 3}:     160,
		{NoStragglers: true}:   110,
		{PerfectOverlap: true}: 130,
		{NoStragglers: true, PerfectOverlap: true}: 100,
		// 200 ms of transfer, of which the mean rank's 107.5 ms of computing can hide as much.
		{PerfectOverlap: true, Communication: 20}: 222,
	} {
		if got := job.WhatIf(change); !got.Known || !closeTo(got.Value, want*time.Millisecond, 0.003) {
			t.Errorf("%+v: %v, want %d ms", change, got, want)
		}
	}
	if got := job.WhatIf(diagnose.Change{Communication: -1}); got.Known {
		t.Errorf("a negative factor gives %v", got)
	}
	// Typical work is the mean, 107.5 ms.
	if got, want := job.Replay().Slowdown.Value, 140/117.5; math.Abs(got-want) > 1e-6 {
		t.Errorf("a slowdown of %v, want %v", got, want)
	}
}

func TestTheProfilersCostIsNoSaving(t *testing.T) {
	paused := lockstep{2, 5, nil, func(int, int) float64 { return 40 }}
	if f, _ := findingOf(paused.open(t, analysis.Options{}), diagnose.InputStall); !f.UpperBound || f.Unpriced {
		t.Errorf("with no step time given: %#v", f)
	}
	// Of the 150 ms, 25 are the profiler's.
	f, _ := findingOf(paused.open(t, analysis.Options{StepTime: 125 * time.Millisecond}), diagnose.InputStall)
	if f.UpperBound || f.Saving != 15*time.Millisecond || f.Share != 0.12 {
		t.Errorf("with 25 ms of overhead: %#v", f)
	}
	if f, found := findingOf(paused.open(t, analysis.Options{StepTime: 110 * time.Millisecond}), diagnose.InputStall); found {
		t.Errorf("with all of it overhead: %s", f.Text)
	}
}

func TestACycleGivesAWarningAndAResult(t *testing.T) {
	job := openEventTable(t, `rank,step,name,kind,start_us,duration_us,collective,group
0,1,a,comm,0,1000,recv,1 0
0,1,b,comm,1000,1000,send,0 1
0,1,c,compute,2000,5000,,
1,1,b,comm,0,1000,recv,0 1
1,1,a,comm,1000,1000,send,1 0
1,1,c,compute,2000,5000,,
`, analysis.Options{})
	if !strings.Contains(strings.Join(job.Warnings(), "\n"), "cycle") || !job.Replay().Replayed.Known {
		t.Errorf("warnings %q, replay %+v", job.Warnings(), job.Replay())
	}
	if _, err := job.CriticalPath(1); err != nil {
		t.Error(err)
	}
}

// Tables that no real job would leave: events overlap at random, ranks skip steps, and collectives do not pair up.
func TestDiagnosisOfNonsense(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 4))
		rows, ranks := "rank,step,name,kind,start_us,duration_us,collective,group\n", 1+r.IntN(4)
		for rank := range ranks {
			at := r.IntN(1000)
			for step := range 6 {
				for range r.IntN(6) {
					what, peer := "compute,%d,%d,,", (rank+1)%ranks
					if ranks > 1 {
						what = oneOf(r, what, what, "copy,%d,%d,,", "comm,%d,%d,all_reduce,"+"0 1 2 3"[:2*ranks-1],
							"comm,%d,%d,send,"+fmt.Sprint(rank, peer), "comm,%d,%d,recv,"+fmt.Sprint((rank+ranks-1)%ranks, rank))
					}
					rows += fmt.Sprintf("%d,%d,%s,"+what+"\n", rank, step, oneOf(r, "matmul", "add"), at, oneOf(r, 0, 1, 300, 5000))
					at += oneOf(r, 0, 1, 300, 5000, 40000)
				}
				at += 5000
			}
		}
		job := openEventTable(t, rows, analysis.Options{})
		checkFindings(t, job)
		if _, err := json.Marshal(job); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
		if err := job.Export(t.Context(), io.Discard, analysis.ExportOptions{}); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
		if got := job.WhatIf(diagnose.Change{NoStragglers: true, PerfectOverlap: true}); got.Value < 0 || job.Idle().Len() != len(job.Ranks()) {
			t.Errorf("seed %d: a step of %v", seed, got)
		}
		if job.StepTime().Mean > 0 {
			compareJobs(t, job, job)
		}
	}
}

func TestChosenStepsAreReplayedApart(t *testing.T) {
	job := lockstep{4, 8, when(130, 100, func(r, _ int) bool { return r == 2 }), nil}.open(t, analysis.Options{Steps: []int{1, 2, 6}})
	if f := job.Diagnosis()[0]; f.Kind != diagnose.SlowRank || !closeTo(f.Saving, 30*time.Millisecond, 0.001) || job.Replay().Error.Value != 0 {
		t.Errorf("off by %v: %s", job.Replay().Error, f.Text)
	}
}

func TestDiagnosisAsJSON(t *testing.T) {
	for ranks, want := range map[int]string{1: `"straggler_slowdown":null,"findings":[`, 2: `"straggler_slowdown":1,"findings":[{"kind":"exposed_communication"`} {
		data, err := json.Marshal(lockstep{ranks, 2, nil, nil}.open(t, analysis.Options{}))
		if err != nil || !strings.Contains(string(data), want) {
			t.Errorf("%d ranks: %v; no %s in %s", ranks, err, want, data)
		}
	}
}

func planAndOpen(t *testing.T, c synth.Config) (*analysis.Job, *synth.Truth) {
	t.Helper()
	planned := testjob.Plan(t, c)
	return testjob.Open(t, planned), planned.Truth
}

func TestTwoFaultsAreToldApart(t *testing.T) {
	job, truth := planAndOpen(t, synth.Config{DP: 2, PP: 2, TP: 2, Noise: 0.01, Format: synth.Table, Faults: []synth.Fault{
		{Kind: synth.HeavyStage, Stage: 1, Factor: 1.4}, {Kind: synth.SlowRank, Rank: 5, Factor: 1.2},
	}})
	for _, fault := range truth.Faults {
		if f, _ := findingOf(job, diagnose.Kind(fault.Cause)); !rightPlace(f, fault) || !closeTo(f.Saving, fault.Saving, 0.1) {
			t.Errorf("want %+v, got %s", fault, f.Text)
		}
	}
	checkFindings(t, job)
}

func TestAStragglerIsFoundWithRanksMissing(t *testing.T) {
	job, truth := planAndOpen(t, synth.Config{
		TP: 2, DP: 4, Noise: 0.01, Format: synth.Table, Ranks: []int{0, 1, 2, 5, 7}, Faults: []synth.Fault{{Kind: synth.SlowRank, Rank: 2, Factor: 1.6}},
	})
	f, _ := firstStraggler(job)
	if fault := truth.Faults[0]; !rightPlace(f, fault) || !closeTo(f.Saving, fault.Saving, 0.25) || !f.Tentative {
		t.Errorf("want %+v, got %v", fault, f)
	}
	if got := job.WhatIf(diagnose.Change{NoStragglers: true}).Value; !closeTo(got, job.StepTime().Mean-f.Saving, 0.02) {
		t.Errorf("without stragglers %v, from %v", got, job.StepTime().Mean)
	}
}

func TestFindingsAboutOperators(t *testing.T) {
	// An H100 does 989 TFLOP/s in bf16, and attains 70% of that: 1 ms for the product that takes 10.
	job := openEventTable(t, `rank,step,name,kind,start_us,duration_us,collective,group,bytes,flops
0,1,matmul,compute,0,10000,,,1000000,692300000000
0,1,elementwise_add,compute,10000,3000,,,6000000000,
0,1,layer_norm,compute,13000,2000,,,4000000000,
0,1,elementwise_mul,compute,15000,1000,,,2000000000,
0,1,matmul,compute,16000,1000,,,1000001,692300000000
0,1,elementwise_add,compute,17000,3000,,,6000000000,
`, analysis.Options{Device: "H100"})
	for kind, want := range map[diagnose.Kind]time.Duration{diagnose.SlowMatmul: 9 * time.Millisecond, diagnose.Fusion: 3 * time.Millisecond} {
		if f, _ := findingOf(job, kind); !closeTo(f.Saving, want, 0.01) || !f.UpperBound || f.Operator == "" {
			t.Errorf("%s: want %v, got %#v", kind, want, f)
		}
	}
	checkFindings(t, job)
}

func TestTheBubbleIsPricedAtNoMoreThanItsMendingSaves(t *testing.T) {
	// Twice the microbatches of half the size is the same work.
	c := synth.Config{PP: 4, Microbatches: 4, MicrobatchSize: 2, Format: synth.Table}
	job, before := planAndOpen(t, c)
	c.Microbatches, c.MicrobatchSize = 8, 1
	_, after := planAndOpen(t, c)
	saved := before.Step.Median - after.Step.Median
	if f, _ := findingOf(job, diagnose.PipelineBubble); f.Saving > saved || f.Saving < saved/3 {
		t.Errorf("the fix saves %v, but: %s", saved, f.Text)
	}
	checkFindings(t, job)
}

func TestClockOffsets(t *testing.T) {
	for _, format := range []synth.Format{synth.Kineto, synth.Ascend, synth.Table} {
		job, truth := planAndOpen(t, synth.Config{DP: 2, PP: 2, DevicesPerNode: 1, Steps: 2, Noise: 0.02, ClockSpread: time.Second, Format: format})
		offsets := job.ClockOffsets()
		for i, r := range truth.Ranks {
			if got, want := offsets.Row(i).Duration("offset"), r.ClockOffset-truth.Ranks[0].ClockOffset; (got - want).Abs() > 5*time.Microsecond {
				t.Errorf("%s, rank %d: %v, want %v", format, i, got, want)
			}
		}
	}
}

func TestScatterIsNoSlowLink(t *testing.T) {
	sound := []int{10, 30, 12, 11, 28, 13, 31}
	for _, c := range []struct {
		transfers []int // ms, of the second pair
		slow      bool
	}{{[]int{29, 11, 30, 27, 10, 12, 28}, false}, {[]int{50, 70, 52, 51, 68, 53, 71}, true}} {
		var rows strings.Builder
		rows.WriteString("rank,step,name,kind,start_us,duration_us,collective,group,bytes\n")
		for rank := range 4 {
			now := 0
			for step, ms := range [][]int{sound, c.transfers}[rank/2] {
				fmt.Fprintf(&rows, "%d,%d,work,compute,%d000,50000,,,\n", rank, step, now)
				fmt.Fprintf(&rows, "%d,%d,grads,comm,%d000,%d000,all_reduce,%d %d,4096\n", rank, step, now+50, ms, rank&^1, rank|1)
				now += 50 + ms
			}
		}
		if f, found := findingOf(openEventTable(t, rows.String(), analysis.Options{}), diagnose.SlowLink); found != c.slow {
			t.Errorf("transfers of %v ms beside %v: found %t: %s", c.transfers, sound, found, f.Text)
		}
	}
}

func TestAWrongLayoutBlamesNoLink(t *testing.T) {
	if f, found := findingOf(openCapture(t, "kineto/dlrm-8rank", analysis.Options{PP: 2}), diagnose.SlowLink); found {
		t.Error(f.Text)
	}
}
