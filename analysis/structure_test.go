package analysis_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/testenv"
)

// layeredJob is three steps of a model with two checkpointed layers, each of two
// projections and an activation of three small kernels. It leaks 1,000 bytes a step.
func layeredJob(t *testing.T) *analysis.Job {
	var events []string
	host, device, id, allocated := 1000, 1100, 0, 1_000_000
	span := func(thread int, cat, name, args string, inside ...func()) func() {
		return func() {
			start := host
			host++
			for _, f := range inside {
				f()
			}
			host++
			events = append(events, fmt.Sprintf(`{"ph":"X","cat":%q,"name":%q,"pid":9,"tid":%d,"ts":%d,"dur":%d,"args":{%s}}`, cat, name, thread, start, host-start, args))
			host++
		}
	}
	kernel := func(thread int, name string, us int) func() {
		return func() {
			id++
			span(thread, "cuda_runtime", "cudaLaunchKernel", fmt.Sprint(`"correlation":`, id))()
			device = max(device, host)
			events = append(events, fmt.Sprintf(`{"ph":"X","cat":"kernel","name":%q,"pid":0,"tid":7,"ts":%d,"dur":%d,"args":{"correlation":%d}}`, name, device, us, id))
			device += us
		}
	}
	memory := func(address, bytes int) func() {
		return func() {
			allocated += bytes
			events = append(events, fmt.Sprintf(`{"ph":"i","name":"[memory]","pid":9,"tid":1,"ts":%d,"args":{"Device Type":1,"Device Id":0,"Addr":%d,"Bytes":%d,"Total Allocated":%d,"Total Reserved":2000000}}`,
				host, address, bytes, allocated))
		}
	}
	sequence := func(n int) string { return fmt.Sprintf(`"Sequence number":%d,"Fwd thread id":0`, n) }
	module := func(thread int, name string, n int, inside ...func()) func() {
		return span(thread, "python_function", fmt.Sprintf("nn.Module: %s_%d", name, n), "", inside...)
	}
	layer := func(thread, step, n int, keep func()) func() {
		first := 100*step + 10*n + 1000*thread
		small := func(op string, us int) func() {
			return span(thread, "cpu_op", op, sequence(first+2), kernel(thread, "vectorized_elementwise_kernel", us))
		}
		return module(thread, "Block", n,
			module(thread, "Linear", 2*n, span(thread, "cpu_op", "aten::mm", sequence(first), keep, kernel(thread, "sm90_gemm", 1000))),
			small("aten::mul", 100), small("aten::mul", 200), small("aten::add", 100),
			module(thread, "Linear", 2*n+1, span(thread, "cpu_op", "aten::mm", sequence(first+3), kernel(thread, "sm90_gemm", 500))))
	}
	for step := range 3 {
		backward := func(n int) func() {
			args := fmt.Sprintf(`"Sequence number":%d,"Fwd thread id":1`, 1000+100*step+10*n)
			return span(2, "cpu_op", "autograd::engine::evaluate_function: MmBackward0", args, layer(2, step, n, func() {}), kernel(2, "sm90_gemm", 2000))
		}
		span(1, "user_annotation", fmt.Sprint("ProfilerStep#", step), "",
			module(1, "Net", 0, layer(1, step, 0, memory(1, 200_000)), layer(1, step, 1, memory(2, 300_000))), backward(1), backward(0),
			memory(1, -200_000), memory(2, -300_000), span(1, "cpu_op", "aten::clone", "", memory(10+step, 1000)),
			span(1, "user_annotation", "Optimizer.step#SGD.step", "", span(1, "cpu_op", "aten::sgd", "", kernel(1, "sgd", 400))))()
	}
	trace := `{"deviceProperties":[{"id":0,"name":"NVIDIA H100 80GB HBM3","totalGlobalMem":8000000}],"traceEvents":[` + strings.Join(events, ",") + "]}"
	job, err := load.Options{}.OpenFS(t.Context(), fstest.MapFS{"a.json": {Data: []byte(trace)}})
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func checkRows(t *testing.T, got *table.Table, columns string, want ...string) {
	t.Helper()
	var rows []string
	for row := range got.Rows() {
		var cells []string
		for column := range strings.FieldsSeq(columns) {
			cells = append(cells, row.Text(column))
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
	if diff := cmp.Diff(want, rows); diff != "" {
		t.Errorf("%s (-want +got)\n%s", got.Title, diff)
	}
}

func TestStructureWorkedOutByHand(t *testing.T) {
	job := layeredJob(t)
	checkRows(t, job.Modules(), "path copies per_step own forward recompute backward",
		"Net|1|11600000|0|3800000|3800000|4000000",
		"Net / Block|2|11600000|1600000|3800000|3800000|4000000",
		"Net / Block / Linear #1|2|8000000|8000000|2000000|2000000|4000000",
		"Net / Block / Linear #2|2|2000000|2000000|1000000|1000000|0",
		"(outside all modules)||400000|400000|0|0|0")
	checkRows(t, job.Sequences(), "kernels repeats per_step saving phase module", "3|2|800000|400000|forward|Net / Block", "3|2|800000|400000|recompute|Net / Block")
	checkRows(t, job.Memory(), "allocated reserved headroom fragmentation growth", "1502000|2000000|6000000|498000|1000")
	checkRows(t, job.MemoryAtPeak(), "operator phase live blocks module",
		"(before recording began, or not recorded)|before|1000000||", "aten::mm|forward|500000|2|Net / Block / Linear #1", "aten::clone|optimizer|2000|2|")
	if series := job.MemoryOverTime(); series.Row(series.Len()-1).Int("allocated") != 1_003_000 || series.Row(0).Int("step") != 0 {
		t.Errorf("memory over time is\n%s", series)
	}
}

// checkModulesAddUp allows a nanosecond for the rounding of each bound in each row.
func checkModulesAddUp(t *testing.T, job *analysis.Job) {
	t.Helper()
	modules, split := job.Modules(), job.StepSplit()
	var own, outermost time.Duration
	for row := range modules.Rows() {
		if own += row.Duration("own"); row.Int("depth") == 0 {
			outermost += row.Duration("per_step")
		}
	}
	if want := split.Computing + split.Communication; own != outermost || (own-want).Abs() > time.Duration(5*modules.Len()) {
		t.Errorf("the modules' own times add up to %v and the outermost to %v, want %v", own, outermost, want)
	}
}

func TestPeaksAgreeWithTheAllocator(t *testing.T) {
	for _, name := range []string{"llama", "llama-checkpoint", "bert", "resnet-input-stall", "decode"} {
		job, want := openOwn(t, name, analysis.Options{}), truthOf(t, name)["peak_allocated"]
		live, highest := 0.0, 0.0
		for row := range job.MemoryAtPeak().Rows() {
			live += math.Abs(row.Float("live"))
		}
		for row := range job.MemoryOverTime().Rows() {
			highest = max(highest, row.Float("allocated"))
		}
		if got := job.Memory().Row(0).Float("allocated"); math.Abs(got/want-1) > 0.01 || live != got || highest != got {
			t.Errorf("%s: a peak of %.0f bytes, %.0f of them live and %.0f drawn, and the allocator had %.0f", name, got, live, highest, want)
		}
		if job.Modules().Len() > 0 {
			checkModulesAddUp(t, job)
		}
	}
}

func TestModulesOfRealCaptures(t *testing.T) {
	for name, c := range map[string]struct {
		path     string
		copies   int
		backward bool
	}{
		"kineto/h100-qwen":         {"Qwen2Model / Qwen2DecoderLayer / Qwen2MLP", 24, false},
		"kineto/resnet-checkpoint": {"DistributedDataParallel / ResNet / CheckpointWrapper / Sequential / BasicBlock / Conv2d #1", 8, true},
		"ascend/2rank-text-level1": {"DistributedDataParallel / AlexNet / Sequential / Conv2d #2", 1, true},
		"ascend/2rank-db-level1":   {"DistributedDataParallel / AlexNet / Sequential / Conv2d #2", 1, true},
	} {
		job, err := load.Open(t.Context(), testenv.Shared(t, "traces/"+name))
		if err != nil {
			t.Fatal(err)
		}
		checkModulesAddUp(t, job)
		if found := job.Modules().Where("path", c.path); found.Len() != 1 || found.Row(0).Int("copies") != c.copies || (found.Row(0).Int("backward") > 0) != c.backward {
			t.Errorf("%s: want %d of %s in\n%s", name, c.copies, c.path, job.Modules())
		}
	}
}
