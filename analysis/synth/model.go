package synth

import (
	"slices"
	"strconv"
)

// A unit is one differentiable piece of the model.
type unit struct{ forward, backward program }

// A block is a run of units whose parameters are gathered and reduced together.
type block struct {
	name                     string
	units                    []unit
	parameters, expertParams int64 // on one rank, before any sharding over dp
	checkpointed             bool
}

// A model writes the pieces of a GPT-style transformer as one rank runs them.
type model struct {
	*catalog
	cfg    *Config
	grid   *grid
	tokens int // in a microbatch, on one rank of a cp group
}

// collective returns nil for a group of one, which has nothing to exchange.
func (m *model) collective(kind transferKind, g groupKind, t *dtype, elements int64) *op {
	if m.grid.size(g) == 1 {
		return nil
	}
	return m.comm(kind, route(g), t, elements, m.grid.size(g))
}

// beside runs work while a collective is in flight, if the job overlaps at all.
func (m *model) beside(collective *op, work program) program {
	if m.cfg.NoOverlap {
		return join(blocking(collective), work)
	}
	return join(launch(collective), work, await(collective))
}

// residual is the activation between blocks, which sequence parallelism splits over tp.
func (m *model) residual() arg { return tensor(bf16, m.tokens/m.cfg.TP, m.cfg.Hidden) }

func (m *model) tpGather(tokens int) *op {
	return m.collective(allGather, groupTP, bf16, int64(tokens)*int64(m.cfg.Hidden))
}

func (m *model) tpScatter(tokens int) *op {
	return m.collective(reduceScatter, groupTP, bf16, int64(tokens)*int64(m.cfg.Hidden))
}

// accumulate adds a weight's gradient to its 32-bit sum over the microbatches.
func (m *model) accumulate(dims ...int) program {
	return node("torch::autograd::AccumulateGrad", launch(m.sum("aten::add_", tensor(fp32, dims...), tensor(bf16, dims...))))
}

// linear is a projection from k to n features that needs no communication.
func (m *model) linear(k, n int) unit {
	t := m.tokens
	return unit{launch(m.matmul("tn", t, k, n)), node("MmBackward0", launch(m.matmul("nn", t, n, k), m.matmul("nt", n, t, k)))}
}

// columnLinear gathers the sequence and projects it to this rank's n features.
// Its backward pass hides both of its collectives behind the two gradients' matmuls.
func (m *model) columnLinear(n int) unit {
	t, k := m.tokens, m.cfg.Hidden
	gather, product := m.tpGather(t), m.matmul("tn", t, k, n)
	forward := join(blocking(gather), launch(product))
	if m.cfg.MC2 {
		forward = launch(m.fuse(product, gather, m.cfg.TP))
	}
	return unit{forward, join(
		node("MmBackward0", m.beside(gather, launch(m.matmul("nn", t, n, k))), m.beside(m.tpScatter(t), launch(m.matmul("nt", n, t, k)))),
		m.accumulate(n, k),
	)}
}

// rowLinear projects this rank's k features back and scatters the sequence. Nothing hides its collectives.
func (m *model) rowLinear(k int) unit {
	t, n := m.tokens, m.cfg.Hidden
	scatter, product := m.tpScatter(t), m.matmul("tn", t, k, n)
	forward := join(launch(product), blocking(scatter))
	if m.cfg.MC2 {
		forward = launch(m.fuse(product, scatter, m.cfg.TP))
	}
	return unit{forward, join(
		node("MmBackward0", blocking(m.tpGather(t)), launch(m.matmul("nn", t, n, k), m.matmul("nt", n, t, k))),
		m.accumulate(n, k),
	)}
}

func (m *model) layerNorm() unit {
	x, w := m.residual(), tensor(bf16, m.cfg.Hidden)
	stat, shape := tensor(fp32, x.dims[0], 1), scalar(intList([]int{m.cfg.Hidden}))
	return unit{
		launch(m.vector("aten::native_layer_norm", "vectorized_layer_norm_kernel<c10::BFloat16, float>()", "LayerNormV3", x, x, shape, w, w, scalar("1.0000000000000001e-05"))),
		node("NativeLayerNormBackward0", launch(
			m.vector("aten::native_layer_norm_backward", "layer_norm_grad_input_kernel_vectorized<c10::BFloat16, float>()", "LayerNormGradV3", x, x, x, shape, stat, stat, w, w, scalar("[True, True, True]")),
			m.sum("aten::add_", x, x), // the gradient that came by the residual path
		)),
	}
}

