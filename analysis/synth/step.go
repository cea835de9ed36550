package synth

import (
	"fmt"
	"slices"
)

// A stage writes the program of one pipeline stage.
type stage struct {
	*model
	index    int
	blocks   []block
	exchange []exchange // one for each block
	out      program
	sequence int64 // autograd's counter
	inFlight int64 // microbatches whose activations are held
	// began holds, for each microbatch, the sequence number before its forward pass.
	began []int64
}

// An exchange is a block's data-parallel communication.
type exchange struct {
	gathers, reduces []*op
	across           *op // HSDP's all-reduce between replicas
}

// programs writes every stage's program.
func (m *model) programs(faults []Fault) []program {
	c := m.cfg
	layer := m.layer()
	programs := make([]program, c.PP)
	for index := range programs {
		var blocks []block
		if index == 0 {
			blocks = append(blocks, m.embedding())
		}
		for i := range c.Layers / c.PP {
			layer.name = fmt.Sprint("layers.", index*c.Layers/c.PP+i)
			blocks = append(blocks, layer)
		}
		if index == c.PP-1 {
			blocks = append(blocks, m.head())
		}
		programs[index] = (&stage{model: m, index: index, blocks: blocks}).step()
		for _, f := range faults {
			if f.Kind == HeavyStage && f.Stage == index {
				blocks = append(blocks, m.ballast((f.Factor-1)*programs[index].computeTime()/float64(c.Microbatches)))
				programs[index] = (&stage{model: m, index: index, blocks: blocks}).step()
			}
		}
	}
	return programs
}

func (s *stage) emit(parts ...program) {
	for _, part := range parts {
		s.out = append(s.out, part...)
	}
}

func (s *stage) open(sc *scope) { s.out = append(s.out, instr{verb: doOpen, scope: sc}) }
func (s *stage) close()         { s.out = append(s.out, instr{verb: doClose}) }

// emitNumbered emits a unit's pass, with the sequence number that ties its two passes together.
func (s *stage) emitNumbered(p program, sequence int64, r role) {
	for _, in := range p {
		in.role |= r | roleTokens
		if r&roleRecomputed == 0 || in.verb == doLaunch {
			in.value = sequence
		}
		s.out = append(s.out, in)
	}
}

func (s *stage) step() program {
	c := s.cfg
	s.planExchanges()
	s.emit(annotated("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", program{{verb: doLoad}}))
	// Ascend's kernel list has no copies.
	if c.Format != Ascend {
		batch := tensor(long, c.Microbatches*c.MicrobatchSize, c.Sequence/c.CP)
		s.emit(launch(s.memcpy("Memcpy HtoD (Pinned -> Device)", batch, call{"aten::to", []arg{batch}}, call{"aten::copy_", []arg{batch, batch, scalar("True")}})))
	}
	ordinary, expert := s.parameters()
	s.emit(annotated("Optimizer.zero_grad#AdamW.zero_grad", launch(s.memset(tensor(fp32, int(ordinary+expert))))))
	s.pipeline()
	s.optimize()
	return slices.Clip(s.out)
}

// pipeline runs the microbatches: a warm-up of forward passes, then one forward and one backward in turn, then the rest.
func (s *stage) pipeline() {
	n := s.cfg.Microbatches
	warmup := min(s.cfg.PP-s.index-1, n)
	withPrevious, withNext := s.neighbour(-1), s.neighbour(+1)
	const sends, receives = true, true
	for i := range warmup {
		s.emit(withPrevious(!sends, receives))
		s.forward(i)
		s.emit(withNext(sends, !receives))
	}
	if warmup < n {
		s.emit(withPrevious(!sends, receives))
	}
	for i := warmup; i < n; i++ {
		s.forward(i)
		s.emit(withNext(sends, receives))
		s.backward(i - warmup)
		s.emit(withPrevious(sends, i < n-1))
	}
	for i := n - warmup; i < n; i++ {
		s.emit(withNext(!sends, receives))
		s.backward(i)
		s.emit(withPrevious(sends, !receives))
	}
}

