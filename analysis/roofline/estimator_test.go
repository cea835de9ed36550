package roofline

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/trace"
)

func TestRecordedOperators(t *testing.T) {
	types := map[string]trace.DType{"c10::BFloat16": trace.BF16, "float": trace.FP32, "long int": trace.Int64}
	for _, row := range rows(t, "kineto-ops.csv") {
		var dims [][]int64
		var names, values []string
		for text, to := range map[string]any{row["input_dims"]: &dims, row["input_types"]: &names, row["concrete_inputs"]: &values} {
			if err := json.Unmarshal([]byte(text), to); err != nil && text != "" {
				t.Fatal(err)
			}
		}
		o := &trace.Op{Name: row["op"]}
		for i := range dims {
			o.Inputs = append(o.Inputs, trace.Arg{Type: types[names[i]], Dims: dims[i]})
			if values != nil {
				o.Inputs[i].Value = values[i]
			}
		}
		w, _ := Estimate(o, nil)
		if w.Bytes != parseNumber(row["bytes"]) || row["flops"] != "" && w.Flops() != parseNumber(row["flops"]) {
			t.Errorf("%s %s: %.0f flops and %.0f bytes, want %s and %s", o.Name, o.Shapes(), w.Flops(), w.Bytes, row["flops"], row["bytes"])
		}
	}
}

