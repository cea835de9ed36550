package analysis_test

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
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testenv"
)

// These tests read the project's own captures, which testdata/captures/README.md describes.

func openOwn(t *testing.T, name string, options analysis.Options) *analysis.Job {
	t.Helper()
	job, err := load.Options{Options: options}.Open(t.Context(), filepath.Join(testenv.Root(t), "testdata", "captures", name+".tar.zst"))
	if err != nil {
		t.Fatal(err)
	}
	checkBoundsAddUp(t, job)
	checkFindings(t, job)
	return job
}

// truthOf returns what was measured or counted beside a capture.
func truthOf(t *testing.T, name string) (truth map[string]float64) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.Root(t), "testdata", "captures", name+".truth"))
	if err == nil {
		err = json.Unmarshal(data, &truth)
	}
	if err != nil {
		t.Fatal(err)
	}
	return truth
}

func flopsPerStep(job *analysis.Job) float64 {
	u := job.Utilization()
	return u.FlopRate.Value * u.StepTime.Seconds()
}

func TestFlopsAgreeWithPyTorchsCounter(t *testing.T) {
	for _, name := range []string{"bert", "resnet-input-stall", "decode"} {
		if got, want := flopsPerStep(openOwn(t, name, analysis.Options{})), truthOf(t, name)["flops"]; math.Abs(got/want-1) > 1e-6 {
			t.Errorf("%s: %.0f flops a step, and PyTorch counts %.0f", name, got, want)
		}
	}

	job, counted := openOwn(t, "operators", analysis.Options{}), map[string]bool{}
	want := truthOf(t, "operators")
	// The counter ignores masks, and lacks or refuses the rest. It alone sees the lengths of packed sequences.
	for name, like := range map[string]string{"flash_causal": "flash", "efficient_causal": "flash", "cudnn_causal": "flash"} {
		want[name] = want[like] / 2
	}
	want["flash_grouped_queries"], want["cudnn_grouped_queries"] = want["flash"], want["flash"]
	want["mm_int8"], want["fp8_v2"] = want["mm_bf16"], want["mm_bf16"]
	want["grouped_fp8"], want["mv"] = 2*16384*2048*4096, 2*28672*8192
	want["grouped"] = 3 * want["grouped_fp8"]
	want["flash_window"] = 4 * 2 * 16 * 8192 * 128 * (1024 - 1024*1024/(2*8192))
	want["flash_uneven_lengths"] = 3.5 * 4 * 16 * 128 * (4096*4096 + 4*1024*1024) // 93% of the truth
	want["flex"] = want["flash"]

	got := map[string]float64{}
	for event, verdict := range job.Verdicts() {
		if verdict == nil {
			continue
		}
		if strings.Contains(verdict.Name, "flex_attention") {
			event.Annotation = "flex" // the innermost range is the compiler's
		}
		if key := event.Annotation + verdict.Name + verdict.Shapes; !counted[key] {
			counted[key] = true
			got[event.Annotation] += verdict.Work.MatrixFlops
		}
	}
	for name, flops := range want {
		if math.Abs(got[name]-flops) > 1e-9*flops {
			t.Errorf("%s: %.0f matrix flops, want %.0f", name, got[name], flops)
		}
	}
	if c := job.Coverage(); len(job.Warnings()) > 0 || c.None > 0 {
		t.Errorf("%v has no evidence, and the warnings are %q", c.None, job.Warnings())
	}
}

func TestRecomputationIsLeftOutOfMFU(t *testing.T) {
	plain, checkpointed := openOwn(t, "llama", analysis.Options{}), openOwn(t, "llama-checkpoint", analysis.Options{})
	const (
		tokens    = 4 * 4096
		weights   = 4*2048*(2*2048+2*512+3*8192) + 2048*32000
		attention = 4 * 3.5 * 4 * tokens * 2048 * 4096 / 2
		want      = 6*tokens*weights + attention
	)
	u := checkpointed.Utilization()
	for _, got := range []float64{flopsPerStep(plain), u.MFU.Value * u.Peak.Value * u.StepTime.Seconds()} {
		if math.Abs(got/want-1) > 1e-4 {
			t.Errorf("%.0f flops a step, want %.0f", got, float64(want))
		}
	}
	if got, want := float64(plain.Memory().Row(0).Int("allocated")), truthOf(t, "llama")["peak_allocated"]; math.Abs(got/want-1) > 0.01 {
		t.Errorf("a peak of %.0f bytes, and PyTorch's allocator had %.0f", got, want)
	}
}

// Each remedy was applied, and both versions timed without the profiler.
func TestSavingsAgreeWithRealRemedies(t *testing.T) {
	for _, c := range []struct {
		before, after string
		kind          diagnose.Kind
	}{
		{"llama", "llama-compiled", diagnose.Fusion},
		{"bert", "bert-padded", diagnose.SlowMatmul},
		{"resnet-input-stall", "resnet-input-ready", diagnose.InputStall},
		{"decode", "decode-graph", diagnose.HostBound},
	} {
		before, after := time.Duration(truthOf(t, c.before)["step_ns"]), time.Duration(truthOf(t, c.after)["step_ns"])
		f := openOwn(t, c.before, analysis.Options{StepTime: before}).Diagnosis()[0]
		t.Logf("%s: %s would save %v, and %v was saved of %v", c.before, f.Kind, f.Saving, before-after, before)
		if f.Kind != c.kind || !closeTo(f.Saving, before-after, 0.05) {
			t.Errorf("%s: the first finding is %s, saving %v; want %s, saving %v", c.before, f.Kind, f.Saving, c.kind, before-after)
		}
	}
}

