package synth

import (
	"fmt"
	"slices"
)

// A dtype is an element type, in each profiler's spelling.
type dtype struct {
	size                   int64
	torch, c10d, nccl, npu string
}

var (
	bf16    = &dtype{2, "c10::BFloat16", "BFloat16", "bf16", "DT_BF16"}
	fp32    = &dtype{4, "float", "Float", "f32", "FLOAT"}
	long    = &dtype{8, "long int", "Long", "i64", "INT64"}
	boolean = &dtype{1, "bool", "Bool", "u8", "BOOL"}
)

// An arg is an operator's argument: a tensor, a scalar with its value, or (zero) None.
type arg struct {
	dtype *dtype
	dims  []int
	value string
}

func tensor(t *dtype, dims ...int) arg { return arg{dtype: t, dims: dims} }
func scalar(value string) arg          { return arg{value: value} }

func (a arg) elements() int64 {
	n := int64(1)
	for _, d := range a.dims {
		n *= int64(d)
	}
	return n
}

func totalBytes(args ...arg) (n int64) {
	for _, a := range args {
		if a.dtype != nil {
			n += a.elements() * a.dtype.size
		}
	}
	return n
}

// A call is an operator on the host.
type call struct {
	name string
	args []arg
}

type class uint8

const (
	classMatmul class = iota
	classAttention
	classVector
	classMemset
	classCopy
	classComm
	classFused // a matmul with its collective: mc2
)

// An op is one device event, with the nest of host operators that launches it.
type op struct {
	id       int
	class    class
	calls    []call // outermost first
	kernel   string
	npuType  string
	in, out  []arg // as Ascend lists them
	flops    int64
	bytes    int64
	time     float64
	transfer *transfer
	// queued holds a batch's sends and receives, whose operators run first and launch nothing.
	queued []*op
}

// unitsBeforeLaunch is the host's time from entering the op to its launch call, in units of hostUnit.
func (o *op) unitsBeforeLaunch() int64 { return int64(len(o.calls) + queueUnits*len(o.queued)) }

// queueUnits is the host's time to queue one send or receive.
const queueUnits = 6

type transferKind uint8

const (
	allReduce transferKind = iota
	allGather
	reduceScatter
	allToAll
	send
	recv
	sendRecv // a batch of sends and receives
)

// transferNames holds each kind's name in c10d's operator, in record_param_comms,
// in the nccl: annotation, in NCCL's kernel, in HCCL and in the event table.
var transferNames = [...]struct{ c10d, record, annotation, kernel, hccl, table string }{
	allReduce:     {"c10d::allreduce_", "allreduce", "all_reduce", "AllReduce_Sum_%s_RING_LL", "allReduce", "all_reduce"},
	allGather:     {"c10d::_allgather_base_", "_allgather_base", "_all_gather_base", "AllGather_RING_LL", "allGather", "all_gather"},
	reduceScatter: {"c10d::_reduce_scatter_base_", "_reduce_scatter_base", "_reduce_scatter_base", "ReduceScatter_Sum_%s_RING_LL", "reduceScatter", "reduce_scatter"},
	allToAll:      {"c10d::alltoall_base_", "all_to_allv", "all_to_all", "SendRecv", "alltoall", "all_to_all"},
	send:          {"c10d::send", "send", "send", "SendRecv", "send", "send"},
	recv:          {"c10d::recv_", "recv", "recv", "SendRecv", "receive", "recv"},
	sendRecv:      {annotation: "coalesced", kernel: "SendRecv", hccl: "batchSendRecv"},
}

// A transfer is what a communication moves.
type transfer struct {
	kind    transferKind
	route   route
	dtype   *dtype
	in, out int64 // elements
}

func (t *transfer) bytesIn() int64     { return t.in * t.dtype.size }
func (t *transfer) pointToPoint() bool { return t.kind >= send }

// A catalog makes ops and numbers them, so that a writer can render each one once.
type catalog struct {
	device *device
	count  int
}

func (c *catalog) add(o op) *op {
	if o.bytes == 0 {
		o.bytes = totalBytes(o.in...) + totalBytes(o.out...)
	}
	o.id, o.time = c.count, c.device.kernelTime(&o)
	c.count++
	return &o
}