func TestFormulas(t *testing.T) {
	const (
		qkv    = "bf16[2,8,16,4] bf16[2,2,16,4] bf16[2,2,16,4]" // B H S D, with grouped keys
		bshd   = "bf16[2,16,8,4] bf16[2,16,2,4] bf16[2,16,2,4]"
		packed = "bf16[32,8,4] bf16[32,2,4] bf16[32,2,4]"
		full   = 4 * 2 * 8 * 16 * 16 * 4
		moved  = 2 * (2*1024 + 2*256)
	)
	for _, c := range []struct {
		name, args    string
		matrix, bytes float64
	}{
		{"aten::mm", "fp16[2,3] fp16[3,5]", 60, 2 * (6 + 15 + 10)},
		{"aten::bmm", "fp32[4,2,3] fp32[4,3,5]/0,5,1", 240, 4 * (24 + 15 + 40)}, // one weight, expanded
		{"aten::baddbmm", "fp32[5] fp32[4,2,3] fp32[4,3,5] 1 1", 240, 4 * (5 + 24 + 60 + 40)},
		{"aten::addbmm", "fp32[2,5] fp32[4,2,3] fp32[4,3,5] 1 1", 240, 4 * (10 + 24 + 60 + 10)},
		{"aten::matmul", "fp32[7,1,2,3] fp32[4,3,5]", 28 * 60, 4 * (42 + 60 + 280)},
		{"aten::mv", "fp32[2,3] fp32[3]", 12, 4 * (6 + 3 + 2)},
		{"aten::linear", "bf16[4,2,3] bf16[5,3] bf16[5]", 240, 2 * (24 + 15 + 5 + 40)},
		{"aten::_int_mm", "int8[2,3] int8[3,5]", 60, 6 + 15 + 4*10},
		{"aten::_scaled_mm", "fp8[2,3] fp8[3,5] fp32[] fp32[] - - 6 False", 60, 6 + 15 + 4*10},
		{"aten::_scaled_mm", "fp8[2,3] fp8[3,5] bf16[5] 15 fp32[] fp32[]", 60, 6 + 15 + 2*5 + 2*10},
		{"aten::_scaled_mm", "fp4[2,3] fp4[3,5] fp8[1] fp8[1] - - 15", 120, 6 + 15 + 2*10},
		{"aten::_scaled_mm_v2", "fp8[2,3] fp8[3,5] list[1] [0] - list[1] [0] - bf16[5] 6", 60, 6 + 15 + 2*5 + 4*10},
		{"aten::_scaled_grouped_mm_v2", "fp8[10,3] fp8[4,3,5] list[10] [1] - list[4,5] [1] - int32[4]", 300, 30 + 60 + 2*50},
		{"aten::_grouped_mm", "bf16[10,3] bf16[4,3,5] int32[4]", 300, 2 * (30 + 60 + 50)},
		{"aten::_grouped_mm", "bf16[3,12] bf16[12,5] int32[4]", 360, 2 * (36 + 60 + 60)},
		{"tex_ts::te_gemm_ts", "bf16[5,3] - 0 5 1 bf16[2,3] - 0 5 0 bf16[2,5]", 60, 2 * (15 + 6 + 10)},
		{"_Linear", "bf16[5,3] bf16[2,1,3] bf16[0]", 60, 2 * (15 + 6 + 10)},
		{"_Linear", "bf16[5,3] - bf16[2,1,3]", 60, 2 * (15 + 6 + 10)},
		{"_LayerNormLinearBackward", "bf16[2,1,3] bf16[3] bf16[3] bf16[5,3]", 120, 4 * (15 + 6 + 10)},
		{"_LayerNormMLP", "bf16[2,3] bf16[3] - bf16[8,3] bf16[8] bf16[3,4]", 96 + 48, 2 * (6 + 24 + 16 + 8 + 12 + 6)},
		{"_GroupedLinear", "bf16[10,3] [4,6] bf16[5,3] bf16[5,3]", 300, 2 * (30 + 30 + 50)},

		{"aten::scaled_dot_product_attention", qkv + " - 0. False", full, moved},
		{"aten::_scaled_dot_product_cudnn_attention", qkv + " - True 0. True", full / 2, moved},
		{"aten::_scaled_dot_product_efficient_attention", qkv + " bf16[2,8,16,16]/256,0,16,1 True 0. False", full, moved + 2*512},
		{"aten::_scaled_dot_product_flash_attention_backward", "bf16[2,8,16,4] " + qkv + " - - - - 16 16 0. True", 2.5 * full / 2, 2 * moved},
		{"aten::_efficient_attention_forward", bshd + " - - - - - 0. 2", full / 2, moved},
		{"flash_attn::_flash_attn_forward", bshd + " 0. 0.5 True -1 -1", full / 2, moved},
		{"flash_attn::_flash_attn_forward", bshd + " 0. 0.5 True 4 0", full / 16 * 3.5, moved},
		{"flash_attn::_flash_attn_forward", "bf16[1,2,1,4] bf16[1,16,1,4] bf16[1,16,1,4] 0. 0.5 True", 4 * 2 * 15 * 4, 2 * (16 + 128)},
		{"flash_attn::_flash_attn_forward", "bf16[1,8,1,6] bf16[1,8,1,6] bf16[1,8,1,4] 0. 0.5 False", 2 * 64 * 10, 2 * (96 + 64)},
		{"flash_attn::_flash_attn_varlen_forward", "bf16[32,8,4] bf16[32,2,4] bf16[32,2,4] int32[3] int32[3] 16 16 0. 0.5 False", full, moved},
		{"flash_attn::_flash_attn_varlen_forward", packed + " int32[4] int32[4] 20 20 0. 0.5 False", 4 * 8 * 4 * (20*20 + 2*6*6), moved},
		{"flash_attn::_flash_attn_varlen_forward", packed + " int32[3] int32[3] 64 64 0. 0.5 False", full, moved}, // 64 is only a limit
		{"flash_attn::_flash_attn_forward", bshd + " 0. 0.5 False 4 4", full / 16 * 7, moved},
		{"FlashAttnFunc", bshd + " 0.088 False - - - - 0 0. 1", full, moved},
		{"FlashAttnFunc", bshd + " 0.088 True - - - - 0 0. 1", full / 2, moved},
		{"FlashAttnFunc", bshd + " - - 0.088 False", full, moved},
		{"FlashAttnFunc", bshd, full / 2, moved}, // no values were recorded
		{"FlashAttnVarlenFunc", packed + " int32[3] int32[3] - - 16 16 0.088 False", full, moved},
		{"FlashAttnVarlenFunc", packed + " - int32[3] int32[3] - - 16 16 - - - 0.088 True", full / 2, moved},
		{"flash_attn_3::_flash_attn_forward", bshd + strings.Repeat(" -", 20) + " 0.088 False -1 -1", full, moved},
		{"flash_attn_3::_flash_attn_backward", "bf16[2,16,8,4] " + bshd + strings.Repeat(" -", 11) + " 0.088 False -1 -1", 2.5 * full, 2 * moved},
		{"flash_attn_3::_flash_attn_backward", "bf16[2,16,8,4] " + bshd + strings.Repeat(" -", 8) + " 0.088 True -1 -1 0. False", 2.5 * full / 2, 2 * moved},
		{"AttnFuncWithCPAndKVP2P", "True " + bshd + " int32[3] int32[3] 64 64", 4 * full / 2, moved},
		{"AttnFuncWithCPAndKVAllGatherBackward", "True " + bshd + " int32[3] 64 64", 2.5 * 4 * full / 2, 2 * moved},
		{"triton_tem_fused_flex_attention_4", qkv + " fp32[2,8,16] int32[1,1,1] int32[1,1,1,1]", full, moved},
		{"triton_tem_fused_flex_attention_4", qkv + " fp32[2,8,16] int32[1,1,4] int32[1,1,4,4]", full / 2, moved},
		{"triton_tem_fused_flex_attention_backward_1", qkv + " fp32[2,8,16] fp32[2,8,16] " + qkv + " int32[1,1,1] int32[1,1,1,1]", 2.5 * full, 2 * moved},
		{"_C::cutlass_scaled_fp4_mm", "bf16[2,5] int8[2,3] int8[5,3]", 120, 6 + 15 + 2*10},
		{"FusedAttnFunc", "True 16 16 int32[3] int32[3] - - bf16[16,2,8,4] bf16[16,2,2,4] bf16[16,2,2,4]", full / 2, moved},
		{"FusedAttnFunc", "- - - int32[3] int32[3] " + bshd, full / 2, moved},
		{"FusedAttnFuncBackward", "True 16 16 int32[3] int32[3] bf16[32,8,4] bf16[32,2,4] bf16[32,2,4]", 2.5 * full / 2, 2 * moved},
		{"FlashAttnFuncBackward", bshd + " 0. - False", 2.5 * full, 2 * moved},

		{"aten::convolution", "fp32[1,4,9] fp32[6,2,3] - [1] [0] [2] False [0] 2", 2 * 30 * 6, 4 * (36 + 36 + 30)},
		{"aten::convolution", "fp32[1,4,3,3] fp32[4,2,2,2] - [2,2] [0,0] [1,1] True [0,0] 1", 2 * 36 * 8, 4 * (36 + 32 + 72)},
		{"aten::max_pool2d_with_indices", "bf16[1,2,8,8] [3,3] [2,2] [1,1] [1,1] False", 0, 2*128 + 10*32},
		{"aten::upsample_nearest2d_backward", "fp32[1,2,8,8] [8,8] [1,2,4,4]", 0, 4 * (128 + 32)},
		{"aten::upsample_nearest2d", "fp32[1,2,4,4] [8,8]", 0, 4 * (32 + 128)},

		{"aten::add", "bf16[4,8] bf16[4,8]/0,1 1", 0, 2 * (32 + 8 + 32)},
		{"aten::add", "bf16[4,1] fp32[8] 1", 0, 2*4 + 4*8 + 4*32},
		{"aten::add", "fp32[8] fp32[8] 1 bf16[8]", 0, 4*16 + 2*8},
		{"aten::add_", "bf16[8] fp32[8] 1", 0, 2*8 + 4*8 + 2*8},
		{"aten::mul", "bf16[8] fp64[]", 0, 2*8 + 8 + 2*8},
		{"aten::gt", "fp32[8] 0", 0, 4*8 + 8},
		{"aten::where", "bool[8] bf16[8] bf16[]", 0, 8 + 16 + 2 + 16},
		{"aten::_softmax", "fp16[4,8] -1 True", 0, 2*32 + 4*32},
		{"aten::native_layer_norm_backward", "bf16[4,8] bf16[4,8] [8] fp32[4,1] fp32[4,1] bf16[8] bf16[8]", 0, 2*96 + 32 + 32},
		{"aten::sum", "fp32[4,8] 6", 0, 4 * 33},
		{"aten::sum", "fp32[2,4,8] [0,-1] False", 0, 4 * (64 + 4)},
		{"aten::max", "fp32[4,8] 1 False", 0, 4*32 + 12*4},
		{"aten::embedding", "bf16[50000,8] int64[2,3]", 0, 8*6 + 2*2*48},
		{"aten::index_select", "fp32[4,1000] 1 int64[3]", 0, 8*3 + 2*4*12},
		{"aten::gather", "fp32[4,1000] 1 int64[4,1]", 0, 8*4 + 2*4*4},
		{"aten::scatter_add_", "fp32[1000] 0 int64[4] fp32[4]", 0, 8*4 + 3*4*4},
		{"aten::index", "fp32[1000,8] list[3]", 0, 8*3 + 2*4*24},
		{"aten::cat", "list[2,3][2,5] 1", 0, 2 * 4 * 16},
		{"aten::fill_", "fp16[8] 0", 0, 16},
		{"aten::_foreach_add_", "list[6][4] list[6][4] 1", 0, 3 * 4 * 10},
		{"aten::_foreach_norm", "list[6][4] 2", 0, 4 * 10},
		{"aten::_fused_adamw_", "list[10] list[10] list[10] list[10] - list[]", 0, 7 * 4 * 10},
		{"_C_cache_ops::reshape_and_cache_flash", "bf16[2,1,4] bf16[2,1,4] int8[9999,16,1,4] int8[9999,16,1,4] int64[2]", 0, 32 + 16 + 16},

		{"MatMulV3", "bf16[64,32] bf16[64,96] > bf16[32,96]", 2 * 32 * 96 * 64, 2 * (2048 + 6144 + 3072)},
		{"MatMulV2", "bf16[8,4,16,16]@FRACTAL_NZ bf16[2,4,16,16]@FRACTAL_NZ > bf16[2,8,16,16]@FRACTAL_NZ", 2 * 128 * 32 * 64, 2 * 256 * (32 + 8 + 16)},
		{"BatchMatMulV2", "fp16[3,2,4] fp16[3,4,5] > fp16[3,2,5]", 240, 2 * (24 + 60 + 30)},
		{"GroupedMatMul", "bf16[10,3] bf16[4,3,5] - int64[4] > bf16[10,5]", 300, 2*(30+60+50) + 32},
		{"GroupedMatmul", "bf16[10,3] bf16[10,5] - int64[4] > bf16[4,3,5]", 300, 2*(30+60+50) + 32},
		{"AllGatherMatmul", "bf16[2,64] bf16[64,5] > bf16[8,5] bf16[8,64]", 2 * 8 * 5 * 64, 2 * (512 + 320 + 40)},
		{"MatmulReduceScatter", "bf16[8,64] bf16[64,5] > bf16[2,5]", 2 * 8 * 5 * 64, 2 * (512 + 320 + 40)},
		{"FlashAttentionScore", "bf16[16,2,32] bf16[16,2,8] bf16[16,2,8] - - - bool[2048,2048] > fp32[2,8,16,8]", full / 2, moved},
		{"FlashAttentionScore", qkv + " > fp32[2,8,16,8]", full, moved},
		{"FlashAttentionScore", bshd + " > fp32[2,8,16,8]", full, moved},
		{"FlashAttentionScore", "bf16[32,8,4] bf16[32,2,4] bf16[32,2,4] - - - - - int64[2] int64[2] > fp32[32,8,8]", full, moved},
		{"FlashAttentionScoreGrad", "bf16[2,16,32] bf16[2,16,8] bf16[2,16,8] bf16[2,16,32] bool[16,16] fp32[2,8,16,8]", 2.5 * full / 2, 2 * moved},
		{"Conv2D", "fp32[1,1,5,5,8]@NC1HWC0 fp32[9,1,16,8]@FRACTAL_Z > fp32[1,2,3,3,8]@NC1HWC0", 2 * 9 * 16 * 72, 4 * (200 + 1152 + 144)},
		{"GatherV2", "bf16[50000,8] int64[3] int64[1] > bf16[3,8]", 0, 32 + 2*48},
		{"IndexPutV2", "fp32[100,100] fp32[4] int64[4] > fp32[100,100]", 0, 2*16 + 32},
		{"ApplyAdamWV2", "fp32[10] fp32[10] fp32[10] fp32[10] int64[1]", 0, 7*40 + 8},
	} {
		if w, ok := Estimate(op(c.name, c.args), nil); !ok || w.MatrixFlops != c.matrix || w.Bytes != c.bytes {
			t.Errorf("%s %s: %v, %g flops and %g bytes; want %g and %g", c.name, c.args, ok, w.MatrixFlops, w.Bytes, c.matrix, c.bytes)
		}
	}
}

