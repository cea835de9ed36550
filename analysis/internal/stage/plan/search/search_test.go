package search_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/search"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/internal/testenv"
)

var small = plan.Model{Layers: 16, Hidden: 2048, Heads: 16, KVHeads: 4, FeedForward: 8192, Gated: true, Vocabulary: 32000}

func config(t *testing.T, name string) plan.Model {
	t.Helper()
	return must(plan.ReadModel(filepath.Join(testenv.Root(t), "testdata", "models", name+".json")))(t)
}

func Example() {
	result, err := analysis.Plan(context.Background(), plan.Request{Model: small, DeviceTypes: []string{"H100"}, Devices: 8, Sequence: 2048, GlobalBatch: 64})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Best[0].DP, result.Best[0].Safe)
	// Output: 8 true
}

func TestEveryLayoutFoundDividesFitsAndMeetsTheGoal(t *testing.T) {
	for name, batch := range map[string]int{"llama-70b": 1536, "deepseek-v3": 4096} {
		m := config(t, name)
		result := must(analysis.Plan(t.Context(), plan.Request{
			Model: m, Sequence: 4096, GlobalBatch: batch,
			Inputs: plan.Inputs{TotalTokens: 1e12, Days: 40, Checkpoints: 0.1, Prices: map[string]float64{"H100": 2, "B200": 4}},
		}))(t)
		if len(result.Layouts) < 10 || result.Layouts[0].Layout != result.Best[0].Layout {
			t.Fatalf("%s: %d layouts: %s", name, len(result.Layouts), result.Verdict)
		}
		for i, e := range result.Layouts {
			layers := 0
			for _, n := range e.StageLayers {
				layers += n
			}
			if e.TP*e.CP*e.PP*e.DP != e.Devices || e.Devices%8 != 0 || batch%(e.DP*e.MicroBatch) != 0 || m.KVHeads%e.TP != 0 || layers != m.Layers ||
				max(1, m.Experts)%e.EP != 0 || e.StageLayers[0]%e.VirtualStages != 0 || e.Microbatches() < e.PP {
				t.Errorf("%s: %v does not divide", name, e.Layout)
			}
			days := 1e12 / (float64(batch) * 4096 * 0.9) * e.Step.Expected.Seconds() / 86400
			cost := days * 24 * float64(e.Devices) * map[string]float64{"H100 SXM": 2, "B200": 4}[e.Device]
			if e.Memory.High > e.DeviceMemory || days > 40 || math.Abs(e.Cost.Value.Expected/cost-1) > 1e-9 || i > 0 && cost < result.Layouts[i-1].Cost.Value.Expected*(1-1e-9) {
				t.Errorf("%s: layout %d needs %v, %v days and %v, where %v is worked out here", name, i, e.Memory, days, e.Cost, cost)
			}
		}
	}
}

func TestPricesDecideOnlyWhenTheRangesDo(t *testing.T) {
	ask := func(price float64) *plan.Result {
		return must(analysis.Plan(t.Context(), plan.Request{
			Model: small, Sequence: 4096, GlobalBatch: 64, Devices: 8, DeviceTypes: []string{"H100", "MI300X"},
			Inputs: plan.Inputs{TotalTokens: 1e12, Price: 2, Prices: map[string]float64{"MI300X": price}},
		}))(t)
	}
	dear := ask(20)
	if best := dear.Best[0]; best.Device != "H100 SXM" || !best.Recommended || best.TooClose {
		t.Errorf("at ten times the price: %s", dear.Verdict)
	}
	even := ask(dear.Best[1].BreakEven.Value * 0.994)
	first, second := even.Best[0], even.Best[1]
	if math.Abs(first.Cost.Value.Expected/second.Cost.Value.Expected-0.994) > 1e-6 || first.Recommended || second.Recommended || !second.TooClose ||
		!strings.HasPrefix(even.Verdict, "Too close to call") {
		t.Errorf("just under the break-even price the costs are %v and %v: %s", first.Cost, second.Cost, even.Verdict)
	}
}

