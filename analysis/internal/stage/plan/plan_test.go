package plan_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testenv"
	"github.com/rankbook/rankbook/internal/testjob"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func captured(t *testing.T, name string) *analysis.Job {
	t.Helper()
	return must(load.Open(t.Context(), filepath.Join(testenv.Root(t), "testdata", "captures", name+".tar.zst")))
}

func recommended(c *plan.Capacity) plan.Scenario {
	if at := slices.IndexFunc(c.Scenarios, func(s plan.Scenario) bool { return s.Recommended }); at >= 0 {
		return c.Scenarios[at]
	}
	return plan.Scenario{}
}

func TestShapesGiveTheModel(t *testing.T) {
	type sizes struct{ layers, hidden, heads, kvHeads, feedForward, vocabulary, sequence, batch int }
	for name, want := range map[string]sizes{
		"llama": {4, 2048, 16, 4, 8192, 32000, 4096, 4}, "bert": {6, 768, 12, 12, 3072, 30522, 512, 64},
		"tp2dp2": {2, 512, 8, 8, 2048, 0, 512, 4}, "cp2dp2-ring": {2, 512, 8, 8, 2048, 0, 512, 4}, "pp4": {4, 512, 8, 8, 2048, 0, 512, 4},
	} {
		job := captured(t, name)
		r := must(job.Plan(t.Context(), plan.Request{Devices: job.Layout().World}))
		m, l := r.Model, r.Best[0].Layout
		if got := (sizes{m.Layers, m.Hidden, m.Heads, m.KVHeads, m.FeedForward, m.Vocabulary, l.Sequence, l.GlobalBatch}); got != want || m.Gated != (name == "llama") {
			t.Errorf("%s: %+v (gated: %v), want %+v", name, got, m.Gated, want)
		}
	}
	for name, says := range map[string]string{"ep2dp4": "as with experts; give its config.json with --model", "resnet-input-stall": "--model"} {
		if _, err := captured(t, name).Plan(t.Context(), plan.Request{}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want an error with %q", name, err, says)
		}
	}
}

// The two captures are one job with and without recomputation, so each checks the other's projection on real hardware.
func TestRecomputationAgainstOurCaptures(t *testing.T) {
	for _, c := range []struct {
		from, to  string
		recompute plan.Recompute
	}{{"llama", "llama-checkpoint", plan.RecomputeFull}, {"llama-checkpoint", "llama", plan.RecomputeNone}} {
		var truth struct {
			Step float64 `json:"step_ns"`
			Peak float64 `json:"peak_allocated"`
		}
		if err := json.Unmarshal(must(os.ReadFile(filepath.Join(testenv.Root(t), "testdata", "captures", c.to+".truth"))), &truth); err != nil {
			t.Fatal(err)
		}
		p := must(captured(t, c.from).Project(plan.Target{Layout: plan.Layout{Devices: 1, MicroBatch: 4, Recompute: c.recompute}}))
		step, peak := float64(p.Projected.Step.Expected)/truth.Step-1, float64(p.Memory.Value.Expected)/truth.Peak-1
		t.Logf("%s from %s: step %+.1f%%, memory %+.1f%%", c.to, c.from, 100*step, 100*peak)
		if math.Abs(step) > 0.1 || float64(p.Memory.Value.Low) > truth.Peak || float64(p.Memory.Value.High) < truth.Peak {
			t.Errorf("%s from %s: projected %v and %v, measured %+v", c.to, c.from, p.Projected.Step, p.Memory, truth)
		}
	}
}

func TestOneDeviceWithASmallPeak(t *testing.T) {
	job := captured(t, "llama") // 16.8 GiB reserved, on a device of 141
	for _, device := range []string{"H100", "L4"} {
		if p := must(job.Project(plan.Target{Device: device})); p.MayNotFit {
			t.Errorf("on %s: %q", device, p.Cautions)
		}
	}
	if p := must(job.Project(plan.Target{Device: "L4", Layout: plan.Layout{Devices: 1, GlobalBatch: 8, MicroBatch: 8}})); !p.MayNotFit {
		t.Errorf("twice the microbatch needs %v, and is said to fit in 24 GiB", p.Memory)
	}

	// A price a little under the break-even one must not pick another vendor.
	in := plan.Inputs{TotalTokens: 1e10, Price: 3}
	c := must(job.Capacity(t.Context(), in))
	if s := c.Scenarios[0]; s.Paid != 1 || s.CostPerDay.Value != 72 || c.Inputs.TokensPerStep != 4*4096 {
		t.Errorf("one device is billed as %d, at %v a day, for %v tokens a step", s.Paid, s.CostPerDay, c.Inputs.TokensPerStep)
	}
	onAMD := func(s plan.Scenario) bool { return s.Projection.To.Device == "MI300X" }
	in.Prices = map[string]float64{"MI300X": 0.9 * c.Scenarios[slices.IndexFunc(c.Scenarios, onAMD)].BreakEven.Value}
	c = must(job.Capacity(t.Context(), in))
	rival := c.Scenarios[slices.IndexFunc(c.Scenarios, onAMD)]
	if ratio := rival.Cost.Value.Expected / c.Scenarios[0].Cost.Value.Expected; math.Abs(ratio-0.9) > 1e-9 || !rival.TooClose || !c.Scenarios[0].Recommended {
		t.Errorf("at %v times the cost: %s", ratio, c.Advice)
	}

	wrong := plan.Model{Layers: 4, Hidden: 4096, Heads: 32, FeedForward: 8192, Vocabulary: 32000}
	if _, err := job.Project(plan.Target{Model: wrong}); err == nil || !strings.Contains(err.Error(), "hidden size of 4096") {
		t.Errorf("another model's config gives %v", err)
	}
}