func TestOddArgumentsGiveNoCount(t *testing.T) {
	for _, c := range [][2]string{
		{"aten::mm", ""}, {"aten::mm", "fp32[] fp32[]"}, {"aten::mm", "fp32[2,3] fp32[4,5]"}, {"aten::mm", "fp32[0,0] fp32[0,0]"},
		{"aten::mm", "unknown[2,2] unknown[2,2]"}, {"aten::mm", "list[2,2][2,2] fp32[2,2]"}, {"aten::mm", "fp32[-2,3] fp32[3,-2]"},
		{"aten::mm", "fp32[4611686018427387904,4] fp32[4,4611686018427387904]"},
		{"aten::add", "fp32[3] fp32[4]"}, {"aten::add", "1 2"}, {"aten::cat", "- 0"}, {"aten::_foreach_add_", "- - 1"},
		{"aten::convolution", "fp32[1,3,8,8] fp32[4,3,3,3] - - - - - - -"}, // the stride was not recorded
		{"aten::convolution", "fp32[1,3,8,8] fp32[4,3,3,3] - [0,0] [0,0] [1,1] False [0,0] 1"},
		{"MatMulV2", "bf16[2,3] bf16[3,5]"}, {"vllm::moe_forward", "bf16[888,3072]"},
	} {
		if w, ok := Estimate(op(c[0], c[1]), nil); ok {
			t.Errorf("%s %s was counted as %+v", c[0], c[1], w)
		}
	}
}

