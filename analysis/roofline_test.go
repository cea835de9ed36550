package analysis_test

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testjob"
)

// twoKernels opens one rank for each list of replacements in a trace of one
// step of 620 µs: a product of 2 x 4096³ flops in 200 µs, and an addition in 80.
func twoKernels(t *testing.T, options analysis.Options, replacements ...[]string) *analysis.Job {
	t.Helper()
	data, err := os.ReadFile("roofline/testdata/two-kernels.json")
	if err != nil {
		t.Fatal(err)
	}
	files := fstest.MapFS{}
	for rank, pairs := range replacements {
		id, world := string(rune('0'+rank)), string(rune('0'+len(replacements)))
		pairs = append(pairs, `"rank":0,"world_size":1`, `"rank":`+id+`,"world_size":`+world, `Ranks":"[0]"`, `Ranks":"[`+id+`]"`)
		files["rank"+id+".json"] = &fstest.MapFile{Data: []byte(strings.NewReplacer(pairs...).Replace(string(data)))}
	}
	job, err := load.Options{Options: options}.OpenFS(t.Context(), files)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func TestRooflineInJSON(t *testing.T) {
	data, err := json.Marshal(twoKernels(t, analysis.Options{}, nil))
	if err != nil {
		t.Fatal(err)
	}
	type rank struct {
		Bounds   map[string]int64 `json:"bound_ns"`
		Evidence map[string]int64 `json:"evidence_ns"`
		Borrowed *int64           `json:"borrowed_ns"`
	}
	var doc struct {
		Device    struct{ Name string }
		Ranks     []rank
		Operators []struct{ Operator, Bound string }
		Warnings  []string
	}
	if err := json.Unmarshal(data, &doc); err != nil {
		t.Fatal(err)
	}
	want := []rank{{
		map[string]int64{"memory": 80e3, "mma": 200e3, "gp": 0, "unknown": 0, "communication": 220e3, "copy": 40e3, "free": 80e3},
		map[string]int64{"shapes": 280e3, "counters": 0, "name": 0, "none": 0}, new(int64),
	}}
	if diff := cmp.Diff(want, doc.Ranks); diff != "" {
		t.Error(diff)
	}
	if doc.Device.Name != "H100 SXM" || len(doc.Operators) != 2 || doc.Operators[0].Operator != "aten::mm" || len(doc.Warnings) > 0 {
		t.Errorf("got %+v", doc)
	}
}

func TestUtilization(t *testing.T) {
	const flops, peak = 2 * 4096 * 4096 * 4096, 989.4e12
	unknown, noShapes := math.NaN(), []string{`"Input Dims"`, `"a"`, `"Input type"`, `"b"`}
	for _, c := range []struct {
		name                   string
		options                analysis.Options
		changes                []string
		rate, hfu, mfu, tokens float64
	}{
		{"as recorded", analysis.Options{}, nil, flops / 620e-6, flops / 620e-6 / peak, flops / 620e-6 / peak, unknown},
		{"all given", analysis.Options{ModelFlops: 2e11, TokensPerStep: 1200, StepTime: 600e3}, nil, flops / 600e-6, flops / 600e-6 / peak, 1e11 / 600e-6 / peak, 1e6},
		{"no shapes", analysis.Options{}, noShapes, unknown, unknown, unknown, unknown},
		{"no shapes, but the model's flops", analysis.Options{ModelFlops: 2e11}, noShapes, unknown, unknown, 1e11 / 620e-6 / peak, unknown},
		{"no peaks", analysis.Options{ModelFlops: 2e11}, []string{"H100 80GB HBM3", "Z9"}, flops / 620e-6, unknown, unknown, unknown},
	} {
		u := twoKernels(t, c.options, c.changes, c.changes).Utilization()
		for i, got := range []table.Maybe[float64]{u.FlopRate, u.HFU, u.MFU, u.TokensPerSecond} {
			want := []float64{c.rate, c.hfu, c.mfu, c.tokens}[i]
			if got.Known == math.IsNaN(want) || math.Abs(got.Value/want-1) > 1e-9 || !got.Known && got.Reason == "" {
				t.Errorf("%s: figure %d is %v, want %g", c.name, i, got, want)
			}
		}
	}
}

func TestWhatIsSaidAboutDevicesAndEvidence(t *testing.T) {
	other := []string{"NVIDIA H100 80GB HBM3", "NVIDIA H800"}
	for _, c := range []struct {
		device              string
		ranks               [][]string
		warning, assumption string
	}{
		{"", [][]string{{"H100 80GB HBM3", "Z9"}}, `the device "NVIDIA Z9" is not a known part, so no peaks are assumed`, ""},
		{"h200", [][]string{{"H100 80GB HBM3", "Z9"}}, "", "The device is H200 SXM, as given."},
		{"B200", [][]string{nil}, "--device says B200, but the capture says H100 SXM", ""},
		{"V100", [][]string{nil}, "V100 SXM2 32GB has no matrix peak for bf16", ""},
		{"A100", [][]string{nil}, "1 operator ran above the matrix peak of A100 SXM 80GB (aten::mm at 220", ""},
		{"H100 96GB", [][]string{{"H100 80GB HBM3", "Z9"}}, "", "These figures of H100 96GB are unverified: matrix_tflops.tf32"},
		{"", [][]string{nil, other}, "another kind of device", "The ranks ran on different devices (H100 SXM, H800 SXM)"},
		{"", [][]string{nil, {"deviceProperties", "a"}}, "", "No device is recorded on rank 1; it is taken to be the other ranks' H100 SXM."},
		{"", [][]string{{`"Input Dims"`, `"a"`, `"Input type"`, `"b"`}}, "record_shapes=True", ""},
		{"", [][]string{{"cudaLaunchKernel", "cudaGraphLaunch"}}, "replayed by a CUDA or HIP graph", ""},
	} {
		job := twoKernels(t, analysis.Options{Device: c.device}, c.ranks...)
		warnings, assumptions := strings.Join(job.Warnings(), "\n"), strings.Join(job.Assumptions(), "\n")
		if !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" || !strings.Contains(assumptions, c.assumption) {
			t.Errorf("want the warning %q and the assumption %q, got:\n%s\n%s", c.warning, c.assumption, warnings, assumptions)
		}
	}
	if job := twoKernels(t, analysis.Options{}, nil, other); job.DeviceOf(1).Name != "H800 SXM" || job.Operators().Len() != 4 || job.Operators(1, 7).Len() != 2 {
		t.Errorf("with two kinds of device:\n%v\n%v", job.Devices(), job.Operators())
	}
}