func TestAJobOfUnknownMemoryIsNeverShrunk(t *testing.T) {
	// An event table has neither shapes nor memory.
	job := testjob.New(t, synth.Config{DP: 16, EP: 4, Layers: 2, Steps: 1, Unsharded: true, Format: synth.Table})
	c := must(job.Capacity(t.Context(), plan.Inputs{TokensPerStep: 1e6, TotalTokens: 1e9, Days: 1000, Price: 2}))
	if s := recommended(c); s.Devices < 16 || c.Plan.Devices < 16 || strings.Contains(c.Advice, "fit in memory") {
		t.Errorf("the plan takes %d devices: %s", c.Plan.Devices, c.Advice)
	}
}

func TestFoldedExpertsKeepTheirGrid(t *testing.T) {
	job := testjob.New(t, synth.Config{TP: 2, DP: 2, EP: 4, ETP: 1, Layers: 2, Steps: 1})
	c := must(job.Capacity(t.Context(), plan.Inputs{}))
	if p := c.Scenarios[0].Projection; p.To != p.From || p.Projected.Step.Expected != p.Measured.Step || slices.ContainsFunc(c.Sizes, func(s plan.Size) bool { return s.To.DP%2 != 0 }) {
		t.Errorf("as measured it is %v", p)
	}
}

func TestLayoutsAreSearchedAtEverySize(t *testing.T) {
	// A pipeline of four stages with four microbatches idles for three sevenths of a step, and cannot grow at this batch.
	job := testjob.New(t, synth.Config{PP: 4, Layers: 8, Microbatches: 4, Steps: 1})
	c := must(job.Capacity(t.Context(), plan.Inputs{Throughput: 3 * 4 * 4096 / job.StepTime().Median.Seconds()}))
	s := recommended(c)
	if !c.Plan.MeetsGoal.Value || s.Devices <= 4 || s.Projection.To.PP == 4 || s.Projection.Batch != 1 || !strings.Contains(s.Megatron, "--global-batch-size 4") {
		t.Fatalf("%s %s", c.Verdict, c.Advice)
	}
	// Both commands give one layout one answer.
	r := must(job.Plan(t.Context(), plan.Request{Layouts: []plan.Layout{s.Projection.Layout.Value}}))
	if e := r.Layouts[0]; e.Step != s.Projection.Projected.Step || e.Memory != s.Projection.Memory.Value {
		t.Errorf("plan gives %v and %v, and project %v and %v", e.Step, e.Memory, s.Projection.Projected.Step, s.Projection.Memory)
	}
}

func shared(t *testing.T, set string) *analysis.Job {
	t.Helper()
	return must(load.Open(t.Context(), testenv.Shared(t, "traces/"+set)))
}

func TestNoHardwareShortensTheWaitForALateHost(t *testing.T) {
	for name, c := range map[string]struct {
		open func(*testing.T, string) *analysis.Job
		// idle is the late rank's own idle time in a step.
		idle time.Duration
	}{
		"ddp4-slow-host":        {captured, 300 * time.Millisecond},
		"kineto/torchrec-pause": {shared, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			job := c.open(t, name)
			for _, target := range []plan.Target{{Device: "B200"}, {MemoryBandwidth: 2}, {Network: 1000}, {DP: 8}, {PerfectOverlap: true}} {
				if step := must(job.Project(target)).Projected.Step; step.Low < c.idle {
					t.Errorf("%+v: a step takes %v, though one rank idles for %v", target, step, c.idle)
				}
			}
			want := job.StepTime().Mean - job.Diagnosis()[0].Saving
			if got := must(job.Project(plan.Target{NoStragglers: true})).Projected.Step.Expected; (got - want).Abs() > want/50 {
				t.Errorf("without stragglers a step takes %v, and by the finding %v", got, want)
			}
		})
	}
}

func TestWaitingForSlowKernelsShrinksWithThem(t *testing.T) {
	config := synth.Config{DP: 4, Layers: 4, Steps: 1, Device: "A100", Faults: []synth.Fault{{Kind: synth.SlowRank, Rank: 1, Factor: 2}}}
	got := must(testjob.New(t, config).Project(plan.Target{Device: "H100"})).Projected.Step.Expected
	config.Device = "H100"
	if want := testjob.Plan(t, config).Truth.Step.Median; (got - want).Abs() > want/10 {
		t.Errorf("projected %v, generated %v", got, want)
	}
}

func TestABatchThatContradictsTheShapes(t *testing.T) {
	job := captured(t, "llama") // 16,384 tokens a step
	for given, says := range map[float64]string{262144: "takes 16.0 times the days", 8192: "Unless the rest is padding", 16000: ""} {
		c := must(job.Capacity(t.Context(), plan.Inputs{TokensPerStep: given}))
		cautions := strings.Join(c.Cautions, " ")
		if warned := says != ""; strings.Contains(c.Verdict, "show 16,384") != warned || strings.Contains(cautions, "show 16,384") != warned || !strings.Contains(cautions, says) {
			t.Errorf("%v tokens: %s %s", given, c.Verdict, cautions)
		}
	}
}

func TestTransfersShowATiedEmbeddingAndFP32Gradients(t *testing.T) {
	r := must(shared(t, "ascend/pp2dp2-4rank").Plan(t.Context(), plan.Request{Devices: 4}))
	if !r.Model.Tied || r.Parameters/1e6 != 596 || !strings.Contains(strings.Join(r.Assumptions, " "), "for mixed precision") {
		t.Errorf("%v parameters in %+v: %q", r.Parameters, r.Model, r.Assumptions)
	}
}
