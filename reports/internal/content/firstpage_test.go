package content

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/analysis/table"
	jobchart "github.com/rankbook/rankbook/internal/chart/job"
	"github.com/rankbook/rankbook/internal/testenv"
	"github.com/rankbook/rankbook/internal/testjob"
	"github.com/rankbook/rankbook/internal/text"
)

// checkAgreement fails where two figures of the first page would contradict each other.
func checkAgreement(t *testing.T, r *Report) {
	t.Helper()
	var all, computing float64
	var largest jobchart.Drop
	for _, d := range r.Waterfall {
		if all += d.Share; !d.Use.Lost() {
			computing += d.Share
		} else if d.Share > largest.Share {
			largest = d
		}
	}
	if math.Abs(all-1) > 1e-9 || math.Abs(computing-r.Figures[0].Number.Value) > 1e-6 || len(r.Waterfall) > 6 {
		t.Errorf("%d steps add up to %v, %v of it computing; the key figure is %v", len(r.Waterfall), all, computing, r.Figures[0].Number.Value)
	}
	if !strings.Contains(r.Verdict, text.Percent(largest.Share)) {
		t.Errorf("the largest loss is %s at %s, and the headline %q", largest.Label, text.Percent(largest.Share), r.Verdict)
	}
	for _, line := range r.Job.Account() {
		if use, words := jobchart.UseOf(line.Name); use.Lost() == (line.Part == "computing") || strings.Contains(words, "unknown reason") != (line.Name == "unexplained") {
			t.Errorf("the line %q is shown as %s, %s", line.Name, use.Category().Label, words)
		}
	}
	for _, a := range r.Actions {
		if lost := r.Figures[3].Number; lost.Known && a.Kind != diagnose.SlowRank && !a.Unpriced && explains(a.Finding, largest) && r.hoursPerDay(a.Share) > lost.Value {
			t.Errorf("%q saves more than the %v device-hours that are lost", a.Title, lost.Value)
		}
	}
}

func TestFirstPageOfRealCaptures(t *testing.T) {
	for name, wanted := range map[string][]string{
		"kineto/nanogpt-8rank":      {"main cause is that rank 1", "NorMuon.step"},
		"kineto/torchrec-pause":     {"main cause is that rank 2", "“# running sparse arch”", "accelerator 2 of"},
		"kineto/torchrec-allocator": {"one-off delay of 2", "expandable_segments"},
		"kineto/sampled-2of128":     {"seems to be standing idle", "Shampoo.step"},
		"kineto/sglang-decode":      {"missing from this recording", "lost a day –", "Whoever recorded"},
		"ascend/pp2dp2-4rank":       {"seems to be waiting for each other", "in the pipeline.", "output layer"},
		"table/stage-imbalance":     {"is waiting for each other", "in the pipeline.", "stage 3 of the pipeline has too much work", "ranks 6, 7"},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Slow(t)
			job, err := load.Open(t.Context(), testenv.Shared(t, "traces/"+name))
			if err != nil {
				t.Fatal(err)
			}
			r := New(job, Settings{Price: 2})
			checkAgreement(t, r)
			page := fmt.Sprintln(r.Verdict, r.OneOffs, r.Figures[3].Label, r.Figures[3].Shown())
			for _, a := range r.Actions {
				page += fmt.Sprintln(a.Title, a.What, a.Where, a.Who, a.How)
			}
			for _, want := range wanted {
				if !strings.Contains(page, want) {
					t.Errorf("the page lacks %q:\n%s", want, page)
				}
			}
		})
	}
}

