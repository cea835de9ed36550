package nvtx

import (
	"testing"

	"github.com/rankbook/rankbook/analysis/trace"
)

func TestEightBitProductsShowTheirType(t *testing.T) {
	for name, want := range map[string]trace.DType{
		"nvjet_qqtst_128x128_128x6_2x1":           trace.FP8,
		"nvjet_sm100_qrtst_128x128":               trace.FP8,
		"sm90_xmma_gemm_e4m3e4m3_e4m3f32_f32_tn":  trace.FP8,
		"cast_transpose_kernel<bf16, __fp8_e4m3>": trace.UnknownType,
	} {
		if got := typeIn(name); got != want {
			t.Errorf("%s has the type %v, want %v", name, got, want)
		}
	}
}