func (m *model) gelu(dims ...int) unit {
	x := tensor(bf16, dims...)
	return unit{
		launch(m.vector("aten::gelu", elementwise("GeluCUDAKernelImpl"), "Gelu", x, x, arg{})),
		node("GeluBackward0", launch(m.vector("aten::gelu_backward", elementwise("GeluBackwardCUDAKernelImpl"), "GeluGrad", x, x, x, arg{}))),
	}
}

func (m *model) addResidual() unit {
	return unit{forward: launch(m.sum("aten::add", m.residual(), m.residual()))}
}

// neighbours returns the operations that pass elements on around the cp ring.
func (m *model) neighbours(elements int64) []*op {
	if m.cfg.Coalesce {
		return []*op{m.batch(route(groupCP), elements, send, recv)}
	}
	return []*op{m.comm(send, sendRing, bf16, elements, 2), m.comm(recv, recvRing, bf16, elements, 2)}
}

// selfAttention is causal attention. Over a cp group it is a ring: each rank
// attends to the keys that it holds while it passes them on. The sequence is
// dealt out in zigzag, so every later ring step is an unmasked half block.
func (m *model) selfAttention() unit {
	c := m.cfg
	heads, s := c.Hidden/headSize/c.TP, c.Sequence/c.CP
	own, ownBack := m.attention(c.MicrobatchSize, heads, s, s)
	if c.CP == 1 {
		return unit{launch(own), node("ScaledDotProductFlashAttentionBackward0", launch(ownBack))}
	}
	far, farBack := m.attention(c.MicrobatchSize, heads, s, s/2)
	out := tensor(bf16, c.MicrobatchSize, heads, s, headSize)
	rescale := m.product("aten::mul", out, tensor(bf16, c.MicrobatchSize, heads, s, 1))
	add := m.sum("aten::add_", out, out)
	keys, keysAndGradients := m.neighbours(2*out.elements()), m.neighbours(4*out.elements())
	arrived := func(ops []*op) program { return join(await(ops[0]), await(ops[len(ops)-1])) }
	var u unit
	for i := range c.CP {
		forward, backward := far, farBack
		if i == 0 {
			forward, backward = own, ownBack
		}
		if i < c.CP-1 {
			u.forward = join(u.forward, together(keys...), launch(forward).as(roleRingForward), launch(rescale, add).as(roleRingMerge), arrived(keys))
		} else {
			u.forward = join(u.forward, launch(forward, rescale, add))
		}
		// The keys' gradients go the whole way round, so the backward pass has one transfer more.
		u.backward = join(u.backward, together(keysAndGradients...), launch(backward).as(roleRingBackward), arrived(keysAndGradients), launch(add))
	}
	u.backward = node("AttnFuncWithCPAndKVP2PBackward", u.backward)
	return u
}

// mirrored is a collective whose gradient is another.
func mirrored(name string, forward, backward *op) unit {
	if forward == nil {
		return unit{}
	}
	return unit{blocking(forward), node(name, blocking(backward))}
}

// experts is a mixture of experts: route, send each token to its experts' ranks, run them, send it back.
func (m *model) experts() []unit {
	c := m.cfg
	x, local, ffn := m.residual(), c.Experts/c.EP, 4*c.Hidden/expertsPerToken/c.ETP
	routed := tensor(bf16, x.dims[0]*expertsPerToken, c.Hidden)
	gathered, shards := routed.dims[0]*c.ETP, groupTP
	if c.ETP != c.TP {
		shards = groupETP
	}
	each := max(gathered/local, 1)
	permute, unpermute := m.lookup("aten::index_select", x, routed.dims[0]), m.lookup("aten::index_select", routed, routed.dims[0])
	exchange := m.collective(allToAll, groupEP, bf16, routed.elements())
	gather, scatter := m.collective(allGather, shards, bf16, int64(gathered)*int64(c.Hidden)), m.collective(reduceScatter, shards, bf16, int64(gathered)*int64(c.Hidden))
	product := func(k, n int) unit {
		return unit{launch(m.batchMatmul("tn", local, each, k, n)), join(
			node("BmmBackward0", launch(m.batchMatmul("nn", local, each, n, k), m.batchMatmul("nt", local, k, each, n))),
			m.accumulate(local, k, n),
		)}
	}
	return []unit{
		{launch(m.matmul("tn", x.dims[0], c.Hidden, c.Experts)), node("MmBackward0", launch(m.matmul("nn", x.dims[0], c.Experts, c.Hidden), m.matmul("nt", c.Experts, x.dims[0], c.Hidden)))},
		{launch(permute), node("IndexSelectBackward0", launch(unpermute))},
		mirrored("_AllToAllBackward", exchange, exchange),
		mirrored("_GatherFromSequenceParallelRegionBackward", gather, scatter),
		product(c.Hidden, ffn), m.gelu(local, each, ffn), product(ffn, c.Hidden),
		mirrored("_ReduceScatterToSequenceParallelRegionBackward", scatter, gather),
		mirrored("_AllToAllBackward", exchange, exchange),
		{launch(unpermute), node("IndexSelectBackward0", launch(permute))},
	}
}

