package kineto

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestOperatorsAroundALaunch(t *testing.T) {
	r := read(t, file("",
		launched("nested", 1, 120), op("aten::addmm", 1, 110, 30), op("aten::linear", 1, 100, 50), op("aten::t", 1, 101, 5),
		launched("after a child", 1, 145),
		launched("outside", 1, 150),
		op("other thread", 2, 100, 900),
		op("wrapper", 1, 200, 10), op("same times", 1, 200, 10), launched("tie", 1, 200),
		op("aten::mm", 1, 300, 10),
		x("cuda_driver", "cuLaunchKernel", 1, 302, 1, `"correlation":5`), x("kernel", "driver", 7, 400, 1, `"correlation":5`),
		op("rounded", 1, 500, 10),
		x("cuda_runtime", "hipLaunchKernel", 1, 505, 6, `"correlation":6`), x("kernel", "sticks out", 7, 600, 1, `"correlation":6`),

		op("aten::relu", 1, 700, 10, `"External id":8`),
		x("kernel", "id repeats correlation", 7, 800, 1, `"External id":8,"correlation":8`),
		x("kernel", "launch lost", 7, 801, 1, `"External id":8,"correlation":9`),
		x("kernel", "ran before the operator", 7, 650, 1, `"External id":8,"correlation":10`),
		launched("thread named otherwise", 3, 705, `"External id":8`),
		launched("id of another time", 3, 720, `"External id":8`),
		op("twin", 1, 900, 5, `"External id":20`), op("twin", 1, 910, 5, `"External id":20`),
		x("kernel", "id is ambiguous", 7, 950, 1, `"External id":20,"correlation":11`),
	))
	same(t, map[string]string{
		"nested": "aten::linear > aten::addmm", "after a child": "aten::linear", "outside": "", "tie": "wrapper > same times",
		"driver": "aten::mm", "sticks out": "rounded", "id repeats correlation": "", "launch lost": "aten::relu",
		"ran before the operator": "", "thread named otherwise": "aten::relu", "id of another time": "", "id is ambiguous": "",
	}, each(r, func(e capture.Row) string { return chain(r, e.Call) }))
	same(t, 7, len(r.Calls))
}

func TestLaunches(t *testing.T) {
	r := read(t, file(`"baseTimeNanoseconds":1000000000000000001,`,
		x("cuda_runtime", "hipGraphLaunch", 1, 10.5, 1, `"correlation":1`),
		x("kernel", "a", 7, 20, 1, `"correlation":1`), x("kernel", "b", 7, 21, 1, `"correlation":1`),
		x("kernel", "queued earlier", 7, 5, 1, `"correlation":2`),
		x("cuda_runtime", "cudaLaunchKernel", 1, 100, 1, `"correlation":1`), x("kernel", "next recording", 7, 110, 1, `"correlation":1`),
	))
	const base = 1000000000000000001
	type launch struct {
		At    time.Duration
		Flags capture.Flags
	}
	graph := launch{base + 10_500, capture.Launched | capture.FromGraph}
	same(t, map[string]launch{"a": graph, "b": graph, "queued earlier": {}, "next recording": {base + 100_000, capture.Launched}},
		each(r, func(e capture.Row) launch { return launch{e.Launch, e.Flags} }))
}

func sequence(n, forwardThread int) string {
	return fmt.Sprintf(`"Sequence number":%d,"Fwd thread id":%d`, n, forwardThread)
}