func TestOddShapesInATraceCostOnlyTheirOperatorsEvidence(t *testing.T) {
	const dims, types = `[[4096,4096],[4096,4096]],`, `["c10::BFloat16","c10::BFloat16"]`
	for _, change := range [][]string{
		{dims, `[],`}, {dims, `[[],[]],`}, {dims, `[[[1,2],[3]],[[[4]]]],`}, {dims, `[[0,0],[0,0]],`}, {dims, `"N/A",`},
		{dims, `[[9223372036854775807,9223372036854775807],[9223372036854775807,99999999999999999999]],`},
		{types, `["c10::Posit12","c10::Posit12"]`}, {types, `[]`},
	} {
		job := twoKernels(t, analysis.Options{}, change)
		if c, b := job.Coverage(), job.Breakdown(); c.Name != 200e3 || c.Shapes != 80e3 || b.MMA != 200e3 {
			t.Errorf("with %s: %+v and %+v", change[1], c, b)
		}
		if _, err := json.Marshal(job); err != nil {
			t.Errorf("with %s: %v", change[1], err)
		}
	}
}

func TestReanalyzeAppliesANewEstimator(t *testing.T) {
	job := twoKernels(t, analysis.Options{}, []string{"aten::add", "mylib::hash"})
	key := roofline.Key{Operator: "mylib::hash", Device: "H100"}
	roofline.RegisterEstimator(key, func(op *trace.Op) (roofline.Work, bool) {
		return roofline.Work{VectorOps: 200 * op.Inputs[0].Elements(), Bytes: op.Inputs[0].Bytes()}, true
	})
	defer roofline.RegisterEstimator(key, nil)
	again, err := job.Reanalyze(t.Context(), job.Options())
	if err != nil {
		t.Fatal(err)
	}
	if before, after := job.Breakdown(), again.Breakdown(); before.GP != 0 || after.GP != 80e3 {
		t.Errorf("before %+v, after %+v", before, after)
	}
}

func TestMFULeavesOutRecomputation(t *testing.T) {
	job := openCapture(t, "kineto/resnet-checkpoint", analysis.Options{})
	// Forward and backward are three passes' worth of flops, and all but the stem runs forward again.
	if u := job.Utilization(); u.MFU.Value/u.HFU.Value < 0.75 || u.MFU.Value/u.HFU.Value > 0.77 {
		t.Errorf("MFU %v against HFU %v, want a little over three quarters", u.MFU, u.HFU)
	}
	split := job.StepSplit()
	for column, parts := range map[string][]*table.Table{"per_step": {job.Phases(), job.SourceLines()}, "own": {job.Annotations()}} {
		for _, part := range parts {
			if got := part.Sum(column).Float(); math.Abs(got-float64(split.Computing+split.Communication)) > 100 {
				t.Errorf("%s adds up to %.0f ns, want %d", part.Title, got, split.Computing+split.Communication)
			}
		}
	}
	var phases []string
	for row := range job.Phases().Rows() {
		phases = append(phases, row.Text("phase"))
	}
	if !slices.Equal(phases, []string{"forward", "recompute", "backward", "optimizer"}) {
		t.Errorf("the phases are %v", phases)
	}
}

func TestFSDPGathersOfASyntheticJob(t *testing.T) {
	job := testjob.New(t, synth.Config{DP: 2, FSDP: true, Layers: 2, Steps: 2})
	checkBoundsAddUp(t, job)
	gathers := job.FSDPGathers()
	exposed := gathers.Sum("exposed").Int()
	if gathers.Where("module", "layers.1").Len() != 1 || exposed <= 0 || exposed > int64(job.StepSplit().Communication) || exposed > gathers.Sum("per_step").Int() {
		t.Errorf("with %v of exposed communication:\n%v", job.StepSplit().Communication, gathers)
	}
}