// matmul multiplies [m, k] by [k, n]. The form (tn, nn or nt) is how cuBLAS sees the
// forward product, the input's gradient and the weight's.
func (c *catalog) matmul(form string, m, k, n int) *op {
	a, b := tensor(bf16, m, k), tensor(bf16, k, n)
	calls := []call{{"aten::mm", []arg{a, b}}}
	in := []arg{a, b}
	switch form {
	case "tn":
		calls = append([]call{{"aten::linear", []arg{a, tensor(bf16, n, k), {}}}}, calls...)
		in[1] = tensor(bf16, n, k)
	case "nt":
		in[0] = tensor(bf16, k, m)
	}
	return c.add(op{
		class: classMatmul, calls: calls, kernel: c.gemmName(form),
		npuType: "MatMulV3", in: in, out: []arg{tensor(bf16, m, n)}, flops: 2 * int64(m) * int64(k) * int64(n),
	})
}

func (c *catalog) batchMatmul(form string, batch, m, k, n int) *op {
	in := []arg{tensor(bf16, batch, m, k), tensor(bf16, batch, k, n)}
	return c.add(op{
		class: classMatmul, calls: []call{{"aten::bmm", in}}, kernel: c.gemmName(form),
		npuType: "BatchMatMulV2", in: in, out: []arg{tensor(bf16, batch, m, n)}, flops: 2 * int64(batch) * int64(m) * int64(k) * int64(n),
	})
}

func (c *catalog) gemmName(form string) string {
	if c.device.major == 8 {
		return "ampere_bf16_s16816gemm_bf16_256x128_ldg8_f2f_stages_64x3_" + form
	}
	return "sm90_xmma_gemm_bf16bf16_bf16f32_f32_" + form + "_n_tilesize128x256x64_warpgroupsize2x1x1_execute_segment_k_off_kernel__5x_cublas"
}

// attention returns the forward and backward kernels for sq queries and sk keys; causal where the two are equal.
func (c *catalog) attention(batch, heads, sq, sk int) (forward, backward *op) {
	q, kv := tensor(bf16, batch, heads, sq, headSize), tensor(bf16, batch, heads, sk, headSize)
	flops := 4 * int64(batch) * int64(heads) * int64(sq) * int64(sk) * headSize
	causal, mask := scalar("False"), arg{}
	if sq == sk {
		flops, causal, mask = flops/2, scalar("True"), tensor(boolean, 2048, 2048)
	}
	none, noDropout := arg{}, scalar("0.")
	lse, stats := tensor(fp32, batch, heads, sq), tensor(fp32, batch, heads, sq, 8)
	nq, nkv := tensor(bf16, sq, batch, heads*headSize), tensor(bf16, sk, batch, heads*headSize)
	const traits = "_kernel<Flash_kernel_traits<128, 128, 64, 4, cutlass::bfloat16_t> >"
	forward = c.add(op{
		class: classAttention, flops: flops, kernel: "void pytorch_flash::flash_fwd" + traits + "(pytorch_flash::Flash_fwd_params)",
		calls: []call{
			{"aten::scaled_dot_product_attention", []arg{q, kv, kv, none, noDropout, causal, none, scalar("False")}},
			{"aten::_scaled_dot_product_flash_attention", []arg{q, kv, kv, noDropout, causal, scalar("False"), none}},
		},
		npuType: "FlashAttentionScore", in: []arg{nq, nkv, nkv, none, none, none, mask}, out: []arg{stats, stats, none, nq},
		bytes: totalBytes(q, kv, kv, q, lse),
	})
	backward = c.add(op{
		class: classAttention, flops: flops * 5 / 2, kernel: "void pytorch_flash::flash_bwd_dq_dk_dv_loop_seqk_parallel" + traits + "(pytorch_flash::Flash_bwd_params)",
		calls: []call{{"aten::_scaled_dot_product_flash_attention_backward", []arg{
			q, q, kv, kv, q, lse, none, none, scalar(fmt.Sprint(sq)), scalar(fmt.Sprint(sk)), noDropout, causal, tensor(long), tensor(long), none,
		}}},
		npuType: "FlashAttentionScoreGrad", in: []arg{nq, nkv, nkv, nq, mask, stats, stats, none, nq}, out: []arg{nq, nkv, nkv},
		bytes: totalBytes(q, q, kv, kv, q, lse, q, kv, kv),
	})
	return forward, backward
}

// vector makes a memory-bound kernel that reads the tensors among args and writes out.
func (c *catalog) vector(name, kernel, npuType string, out arg, args ...arg) *op {
	return c.add(vectorOp(name, kernel, npuType, out, args...))
}