// neighbour returns a function that writes an exchange with the stage before or after this one.
func (s *stage) neighbour(direction int) func(sends, receives bool) program {
	if peer := s.index + direction; peer < 0 || peer >= s.cfg.PP {
		return func(_, _ bool) program { return nil }
	}
	out, in := sendNextStage, recvNextStage
	if direction < 0 {
		out, in = sendPreviousStage, recvPreviousStage
	}
	elements := s.residual().elements()
	var sendOnly, recvOnly, both program
	if s.cfg.Coalesce {
		sendOnly, recvOnly, both = blocking(s.batch(out, elements, send)), blocking(s.batch(out, elements, recv)), blocking(s.batch(out, elements, send, recv))
	} else {
		sendOp, recvOp := s.comm(send, out, bf16, elements, 2), s.comm(recv, in, bf16, elements, 2)
		sendOnly, recvOnly, both = blocking(sendOp), blocking(recvOp), join(together(sendOp, recvOp), await(sendOp), await(recvOp))
	}
	return func(sends, receives bool) program {
		switch {
		case sends && receives:
			return both
		case sends:
			return sendOnly
		}
		return recvOnly
	}
}

// reshards says whether parameters are gathered for every pass and gradients reduced
// after every microbatch. FSDP does so, unless it runs inside a pipeline.
func (s *stage) reshards() bool { return s.cfg.FSDP && s.cfg.PP == 1 }

func (s *stage) forward(microbatch int) {
	s.began = append(s.began, s.sequence)
	for i, b := range s.blocks {
		if microbatch == 0 || s.reshards() {
			s.gather("FSDP::pre_forward", i, i == 0, i+1)
		}
		for _, u := range b.units {
			s.sequence++
			s.emitNumbered(u.forward, s.sequence, 0)
		}
	}
	s.inFlight++
	s.sample()
}

func (s *stage) backward(microbatch int) {
	sequence := s.began[microbatch]
	for _, b := range s.blocks {
		sequence += int64(len(b.units))
	}
	for i, b := range slices.Backward(s.blocks) {
		if s.reshards() && len(s.exchange[i].gathers) > 0 {
			s.open(&scope{name: "autograd::engine::evaluate_function: RegisterPostBackwardFunctionBackward", node: true})
			s.gather("FSDP::pre_backward", i, i == len(s.blocks)-1, i-1)
			s.close()
		}
		if b.checkpointed {
			s.open(&scope{name: "autograd::engine::evaluate_function: CheckpointFunctionBackward", node: true})
			s.open(&scope{name: "CheckpointFunctionBackward", node: true})
			for j, u := range b.units {
				s.emitNumbered(u.forward, sequence-int64(len(b.units)-1-j), roleRecomputed)
			}
		}
		for _, u := range slices.Backward(b.units) {
			from := len(s.out)
			s.emitNumbered(u.backward, sequence, 0)
			// Only the node carries the number, not the operators inside it.
			for j := from; j < len(s.out); j++ {
				if s.out[j].verb == doLaunch {
					s.out[j].value = 0
				}
			}
			sequence--
		}
		if b.checkpointed {
			s.close()
			s.close()
		}
		if microbatch == s.cfg.Microbatches-1 || s.reshards() {
			s.reduce(i)
		}
	}
	s.inFlight--
	s.sample()
}

func (s *stage) planExchanges() {
	c := s.cfg
	for i, b := range s.blocks {
		if i > 0 && b.parameters == s.blocks[i-1].parameters && b.expertParams == s.blocks[i-1].expertParams {
			s.exchange = append(s.exchange, s.exchange[i-1])
			continue
		}
		var e exchange
		for _, bucket := range []struct {
			group    groupKind
			elements int64
		}{{groupShard, b.parameters}, {groupExpertShard, b.expertParams}} {
			switch {
			case bucket.elements == 0 || s.grid.size(bucket.group) == 1:
			case c.Unsharded:
				e.reduces = append(e.reduces, s.collective(allReduce, bucket.group, fp32, bucket.elements))
			default:
				e.gathers = append(e.gathers, s.collective(allGather, bucket.group, bf16, bucket.elements))
				e.reduces = append(e.reduces, s.collective(reduceScatter, bucket.group, fp32, bucket.elements))
			}
		}
		if b.parameters > 0 {
			e.across = s.collective(allReduce, groupReplicate, fp32, s.shard(b.parameters, b.expertParams))
		}
		s.exchange = append(s.exchange, e)
	}
}

// label wraps p in one of FSDP's annotations, if the job uses FSDP.
func (s *stage) label(name string, block int, p program) program {
	if !s.cfg.FSDP || len(p) == 0 {
		return p
	}
	return annotated(name+" ("+s.blocks[block].name+")", p)
}

// gather waits for a block's parameters, and starts fetching those of the next block to run.
func (s *stage) gather(hook string, block int, first bool, next int) {
	fetch := func(i int) program { return s.label("FSDP::all_gather", i, launch(s.exchange[i].gathers...)) }
	var p program
	if first || s.cfg.NoOverlap {
		p = fetch(block)
	}
	for _, o := range s.exchange[block].gathers {
		p = join(p, await(o))
	}
	if !s.cfg.NoOverlap && next >= 0 && next < len(s.blocks) {
		p = join(p, fetch(next))
	}
	s.emit(s.label(hook, block, p))
}

