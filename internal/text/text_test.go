package text

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestSpelling(t *testing.T) {
	for _, c := range [][2]string{
		{Duration(0), "0"},
		{Duration(999), "999 ns"},
		{Duration(999_700), "1.00 ms"},
		{Duration(9_996_000), "10.0 ms"},
		{Duration(-286 * time.Millisecond), "-286 ms"},
		{Duration(time.Hour), "3,600 s"},
		{Percent(0.1234), "12.3%"},
		{Percent(1e-6), "<0.1%"},
		{Percent(math.NaN()), "–"},
		{Bytes(1.5 * (1 << 20)), "1.50 MiB"},
		{Metric(989.4e12, "FLOP/s"), "989 TFLOP/s"},
		{Integer(-1234567), "-1,234,567"},
		{Plural(1, "rank"), "1 rank"},
		{Ranks([]int{7, 6}), "ranks 6, 7"},
		{Ranks([]int{0, 1, 2, 3, 8}), "ranks 0-3, 8"},
		{Ranks([]int{0, 2, 4, 6, 8, 10, 12, 14, 16, 18}), "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 2 more"},
		{Clean("a\x1b[2J\n\xff\u202e"), `a\x1b[2J\n` + "\uFFFD" + `\u202e`},
		{Truncate("训练任务", 5), "训练…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestShort(t *testing.T) {
	for name, want := range map[string]string{
		"aten::mm":                       "aten::mm",
		"Memcpy HtoD (Pinned -> Device)": "Memcpy HtoD (Pinned -> Device)",
		"model.py(12): forward":          "model.py(12): forward",
		"FSDP::all_gather (layers.0)":    "FSDP::all_gather (layers.0)",
		"ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)":                                          "ncclDevKernel_AllReduce_Sum_bf16_RING_LL",
		"void at::native::(anonymous namespace)::softmax_warp<float, 4>(float*, int)":                                         "softmax_warp",
		"void at::native::elementwise<4, at::native::BinaryFunctor<float, at::native::MulFunctor<float> > >(int)":             "elementwise<MulFunctor>",
		"std::enable_if<!(false), void>::type internal::gemvx::kernel<int, float>(cublasGemvParams<cublasGemvTensor<float>>)": "gemvx::kernel",
		"_ZN5flash16flash_fwd_kernelI23Flash_fwd_kernel_traitsEEv":                                                            "flash_fwd_kernel",
		"std::enable_if<((8)>(0))&&a::b<c>::d, void>::type vllm::rms_norm<c, 8>(c*, int)":                                     "rms_norm",
		"_Z9my_kernel6Params": "my_kernel",
		"mlp(F)":              "mlp(F)",
		"execute_context_1(888_788544)_generation_0(0)":                                                                "execute_context_1(888_788544)_generation_0(0)",
		"ncclKernel_AllReduce_RING_LL_Sum_float(ncclWorkElem)":                                                         "ncclKernel_AllReduce_RING_LL_Sum_float",
		"void cutlass::device_kernel<acme::DenseGemm>(acme::DenseGemm::Params)":                                        "DenseGemm",
		"void cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<cutlass::bfloat16_t> > >()":   "FlashAttnFwdSm90",
		"void cutlass::device_kernel<cutlass::gemm::kernel::GemmUniversal<cutlass::gemm::GroupProblemShape<int> > >()": "GemmUniversal<GroupProblemShape>",
		"void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm>(cutlass_80_tensorop_s1688gemm::Params)":                  "cutlass_80_tensorop_s1688gemm",
		"_ZN7cutlass13device_kernelINS_4gemm6kernel13GemmUniversalIiEEEEvNT_6ParamsE":                                  "GemmUniversal",
		"_ZN7ck_tile6kentryILi1ENS_12Rmsnorm2dFwdIfEEEEv":                                                              "Rmsnorm2dFwd",
	} {
		if got := Short(name, 60); got != want {
			t.Errorf("Short(%q) = %q, want %q", name, got, want)
		}
		if function, _, _ := strings.Cut(Short(name, 300), "<"); Function(name, 300) != function {
			t.Errorf("Function(%q) = %q, want %q", name, Function(name, 300), function)
		}
	}
}

func TestNamesShownTogetherDiffer(t *testing.T) {
	const tile = "Cijk_Alik_Bljk_BBS_BH_Bias_HA_S_SAV_UserArgs_"
	want := map[string]string{
		"void gemm<64, float>()": "gemm [64 float]", "void gemm<64, half>()": "gemm [64 half]", "void gemm<128, float>()": "gemm [128]",
		"void add<int>()": "add",
		"void f(int*)":    "f #2", "void f(int&)": "f #1",
		tile + "MT32x32_SN": "Cijk_Alik_Bljk_BBS_BH_Bias_HA… [MT32x32]", tile + "MT64x32_SN": "Cijk_Alik_Bljk_BBS_BH_Bias_HA… [MT64x32]",
	}
	if got := ShortAll(slices.Collect(maps.Keys(want)), 40); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzShort(f *testing.F) {
	for _, seed := range []string{"void a::b<c>(d)", "_Z", "_ZN99a", "void ", "void <(", "a(:)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if got := Short(name, 30); Width(got) > 30 || !utf8.ValidString(got) {
			t.Errorf("Short(%q) = %q", name, got)
		}
		if got := ShortAll([]string{name, name + "()"}, 30); got[name] == got[name+"()"] {
			t.Errorf("%q is the short form of two names", got[name])
		}
	})
}
