package xplane

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testprofile"
)

type (
	message = testprofile.Message
	plane   = testprofile.Plane
)

func textStat(name, text string) testprofile.Stat { return testprofile.Stat{Name: name, Text: text} }
func intStat(name string, n int) testprofile.Stat { return testprofile.Stat{Name: name, Int: n} }

func readOne(t *testing.T, content []byte) *capture.Rank {
	t.Helper()
	ranks, err := read(t.Context(), input.FromBytes("h.xplane.pb", content), space, reader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	ranks[0].ID = 1
	if (Reader{}).Reconcile(ranks); ranks[0].Check() != nil {
		t.Fatal(ranks[0].Check())
	}
	return ranks[0]
}

func TestReplicaGroups(t *testing.T) {
	for text, want := range map[string][]int{
		"[4,2]<=[2,4]T(1,0)":             {1, 5},
		"[2,4]<=[8]":                     {4, 5, 6, 7},
		"[2,4]<=[2,2,2]T(1,0,2)":         {0, 1, 4, 5},
		"{{0,1},{7,5}}":                  {7, 5},
		"pairs{{1,3},{3,5},{5,7},{0,2}}": {1, 3, 5, 7},
		"[1,2]<=[2]":                     nil,
		"[4,2]<=[2,4]T(1,1)":             nil,
		"[1,2]<=[99999,99999]":           nil,
		"{}":                             nil,
	} {
		g := parseGroups(text)
		stored := parseGroups(g.String())
		if got := stored.of(5); !slices.Equal(got, want) {
			t.Errorf("device 5 of %s is in %v, want %v", text, got, want)
		}
	}
}

// tpuSpace has a loop around a product that hides most of an asynchronous all-gather, in step 3.
func tpuSpace() []byte {
	tpu, host := &plane{Name: "/device:TPU:0", Stats: []testprofile.Stat{{Name: "peak_teraflops_per_second", Real: 918}}}, &plane{Name: "/host:CPU"}
	tpu.Line("XLA Modules")("jit_step(1)", 1000, 2000, intStat("run_id", 4))
	ops := tpu.Line("XLA Ops")
	ops("%while.1 = (s32[]) while((s32[]) %t), body=%b", 1000, 2000, textStat("hlo_category", "while"))
	ops("%ag = (bf16[4,8]{1,0}, bf16[8,8]{1,0}) all-gather-start(bf16[4,8]{1,0} %w), channel_id=1, replica_groups={{0,1},{2,3}}, use_global_device_ids=true", 1000, 1010)
	ops("%fusion.7 = bf16[8,8]{1,0:T(8,128)S(1)} fusion(bf16[8,16]{1,0} %a, /*index=1*/s8[16,8]{1,0} %b), kind=kOutput", 1010, 1500,
		textStat("hlo_category", "convolution fusion"), intStat("model_flops", 2048), intStat("bytes_accessed", 512),
		textStat("tf_op", "jit(step)/transpose(jvp(mlp))/dot_general:"), textStat("source", "model.py:12"))
	ops("%agd = bf16[8,8]{1,0} all-gather-done((bf16[4,8]{1,0}, bf16[8,8]{1,0}) %ag)", 1500, 1700)
	ops("%copy.2 = f32[4]{0} copy(f32[4]{0} %c)", 1700, 1800, textStat("hlo_category", "data formatting"))
	ops("%slice-done = f32[4]{0} async-done(f32[4]{0} %slice-start)", 1800, 1900, textStat("hlo_category", "async-done"))
	tpu.Line("Async XLA Ops")("%ag", 1000, 1700)
	python := host.Line("python")
	python("train", 100, 900, intStat("step_num", 3))
	python("DoEnqueueProgram", 200, 300, intStat("run_id", 4), intStat("device_ordinal", 0))
	python("CompleteCallbacks", 1650, 1660, intStat("run_id", 4), intStat("device_ordinal", 0))
	return testprofile.Space(tpu, host)
}

func TestTPUOperations(t *testing.T) {
	r := readOne(t, tpuSpace())
	e := &r.Events
	var got []string
	for i := range e.Len() {
		got = append(got, fmt.Sprint(r.Name(i), " ", e.Kind[i], " ", e.Dur[i], " ", e.Launch[i], " ", r.Steps[e.Step[i]].Number))
	}
	want := []string{"ag communication 700ns 200ns 3", "fusion.7 compute 490ns 200ns 3", "copy.2 compute 100ns 200ns 3", "slice-done copy 100ns 200ns 3"}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	if c := r.Comm(0); c.Collective != trace.AllGather || c.In != 64 || c.Out != 128 || !slices.Equal(r.Groups[c.Group].Members, []int{0, 1}) || r.World != 4 {
		t.Errorf("the all-gather is %+v in %+v", c, r.Groups)
	}
	// The result's 128 bytes stay on the chip.
	if op := r.Op(1); op.Name != "xla::dot" || op.Shapes() != "bf16[8,16] int8[16,8]" || op.Cost != (trace.Cost{MatrixFlops: 2048, Bytes: 384, Type: trace.BF16}) {
		t.Errorf("the product is %+v", op)
	}
	if e.Phase[1] != trace.Backward || r.Names[e.Source[1]] != "model.py(12): dot_general" || r.Scopes[e.Scope[1]].Name != "transpose(jvp(mlp))" || r.Device.PeakFlops != 918e12 {
		t.Errorf("it is %v work of %s in %+v on %+v", e.Phase[1], r.Names[e.Source[1]], r.Scopes, r.Device)
	}
}

// gpuSpace runs a library's product, a fusion that reads one layer of a stack, and a wrapped reduce-scatter.
func gpuSpace() []byte {
	shape := func(element int, dims ...int) message { return message{}.Int(2, element).Int(3, dims...) }
	const bf16, s8, tuple = 16, 2, 13
	node := func(id int, name, opcode string, result message, operands ...int) message {
		return message{}.Text(1, name).Text(2, opcode).Sub(3, result).Int(35, id<<32).Int(36, operands...)
	}
	program := message{}.Sub(1, message{}.Sub(3,
		message{}.Sub(2, node(1, "p", "parameter", shape(bf16, 10, 8, 4)), node(2, "s", "dynamic-slice", shape(bf16, 1, 8, 4), 1<<32),
			node(3, "e", "exponential", shape(bf16, 1, 8, 4), 2<<32)).Int(5, 1),
		message{}.Sub(2, node(4, "q", "parameter", shape(bf16, 8, 4)),
			node(5, "reduce-scatter.1", "reduce-scatter", shape(bf16, 4, 4), 4<<32).Sub(87, message{}.Sub(2, message{}.Int(1, 2).Int(2, 2).Int(3, 2, 2).Int(4, 1, 0)))).Int(5, 2),
		message{}.Sub(2, node(6, "a", "parameter", shape(bf16, 8, 16)), node(7, "b", "parameter", shape(bf16, 16, 4)), node(8, "stack", "parameter", shape(bf16, 10, 8, 4)),
			node(9, "custom-call.1", "custom-call", message{}.Int(2, tuple).Sub(4, shape(bf16, 8, 4), shape(s8, 4096)), 6<<32, 7<<32).Text(28, "__cublas$gemm").
				Text(43, `{"gemm_backend_config":{"dot_dimension_numbers":{"lhs_contracting_dimensions":["1"]}}}`),
			node(10, "loop_fusion.2", "fusion", shape(bf16, 1, 8, 4), 8<<32).Int(38, 1),
			node(11, "reduce-scatter-start", "async-start", shape(bf16, 4, 4), 9<<32).Int(38, 2)).Int(5, 3)))
	programs, gpu := &plane{Name: "/host:metadata"}, &plane{Name: "/device:GPU:0"}
	programs.Type("jit_step(15)", textStat("Hlo Proto", string(program)))
	stream := gpu.Line("Stream #7")
	for i, k := range [][2]string{
		{"gemm", "custom-call.1"}, {"split_k_reduce", "custom-call.1"}, {"gemm", "custom-call.1"},
		{"loop_fusion_2", "command_buffer"}, {"ncclDevKernel_ReduceScatter", "reduce-scatter-start"},
	} {
		stream(k[0], 100*i+100, 100*i+150, intStat("program_id", 15), textStat("hlo_op", k[1]))
	}
	stream("MemcpyH2D", 900, 950, textStat("memcpy_details", "kind_src:pinned kind_dst:device size:4096 dest:0"))
	gpu.Line("Steps")("train 8", 0, 1000, intStat("group_id", 0))
	return testprofile.Space(gpu, programs)
}

func TestGPUKernelsTakeTheirWorkFromTheProgram(t *testing.T) {
	r := readOne(t, gpuSpace())
	if calls := r.Events.Call; !slices.Equal(calls, []int32{0, 0, 1, 2, capture.None, capture.None}) || r.Steps[r.Events.Step[0]].Number != 8 {
		t.Errorf("the calls are %v, in the steps %v", calls, r.Steps)
	}
	for i, want := range map[int]trace.Cost{0: {MatrixFlops: 2 * 8 * 16 * 4, Bytes: 256 + 128 + 64, Type: trace.BF16}, 3: {VectorOps: 32, Bytes: 64 + 64}} {
		if got := r.Op(i).Cost; got != want {
			t.Errorf("%s costs %+v, want %+v", r.Name(i), got, want)
		}
	}
	if c := r.Comm(4); c.Collective != trace.ReduceScatter || c.In != 64 || c.Out != 32 || !slices.Equal(r.Groups[c.Group].Members, []int{1, 3}) {
		t.Errorf("the collective is %+v in %+v", c, r.Groups)
	}
	if r.Events.Kind[5] != trace.Copy || r.Details.At(r.Events.Detail[5]).Bytes != 4096 {
		t.Errorf("the copy is %+v", r.Events.Row(5))
	}
}

func TestACutFileKeepsItsWholePlanes(t *testing.T) {
	whole := tpuSpace()
	if r := readOne(t, whole[:len(whole)-10]); r.Events.Len() != 4 || len(r.Warnings) != 1 {
		t.Errorf("got %d events and the warnings %q", r.Events.Len(), r.Warnings)
	}
}

func fuzzRead(f *testing.F, role int) {
	f.Fuzz(func(t *testing.T, content []byte) {
		ranks, _ := read(t.Context(), input.FromBytes("h", content), role, reader.Options{})
		for i, r := range ranks {
			r.ID = i
		}
		Reader{}.Reconcile(ranks)
		for _, r := range ranks {
			if err := r.Check(); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func FuzzSpace(f *testing.F) {
	f.Add(tpuSpace())
	f.Add(gpuSpace())
	fuzzRead(f, space)
}

func FuzzExport(f *testing.F) {
	path := filepath.Join(f.TempDir(), "h.trace.json")
	if err := testprofile.Forms()[2].Write(path, 3); err != nil {
		f.Fatal(err)
	}
	content, _ := os.ReadFile(path)
	f.Add(content)
	fuzzRead(f, export)
}

func FuzzInstruction(f *testing.F) {
	f.Add(`%a = (f32[2,<=3]{1,0:S(1)}, token[]) all-gather(f32[2]{0} %x), replica_groups=[4,2]<=[2,4]T(1,0), x="a\",b"`)
	f.Add(`%p = s8[] collective-permute(s8[] %x), source_target_pairs={{0,1},{1,0}}`)
	f.Fuzz(func(t *testing.T, text string) {
		g := parseInstruction(text).devices
		stored := parseGroups(g.String())
		if members := stored.of(1); members != nil && !slices.Contains(members, 1) {
			t.Errorf("device 1 is not in its group %v", members)
		}
	})
}

func TestROCmLaunchesJoinTheThreadThatMadeThem(t *testing.T) {
	gpu, host := &plane{Name: "/device:GPU:0"}, &plane{Name: "/host:CPU"}
	gpu.Line("Stream #1")("add.kd", 500, 600, intStat("correlation_id", 3))
	host.Line("Host Threads/583")("hipModuleLaunchKernel", 110, 120, intStat("correlation_id", 3))
	host.Line("other/1")("GpuExecutable::ExecuteThunks", 300, 400)
	host.Line("py_xla_execute/2")("GpuExecutable::ExecuteThunks", 100, 200)
	if r := readOne(t, testprofile.Space(gpu, host)); r.Name(0) != "add" || r.HostSide.Threads[r.Events.Thread[0]].Name != "py_xla_execute" {
		t.Errorf("%s was launched by thread %d of %+v", r.Name(0), r.Events.Thread[0], r.HostSide.Threads)
	}
}