func TestDecodingInAGraphIsGuessedAsShapesShowIt(t *testing.T) {
	for _, name := range []string{"decode", "decode-graph"} {
		for _, o := range openOwn(t, name, analysis.Options{}).OperatorList() {
			if o.Bound != roofline.Memory {
				t.Errorf("%s: %s is bound by %s", name, o.Name, o.Bound)
			}
		}
	}
}

func TestPyTorchsOwnParallelism(t *testing.T) {
	type costs map[trace.Dimension][2]time.Duration
	for _, c := range []struct {
		name, layout string
		// want holds rank 1's total and wait in step 5, summed from the files by a separate script.
		want costs
	}{
		{"hsdp2x2", "dp 4", costs{trace.DP: {201521268, 51910343}}},
		{"tp2dp2", "tp 2 x dp 2", costs{trace.TP: {175265408, 32191118}, trace.DP: {193347626, 189990089}}},
		{"cp2dp2-ring", "cp 2 x dp 2", costs{trace.CP: {155704639, 30337134}, trace.DP: {307819199, 99882574}}},
		{"ep2dp4", "dp 4, ep 2", costs{trace.EP: {184002633, 23793605}, trace.DP: {185152426, 25235592}}},
		{"pp4", "pp 4", costs{trace.PP: {44391355, 42426678}}},
		{"pp2dp2-by-hand", "dp 2 x pp 2", costs{trace.PP: {71766291, 71535155}, trace.DP: {54363959, 0}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			job := openOwn(t, c.name, analysis.Options{})
			if got := job.Layout().String(); !strings.HasPrefix(got, c.layout+" (") {
				t.Errorf("the layout is %s", got)
			}
			model := job.ProfileTime()
			steps := model.Rank(1).Steps
			step := steps[slices.IndexFunc(steps, func(s profiletime.Step) bool { return s.Number == 5 })]
			for dimension, want := range c.want {
				if got, _ := step.Cost(dimension); got.Total != want[0] || got.Wait.Value != want[1] || got.WaitIsLowerBound {
					t.Errorf("%s costs %+v, want %v", dimension, got, want)
				}
			}
			// A third of each capture was launched before recording began.
			for _, r := range model.Ranks {
				if len(r.Capture.Costs) != len(c.want) {
					t.Errorf("over the whole capture, rank %d has %+v", r.ID, r.Capture.Costs)
				}
			}
			if !slices.ContainsFunc(model.Collectives, func(c profiletime.Collective) bool { return !c.Partial && c.Count >= 6 }) {
				t.Errorf("what only some ranks recorded spoils every bandwidth:\n%s", job.Collectives())
			}
			if f, _ := findingOf(job, diagnose.ExposedCommunication); f.Tentative {
				t.Errorf("every rank is there, yet: %q", f.Caveats)
			}
			if warnings := job.Warnings(); mentions(warnings, "match") || mentions(warnings, "step numbers") {
				t.Errorf("the warnings are %q", warnings)
			}
			if ring := model.PerStep.CP; c.name == "cp2dp2-ring" && (ring.AttentionForward.Value <= 0 || ring.AttentionBackward.Value <= 0) {
				t.Errorf("the ring's figures are %+v", ring)
			}
			if want := map[string]int{"pp4": 4, "pp2dp2-by-hand": 3}[c.name]; model.Pipeline.Microbatches.Value != want {
				t.Errorf("%v microbatches, want %d", model.Pipeline.Microbatches, want)
			}
		})
	}
}

func TestTheRankThatSleepsIsBlamed(t *testing.T) {
	if f := openOwn(t, "ddp4-slow-host", analysis.Options{}).Diagnosis()[0]; !f.Straggler || !slices.Equal(f.Ranks, []int{2}) || !closeTo(f.Saving, 300*time.Millisecond, 0.02) {
		t.Errorf("got %v", f)
	}
}

func TestCollectivesOnTheHostAreNoLaunchOverhead(t *testing.T) {
	job := openOwn(t, "ddp4-gloo", analysis.Options{})
	if f := job.Diagnosis()[0]; f.Kind != diagnose.ExposedCommunication || !f.Tentative || !mentions(job.Assumptions(), "Gloo") {
		t.Errorf("got %v", f)
	}
}

func TestSymmetricMemoryIsCommunication(t *testing.T) {
	cost, _ := openOwn(t, "symmetric4", analysis.Options{}).ProfileTime().PerStep.Cost(trace.DP)
	if cost.Operations != 2 || !cost.Wait.Known {
		t.Errorf("got %+v", cost)
	}
}
