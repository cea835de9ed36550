package model

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testenv"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func on(m plan.Model, precision plan.Precision, name string) *Device {
	return must(must(New(m, precision)).On(must(device.Lookup(name))))
}

// captured is the model of the llama captures in testdata.
var captured = plan.Model{Layers: 4, Hidden: 2048, Heads: 16, KVHeads: 4, FeedForward: 8192, Gated: true, Vocabulary: 32000}

func TestParametersMatchThePublishedCounts(t *testing.T) {
	for file, want := range map[string][2]float64{"llama-70b.json": {70.55e9, 69.5e9}, "deepseek-v3.json": {671e9, 36.6e9}} {
		e := must(New(must(plan.ReadModel(filepath.Join(testenv.Root(t), "testdata", "models", file))), ""))
		if all, active := e.Parameters(), e.ActiveParameters(); math.Abs(all/want[0]-1) > 0.002 || math.Abs(active/want[1]-1) > 0.002 {
			t.Errorf("%s has %.4g parameters and %.4g active, want %v", file, all, active, want)
		}
	}
}

func TestUnfittedMemoryAgainstOurCaptures(t *testing.T) {
	for name, recompute := range map[string]plan.Recompute{"llama": plan.RecomputeNone, "llama-checkpoint": plan.RecomputeFull} {
		var truth struct {
			Peak float64 `json:"peak_allocated"`
		}
		if err := json.Unmarshal(must(os.ReadFile(filepath.Join(testenv.Root(t), "testdata", "captures", name+".truth"))), &truth); err != nil {
			t.Fatal(err)
		}
		l := must(plan.Layout{Sequence: 4096, GlobalBatch: 4, MicroBatch: 4, Recompute: recompute}.Complete())
		bytes, _ := on(captured, plan.BF16, "H200").Memory(&l)
		miss := float64(bytes.Expected)/truth.Peak - 1
		if t.Logf("%s: %+.1f%%", name, 100*miss); math.Abs(miss) > 0.1 {
			t.Errorf("%s: estimated %v, measured %v bytes", name, bytes, truth.Peak)
		}
	}
}

func TestStateByShardingStage(t *testing.T) {
	// A layer has 2048 x (2 x 2048 + 2 x 512 + 3 x 8192 + 2) parameters, and each embedding 32000 x 2048.
	const parameters = 4*60_821_504 + 2*65_536_000
	for stage, want := range [][3]int64{{16, 32, 96}, {16, 32, 12}, {16, 4, 12}, {2, 4, 12}} { // in eighths of a byte
		l := must(plan.Layout{Sequence: 1024, GlobalBatch: 8, DP: 8, ZeRO: stage}.Complete())
		bytes, p := on(captured, plan.Mixed, "H100").Memory(&l)
		if got := [3]int64{p.Weights * 8 / parameters, p.Gradients * 8 / parameters, p.Optimizer * 8 / parameters}; got != want {
			t.Errorf("ZeRO-%d: %v, want %v", stage, got, want)
		}
		if sum := p.Weights + p.Gradients + p.Optimizer + p.Activations + p.Other; sum != bytes.Expected {
			t.Errorf("ZeRO-%d: the parts add up to %d, not %d", stage, sum, bytes.Expected)
		}
	}
}

func TestMicrobatchesInFlight(t *testing.T) {
	for _, c := range []struct {
		microbatches, chunks, stage int
		want                        float64
	}{{16, 1, 0, 4}, {16, 1, 3, 1}, {2, 1, 0, 2}, {16, 2, 0, 5.5}, {4, 2, 0, 4}} {
		l := plan.Layout{GlobalBatch: c.microbatches, MicroBatch: 1, DP: 1, PP: 4, VirtualStages: c.chunks}
		if got := inFlight(&l, c.stage); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestEvenStages(t *testing.T) {
	for layers, want := range map[int][]int{8: {2, 2, 2, 2}, 61: {16, 16, 16, 13}, 6: {2, 1, 2, 1}, 2: {1, 0, 1, 0}} {
		if got := EvenStages(layers, 4); !slices.Equal(got, want) {
			t.Errorf("%d layers: %v, want %v", layers, got, want)
		}
	}
}

func TestARegisteredEstimatorApplies(t *testing.T) {
	l := must(plan.Layout{Sequence: 4096, GlobalBatch: 4}.Complete())
	before := on(captured, "", "H100").ExpectedStep(&l)
	key := roofline.Key{Operator: "aten::_scaled_dot_product_flash_attention", Device: "H100"}
	// A second of the attainable rate, in each of 4 layers and 4 microbatches.
	roofline.RegisterEstimator(key, func(*trace.Op) (roofline.Work, bool) {
		return roofline.Work{Family: roofline.MatMul, Type: trace.BF16, MatrixFlops: 0.7 * 989.4e12}, true
	})
	defer roofline.RegisterEstimator(key, nil)
	if added := on(captured, "", "H100").ExpectedStep(&l) - before; math.Abs(added-16) > 0.1 {
		t.Errorf("it adds %v s, want 16", added)
	}
}