func TestUnknownSignaturesAreDeclinedWithAReason(t *testing.T) {
	const qkv = "bf16[2,16,8,4] bf16[2,16,2,4] bf16[2,16,2,4]"
	for _, c := range [][3]string{
		{"FlashAttnFunc", qkv + " 0. 0.088 0.5 0.5 True", unknownVersion},
		{"FlashAttnFunc", qkv + " 0. 0.088 1", unknownVersion},
		{"aten::scaled_dot_product_attention", qkv + " - 0. 0.088", unknownVersion},
		{"AttnFuncWithCPAndKVP2P", "True " + qkv + " int32[3] int32[3] 0. 0.088", unknownVersion},
		{"_LayerNormLinear", "bf16[2,1,3] bf16[3] bf16[5,3]", unknownVersion},
		{"flash_attn_3::fwd", qkv + strings.Repeat(" -", 8) + " int32[2]" + strings.Repeat(" -", 11) + " 0.088 True", inCache},
	} {
		if w, ok := Estimate(op(c[0], c[1]), nil); ok || w != declined(c[2]) {
			t.Errorf("%s %s gave %+v, %v", c[0], c[1], w, ok)
		}
	}
}

func TestNoArgumentsUpsetAnyFormula(t *testing.T) {
	pool := strings.Fields("- True 0 2 -7 1e300 [] [2,2] [-1] [9,x] bf16[] bf16[0] int64[1] int32[3] fp32[4,4] bf16[4,4]/0,0 fp8[4,4]/0 " +
		"unknown[4,4] bf16[4,4,8] fp32[4,4,4,8] bf16[4,4,4,4]@FRACTAL_NZ fp32[-1,4] fp32[9223372036854775807,4] list[4][4] list[] > >")
	random := rand.New(rand.NewPCG(1, 2))
	for _, key := range append(slices.Sorted(maps.Keys(builtIn())), "aten::_foreach_mul_", "aten::unheard_of") {
		for range 60 {
			args := make([]string, random.IntN(13))
			for i := range args {
				args[i] = pool[random.IntN(len(pool))]
			}
			o := op(strings.TrimPrefix(key, "ascend "), strings.Join(args, " "))
			w, ok := Estimate(o, nil)
			if !ok {
				w, ok = Default(o)
			}
			if sum := w.Flops() + w.Bytes; ok && (!(sum > 0) || math.IsInf(sum, 0)) {
				t.Fatalf("%s %v: %+v", key, args, w)
			}
		}
	}
}

