package analysis_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/internal/testenv"
)

func openCapture(tb testing.TB, set string, options analysis.Options) *analysis.Job {
	tb.Helper()
	job, err := load.Options{Options: options}.Open(tb.Context(), testenv.Shared(tb, "traces/"+set))
	if err != nil {
		tb.Fatal(err)
	}
	return job
}

func TestPublishedStageImbalance(t *testing.T) {
	job := openCapture(t, "table/stage-imbalance", analysis.Options{})
	if s := job.Replay().Slowdown; math.Abs(s.Value/1.179-1) > 0.01 {
		t.Errorf("a slowdown of %v, where the study has 1.179", s)
	}
	f := job.Diagnosis()[0]
	if f.Kind != diagnose.SlowStage || f.Stage.Value != 3 || !slices.Equal(f.Ranks, []int{6, 7}) || f.Tentative || !closeTo(f.Saving, 286*time.Millisecond, 0.01) {
		t.Errorf("the first finding is %v", f)
	}
	path, err := job.CriticalPath(job.TypicalStep())
	if err != nil {
		t.Fatal(err)
	}
	if top := path.ByRank().Row(0).Int("rank"); top < 6 || !closeTo(path.Length, job.StepTime().Median, 0.01) {
		t.Errorf("the path is %v long, and mostly on rank %d", path.Length, top)
	}
}

func TestHeavyLastStageOnAscend(t *testing.T) {
	f, _ := findingOf(openCapture(t, "ascend/pp2dp2-4rank", analysis.Options{}), diagnose.SlowStage)
	if f.Stage.Value != 1 || !slices.Equal(f.Ranks, []int{2, 3}) || !f.Tentative || !closeTo(f.Saving, 34*time.Millisecond, 0.1) {
		t.Errorf("got %v", f)
	}
}

func TestDiagnosisOfPartOfACapture(t *testing.T) {
	open := func(set string, ranks ...int) *analysis.Job {
		job, err := load.Options{Ranks: ranks}.Open(t.Context(), testenv.Shared(t, "traces/"+set))
		if err != nil {
			t.Fatal(err)
		}
		checkFindings(t, job)
		return job
	}
	// These two have only summaries: 231 and 401 ms of computing.
	if f, _ := findingOf(open("ascend/pp2dp2-4rank", 1, 3), diagnose.SlowStage); f.Stage.Value != 1 || !f.UpperBound || !closeTo(f.Saving, 85*time.Millisecond, 0.02) {
		t.Errorf("got %v", f)
	}
	// The first two stages are even. Their waiting for the last is no slowdown of theirs.
	if s := open("table/stage-imbalance", 0, 1, 2, 3).Replay().Slowdown; math.Abs(s.Value-1) > 0.1 {
		t.Errorf("a slowdown of %v", s)
	}
}

func TestPythonStacksGetNoPrice(t *testing.T) {
	if f, _ := findingOf(openCapture(t, "kineto/h100-bert", analysis.Options{}), diagnose.HostBound); !f.Unpriced || !f.UpperBound || !strings.Contains(f.Text, "with_stack") {
		t.Errorf("got %#v", f)
	}
	// The kernels take 0.31 ms of the millisecond.
	f, _ := findingOf(openCapture(t, "kineto/h100-bert", analysis.Options{StepTime: time.Millisecond}), diagnose.HostBound)
	if f.Unpriced || f.UpperBound || !closeTo(f.Saving, 690*time.Microsecond, 0.01) {
		t.Errorf("with the step time given: %#v", f)
	}
}

func TestDiagnosisOfRealCaptures(t *testing.T) {
	// The first finding, and no straggler: dlrm-8rank's ranks began to record 7.5 ms apart, and none is to blame.
	for set, first := range map[string]diagnose.Kind{
		"kineto/dlrm-8rank": diagnose.HostBound, "kineto/sampled-2of128": diagnose.HostBound, "kineto/ddp-rank0of2": diagnose.HostBound,
		"kineto/resnet-checkpoint": diagnose.ExposedCommunication, "kineto/h100-qwen": diagnose.Fusion, "kineto/b200-eager": diagnose.HostBound,
		"kineto/mi250": diagnose.HostBound, "ascend/2rank-text-level1": diagnose.ExposedCommunication,
		"awkward/mismatched-collectives": diagnose.ExposedCommunication,
	} {
		t.Run(set, func(t *testing.T) {
			job := openCapture(t, set, analysis.Options{})
			checkFindings(t, job)
			if got := append(job.Diagnosis(), diagnose.Finding{})[0]; got.Kind != first {
				t.Errorf("the first finding is %q: %s", got.Kind, got.Text)
			}
			if f, found := firstStraggler(job); found {
				t.Errorf("blamed: %s", f.Text)
			}
			replay := job.Replay()
			if !replay.Error.Known || math.Abs(replay.Error.Value) > 0.01 {
				t.Errorf("the replay is off by %v", replay.Error)
			}
			if warned := strings.Contains(strings.Join(replay.Caveats, " "), "cannot be blamed"); warned != (len(job.MissingRanks()) > 0) {
				t.Errorf("caveats %q with %d ranks missing", replay.Caveats, len(job.MissingRanks()))
			}
			for row := range job.Idle().Rows() {
				var sum time.Duration
				for _, part := range []string{"input", "host", "other_stream", "between_kernels", "unexplained", "other_rank", "not_recorded"} {
					sum += row.Duration(part).Abs()
				}
				if sum != row.Duration("free") {
					t.Errorf("rank %d: the reasons add up to %v of %v", row.Int("rank"), sum, row.Duration("free"))
				}
			}
			path, err := job.CriticalPath(job.TypicalStep())
			if err != nil {
				t.Fatal(err)
			}
			if step := job.StepTime(); path.Length < step.Min*9/10 || path.Length > step.Max*11/10 || path.ByBound().Sum("time").Int() != int64(path.Length) {
				t.Errorf("a path of %v in steps of %+v", path.Length, step)
			}
		})
	}
}

func TestRemediesFitTheirJob(t *testing.T) {
	for _, c := range []struct{ set, says, never string }{
		{"kineto/b200-eager", "--enforce-eager", "reduce-overhead"},
		{"kineto/bench-large", `backend="inductor"`, "graph_breaks"},
		{"kineto/h100-timesformer", "scaled_dot_product_attention", "begin with `aten::mul`"},
		{"kineto/moe-triton", "53.7% of it for the all_gather, which takes 393 µs for 64 B", "finding that"},
		{"kineto/nanogpt-8rank", "is fused already", "batching parameters"},
		{"rocprof/gfx1151-decode-csv", "work runs that the capture does not show", "launched in time"},
		{"ascend/pp2dp2-4rank", "a microbatch is one sequence already", "--micro-batch-size"},
		{"kineto/vllm-graph", "batch more of them", "fused kernels"},
		{"kineto/ns-resolution", "record_shapes=True", "--device"},
		{"nsight/a100-cudagraph", "--cuda-graph-trace=node", "--device"},
		{"nsight/a100-saxpy-mpi", "an MPI that takes device memory", "pin_memory"},
		{"xplane/mi300-8gpu-jax08", "make the host wait for the device", "background thread"},
		{"xplane/tpu-vllm-json-a", "Name the device", "RegisterEstimator"},
		{"ascend/2rank-db-level1", "beyond the first operation", "NCCL"},
	} {
		t.Run(c.set, func(t *testing.T) {
			checkSaid(t, openCapture(t, c.set, analysis.Options{}), c.says, c.never)
		})
	}
}