func TestTheGoalCountsOnTheLargestSavingAlone(t *testing.T) {
	job := testjob.New(t, synth.Config{DP: 4, Layers: 2, Steps: 3, Format: synth.Table, Faults: []synth.Fault{{Kind: synth.SlowRank, Rank: 2, Factor: 2}}})
	r := New(job, Settings{Price: 2})
	checkAgreement(t, r)
	if a := r.Actions[0]; !strings.HasPrefix(a.Title, "Rank 2 ") || !strings.HasPrefix(a.Where, "On rank 2") || r.Goal() != nil {
		t.Fatalf("the first action is %q, %q, and the goal %v", a.Title, a.Where, r.Goal())
	}
	// As it runs, the work takes a little over 100 days.
	start, steps := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), 100.5*24*3600/job.StepTime().Mean.Seconds()
	var err error
	if r.Capacity, err = job.Capacity(t.Context(), plan.Inputs{TokensPerStep: 1000, TotalTokens: 1000 * steps, Price: 2, Start: start}); err != nil {
		t.Fatal(err)
	}
	fixed, _ := r.InputsAfterFixes()
	if r.Fixed, err = job.Capacity(t.Context(), fixed); err != nil {
		t.Fatal(err)
	}
	rows := r.Goal().Rows
	for i, days := range []float64{100.5, 100.5 * (1 - r.Actions[0].Share)} {
		want := []string{"4", rounded(1000 * steps / days / 24 / 3600), start.AddDate(0, 0, int(days)).Format("2 Jan 2006"), "$" + amount(days*24*4*2)}
		if fmt.Sprint(rows[i].Cells) != fmt.Sprint(want) {
			t.Errorf("%s: %v, want %v", rows[i].Label, rows[i].Cells, want)
		}
	}
}