func TestWhenNothingWillDo(t *testing.T) {
	for says, change := range map[string]func(*plan.Request){
		"Nothing fits in memory. The nearest is 8 x H100 SXM": func(r *plan.Request) { r.Devices = 8 },
		"The fewest devices that fit are 32 x":                func(r *plan.Request) { r.Devices = 16 },
		"Without the limits that were put":                    func(r *plan.Request) { r.Only = plan.Choices{TP: []int{1}, PP: []int{1}, ZeRO: []int{0}} },
		"The nearest size that divides and fits is 64 x":      func(r *plan.Request) { r.Devices = 63 },
		"would meet it":            func(r *plan.Request) { r.Inputs.Throughput = 2e5 },
		"More devices do not help": func(r *plan.Request) { r.Inputs.Throughput = 1e9 },
	} {
		request := plan.Request{Model: config(t, "llama-70b"), DeviceTypes: []string{"H100"}, Devices: 64, Sequence: 4096, GlobalBatch: 256}
		change(&request)
		result := must(analysis.Plan(t.Context(), request))(t)
		if !strings.Contains(result.Verdict, says) || len(result.Layouts) > 0 || slices.ContainsFunc(result.Best, func(c plan.Choice) bool { return c.Recommended }) {
			t.Errorf("the verdict is %q with %d layouts, want %q", result.Verdict, len(result.Layouts), says)
		}
	}
}

// slowerRuns returns runs that take 1.3 times the unfitted time and 1.2 times the memory.
func slowerRuns(t *testing.T) (runs []plan.Run) {
	t.Helper()
	var layouts []plan.Layout
	for _, s := range [][3]int{{1, 8, 1}, {1, 8, 2}, {2, 4, 2}, {2, 8, 4}, {4, 4, 4}, {1, 16, 2}} {
		layouts = append(layouts, plan.Layout{Device: "H100", Sequence: 4096, GlobalBatch: 256, TP: s[0], DP: s[1], MicroBatch: s[2], ZeRO: 1, SequenceParallel: true})
	}
	for _, e := range must(analysis.Plan(t.Context(), plan.Request{Model: small, Layouts: layouts}))(t).Layouts {
		runs = append(runs, plan.Run{Layout: e.Layout, Step: e.Step.Expected * 13 / 10, Memory: e.Memory.Expected * 12 / 10})
	}
	return runs
}

func TestRunsSharpenTheEstimateAndContradictionsWidenIt(t *testing.T) {
	runs := slowerRuns(t)
	held, given := runs[1], slices.Delete(slices.Clone(runs), 1, 2)
	ask := func(runs []plan.Run) (*plan.Result, float64) {
		r := must(analysis.Plan(t.Context(), plan.Request{Model: small, Runs: runs, Layouts: []plan.Layout{held.Layout}}))(t)
		return r, float64(r.Layouts[0].Step.High) / float64(r.Layouts[0].Step.Low)
	}
	fitted, narrow := ask(given)
	if e := fitted.Layouts[0]; math.Abs(float64(e.Step.Expected)/float64(held.Step)-1) > 0.05 || math.Abs(float64(e.Memory.Expected)/float64(held.Memory)-1) > 0.05 || len(fitted.Cautions) > 0 {
		t.Errorf("estimated %v and %v for %+v: %q", e.Step, e.Memory, held, fitted.Cautions)
	}
	if _, wide := ask(nil); narrow > 0.8*wide {
		t.Errorf("the range spans a factor of %v with runs, and %v without", narrow, wide)
	}
	slices.Reverse(given)
	if reversed, _ := ask(given); !reflect.DeepEqual(reversed, fitted) {
		t.Error("the order of the runs changes the answer")
	}
	twin := given[0]
	twin.Step *= 2
	if r, wide := ask(append(given, twin)); wide < 1.3*narrow || !strings.Contains(strings.Join(r.Cautions, " "), "contradict each other") {
		t.Errorf("the range spans a factor of %v, from %v: %q", wide, narrow, r.Cautions)
	}
	if r, _ := ask(append(given, plan.Run{Layout: held.Layout, OutOfMemory: true})); r.Layouts[0].Fits || r.Layouts[0].Safe {
		t.Error("a layout that ran out of memory is said to fit")
	}
}