func vectorOp(name, kernel, npuType string, out arg, args ...arg) op {
	return op{
		class: classVector, calls: []call{{name, args}}, kernel: "void at::native::" + kernel, npuType: npuType,
		in: slices.DeleteFunc(slices.Clone(args), func(a arg) bool { return a.dtype == nil }), out: []arg{out},
	}
}

func elementwise(functor string) string {
	return "vectorized_elementwise_kernel<4, at::native::" + functor + ">(int, at::native::" + functor + ")"
}

func (c *catalog) sum(name string, x, y arg) *op {
	return c.vector(name, elementwise("CUDAFunctor_add<"+x.dtype.torch+">"), "Add", x, x, y, scalar("1"))
}

func (c *catalog) product(name string, x, y arg) *op {
	return c.vector(name, elementwise("MulFunctor<float>"), "Mul", x, x, y)
}

// lookup gathers rows of a table, and so reads only those.
func (c *catalog) lookup(name string, table arg, rows int) *op {
	out, index := tensor(table.dtype, rows, table.dims[1]), tensor(long, rows)
	args := []arg{table, index, scalar("-1"), scalar("False"), scalar("False")}
	if name == "aten::index_select" {
		args = []arg{table, scalar("0"), index}
	}
	o := vectorOp(name, "indexSelectLargeIndex<c10::BFloat16, long, unsigned int, 2, 2, -2, true>()", "GatherV2", out, args...)
	o.bytes = totalBytes(index, out, out)
	return c.add(o)
}

func (c *catalog) memset(x arg) *op {
	return c.add(op{class: classMemset, calls: []call{{"aten::zero_", []arg{x}}}, kernel: "Memset (Device)", npuType: "ZerosLike", in: []arg{x}, out: []arg{x}, bytes: totalBytes(x)})
}

func (c *catalog) memcpy(kernel string, x arg, calls ...call) *op {
	return c.add(op{class: classCopy, calls: calls, kernel: kernel, bytes: totalBytes(x)})
}

// comm makes a communication. A gather's or scatter's elements are those of the whole tensor, among n members.
func (c *catalog) comm(kind transferKind, r route, t *dtype, elements int64, n int) *op {
	tr := &transfer{kind: kind, route: r, dtype: t, in: elements, out: elements}
	part := (elements + int64(n) - 1) / int64(n)
	switch kind {
	case allGather:
		tr.in, tr.out = part, part*int64(n)
	case reduceScatter:
		tr.in, tr.out = part*int64(n), part
	}
	names := transferNames[kind]
	kernel := names.kernel
	if kind == allReduce || kind == reduceScatter {
		kernel = fmt.Sprintf(kernel, t.nccl)
	}
	in := []arg{tensor(t, int(tr.in))}
	return c.add(op{
		class: classComm, transfer: tr, kernel: "ncclDevKernel_" + kernel + "(ncclDevKernelArgsStorage<4096ul>)",
		calls: []call{{names.c10d, in}, {"record_param_comms", in}, {"nccl:" + names.annotation, in}},
	})
}

// batch makes one kernel of sends and receives of bf16 elements.
func (c *catalog) batch(r route, elements int64, kinds ...transferKind) *op {
	o := c.comm(sendRecv, r, bf16, elements, 2)
	o.calls = []call{{name: o.calls[len(o.calls)-1].name}}
	for _, kind := range kinds {
		o.queued = append(o.queued, c.comm(kind, r, bf16, elements, 2))
	}
	return o
}

// fuse joins a forward matmul to the all-gather before it or the reduce-scatter after it.
func (c *catalog) fuse(matmul, comm *op, n int) *op {
	o := *matmul
	o.class, o.transfer = classFused, comm.transfer
	x, y := matmul.in[0], matmul.out[0]
	w := tensor(bf16, x.dims[1], y.dims[1])
	if comm.transfer.kind == allGather {
		o.npuType, o.in, o.out = "AllGatherMatmul", []arg{tensor(bf16, x.dims[0]/n, x.dims[1]), w, {}}, []arg{y, x}
	} else {
		o.npuType, o.in, o.out = "MatmulReduceScatter", []arg{x, w, {}}, []arg{tensor(bf16, y.dims[0]/n, y.dims[1])}
	}
	return c.add(o)
}