func (m *model) layer() block {
	c := m.cfg
	h, width := int64(c.Hidden), c.Hidden/c.TP
	b := block{parameters: 4 * h * int64(width), checkpointed: c.Recompute}
	var mlp []unit
	if c.Experts > 0 {
		mlp = m.experts()
		b.expertParams = int64(c.Experts/c.EP) * 8 / expertsPerToken * h * int64(c.Hidden/c.ETP)
		if c.EP == 1 {
			b.parameters, b.expertParams = b.parameters+b.expertParams, 0
		}
	} else {
		mlp = []unit{m.columnLinear(4 * width), m.gelu(m.tokens, 4*width), m.rowLinear(4 * width)}
		b.parameters += 8 * h * int64(width)
	}
	norm, add := m.layerNorm(), m.addResidual()
	b.units = slices.Concat([]unit{norm, m.columnLinear(3 * width), m.selfAttention(), m.rowLinear(width), add, norm}, mlp, []unit{add})
	return b
}

func (m *model) embedding() block {
	table := tensor(bf16, m.cfg.Vocabulary/m.cfg.TP, m.cfg.Hidden)
	gradient, index := tensor(bf16, m.tokens, m.cfg.Hidden), tensor(long, m.tokens)
	scatter := vectorOp("aten::embedding_dense_backward", "embedding_backward_feature_kernel<c10::BFloat16, float, long>()", "EmbeddingDenseGrad",
		table, gradient, index, scalar(strconv.Itoa(table.dims[0])), scalar("-1"), scalar("False"))
	// It clears the table, then adds each token's gradient to a row.
	scatter.bytes = totalBytes(table, gradient, index, gradient)
	return block{name: "tok_embeddings", parameters: table.elements(), units: []unit{
		{launch(m.lookup("aten::embedding", table, m.tokens)), node("EmbeddingBackward0", launch(m.add(scatter)))},
		mirrored("_ReduceScatterToSequenceParallelRegionBackward", m.tpScatter(m.tokens), m.tpGather(m.tokens)),
	}}
}

func (m *model) head() block {
	words := m.cfg.Vocabulary / m.cfg.TP
	logits := tensor(bf16, m.tokens, words)
	return block{name: "output", parameters: int64(words) * int64(m.cfg.Hidden), units: []unit{m.columnLinear(words), {
		join(
			launch(m.vector("aten::_log_softmax", "cunn_SoftMaxForward<8, c10::BFloat16, float>()", "LogSoftmaxV2", logits, logits, scalar("-1"), scalar("False"))),
			blocking(m.collective(allReduce, groupTP, fp32, int64(m.tokens))),
		),
		node("LogSoftmaxBackward0", launch(m.vector("aten::_log_softmax_backward_data", "cunn_SoftMaxBackward<8, c10::BFloat16, float>()", "LogSoftmaxGrad", logits, logits, logits, scalar("-1")))),
	}}}
}

// ballast is the extra projection of a heavy stage, which takes about the given time per microbatch.
func (m *model) ballast(time float64) block {
	perFeature := 3 * 2 * float64(m.tokens) * float64(m.cfg.Hidden) / (m.device.matrix * matmulEfficiency)
	width := roundUp(max(int((time-3*matrixOverhead)/perFeature), 1), 64)
	return block{name: "projection", units: []unit{m.linear(m.cfg.Hidden, width)}}
}