func TestImpossibleRequests(t *testing.T) {
	run := plan.Run{Layout: plan.Layout{Device: "H100", Sequence: 4096, GlobalBatch: 256, DP: 8}, Step: time.Second}
	for says, change := range map[string]func(*plan.Request){
		"with --sequence":       func(r *plan.Request) { r.Runs = nil },
		"times the peak flops":  func(r *plan.Request) { r.Runs[0].Step = time.Millisecond },
		"more than the 80":      func(r *plan.Request) { r.Runs[0].Memory = 500 << 30 },
		"names no device":       func(r *plan.Request) { r.Runs[0].Layout.Device = "" },
		"the number of layers":  func(r *plan.Request) { r.Model = plan.Model{} },
		"no ZeRO stage 5":       func(r *plan.Request) { r.Only.ZeRO = []int{5} },
		"must be from 1":        func(r *plan.Request) { r.Only.TP = []int{0} },
		`unknown device "H1000`: func(r *plan.Request) { r.DeviceTypes = []string{"H1000"} },
	} {
		request := plan.Request{Model: small, Runs: []plan.Run{run}}
		change(&request)
		if _, err := analysis.Plan(t.Context(), request); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error with %q", err, says)
		}
	}
}

func TestSettings(t *testing.T) {
	base := plan.Layout{Sequence: 4096, GlobalBatch: 64, MicroBatch: 2, TP: 2, PP: 2, DP: 4, SequenceParallel: true}
	for _, c := range []struct {
		change               func(*plan.Layout)
		layers               []int
		megatron, torchtitan string
	}{
		{
			func(l *plan.Layout) { l.VirtualStages = 2 }, []int{8, 8},
			"--sequence-parallel --num-layers-per-virtual-pipeline-stage 4 --seq-length 4096 --micro-batch-size 2 --global-batch-size 64",
			"schedule Interleaved1F1B --parallelism.pipeline_parallel_layers_per_stage 4",
		},
		{
			func(*plan.Layout) {}, []int{31, 30}, "--decoder-last-pipeline-num-layers 30",
			"last_stage_less_layers 1 --parallelism.pipeline_parallel_microbatch_size 2 --training.seq_len 4096 --training.local_batch_size 16",
		},
		{func(l *plan.Layout) { l.PP = 4 }, []int{6, 5, 5, 0}, `--pipeline-model-parallel-layout "Et*6|t*5|t*5|L"`, "last_stage_less_layers 5"},
		{func(l *plan.Layout) { l.Recompute = plan.RecomputeHalf }, []int{8, 8}, "block --recompute-num-layers 4", "selective_ac_option 2"},
		{func(l *plan.Layout) { l.PP, l.ZeRO = 1, 3 }, []int{16}, "optim_grads_params", "--training.local_batch_size 2 "},
	} {
		l := base
		c.change(&l)
		if megatron, torchtitan := search.Settings(must(l.Complete())(t), c.layers); !strings.Contains(megatron, c.megatron) || !strings.Contains(torchtitan, c.torchtitan) {
			t.Errorf("%v: got %q and %q", l, megatron, torchtitan)
		}
	}
}

func TestUnevenStagesWhenNothingElseDivides(t *testing.T) {
	for _, devices := range []int{12, 24} {
		r := must(analysis.Plan(t.Context(), plan.Request{Model: small, Sequence: 4096, GlobalBatch: 512, Devices: devices, DeviceTypes: []string{"H100"}}))(t)
		if len(r.Best) == 0 || !r.Best[0].Safe || r.Best[0].Devices != devices || !slices.Equal(r.Best[0].StageLayers, []int{6, 6, 4}) {
			t.Errorf("%d devices: %s", devices, r.Verdict)
		}
	}
}
