package commrules_test

import (
	"testing"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commrules"
	"github.com/rankbook/rankbook/analysis/internal/sketch"
	"github.com/rankbook/rankbook/analysis/trace"
)

// launched returns a rank whose events all run inside the operators, of which the last is the innermost.
func launched(operators []string, kind trace.Kind, names ...string) *capture.Rank {
	r := &capture.Rank{Format: sketch.FrameworkTrace, Names: names}
	for i, name := range operators {
		r.Ops, r.Calls = append(r.Ops, trace.Op{Name: name}), append(r.Calls, capture.Call{Op: int32(i), Parent: int32(i - 1)})
	}
	for i := range names {
		row := capture.NoRow()
		row.Name, row.Kind, row.Call = int32(i), kind, int32(len(operators)-1)
		r.Events.Append(row)
	}
	return r
}

const peerCopy = "Memcpy PtoP (Device -> Device)"

func TestWhatRunsInsideACollective(t *testing.T) {
	rules, err := commrules.Load("")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		operators  []string
		name       string
		kind, want trace.Kind
	}{
		{[]string{"c10d::allreduce_"}, "acme_ring_v2", trace.Compute, trace.Communication},
		{[]string{"vllm::all_reduce"}, "acme_ring_v2", trace.Compute, trace.Communication},
		{[]string{"_c10d_functional::all_gather_into_tensor", "aten::copy_"}, peerCopy, trace.Copy, trace.Communication},
		{[]string{"_LayerNormLinear"}, peerCopy, trace.Copy, trace.Communication},
		{[]string{"c10d::allreduce_"}, "Memcpy DtoH (Device -> Pinned)", trace.Copy, trace.Copy},
		{[]string{"aten::copy_"}, peerCopy, trace.Copy, trace.Copy},
		{[]string{"c10d::allgather_", "aten::cat"}, "acme_kernel", trace.Compute, trace.Compute},
		{[]string{"c10d::alltoall_"}, "acme_pack_buffers", trace.Compute, trace.Compute},
		{[]string{"symm_mem::fused_all_gather_matmul"}, "nvjet_tst_256x128", trace.Compute, trace.Compute},
		{[]string{"symm_mem::_low_contention_all_gather", "aten::copy_"}, "Memcpy DtoD (Device -> Device)", trace.Copy, trace.Communication},
		{[]string{"c10d::allgather_", "aten::copy_"}, "Memcpy DtoD (Device -> Device)", trace.Copy, trace.Copy},
		{[]string{"acme::layer"}, "mscclpp_allreduce_packed_kernel", trace.Compute, trace.Communication},
		{[]string{"symm_mem::fused_all_gather_scaled_matmul"}, "_scaled_mm_triton_kernel", trace.Compute, trace.Compute},
		{[]string{"fsdp::all_gather_copy_in"}, "acme_kernel", trace.Compute, trace.Compute},
	} {
		r := launched(c.operators, c.kind, c.name)
		if got := rules.Apply(r).Events.Kind[0]; got != c.want || r.Events.Kind[0] != c.kind {
			t.Errorf("%s in %v is %s, want %s", c.name, c.operators, got, c.want)
		}
	}
}

func TestCopiesToSeveralPeersDoNotEachMoveTheWhole(t *testing.T) {
	rules, err := commrules.Load("")
	if err != nil {
		t.Fatal(err)
	}
	for copies, want := range map[int]int64{1: 4096, 2: capture.None} {
		r, comm := launched([]string{"record_param_comms"}, trace.Copy, []string{peerCopy, peerCopy}[:copies]...), capture.NoComm()
		comm.Collective, comm.In = trace.AllGather, 4096
		r.Comms, r.Events.Comm = []capture.Comm{comm}, make([]int32, copies)
		if got := rules.Apply(r).Comm(0); got.In != want || got.Collective != trace.AllGather {
			t.Errorf("one of %d copies is %+v", copies, got)
		}
	}
}
