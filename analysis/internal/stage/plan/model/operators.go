package model

import (
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// cost is the modelled time of some operators, by the factor that applies to it.
type cost struct{ matrix, attention, vector, launches float64 }

func (c cost) plus(times float64, o cost) cost {
	return cost{c.matrix + times*o.matrix, c.attention + times*o.attention, c.vector + times*o.vector, c.launches + times*o.launches}
}

// passes adds up the operators of one block, under the names that PyTorch gives
// them, so that an estimator registered for a trace applies here too.
type passes struct {
	*Device
	forward, backward cost
}

func (p *passes) tensor(dims ...float64) trace.Arg {
	a := trace.Arg{Type: p.compute, Dims: make([]int64, len(dims))}
	for i, d := range dims {
		a.Dims[i] = int64(max(1, d))
	}
	return a
}

func wide(a trace.Arg) trace.Arg {
	a.Type = trace.FP32
	return a
}

func (p *passes) run(into *cost, name string, inputs ...trace.Arg) {
	work, counted := roofline.Estimate(&trace.Op{Name: name, Inputs: inputs}, p.Profile)
	times, timed := work.On(p.Profile)
	if !counted || !timed {
		p.unknown = name
	}
	switch into.launches++; {
	case work.Family == roofline.Attention:
		into.attention += times.Total()
	case work.MatrixFlops > 0:
		into.matrix += times.Total()
	default:
		into.vector += times.Total()
	}
}

// linear multiplies by each matrix, and backward finds the gradients of its input and its weights.
func (p *passes) linear(tokens float64, matrices ...matrix) {
	for _, w := range matrices {
		p.run(&p.forward, "aten::mm", p.tensor(tokens, w.in), p.tensor(w.in, w.out))
		p.run(&p.backward, "aten::mm", p.tensor(tokens, w.out), p.tensor(w.out, w.in))
		p.run(&p.backward, "aten::mm", p.tensor(w.out, tokens), p.tensor(tokens, w.in))
	}
}

// accumulate adds a microbatch's gradients to the step's. It does not shrink with the microbatch.
func (p *passes) accumulate(parameters float64) {
	sum := p.tensor(parameters)
	if p.bytes.gradient == 4 {
		sum = wide(sum)
	}
	p.run(&p.backward, "aten::add_", sum, p.tensor(parameters))
}

// residual is the norm before a block and the addition after it.
func (p *passes) residual(tokens float64) {
	x := p.tensor(tokens, float64(p.Model.Hidden))
	p.run(&p.forward, "aten::_fused_rms_norm", x)
	p.run(&p.forward, "aten::add", x, x)
	p.run(&p.backward, "aten::_fused_rms_norm_backward", x, x)
	p.run(&p.backward, "aten::add", x, x)
}

func (p *passes) attention(l *plan.Layout, tokens float64) {
	m, batch, length := &p.Model, float64(l.MicroBatch), float64(l.Sequence)
	p.linear(tokens, attentionMatrices(m, l.TP)...)
	heads, kvHeads := share(m.Heads, l.TP), share(m.KVHeads, l.TP)
	rotated := p.tensor(tokens, (heads+kvHeads)*float64(m.HeadSize))
	p.run(&p.forward, "aten::mul", rotated)
	p.run(&p.backward, "aten::mul", rotated)

	// Context parallelism gives each rank an equal part of the whole sequence's work.
	q, k, v := p.tensor(batch, heads, length, float64(m.HeadSize)), p.tensor(batch, kvHeads, length, float64(m.HeadSize)), p.tensor(batch, kvHeads, length, float64(m.ValueSize))
	var none trace.Arg
	causal, whole := trace.Arg{Value: "True"}, passes{Device: p.Device}
	p.run(&whole.forward, "aten::_scaled_dot_product_flash_attention", q, k, v, none, causal)
	p.run(&whole.backward, "aten::_scaled_dot_product_flash_attention_backward", q, q, k, v, q, none, none, none, none, none, none, causal)
	p.add(1/float64(l.CP), whole)
	// Each further turn of the ring is a kernel of its own, whose output is merged with the rest.
	turn, out := passes{Device: p.Device}, p.tensor(tokens, heads*float64(m.ValueSize))
	p.run(&turn.forward, "aten::add", wide(out), out)
	p.run(&turn.backward, "aten::add", wide(out), out)
	turn.forward.launches, turn.backward.launches = 4, 4
	p.add(float64(l.CP-1), turn)
}

func (p *passes) add(times float64, o passes) {
	p.forward, p.backward = p.forward.plus(times, o.forward), p.backward.plus(times, o.backward)
}

func (d *Device) feedForward(tokens float64, inner, tp int) passes {
	p := passes{Device: d}
	if inner == 0 {
		return p
	}
	p.linear(tokens, feedForwardMatrices(&d.Model, inner, tp)...)
	x := p.tensor(tokens, share(inner, tp))
	if !d.Model.Gated {
		p.run(&p.forward, "aten::gelu", x)
		p.run(&p.backward, "aten::gelu_backward", x, x)
		return p
	}
	p.run(&p.forward, "aten::silu", x)
	p.run(&p.forward, "aten::mul", x, x)
	p.run(&p.backward, "aten::mul", x, x)
	p.run(&p.backward, "aten::mul", x, x)
	p.run(&p.backward, "aten::silu_backward", x, x)
	return p
}

// experts is a layer's router, its shared experts and this rank's own, with tokens spread evenly over them.
func (d *Device) experts(l *plan.Layout, tokens, between float64) passes {
	m := &d.Model
	local, routed := share(m.Experts, l.EP), tokens*float64(m.ActiveExperts)
	p := d.feedForward(tokens, m.SharedSize, l.TP)
	p.linear(between, matrix{float64(m.Hidden), float64(m.Experts)})
	// One grouped kernel serves all of a rank's experts.
	each := d.feedForward(routed/local, m.ExpertSize, l.TP)
	each.forward.launches, each.backward.launches = each.forward.launches/local, each.backward.launches/local
	p.add(local, each)
	// Tokens are sorted by expert and back, before and after the exchange.
	moved, sorting := p.tensor(routed, float64(m.Hidden)), passes{Device: d}
	p.run(&sorting.forward, "aten::copy_", moved, moved)
	p.run(&sorting.backward, "aten::copy_", moved, moved)
	sorting.forward.launches, sorting.backward.launches = 4, 2
	p.add(4, sorting)
	return p
}

// blocks is one microbatch's work on one rank: in the mean layer, in the embedding, and in the output layer with the loss.
type blocks struct {
	forward, backward, embedding, output cost
	// tensor, context and expert are a layer's transfers in the forward pass.
	tensor, context, expert transfer
}

type blockKey struct {
	sequence, microBatch, tp, cp, ep int
	sequenceParallel                 bool
}

func (d *Device) blocksOf(l *plan.Layout) *blocks {
	key := blockKey{l.Sequence, l.MicroBatch, l.TP, l.CP, l.EP, l.SequenceParallel}
	if b, ok := d.blocks[key]; ok {
		return b
	}
	m, sparse := &d.Model, sparseShare(&d.Model)
	tokens, between := tokensOf(l)
	w, h := weightsOf(m, l.TP, sparse), float64(m.Hidden)

	layer := passes{Device: d}
	layer.residual(between)
	layer.attention(l, tokens)
	layer.residual(between)
	layer.add(1-sparse, d.feedForward(tokens, m.FeedForward, l.TP))
	if sparse > 0 {
		layer.add(sparse, d.experts(l, tokens, between))
	}
	layer.accumulate(w.common + w.experts/float64(l.EP))
	b := &blocks{forward: layer.forward, backward: layer.backward}

	if m.Vocabulary > 0 {
		words := share(m.Vocabulary, l.TP)
		in, out := passes{Device: d}, passes{Device: d}
		in.run(&in.forward, "aten::embedding", in.tensor(words, h), trace.Arg{Type: trace.Int64, Dims: []int64{int64(tokens)}})
		in.run(&in.backward, "aten::zero_", in.tensor(words, h))
		in.accumulate(w.embedding)
		logits := out.tensor(tokens, words)
		out.linear(tokens, matrix{h, words})
		out.run(&out.forward, "aten::copy_", wide(logits), logits)
		out.run(&out.forward, "aten::_log_softmax", wide(logits))
		out.run(&out.backward, "aten::_log_softmax_backward_data", wide(logits), wide(logits))
		out.run(&out.backward, "aten::copy_", logits, wide(logits))
		out.accumulate(w.embedding)
		b.embedding, b.output = in.forward.plus(1, in.backward), out.forward.plus(1, out.backward)
	}

	// Each block's output is summed over the tensor-parallel ranks; that of experts, once for each that a token passes.
	activation := tokens * h * d.bytes.activation
	b.tensor = d.collective(trace.AllReduce, 1, l.TP, activation).times(2 + sparse*float64(m.ActiveExperts-1))
	keysAndValues := tokens * share(m.KVHeads, l.TP) * float64(m.HeadSize+m.ValueSize) * d.bytes.activation
	b.context = d.send(l.TP, l.CP, keysAndValues).times(float64(l.CP - 1))
	b.expert = d.collective(trace.AllToAll, l.TP, l.EP, between*h*d.bytes.activation*float64(m.ActiveExperts)).times(2 * sparse)
	d.blocks[key] = b
	return b
}
