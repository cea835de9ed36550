package analysis_test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/internal/analyse"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/internal/testenv"
)

var printCoverage = flag.Bool("coverage", false, "print the table of roofline coverage by capture")

// judgedCaptures lists the real captures, with the least share of computing that must be judged from shapes.
var judgedCaptures = []struct {
	path, device string
	shapes       float64
}{
	{"kineto/h100-bert", "H100 SXM", 0.95}, {"kineto/mi300-bert", "MI300X", 0.95},
	{"kineto/h100-timesformer", "H100 SXM", 0.95}, {"kineto/mi300-timesformer", "MI300X", 0.95},
	{"kineto/h100-qwen", "H100 SXM", 0.9}, {"kineto/mi300-qwen", "MI300X", 0.9}, {"kineto/resnet-checkpoint", "MI300X", 0.9},
	{"kineto/mi250", "MI210", 0.95}, {"kineto/dlrm-8rank", "V100 SXM2 32GB", 0.7},
	{"kineto/b200-eager", "B200", 0.2}, {"kineto/sampled-2of128", "unknown", 0.2}, {"kineto/vllm-graph", "MI300X", 0},
	{"kineto/ddp-rank0of2", "A100 SXM 40GB", 0}, {"kineto/ns-resolution", "V100 SXM2 32GB", 0},
	{"kineto/bench-large", "V100 SXM2 32GB", 0}, {"kineto/gpu-only", "MI210", 0}, {"kineto/old-spelling", "unknown", 0},
	{"ascend/pp2dp2-4rank", "Atlas A2 280T at 1650 MHz", 0.95}, {"ascend/2rank-text-level1", "Atlas A2 376T", 0.9},
	{"ascend/2rank-db-level1", "Atlas A2 376T", 0.9}, {"ascend/2rank-text-level0", "Ascend", 0},
}

func TestRooflineOnRealCaptures(t *testing.T) {
	table := "| Capture | Device | Shapes | Of which borrowed | Counters | Name | None | Best matrix rate |\n|---|---|--:|--:|--:|--:|--:|--:|\n"
	for _, c := range judgedCaptures {
		job := openCapture(t, c.path, analysis.Options{})
		if got := job.Device().Name; got != c.device {
			t.Errorf("%s ran on %s, want %s", c.path, got, c.device)
		}
		checkBoundsAddUp(t, job)
		var sum roofline.Coverage
		for _, rank := range job.Ranks() {
			if len(job.OperatorList(rank)) == 0 {
				continue // it has only a summary
			}
			sum = sum.Add(job.Coverage(rank))
			if b := job.Breakdown(rank); 20*b.Unknown > b.Computing() {
				t.Errorf("%s, rank %d: %v of %v is unknown", c.path, rank, b.Unknown, b.Computing())
			}
		}
		share := func(d time.Duration) float64 { return float64(d) / float64(sum.Total()) }
		if share(sum.Shapes) < c.shapes {
			t.Errorf("%s: %.3f is judged from shapes, want at least %.2f", c.path, share(sum.Shapes), c.shapes)
		}
		best := 0.0
		for _, o := range job.OperatorList() {
			if peak, ok := o.Device.MatrixPeak(o.Work.Type); ok && o.Work.MatrixFlops > 0 {
				best = max(best, o.FlopRate().Value/peak)
				// Ascend's cache is large enough to take in a product's whole output.
				if e := o.Efficiency().Value; best > 1 || e > 1 && (o.Bound != roofline.Memory || o.Device.Vendor != "Huawei") {
					t.Errorf("%s: %s %s runs at %.2f of the peak", c.path, o.Name, o.Shapes, e)
				}
			}
		}
		table += fmt.Sprintf("| %s | %s |", c.path, c.device)
		for _, v := range []float64{share(sum.Shapes), share(sum.Borrowed), share(sum.Counters), share(sum.Name), share(sum.None), best} {
			if v == 0 {
				table += " |"
			} else {
				table += fmt.Sprintf(" %.1f%% |", 100*v)
			}
		}
		table += "\n"
	}
	if *printCoverage {
		fmt.Print(table)
		return
	}
	manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "roofline.md"))
	if err != nil || !strings.Contains(string(manual), table) {
		t.Errorf("docs/roofline.md lacks the present table of coverage, which 'make roofline-coverage' prints (%v)", err)
	}
}