func TestTrainingStep(t *testing.T) {
	const node = "autograd::engine::evaluate_function: "
	r := read(t, file("",
		mark("ProfilerStep#7", 1, 100, 899), mark("ProfilerStep#8", 1, 1000, 100),
		x("python_function", "train.py(9): main", 1, 90, 2000, ""),
		mark("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 1, 101, 4),
		mark("enumerate(DataLoader)#prefetch", 5, 101, 400),
		launched("before the steps", 1, 95),
		x("python_function", "model.py(3): forward", 1, 108, 50, ""), x("python_function", "torch/nn/functional.py(1): linear", 1, 109, 40, ""),
		op("aten::view", 1, 106, 1, sequence(5, 0)),
		op("aten::mm", 1, 110, 10, sequence(5, 0)), launched("forward", 1, 112),
		mark("my backward", 1, 200, 400),
		op(node+"MmBackward0", 2, 210, 90, sequence(5, 1)), op("MmBackward0", 2, 211, 80, sequence(5, 1)),
		op("aten::gelu", 2, 215, 10, sequence(5, 0)), launched("unpacked", 2, 216),
		op("aten::mm", 2, 240, 10), launched("gradient", 2, 241),
		op(node+"CheckpointFunctionBackward", 2, 300, 100, sequence(4, 1)), op("CheckpointFunctionBackward", 2, 301, 98, sequence(4, 1)),
		op("_Linear", 2, 310, 10, sequence(6, 0)), launched("again", 2, 311),
		op(node+"_LinearBackward", 2, 330, 20, sequence(6, 2)), launched("inner gradient", 2, 331),
		op(node+"_AllToAllBackward", 2, 400, 20, sequence(3, 1)), op("_AllToAll", 2, 402, 10, sequence(7, 0)), launched("custom function", 2, 403),
		op("aten::copy_", 2, 500, 10), mark("ddp", 2, 499, 12), launched("callback", 2, 501),
		op("aten::norm", 1, 650, 10), launched("clip", 1, 651),
		mark("Optimizer.step#Adam.step", 1, 700, 100), launched("update", 1, 710),
		op("aten::item", 1, 900, 10), launched("log", 1, 901),
		op("aten::mm", 1, 1010, 10, sequence(8, 0)), launched("next", 1, 1011),
	))
	const train, model = "train.py(9): main", "model.py(3): forward"
	type facts struct {
		Step          int32
		Phase         trace.Phase
		Scope, Source string
	}
	same(t, map[string]facts{
		"before the steps": {none, trace.Forward, "", train},
		"forward":          {0, trace.Forward, "", model},
		"unpacked":         {0, trace.Recompute, "my backward", model},
		"gradient":         {0, trace.Backward, "my backward", model},
		"again":            {0, trace.Recompute, "my backward", train},
		"inner gradient":   {0, trace.Backward, "my backward", train},
		"custom function":  {0, trace.Backward, "my backward", train},
		"callback":         {0, trace.Backward, "my backward > ddp", train},
		"clip":             {0, trace.Optimizer, "", train},
		"update":           {0, trace.Optimizer, "Optimizer.step#Adam.step", train},
		"log":              {0, trace.UnknownPhase, "", train},
		"next":             {1, trace.Forward, "", train},
	}, each(r, func(e capture.Row) facts { return facts{e.Step, e.Phase, scopes(r, e.Scope), r.Names[e.Source]} }))

	forwards := map[string]string{}
	for _, f := range r.Forwards {
		forwards[r.Ops[r.Calls[f.Call].Op].Name] = r.Ops[f.Op].Name
	}
	same(t, map[string]string{node + "MmBackward0": "aten::mm", "MmBackward0": "aten::mm", node + "_LinearBackward": "_Linear"}, forwards)
	same(t, []capture.Step{{Number: 7, Host: capture.Span{Start: 100_000, End: 999_000}}, {Number: 8, Host: capture.Span{Start: 1_000_000, End: 1_100_000}}}, r.Steps)
	same(t, []capture.Span{{Start: 101_000, End: 105_000}}, r.Loading)
	same(t, true, r.WithStack)
}

func TestOldestSpelling(t *testing.T) {
	r := read(t, `[
{"ph":"X","cat":"Operator","name":"ProfilerStep#3","pid":9,"tid":"9","ts":100,"dur":100},
{"ph":"X","cat":"Operator","name":"aten::mm","pid":9,"tid":"9","ts":110,"dur":20,"args":{"Input dims":[[2,3],[3,4]],"Input type":["float","float"],"Call stack":"torch/nn/x.py(1): f;net.py(4): forward;run.py(2): <module>"}},
{"ph":"X","cat":"Runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":111,"dur":2,"args":{"correlation":4,"external id":1}},
{"ph":"X","cat":"Kernel","name":"k","pid":0,"tid":"stream 7","ts":120,"dur":2,"args":{"correlation":4,"grid":[8,2,1]}},
{"ph":"X","cat":"Memcpy","name":"c","pid":0,"tid":"stream 8","ts":130,"dur":2,"args":{"bytes":64}},
{"ph":"X","cat":"Memset","name":"s","pid":0,"tid":"stream 8","ts":140,"dur":2}]`)
	same(t, []trace.Kind{trace.Compute, trace.Copy, trace.Memset}, r.Events.Kind)
	same(t, []int32{7, 8, 8}, r.Events.Stream)
	same(t, []int32{0, none, none}, r.Events.Step)
	same(t, "fp32[2,3] fp32[3,4]", r.Op(0).Shapes())
	same(t, "net.py(4): forward", r.Names[r.Events.Source[0]])
	same(t, []capture.Detail{{Grid: [3]int32{8, 2, 1}}, {Bytes: 64}}, r.Details.Unpack())
	same(t, none, r.ID)
}

func TestArguments(t *testing.T) {
	r := read(t, file("", launched("k", 1, 11), op("f", 1, 10, 5,
		`"Input type":["c10::BFloat16","float","TensorList","Scalar","c10::Novel","float","c10::Float8_e4m3fn"]`,
		`"Input Dims":[[2,3],[],[[4],[5,6]],[],[7],[99999999999999999999999],[0]]`,
		`"Input Strides":[[1,2],[],[[1],[6,1]],[],[1],[1],[1]]`,
		`"Concrete Inputs":["","","","True"]`)))
	same(t, []trace.Arg{
		{Type: trace.BF16, Recorded: "c10::BFloat16", Dims: []int64{2, 3}, Strides: []int64{1, 2}},
		{Type: trace.FP32, Recorded: "float"},
		{Recorded: "TensorList", List: [][]int64{{4}, {5, 6}}},
		{Recorded: "Scalar", Value: "True"},
		{Type: trace.UnknownType, Recorded: "c10::Novel", Dims: []int64{7}, Strides: []int64{1}},
		{Type: trace.UnknownType, Recorded: "float"},
		{Type: trace.FP8, Recorded: "c10::Float8_e4m3fn", Dims: []int64{0}, Strides: []int64{1}},
	}, r.Op(0).Inputs)
}

func TestHeaderAndDevices(t *testing.T) {
	memory := func(kind, id, allocated int) string {
		return fmt.Sprintf(`{"ph":"i","name":"[memory]","ts":5,"args":{"Device Type":%d,"Device Id":%d,"Total Allocated":%d,"Total Reserved":%d}}`, kind, id, allocated, 2*allocated)
	}
	r := read(t, strings.TrimSuffix(file("",
		x("kernel", "small", 7, 10, 0.1, `"device":0`), x("kernel", "large", 7, 10, 7, `"device":1`),
		x("kernel", "__amd_rocclr_copyBuffer", 7, 20, 1, `"device":1`), x("kernel", "__amd_rocclr_fillBufferAligned", 7, 30, 1, `"device":1`),
		x("gpu_user_annotation", "no work", 7, 1, 99, ""), x("cuda_sync", "Stream Sync", 7, 1, 99, ""),
		memory(1, 1, 50), memory(1, 1, 40), memory(1, 0, 90), memory(0, -1, 99),
	), "}")+`,"host_name":"n1","rankbook_synthetic":true,"distributedInfo":{"rank":3,"world_size":4},
"deviceProperties":[{"id":0,"name":"A"},{"id":1,"name":"B","totalGlobalMem":80,"numSms":132,"computeMajor":9,"computeMinor":1,"warpSize":32}]}`)
	same(t, capture.Device{Name: "B", Index: 1, MemoryBytes: 80, Units: 132, Major: 9, Minor: 1, WarpSize: 32}, r.Device)
	same(t, []int64{50, 100}, []int64{r.Memory.Allocated, r.Memory.Reserved})
	same(t, []any{3, 4, "n1", true}, []any{r.ID, r.World, r.Host, r.Synthetic})
	same(t, []trace.Kind{trace.Compute, trace.Copy, trace.Memset}, r.Events.Kind)
	same(t, []string{"t.json: this process works on device 1 but also touched device 0, which is left out with 1 event; if that is not meant, call torch.cuda.set_device first"}, r.Warnings)
}

func TestCommunication(t *testing.T) {
	record := func(name string, elements int, more ...string) []string {
		return append(more, fmt.Sprintf(`"Collective name":"%s","In msg nelems":%d,"Out msg nelems":%d,"dtype":"BFloat16","Process Group Name":"5"`, name, elements, elements))
	}
	const host = "record_param_comms"
	r := read(t, file(`"distributedInfo":{"rank":4,"world_size":16,"pg_config":[{"pg_name":"5","pg_desc":"mesh_pp","pg_size":4,"ranks":[0,4,8,12]}]},`,
		x("kernel", "own args", 7, 5, 1, strings.Join(record("_reduce_scatter_base", 8, `"Seq":3`), ",")),
		op(host, 1, 100, 20, record("allreduce", 16)...), mark("nccl:all_reduce", 1, 102, 15), launched("from the host", 1, 103), launched("its copy", 1, 105),
		op(host, 1, 200, 20), mark("nccl:all_to_all", 1, 202, 15, `"Input Dims":[[3,5]],"Input type":["float"]`), launched("from the annotation", 1, 203),
		op(host, 1, 300, 20, record("wait", 0)...), launched("in a wait", 1, 303),
		op(host, 1, 400, 20, record("send", 4, `"Rank":2`)...), launched("send by index", 1, 403),
		op(host, 1, 500, 20, record("recv", 4, `"Src Rank":0`)...), launched("recv by rank", 1, 503),
		op(host, 1, 600, 5, record("send", 4, `"Dst Rank":8`)...), op(host, 1, 610, 5, record("recv", 6, `"Src Rank":8`)...),
		mark("nccl:coalesced", 1, 620, 10), launched("exchange", 1, 621),
		op(host, 1, 700, 5, record("recv", 6, `"Src Rank":0`)...), mark("nccl:coalesced", 1, 720, 10), launched("batch of one", 1, 721),
		mark("nccl:coalesced", 1, 820, 10), launched("bare batch", 1, 821),
		op("symm_mem::multimem_all_reduce_", 1, 900, 10, `"Input Dims":[[10],[]],"Input type":["c10::Half",""]`), launched("symmetric", 1, 901),
	))
	same(t, map[string]string{
		"own args":            "_reduce_scatter_base reduce_scatter 16>16 group 0 peer -1 seq 3",
		"from the host":       "allreduce all_reduce 32>32 group 0 peer -1 seq -1",
		"its copy":            "allreduce all_reduce 32>32 group 0 peer -1 seq -1",
		"from the annotation": "nccl:all_to_all all_to_all 60>-1 group -1 peer -1 seq -1",
		"in a wait":           "",
		"send by index":       "send send 8>8 group 0 peer 8 seq -1",
		"recv by rank":        "recv recv 8>8 group 0 peer 0 seq -1",
		"exchange":            "nccl:coalesced send_recv 20>20 group 0 peer 8 seq -1",
		"batch of one":        "nccl:coalesced recv 12>12 group 0 peer 0 seq -1",
		"bare batch":          "nccl:coalesced unknown -1>-1 group -1 peer -1 seq -1",
		"symmetric":           "symm_mem::multimem_all_reduce_ all_reduce 20>20 group -1 peer -1 seq -1",
	}, each(r, func(e capture.Row) string {
		if e.Comm == none {
			return ""
		}
		c := r.Comms[e.Comm]
		return fmt.Sprintf("%s %v %d>%d group %d peer %d seq %d", r.Names[c.Label], c.Collective, c.In, c.Out, c.Group, c.Peer, c.Seq)
	}))
	same(t, r.Events.Comm[1], r.Events.Comm[2])
	same(t, []capture.Group{{Name: "5", Description: "mesh_pp", Size: 4, Members: []int{0, 4, 8, 12}}}, r.Groups)
}

func TestGroupMembers(t *testing.T) {
	for _, c := range []struct {
		name, config, args string
		members            []int
		truncated          bool
	}{
		{"listed", "", `"Process Group Ranks":"[1, 3]"`, []int{1, 3}, false},
		{"unknown", "", `"Group size":2,"Process Group Ranks":"[]"`, nil, false},
		{"the world", "", `"Group size":8,"Process Group Ranks":"[]"`, []int{0, 1, 2, 3, 4, 5, 6, 7}, false},
		{"from the configuration", `{"pg_name":"g","ranks":"[0, 1, 4, 5]"}`, `"Process Group Ranks":"[0, 1, ...]"`, []int{0, 1, 4, 5}, false},
		{"from start and stride", "", `"Group size":4,"Process Group Ranks":"[1, 3, ...]","Global rank start":1,"Global rank stride":2`, []int{1, 3, 5, 7}, false},
		{"from the last", "", `"Group size":4,"Process Group Ranks":"[0, 2, ..., 6]"`, []int{0, 2, 4, 6}, false},
		{"uneven", "", `"Group size":4,"Process Group Ranks":"[0, 1, ..., 5]","Global rank start":0,"Global rank stride":-1`, []int{0, 1, 5}, true},
		{"no last", "", `"Group size":4,"Process Group Ranks":"[0, 1, ...]"`, []int{0, 1}, true},
		{"absurd size", "", `"Group size":2000000000,"Global rank start":0,"Global rank stride":1`, nil, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := read(t, file(`"distributedInfo":{"world_size":8,"pg_config":[`+c.config+`]},`,
				x("kernel", "k", 7, 5, 1, `"Collective name":"allreduce","Process Group Name":"g",`+c.args)))
			g := r.Groups[r.Comm(0).Group]
			same(t, c.members, g.Members)
			same(t, c.truncated, g.Truncated)
		})
	}
}
