package bounds

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// isFunction reports whether an operator is a named range of Python, such as an autograd function.
func (j *judge) isFunction(op *trace.Op) bool {
	return !j.capture.Format.Has(capture.KernelOperators) && !strings.Contains(op.Name, "::")
}

// estimateBackwards gives the backward half of an autograd function, whose own
// arguments are only gradients, the arguments of its forward half.
func (j *judge) estimateBackwards() {
	c := j.capture
	made := map[int32]int32{}
	for _, f := range c.Forwards {
		forward := j.estimates[f.Op].op
		if !j.isFunction(forward) || !j.estimates[f.Op].known {
			continue
		}
		n, ok := made[f.Op]
		if !ok {
			n = int32(len(j.estimates))
			made[f.Op] = n
			j.estimates = append(j.estimates, j.estimate(&trace.Op{Name: forward.Name + "Backward", Inputs: forward.Inputs}))
		}
		if e := &j.estimates[n]; e.known && strings.HasSuffix(c.Ops[c.Calls[f.Call].Op].Name, e.op.Name) {
			j.calls[f.Call].estimate = n
		}
	}
	// A backward half with its own arguments was counted from the wrong tensors.
	for i := range c.Ops {
		if e := &j.estimates[i]; e.matrixOnly && strings.HasSuffix(e.op.Name, "Backward") {
			e.known = false
		}
	}
}

// enlargeGatheredInputs counts an autograd function that all-gathers its input,
// as a linear layer does under sequence parallelism, at the gathered size.
func (j *judge) enlargeGatheredInputs() {
	c := j.capture
	if !slices.ContainsFunc(j.estimates, func(e estimate) bool { return e.matrixOnly }) {
		return
	}
	for i, n := range c.Events.Call {
		comm := c.Comm(i)
		if comm == nil || comm.Collective != trace.AllGather || comm.In <= 0 || comm.Out <= comm.In {
			continue
		}
		for n != capture.None && !j.estimateOf(n).matrixOnly {
			n = c.Calls[n].Parent
		}
		if n == capture.None || j.estimateOf(n).op != &c.Ops[c.Calls[n].Op] {
			continue // in no such function, or in one already enlarged
		}
		e := j.estimateOf(n)
		// Activations have a dimension more than weights, or else come first or second.
		shard := -1
		for place, a := range e.op.Inputs[:min(3, len(e.op.Inputs))] {
			sent := a.Bytes() == float64(comm.In) || a.Elements() == float64(comm.In) // as it is, or cast to fp8
			if sent && len(a.Dims) >= 2 && (shard < 0 || len(a.Dims) >= len(e.op.Inputs[shard].Dims)) {
				shard = place
			}
		}
		if shard >= 0 {
			op := &trace.Op{Name: e.op.Name, Inputs: slices.Clone(e.op.Inputs)}
			a := &op.Inputs[shard]
			a.Dims, a.Strides = slices.Clone(a.Dims), nil
			a.Dims[0] *= comm.Out / comm.In
			*e = j.estimate(op)
		}
	}
}
