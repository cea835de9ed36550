package bounds

import (
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/sketch"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

func TestNestedOperatorsCountOnce(t *testing.T) {
	b := newBuilder()
	linear := b.call(none, "aten::linear", square(4096), square(4096))
	b.kernel(b.call(linear, "aten::copy_", square(4096), square(4096)), elementwise, 40*us)
	b.kernel(linear, "stray_fill_kernel", 1*us)
	mm := b.call(linear, "aten::mm", square(4096), square(4096))
	b.kernel(mm, "Memset (Device)", 2*us, func(r *capture.Row) { r.Kind = trace.Memset })
	b.kernel(mm, gemm, 200*us)
	b.kernel(mm, "splitKreduce_kernel", 8*us)
	r := b.judgeOn(t, "H100")
	expect(t, r, "aten::copy_ memory shapes x1 40µs", "aten::mm mma shapes x1 210µs", "stray_fill_kernel memory name x1 1µs")
	if got := matrixFlops(r); got != 2*4096*4096*4096 {
		t.Errorf("%g flops, want those of one product", got)
	}
}

func matrixFlops(r *Rank) (flops float64) {
	for _, row := range r.Rows {
		flops += float64(row.InSteps.Calls) * row.Verdict.Work.MatrixFlops
	}
	return flops
}

func TestOpaqueOperatorsAreJudgedKernelByKernel(t *testing.T) {
	b := newBuilder()
	moe := b.call(none, "vllm::moe_forward", square(1024))
	b.kernel(moe, "moe_align_block_size_kernel", 5*us)
	b.kernel(moe, "fused_moe_kernel", 100*us)
	b.kernel(b.call(none, "mylib::one_product", square(1024)), gemm, 50*us)
	b.kernel(b.call(none, "mylib::mystery", square(1024)), "k17", 9*us)
	b.kernel(b.call(none, "CompiledFunction", square(1024)), "triton_poi_fused_addmm_0", 7*us)
	b.kernel(b.call(none, "mylib::scale", square(1024)), elementwise, 3*us)
	b.kernel(b.call(none, "mylib::touch_cache", square(1<<16)), "copy_kernel", 2*us) // 8 GiB in 2 µs
	expect(t, b.judgeOn(t, "H100"),
		"moe_align_block_size_kernel memory name x1 5µs", "fused_moe_kernel mma name x1 100µs", gemm+" mma name x1 50µs",
		"k17 unknown none x1 9µs", "triton_poi_fused_addmm_0 memory name x1 7µs",
		"mylib::scale memory shapes x1 3µs", "copy_kernel memory name x1 2µs")
}

func TestOddShapesLowerTheEvidence(t *testing.T) {
	b := newBuilder()
	b.kernel(b.call(none, "aten::mm", tensor(trace.UnknownType, 8, 8), tensor(trace.UnknownType, 8, 8)), "k1", 4*us)
	b.kernel(b.call(none, "aten::bmm", square(1<<40), square(1<<40)), gemm, 5*us)
	b.kernel(b.call(none, "aten::add"), elementwise, 6*us)
	expect(t, b.judgeOn(t, "H100"), "aten::mm mma name x1 4µs", "aten::bmm mma name x1 5µs", "aten::add memory name x1 6µs")
}

func TestARegisteredEstimatorAnswersForAllInside(t *testing.T) {
	for name, e := range map[string]roofline.Estimator{
		"mylib::block":  func(*trace.Op) (roofline.Work, bool) { return roofline.Work{MatrixFlops: 1e9}, true },
		"mylib::broken": func(op *trace.Op) (roofline.Work, bool) { return roofline.Work{Bytes: op.Inputs[5].Bytes()}, true },
	} {
		roofline.RegisterEstimator(roofline.Key{Operator: name}, e)
		defer roofline.RegisterEstimator(roofline.Key{Operator: name}, nil)
	}
	b := newBuilder()
	block := b.call(none, "mylib::block", square(8))
	b.kernel(block, "k1", 5*us)
	b.kernel(b.call(block, "aten::mm", square(8), square(8)), gemm, 6*us)
	b.kernel(b.call(none, "mylib::broken", square(8)), gemm, 7*us)
	r := b.judgeOn(t, "H100")
	expect(t, r, "mylib::block mma shapes x1 11µs", gemm+" mma name x1 7µs")
	if len(r.Failures) != 1 || !strings.Contains(r.Failures[0], "mylib::broken") {
		t.Errorf("failures: %q", r.Failures)
	}
}

func TestTransformerEngineFunctions(t *testing.T) {
	const product = 2 * 4096 * 1024 * 3072
	b := newBuilder()
	shard := tensor(trace.BF16, 1024, 1, 1024) // of 4,096 tokens, under sequence parallelism
	forward := b.call(none, "_LayerNormLinear", shard, tensor(trace.BF16, 1024), trace.Arg{}, tensor(trace.BF16, 3072, 1024))
	b.kernel(forward, "rmsnorm_fwd_tuned_kernel", 5*us)
	b.kernel(b.call(forward, "c10d::_allgather_base_"), "ncclDevKernel_AllGather", 20*us, b.comm(trace.AllGather, 2<<20, 8<<20))
	b.kernel(forward, gemm, 40*us)
	node := b.call(none, "autograd::engine::evaluate_function: _LayerNormLinearBackward")
	backward := b.call(node, "_LayerNormLinearBackward", tensor(trace.BF16, 4096, 1, 3072))
	b.Forwards = []capture.Forward{{Call: node, Op: b.Calls[forward].Op}, {Call: backward, Op: b.Calls[forward].Op}}
	b.kernel(backward, gemm, 41*us)
	b.kernel(backward, gemm, 42*us)
	frozen := b.call(none, "_LayerNormLinearBackward", tensor(trace.BF16, 4096, 1, 3072))
	b.Forwards = append(b.Forwards, capture.Forward{Call: frozen, Op: b.Calls[forward].Op})
	b.kernel(frozen, gemm, 43*us)
	r := b.judgeOn(t, "H100")
	expect(t, r, gemm+" mma name x1 43µs", "rmsnorm_fwd_tuned_kernel memory name x1 5µs", "_LayerNormLinear mma shapes x1 40µs", "_LayerNormLinearBackward mma shapes x1 83µs")
	if got := matrixFlops(r); got != 3*product {
		t.Errorf("%g flops, want %g", got, 3.0*product)
	}
}

func TestTheTypeOfArithmetic(t *testing.T) {
	for _, c := range []struct {
		device, kernel string
		inputs, want   trace.DType
	}{
		{"A100", "ampere_sgemm_128x64_nn", trace.FP32, trace.FP32},
		{"A100", "cutlass::Kernel<cutlass_80_tensorop_s1688gemm_128x128_16x5_nn_align4>", trace.FP32, trace.TF32},
		{"A100", "sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize32x32x8_stage3_ffma", trace.FP32, trace.FP32},
		{"A100", "k1", trace.FP32, trace.TF32},
		{"V100", "k1", trace.FP32, trace.FP32},
		{"MI300X", "Cijk_Ailk_Bljk_S_B_Bias_HA_S_SAV_UserArgs_MT16x16x128", trace.FP32, trace.FP32},
		{"H100", "sm90_xmma_gemm_e4m3bf16_e4m3f32_f32_tn_n", trace.BF16, trace.FP8},
		{"H100", "sm80_xmma_gemm_f16f16_f16f32", trace.BF16, trace.BF16},
	} {
		b := newBuilder()
		b.kernel(b.call(none, "aten::mm", tensor(c.inputs, 64, 64), tensor(c.inputs, 64, 64)), c.kernel, us)
		if got := b.judgeOn(t, c.device).Of(0).Work.Type; got != c.want {
			t.Errorf("%s on %s multiplies in %s, want %s", c.kernel, c.device, got, c.want)
		}
	}
}

func TestAListTakesItsTypeFromTheKernel(t *testing.T) {
	b := newBuilder()
	list := trace.Arg{List: [][]int64{{10}, {30}}}
	b.kernel(b.call(none, "aten::cat", list), "at::native::CatArrayBatchedCopy<at::native::OpaqueType<2u>, unsigned int>", us)
	b.kernel(b.call(none, "aten::cat", list), "CatArrayBatchedCopy", us)
	r := b.judgeOn(t, "H100")
	if told, assumed := r.Of(0).Work, r.Of(1).Work; told.Bytes != 160 || told.Note != "" || assumed.Bytes != 320 || assumed.Note == "" {
		t.Errorf("got %+v and %+v", told, assumed)
	}
}

func TestAnUnknownDeviceGetsOnlyVerdictsThatHoldOnAll(t *testing.T) {
	b := newBuilder()
	b.kernel(b.call(none, "aten::mm", square(8192), square(8192)), gemm, 3*us)
	b.kernel(b.call(none, "aten::mv", square(8192), tensor(trace.BF16, 8192)), gemm, 4*us)
	b.kernel(b.call(none, "aten::matmul", square(512), square(512)), gemm, 5*us) // either, by device
	r := b.judgeOn(t, "")
	expect(t, r, "aten::mm mma shapes x1 3µs", "aten::mv memory shapes x1 4µs", "aten::matmul mma name x1 5µs")
	for _, o := range Operators([]*Rank{r}) {
		if o.Efficiency().Known || o.Gain().Known || !o.FlopRate().Known {
			t.Errorf("%s: efficiency %v, gain %v, rate %v", o.Name, o.Efficiency(), o.Gain(), o.FlopRate())
		}
	}
}

func TestPipeCounters(t *testing.T) {
	for _, c := range []struct {
		pipes capture.Pipes
		want  roofline.Bound
	}{
		{capture.Pipes{CubeMatrix: 78, CubeLoad: 86}, roofline.MMA},
		{capture.Pipes{CubeMatrix: 27, CubeLoad: 95}, roofline.Memory},
		{capture.Pipes{CubeMatrix: 20, CubeStore: 90}, roofline.Memory},
		{capture.Pipes{VectorMath: 90, VectorLoad: 30}, roofline.GP},
		{capture.Pipes{VectorMath: 10, VectorStore: 80}, roofline.Memory},
		{capture.Pipes{VectorScalar: 90, VectorLoad: 5}, roofline.GP},
		{capture.Pipes{}, roofline.Unknown},
	} {
		if got := boundByCounters(&c.pipes); got != c.want {
			t.Errorf("%+v: %s, want %s", c.pipes, got, c.want)
		}
	}
}

func TestEvidenceOnAscendGoesShapesCountersName(t *testing.T) {
	b := newBuilder()
	b.Format = sketch.VendorProfile
	loading := b.detail(capture.Detail{Core: "AI_CORE", Pipes: capture.Pipes{CubeLoad: 90, CubeMatrix: 10}})
	for _, opType := range []string{"MatMulV3", "NewCubeOp"} {
		c := b.call(none, opType, square(4096), square(4096))
		b.Ops[c].Outputs = []trace.Arg{square(4096)}
		b.kernel(c, "k", 700*us, loading)
	}
	b.kernel(b.call(none, "OtherCubeOp"), "k", 3*us, b.detail(capture.Detail{Core: "AI_CORE"}))
	b.kernel(none, "aclnnMatmul_TransData_TransData", 4*us)
	expect(t, b.judgeOn(t, "910B2"), "MatMulV3 mma shapes x1 700µs", "NewCubeOp memory counters x1 700µs",
		"OtherCubeOp mma name x1 3µs", "aclnnMatmul_TransData_TransData memory name x1 4µs")
}

func TestWorkStatedInAnEventTable(t *testing.T) {
	b := newBuilder()
	b.Format = sketch.Timers
	b.kernel(none, "dense", 1*us, b.detail(capture.Detail{Flops: 1e9, Bytes: 1e5}))
	b.kernel(none, "thin", 2*us, b.detail(capture.Detail{Flops: 1e6, Bytes: 1e6}))
	b.kernel(none, "gelu", 3*us, b.detail(capture.Detail{Flops: 1e9, Bytes: 1e5}))
	b.kernel(none, "half", 4*us, b.detail(capture.Detail{Flops: 1e9}))
	b.kernel(none, "bare", 5*us)
	expect(t, b.judgeOn(t, "H100"), "dense mma shapes x1 1µs", "thin memory shapes x1 2µs", "gelu gp shapes x1 3µs",
		"half mma name x1 4µs", "bare unknown none x1 5µs")
}

func TestAnUnknownDataTypeIsNamed(t *testing.T) {
	b, operand := newBuilder(), trace.Arg{Type: trace.UnknownType, Recorded: "c10::Float6_e3m2", Dims: []int64{4096, 4096}}
	b.kernel(b.call(none, "aten::mm", operand, operand), gemm, 200*us)
	r := b.judgeOn(t, "H100")
	expect(t, r, "aten::mm mma name x1 200µs")
	if note := r.Of(0).Work.Note; note != `rankbook does not know its data type "c10::Float6_e3m2"` {
		t.Errorf("the note is %q", note)
	}
}

func TestUserbuffersGatherOnlyForColumnParallelLayers(t *testing.T) {
	const product = 2 * 1024 * 4096 * 4096
	for _, c := range []struct {
		last string
		tp   int
		want float64
	}{{gemm, 4, 4 * product}, {"reduce_bf16_cuda", 4, product}, {gemm, 1, 0}} {
		b := newBuilder()
		layer := b.call(none, "_Linear", square(4096), tensor(trace.BF16, 1024, 1, 4096))
		b.kernel(layer, gemm, 200*us)
		b.kernel(layer, "kuserbuffers_pushsend", 4*us, b.comm(trace.SendRecv, none, none))
		b.Comms[0].Dimension, b.Comms[0].HasDimension = trace.TP, true
		b.kernel(layer, c.last, 200*us)
		b.layout.TP = c.tp
		if got := matrixFlops(b.judgeOn(t, "H100")); got != c.want {
			t.Errorf("with tp %d and %s last: %g flops, want %g", c.tp, c.last, got, c.want)
		}
	}
}

func TestPackedSequencesAreSharedAmongContextRanks(t *testing.T) {
	b, qkv, longest := newBuilder(), tensor(trace.BF16, 4096, 8, 128), trace.Arg{Value: "4096"}
	offsets := tensor(trace.Int32, 5) // four sequences of 4,096, over four ranks
	b.kernel(b.call(none, "AttnFuncWithCPAndKVP2P", trace.Arg{Value: "True"}, qkv, qkv, qkv, offsets, offsets, longest, longest), "flash_fwd_kernel", 200*us)
	b.layout.CP = 4
	if got, want := matrixFlops(b.judgeOn(t, "H100")), 4.0*4096*8*128*4096/2; got != want {
		t.Errorf("%g flops, want %g", got, want)
	}
}
