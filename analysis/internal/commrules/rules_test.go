package commrules_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commrules"
	"github.com/rankbook/rankbook/analysis/internal/sketch"
	"github.com/rankbook/rankbook/analysis/trace"
)

// verdictOn returns "compute", or a kernel's kind of communication and any dimension.
func verdictOn(rules *commrules.Rules, name string) string {
	ranks := sketch.All(1)
	ranks[0].Kernel(name, 0, 1)
	r := rules.Apply(sketch.Set(ranks).Ranks[0])
	switch c := r.Comm(0); {
	case r.Events.Kind[0] != trace.Communication:
		return "compute"
	case c.HasDimension:
		return c.Collective.String() + " " + c.Dimension.String()
	default:
		return c.Collective.String()
	}
}

func load(t *testing.T, content string) (*commrules.Rules, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return commrules.Load(path)
}

func TestBuiltInRules(t *testing.T) {
	rules, err := commrules.Load("")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"ncclKernel_AllReduce_RING_LL_Sum_float(ncclWorkElem)":                 "all_reduce",
		"nccldevkernel_reducescatter_sum_bf16_ring_ll":                         "reduce_scatter",
		"ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)":             "send_recv",
		"ncclSymkDevKernel_AllGather_LLMC":                                     "all_gather",
		"ncclDevKernel_Generic(ncclDevComm*, ncclSendMem*)":                    "unknown",
		"void rcclGenericKernel<1, false>(ncclDevComm*)":                       "unknown",
		"mscclKernel_Sum_hip_bfloat16_Simple_false":                            "unknown",
		"hcom_allGather__097_6_1":                                              "all_gather",
		"void (anonymous namespace)::multimem_all_reduce_kernel<bf16, 16>(T*)": "all_reduce",
		"void two_shot_all_reduce_kernel_inplace<float>":                       "all_reduce",
		"void vllm::cross_device_reduce_1stage<__nv_bfloat16, 8>":              "all_reduce",
		"nccl_ep_jit_ht_dispatch_kernel":                                       "all_to_all ep",
		"_combine_all_to_all_kernel":                                           "all_to_all",
		"void acme::allreduce_fusion_kernel_oneshot<1, AllGatherParams>":       "all_reduce",
		"void aiter::reduce_scatter_first_dim<float>(int)":                     "reduce_scatter",
		"triton_poi_fused_all_gather_into_tensor_0":                            "compute",
		"all_to_all_unpack_kernel":                                             "compute",
		"all_gather_matmul_kernel":                                             "compute",
		"void acme::scale<AllReduceParams>(AllReduceParams)":                   "compute",
		"small_reduce_kernel":                                                  "compute",
		"void deep_ep::intranode::dispatch<8, 768>":                            "all_to_all ep",
		"void dpsk::ep::internode::notify_dispatch<false>":                     "all_to_all ep",
		"void deep_ep::layout::get_dispatch_layout<256, 32, 8>":                "compute",
		"void userbuffers_fp16_sum_inplace_gpu_mc_ag<8>":                       "all_gather tp",
		"void userbuffers_fp16_sum_inplace_gpu_rr_rs_oop<8>":                   "reduce_scatter tp",
		"kuserbuffers_pushsend":                                                "send_recv tp",
		"nvshmemi_proxy_rma_entrypoint":                                        "unknown",
		"void at::native::reduce_kernel<512, 1>":                               "compute",
		"void at::native::vectorized_gather_kernel<16, long>":                  "compute",
		"moe_combine_kernel":                                                   "compute",
	} {
		if got := verdictOn(rules, name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestUserRulesComeFirst(t *testing.T) {
	rules, err := load(t, `
rules:
  - contains: [acme_ring]
    with: [sum]
    collective: all_reduce
    dimension: tp
  - contains: [nvshmem_local_pack]
    compute: true
`)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"ACME_ring_Sum": "all_reduce tp", "acme_ring_setup": "compute", "nvshmem_local_pack": "compute", "ncclKernel_Broadcast": "broadcast",
	} {
		if got := verdictOn(rules, name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestApplyKeepsWhatWasRecorded(t *testing.T) {
	ranks := sketch.All(1)
	ranks[0].Kernel("ncclKernel_SendRecv", 0, 1).With(func(c *capture.Comm) { c.Collective = trace.AllToAll })
	ranks[0].Kernel("ncclKernel_AllReduce", 1, 2).Bytes(8)
	before := sketch.Set(ranks).Ranks[0]
	rules, _ := commrules.Load("")
	after := rules.Apply(before)
	if after.Comm(0).Collective != trace.AllToAll || after.Comm(1).Collective != trace.AllReduce || after.Comm(1).In != 8 {
		t.Errorf("got %+v and %+v", after.Comm(0), after.Comm(1))
	}
	if before.Events.Kind[0] != trace.Compute || before.Comm(1).Collective != trace.UnknownCollective {
		t.Error("the argument was changed")
	}
}

func TestBadRuleFiles(t *testing.T) {
	for content, want := range map[string]string{
		"":                            "has no rules",
		"version: 2":                  "has version 2",
		"rules: [{contain: [x]}]":     "field contain is unknown",
		"rules: [{collective: send}]": "rule 1: `contains` must list",
		`rules: [{contains: [""]}]`:   "none of them empty",
		"rules: [{contains: [x], collective: shout}]": `collective "shout" is not one of all_reduce`,
		"rules: [{contains: [x], dimension: zp}]":     `dimension "zp" is not one of tp`,
		"rules: [": "line 1",
	} {
		_, err := load(t, content)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "rules.yaml: ") || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %v, want one line with the file and %q", content, err, want)
		}
	}
	if _, err := commrules.Load("absent.yaml"); err == nil || !strings.HasPrefix(err.Error(), "absent.yaml: no such file") {
		t.Errorf("an absent file gives %v", err)
	}
}