// reduce starts reducing a block's gradients, from a hook on the backward thread.
func (s *stage) reduce(block int) {
	e := s.exchange[block]
	p := launch(e.reduces...)
	if e.across != nil {
		p = append(p, instr{verb: doLaunch, op: e.across, stream: route(groupShard)})
	}
	if len(p) == 0 {
		return
	}
	if s.cfg.NoOverlap {
		p = join(p, reduced)
	}
	s.emit(node("torch::autograd::AccumulateGrad", s.label("FSDP::post_backward_reduce", block, p)))
}

// reduced waits for all gradients to be reduced.
var reduced = program{
	{verb: doAwait, stream: route(groupShard)},
	{verb: doAwait, stream: route(groupExpertShard)},
	{verb: doAwait, stream: route(groupReplicate)},
}

func (s *stage) parameters() (ordinary, expert int64) {
	for _, b := range s.blocks {
		ordinary, expert = ordinary+b.parameters, expert+b.expertParams
	}
	return ordinary, expert
}

// shard is the number of the given parameters that this rank's optimizer holds.
func (s *stage) shard(ordinary, expert int64) int64 {
	if s.cfg.Unsharded {
		return ordinary + expert
	}
	return max(ordinary/int64(s.grid.size(groupShard))+expert/int64(s.grid.size(groupExpertShard)), 1)
}

// optimize clips the gradients, updates the weights and reads the loss, which makes the host wait for the device.
func (s *stage) optimize() {
	c := s.cfg
	s.emit(reduced)
	if !c.FSDP && c.PP > 1 && (s.index == 0 || s.index == c.PP-1) {
		s.emit(blocking(s.collective(allReduce, groupEmbedding, fp32, int64(c.Vocabulary/c.TP)*int64(c.Hidden))))
	}
	n := int(s.shard(s.parameters()))
	state, one := tensor(fp32, n), tensor(fp32)
	s.emit(launch(s.vector("aten::linalg_vector_norm", "reduce_kernel<512, 1, at::native::ReduceOp<float, at::native::NormTwoOps<float, float, float>, unsigned int, float, 4> >()",
		"LpNormV2", one, state, scalar("2"), arg{}, scalar("False"), arg{})))
	for _, g := range []groupKind{groupShard, groupTP, groupPP, groupModel} {
		// Megatron-LM sums the norm over its model group, a mesh along each dimension in turn.
		if g == groupShard || c.FSDP != (g == groupModel) {
			s.emit(blocking(s.collective(allReduce, g, fp32, 1)))
		}
	}
	adam := vectorOp("aten::_fused_adamw_", "multi_tensor_apply_kernel<at::native::FusedAdamMathFunctor<float, 4> >()", "ApplyAdamWV2", state, state, state, state, state)
	adam.out = []arg{state, state, state}
	weights := tensor(bf16, n)
	cast := vectorOp("aten::copy_", elementwise("bfloat16_copy_kernel_cuda"), "Cast", weights, weights, state, scalar("False"))
	cast.in = []arg{state}
	s.emit(annotated("Optimizer.step#AdamW.step", launch(s.product("aten::mul_", state, one), s.add(adam), s.add(cast))))
	s.sample()
	s.open(&scope{name: "aten::item"})
	if c.Format != Ascend {
		s.emit(launch(s.memcpy("Memcpy DtoH (Device -> Pinned)", one, call{"aten::_local_scalar_dense", []arg{one}})))
	}
	s.emit(program{{verb: doSync}})
	s.close()
}

// sample records the memory in use: weights, gradients, optimizer state and the activations held.
func (s *stage) sample() {
	c := s.cfg
	ordinary, expert := s.parameters()
	shard, layers := s.shard(ordinary, expert), int64(c.Layers/c.PP)
	bytes := (2+4)*(ordinary+expert) + 12*shard
	if s.reshards() {
		// Two layers are whole at a time.
		bytes = (2+4+12)*shard + (2+4)*(ordinary+expert)*min(2, layers)/layers
	}
	// With flash attention a layer keeps about 34 bytes per token and feature; a checkpoint keeps its input.
	perLayer := 34 * s.residual().elements()
	if c.Recompute {
		bytes += perLayer
		perLayer = 2 * s.residual().elements()
	}
	s.emit(program{{verb: doSample, value: bytes + s.inFlight*layers*perLayer}})
}
