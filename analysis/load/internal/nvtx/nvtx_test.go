package nvtx

import (
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/trace"
)

// launchUnder runs one kernel inside the ranges, which are given outermost first.
func launchUnder(t *testing.T, kernel string, ranges ...string) *capture.Rank {
	var rec Recording
	p := rec.Process(1)
	for i, text := range ranges {
		p.Thread(1).Range(int64(1+i), int64(2000-i), text)
	}
	p.Thread(1).Call(1000, 1001, rec.Name("cudaLaunchKernel"), 1)
	p.Add(&Work{Start: 3000, End: 4000, Correlation: 1, Name: rec.Name(kernel)})
	ranks, err := rec.Ranks(t.Context(), "made up", reader.Options{})
	if err != nil || ranks[0].Check() != nil {
		t.Fatal(err, ranks[0].Check())
	}
	return ranks[0]
}

func TestRangesOfPyTorch(t *testing.T) {
	r := launchUnder(t, "ampere_sgemm_128x64_nn", "my label, op_id = 1, sizes = []", "autograd::engine::evaluate_function: AddmmBackward0, seq = 8, op_id = 2",
		"AddmmBackward0, seq = 8, op_id = 3", "aten::addmm, op_id = 4, sizes = [[4], [2, 3], [3, 4], [], [[1], [2]]], input_op_ids = [(3,0), (0,-1)]")
	if op := r.Op(0); op.Name != "aten::addmm" || op.Shapes() != "fp32[4] fp32[2,3] fp32[3,4] list(2)" || len(op.Inputs) != 5 {
		t.Errorf("the operator is %+v", op)
	}
	if r.Events.Phase[0] != trace.Backward || r.Scopes[r.Events.Scope[0]].Name != "my label" {
		t.Errorf("the kernel is %v work in %+v", r.Events.Phase[0], r.Scopes)
	}
	if op := launchUnder(t, "direct_copy_kernel<c10::BFloat16>", "aten::copy_, op_id = 1, sizes = [[4], [4]]").Op(0); op.Inputs[0].Type != trace.UnknownType {
		t.Errorf("a cast's arguments are taken to be %v", op.Inputs[0].Type)
	}
}

func TestAGroupOfTransfersIsOneOperation(t *testing.T) {
	call := func(name string, kind trace.Collective, at, bytes int64) Call {
		return Call{Start: at, End: at + 1, Name: name, Arguments: Arguments{Communicator: 9, Peer: 1}, collective: kind, in: bytes, out: bytes}
	}
	all := launching([]Call{
		call("ncclGroupStart", 0, 10, 0), call("ncclSend", trace.Send, 20, 100), call("ncclSend", trace.Send, 25, 20),
		call("ncclRecv", trace.Recv, 30, 7), call("ncclGroupEnd", 0, 40, 0),
	})
	if c := all[0]; len(all) != 1 || c.Start != 40 || c.collective != trace.SendRecv || c.in != 120 || c.out != 7 || c.Peer != 1 || c.Communicator != 9 {
		t.Errorf("got %+v", all)
	}
}

func FuzzRanges(f *testing.F) {
	f.Add("nvjet_sm90_tst_8x8", "ProfilerStep#1|aten::mm, seq = 1, op_id = 2, sizes = [[1, 2], [[3], []]], x = 1|nccl:send 0->1, op_id = 1|ncclSend")
	f.Fuzz(func(t *testing.T, kernel, ranges string) { launchUnder(t, kernel, strings.SplitN(ranges, "|", 20)...) })
}