func realReport(t *testing.T, name string, options analysis.Options, in plan.Inputs) *Report {
	t.Helper()
	testenv.Slow(t)
	job, err := load.Open(t.Context(), testenv.Shared(t, "traces/"+name))
	if err == nil {
		job, err = job.Reanalyze(t.Context(), options)
	}
	if err != nil {
		t.Fatal(err)
	}
	r := New(job, Settings{Price: in.Price})
	if r.Capacity, err = job.Capacity(t.Context(), WithOneOffs(job, in)); err != nil {
		t.Fatal(err)
	}
	if fixed, ok := r.InputsAfterFixes(); ok {
		if r.Fixed, err = job.Capacity(t.Context(), fixed); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func TestAOneOffWithARateComesOnTopOfTheStep(t *testing.T) {
	r := realReport(t, "kineto/torchrec-allocator", analysis.Options{OneOffEvery: 3}, plan.Inputs{SamplesPerStep: 4096, TotalSamples: 1e11, Price: 2.5})
	// 4,096 samples take 156 + 229/3 ms now, and 156 ms without the one-off.
	g := r.Goal()
	if now, after := g.Rows[0].Cells, g.Rows[1].Cells; now[1] != "17,600" || after[1] != "26,200" || after[3] != "$10,600" || !strings.Contains(g.Note, "32.8%") {
		t.Errorf("now %v, after %v: %s", now, after, g.Note)
	}
	if saved, lost := r.Actions[0].WorthADay[0], r.Figures[3].Value; saved != "31.5 device-hours a day" || lost != "43.6" {
		t.Errorf("the first action saves %s, of %s lost", saved, lost)
	}
	if title := r.OneOffsTitle(); !strings.Contains(title, "every 3 steps") || !strings.Contains(r.Verdict, "main cause is that rank 2") {
		t.Errorf("the box says %q, and the headline %q", title, r.Verdict)
	}
	titles := map[string]bool{}
	for i, f := range r.Findings {
		if titles[f.Title] || i > 0 && f.Saving > r.Findings[i-1].Saving {
			t.Errorf("finding %d, %q, repeats a title or saves more than the one before", i+1, f.Title)
		}
		titles[f.Title] = true
	}
}

func TestAStepTimeThatIdleTimeCannotReachIsShownBesideTheOneUsed(t *testing.T) {
	r := realReport(t, "kineto/nanogpt-8rank", analysis.Options{StepTime: 35 * time.Millisecond}, plan.Inputs{TokensPerStep: 262144, TotalTokens: 1e13})
	for _, note := range []string{r.Figures[2].Note, r.WaterfallNote, r.Goal().Note} {
		if !strings.Contains(note, "35.0 ms") || strings.Contains(note+r.Figures[0].Note, "ms without recording") {
			t.Errorf("the page says %q", note)
		}
	}
}

func TestARecordingThatMisleadsGetsNoDateOrVerdict(t *testing.T) {
	for _, options := range []analysis.Options{{}, {StepTime: 470 * time.Millisecond}} {
		r := realReport(t, "kineto/sglang-decode", options, plan.Inputs{TokensPerStep: 32, TotalTokens: 1e9, Days: 30, Price: 2})
		g, c := r.Goal(), r.ShownCapacity()
		if len(g.Rows) > 0 || !strings.Contains(g.Note, "record the job again") || r.Outlay() != "" || strings.Contains(c.Brief().String(), "misses goal") {
			t.Errorf("the goal is %v, and the plan %s\n%s", g, r.Outlay(), c.Brief())
		}
	}
}

func TestATinyChangeHasNoSign(t *testing.T) {
	for share, want := range map[float64]string{1e-4: "under 0.1%", -1e-4: "under 0.1%", 0.25: "+25.0%", -0.25: "-25.0%"} {
		if got := changeShare(&diagnose.Comparison{Change: time.Duration(share * 1e9), Share: share}); got != want {
			t.Errorf("%v is shown as %q", share, got)
		}
	}
}

func TestWhereNamesTheMachineAndThePartOfTheProgram(t *testing.T) {
	r := &Report{Job: testjob.New(t, synth.Config{DP: 4, Layers: 1, Steps: 1, Format: synth.Table})}
	const ms = time.Millisecond
	got := r.where(diagnose.Finding{
		Ranks: []int{3}, Places: []diagnose.Place{{Rank: 3, Host: "node\x1b7", Device: table.Known(1)}},
		Causes: []diagnose.Cause{
			{Name: "aten::item", Kind: "operator", Within: []string{"/a/b/train.py(12): log", "aten::sum"}, Time: 4 * ms, Least: 4 * ms, Most: 4 * ms},
			{Name: "save", Kind: "annotation", Time: 2 * ms, Least: ms, Most: 3 * ms},
		},
	})
	if want := `On rank 3 (accelerator 1 of machine node\x1b7), in “item” under “train.py(12): log” (4.00 ms a step) and “save” (1.00 ms to 3.00 ms a step)`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAStagesSavingIsNotCarriedToAnotherLayout(t *testing.T) {
	job := testjob.New(t, synth.Config{DP: 2, PP: 4, Layers: 8, Microbatches: 8, Steps: 2, Faults: []synth.Fault{{Kind: synth.HeavyStage, Stage: 3, Factor: 2}}})
	for _, pp := range []int{4, 2} {
		r := New(job, Settings{Price: 2})
		var err error
		in := plan.Inputs{TokensPerStep: 1000, TotalTokens: 1e9, Price: 2, Target: plan.Target{PP: pp, DP: 4, GrowBatch: true}}
		if r.Capacity, err = job.Capacity(t.Context(), in); err != nil {
			t.Fatal(err)
		}
		fixed, _ := r.InputsAfterFixes()
		if r.Fixed, err = job.Capacity(t.Context(), fixed); err != nil {
			t.Fatal(err)
		}
		g := r.Goal()
		if carried := g.Rows[len(g.Rows)-1].Fixed; carried != (pp == 4) || strings.Contains(g.Note, "does not carry over") == carried {
			t.Errorf("with pp %d: %v. %s", pp, g.Rows, g.Note)
		}
	}
}

func TestASavingOnReplicasIsNotCarriedToFewer(t *testing.T) {
	on := func(dp int) *plan.Projection {
		p := new(plan.Projection)
		p.To.DP = dp
		return p
	}
	exposed := diagnose.Finding{Kind: diagnose.ExposedCommunication, Dimension: "dp"}
	if outlivesLayout(exposed, on(16), on(1)) || !outlivesLayout(exposed, on(16), on(32)) || !outlivesLayout(diagnose.Finding{Kind: diagnose.Fusion}, on(16), on(1)) {
		t.Error("exposed gradients carry over to more replicas alone, and fusion to any")
	}
}
