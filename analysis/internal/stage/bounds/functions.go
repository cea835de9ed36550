package bounds

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// isFunction reports whether an operator is a named range of Python, such as an autograd function.
func (j *judge) isFunction(op *trace.Op) bool {
	return !j.capture.Format.Has(capture.KernelOperators) && !strings.Contains(op.Name, "::")
}

// isWrapper reports whether a name is that of a library's layer, which may do more than its arguments show.
func isWrapper(operator string) bool {
	return strings.HasPrefix(operator, "_") && !strings.Contains(operator, "::") || strings.Contains(operator, "Func")
}

// estimateBackwards gives the backward half of an autograd function, whose own
// arguments are only gradients, the arguments of its forward half.
func (j *judge) estimateBackwards() {
	c := j.capture
	// A backward half with its own arguments was counted from the wrong tensors.
	for i := range c.Ops {
		if e := &j.estimates[i]; !e.registered && j.isFunction(e.op) && strings.HasSuffix(e.op.Name, "Backward") && !e.byDefault {
			*e = estimate{op: e.op}
		}
	}
	made := map[int32]int32{}
	for _, f := range c.Forwards {
		forward := j.estimates[f.Op]
		if !j.isFunction(forward.op) || !forward.known && forward.declined == "" {
			continue
		}
		n, ok := made[f.Op]
		if !ok {
			backward := &trace.Op{Name: forward.op.Name + "Backward", Inputs: forward.op.Inputs}
			e := estimate{op: backward, declined: forward.declined}
			if forward.known {
				e = j.estimate(backward)
			}
			n, made[f.Op], j.estimates = int32(len(j.estimates)), int32(len(j.estimates)), append(j.estimates, e)
		}
		if e := &j.estimates[n]; (e.known || e.declined != "") && strings.HasSuffix(c.Ops[c.Calls[f.Call].Op].Name, e.op.Name) {
			j.calls[f.Call].estimate = n
		}
	}
}

// exchange is the communication that one call of an autograd function launched.
type exchange struct {
	gathered *capture.Comm // its all-gather of known size
	// unsized says that it gathers or passes pieces round a ring, through buffers that record no size.
	unsized bool
	reduces bool
}

// enlargeGatheredInputs counts an autograd function that all-gathers its input,
// as a linear layer does under sequence parallelism, at the gathered size.
func (j *judge) enlargeGatheredInputs() {
	c := j.capture
	if !slices.ContainsFunc(j.estimates, func(e estimate) bool { return e.matrixOnly }) {
		return
	}
	exchanges := map[int32]*exchange{}
	var calls []int32
	for i, n := range c.Events.Call {
		for n != capture.None && !j.estimateOf(n).matrixOnly {
			n = c.Calls[n].Parent
		}
		if n == capture.None || j.estimateOf(n).work.Family != roofline.MatMul || strings.HasSuffix(j.estimateOf(n).op.Name, "Backward") {
			continue
		}
		if exchanges[n] == nil {
			exchanges[n], calls = new(exchange), append(calls, n)
		}
		x, comm := exchanges[n], c.Comm(i)
		switch {
		case comm == nil || c.Events.Kind[i] != trace.Communication:
			x.reduces = x.reduces || j.guessOf(c.Events.Name[i]).family == roofline.Reduction && strings.Contains(c.Name(i), "reduce_")
		case comm.Collective == trace.AllGather && comm.In > 0 && comm.Out > comm.In:
			if x.gathered == nil || shardOf(j.estimateOf(n).op, x.gathered) < 0 {
				x.gathered = comm
			}
		case comm.Collective == trace.AllGather && comm.In <= 0, comm.Collective == trace.SendRecv && comm.Dimension == trace.TP:
			x.unsized = true
		case comm.Collective == trace.ReduceScatter || comm.Collective == trace.AllReduce:
			x.reduces = true
		}
	}
	for _, n := range calls {
		if e := j.estimateOf(n); e.op == &c.Ops[c.Calls[n].Op] && e.known { // else it is enlarged already
			j.enlarge(e, exchanges[n])
		}
	}
}

// shardOf returns the place of the input that an all-gather sent, or -1.
// Activations have a dimension more than weights, or else come first or second.
func shardOf(op *trace.Op, gather *capture.Comm) int {
	shard := -1
	for place, a := range op.Inputs[:min(3, len(op.Inputs))] {
		in := float64(gather.In)
		sent := a.Bytes() == in || a.Elements() == in || a.Elements() == 2*in // as it is, or cast to fp8 or fp4
		if sent && len(a.Dims) >= 2 && (shard < 0 || len(a.Dims) >= len(op.Inputs[shard].Dims)) {
			shard = place
		}
	}
	return shard
}

func (j *judge) enlarge(e *estimate, x *exchange) {
	shard, factor := -1, int64(0)
	if x.gathered != nil {
		shard, factor = shardOf(e.op, x.gathered), x.gathered.Out/x.gathered.In
	}
	// Transformer Engine's layers with a norm always gather. A plain one scatters instead if it adds pieces up.
	if plain := e.op.Name == "_Linear"; shard < 0 && x.unsized && (!plain || !x.reduces) {
		if shard = 0; plain {
			if shard = 1; len(e.op.Inputs) > 2 && len(e.op.Inputs[2].Dims) >= 2 {
				shard = 2 // the weight's fp8 copy stands between
			}
		}
		if factor = int64(j.analyzer.Layout.TP); factor < 2 {
			*e = estimate{op: e.op, declined: "it gathers its input through buffers that record no size, and tp is not known (give --tp)"}
			return
		}
	}
	if shard >= 0 {
		op := &trace.Op{Name: e.op.Name, Inputs: slices.Clone(e.op.Inputs)}
		a := &op.Inputs[shard]
		a.Dims, a.Strides = slices.Clone(a.Dims), nil
		a.Dims[0] *= factor
		*e = j.estimate(op)
	}
}

// sharePacked counts context-parallel attention over packed sequences, whose
// arguments do not say how many ranks share them, as its part of the whole.
func (j *judge) sharePacked(op *trace.Op) (roofline.Work, bool) {
	ranks, in := int64(j.analyzer.Layout.CP), op.Inputs
	if ranks < 2 || !strings.HasPrefix(op.Name, "AttnFuncWithCP") || len(in) < 7 || slices.ContainsFunc(in[1:4], func(a trace.Arg) bool { return len(a.Dims) != 3 }) {
		return roofline.Work{}, false
	}
	longest := in[5]
	if len(longest.Dims) > 0 {
		longest = in[6]
	}
	whole := &trace.Op{Name: "FusedAttnFunc", Inputs: []trace.Arg{in[0], longest, longest, in[4]}}
	if strings.HasSuffix(op.Name, "Backward") {
		whole.Name += "Backward"
	}
	for _, a := range in[1:4] {
		a.Dims, a.Strides = slices.Clone(a.Dims), nil
		a.Dims[0] *= ranks
		whole.Inputs = append(whole.Inputs, a)
	}
	w, ok := j.analyzer.Estimators.Estimate(whole, j.Device)
	w.MatrixFlops, w.Bytes = w.MatrixFlops/float64(ranks), w.Bytes/float64(ranks)
	return w, ok
}