func checkBoundsAddUp(t *testing.T, job *analysis.Job) {
	t.Helper()
	steps, bounds := job.Steps(), job.StepBounds()
	for i := range steps.Len() {
		split, b := steps.Row(i), bounds.Row(i)
		if b.Duration("mma")+b.Duration("gp")+b.Duration("memory")+b.Duration("unknown") != split.Duration("computing") ||
			b.Duration("total") != split.Duration("total") {
			t.Errorf("%v: row %d of the bounds does not add up", job.Sources(), i)
		}
	}
	measured, err := job.Classify("measured")
	if err != nil {
		t.Fatal(err)
	}
	for i, rank := range job.Ranks() {
		b, m := job.Breakdown(rank), measured.Row(i)
		if job.Coverage(rank).Total() != b.Computing() || m.Duration("mma") != b.MMA || m.Duration("memory") != b.Memory ||
			m.Duration("gp") != b.GP || m.Duration("unknown") != b.Unknown {
			t.Errorf("%v, rank %d: evidence or operators do not add up to %+v", job.Sources(), rank, b)
		}
	}
	b, split := job.StepBreakdown(), job.StepSplit()
	if b.Computing() != split.Computing || b.Total() != job.StepTime().Mean || min(b.Memory, b.MMA, b.GP, b.Unknown) < 0 {
		t.Errorf("%v: one step is %+v, against %+v", job.Sources(), b, split)
	}
	if perStep := job.Operators().Sum("per_step").Float(); job.Operators().Note == "" && math.Abs(perStep-float64(split.Computing)) > 1000 {
		t.Errorf("%v: the operators take %.0f ns a step, want %d", job.Sources(), perStep, split.Computing)
	}
	if root := job.NodeBounds().Row(0); math.Abs(root.Float("memory")-float64(job.Breakdown().Memory)/float64(len(job.Ranks()))) > 5 {
		t.Errorf("%v: the root's memory time is not the ranks' mean", job.Sources())
	}
}

// Hiding the operators of kernels that have them shows whether borrowing gives back the right ones.
func TestBorrowedShapesAreTheTrueOnes(t *testing.T) {
	for _, path := range []string{"kineto/h100-qwen", "kineto/mi300-qwen", "kineto/resnet-checkpoint"} {
		job := openCapture(t, path, analysis.Options{})
		var truth []*roofline.Verdict
		for _, v := range job.Verdicts() {
			truth = append(truth, v)
		}
		from, to := len(truth)*6/10, len(truth)*8/10
		hidden, err := withoutOperators(t, job, from, to)
		if err != nil {
			t.Fatal(err)
		}
		i, right, asked := -1, 0, 0
		for e, v := range hidden.Verdicts() {
			if i++; i < from || i >= to || v == nil || truth[i].Evidence != roofline.ByShapes {
				continue
			}
			asked++
			if v.Name == truth[i].Name && v.Work == truth[i].Work {
				right++
			} else if v.Evidence == roofline.ByShapes {
				t.Errorf("%s: %s borrowed %s %s, but is %s %s", path, e.Name, v.Name, v.Shapes, truth[i].Name, truth[i].Shapes)
			}
		}
		if t.Logf("%s: %d of %d kernels got their operator back", path, right, asked); 10*right < 9*asked {
			t.Fail()
		}
	}
}

func BenchmarkRoofline(b *testing.B) {
	for _, path := range []string{"kineto/bench-large", "kineto/resnet-checkpoint"} {
		b.Run(filepath.Base(path), func(b *testing.B) {
			job := openCapture(b, path, analysis.Options{})
			b.ReportAllocs()
			for b.Loop() {
				r := analyse.Results(job)
				if _, err := bounds.Run(b.Context(), r.Steps, r.Layout, r.Bounds.Devices, bounds.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// withoutOperators analyses a one-rank job again as if a range of its events had no operator.
func withoutOperators(t *testing.T, job *analysis.Job, from, to int) (*analysis.Job, error) {
	rank := *analyse.Capture(job).Ranks[0]
	rank.Events.Call = slices.Clone(rank.Events.Call)
	for i := from; i < min(to, len(rank.Events.Call)); i++ {
		rank.Events.Call[i] = capture.None
	}
	return analyse.Run(t.Context(), &capture.Set{Ranks: []*capture.Rank{&rank}}, job.Options())
}