func TestDefault(t *testing.T) {
	for _, c := range []struct {
		name, args string
		bytes      float64
	}{
		{"aten::digamma", "fp32[8]", 64}, {"Erfinv", "fp16[8] > fp32[8]", 48}, {"triton_poi_fused_add_0", "fp32[8] fp32[8] 8", 64},
		{"aten::cat", "- 0 fp32[8]", 0}, // it has an estimator of its own, which declined
	} {
		if w, _ := Default(op(c.name, c.args)); w.Bytes != c.bytes {
			t.Errorf("%s %s moves %g bytes, want %g", c.name, c.args, w.Bytes, c.bytes)
		}
	}
}

func TestRegistration(t *testing.T) {
	constant := func(bytes float64) Estimator { return func(*trace.Op) (Work, bool) { return Work{Bytes: bytes}, true } }
	h100, _ := device.Lookup("H100")
	a100, _ := device.Lookup("A100")
	anywhere, onH100 := Key{Operator: "aten::fill_"}, Key{Operator: "aten::fill_", Device: "h100"}
	for _, step := range []struct {
		key        Key
		estimator  Estimator
		h100, a100 float64
	}{
		{onH100, constant(1), 1, 16}, {anywhere, constant(2), 1, 2}, {anywhere, constant(3), 1, 3},
		{anywhere, constant(math.NaN()), 1, 0}, {anywhere, nil, 1, 16}, {onH100, nil, 16, 16},
	} {
		RegisterEstimator(step.key, step.estimator)
		x, _ := Estimate(op("aten::fill_", "fp16[8]"), h100)
		y, _ := Estimate(op("aten::fill_", "fp16[8]"), a100)
		if x.Bytes != step.h100 || y.Bytes != step.a100 {
			t.Errorf("after %+v: %g and %g bytes, want %g and %g", step.key, x.Bytes, y.Bytes, step.h100, step.a100)
		}
	}
}
