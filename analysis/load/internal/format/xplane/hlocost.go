package xplane

import (
	"strings"

	"github.com/rankbook/rankbook/analysis/trace"
)

// work is the arithmetic in a computation, and the bytes of its arguments and result that it never touches.
type work struct {
	matrix, vector float64
	product        trace.DType
	convolves      bool
	untouched      float64
}

// cost counts an instruction of a GPU program, whose profile states no flops or
// bytes. It is zero for one whose work its shapes do not tell, such as a foreign kernel.
func (m *module) cost(n *node, in *instruction) (_ trace.Cost, convolves bool) {
	var w work
	switch {
	case n.opcode == "fusion" && len(n.calls) == 1:
		w = m.count(n.calls[0], 0)
	case n.opcode == "custom-call":
		if w = arithmetic(n); w.matrix == 0 {
			return trace.Cost{}, false
		}
	case len(n.calls) > 0 && !strings.HasPrefix(n.opcode, "reduce"): // a loop, a graph, a sort or a scatter
		return trace.Cost{}, false
	default:
		if w = arithmetic(n); len(n.inputs) > 0 {
			w.untouched = totalBytes(n.inputs[0].results) - touched(n, n.inputs[0]) + unwritten(n)
		}
	}
	bytes := totalBytes(in.operands) + totalBytes(in.results) - w.untouched
	return trace.Cost{MatrixFlops: w.matrix, VectorOps: w.vector, Bytes: bytes, Type: w.product}, w.convolves
}

// count sums a fused computation.
func (m *module) count(id int64, depth int) work {
	c := m.computations[id]
	if c == nil || depth == MaxDepth {
		return work{}
	}
	if c.work != nil {
		return *c.work
	}
	w := &work{}
	c.work = w // set early, since a damaged program may call itself
	read := map[*node]float64{}
	for _, n := range c.nodes {
		own := arithmetic(n)
		if n.opcode == "fusion" && len(n.calls) == 1 {
			own = m.count(n.calls[0], depth+1)
		}
		if own.matrix > 0 {
			w.product, w.convolves = own.product, own.convolves
		}
		w.matrix, w.vector, w.untouched = w.matrix+own.matrix, w.vector+own.vector, w.untouched+unwritten(n)
		for _, input := range n.inputs {
			if n.opcode != "bitcast" || n == c.root {
				read[viewed(input)] += touched(n, input)
			}
		}
	}
	// A loop over layers hands each fusion all the layers' weights, of which it reads one slice.
	for _, n := range c.nodes {
		if n.opcode == "parameter" {
			w.untouched += max(0, totalBytes(n.results)-read[n])
		}
	}
	return *w
}

// viewed returns the node whose bytes n only gives another shape.
func viewed(n *node) *node {
	for range MaxDepth {
		if n.opcode != "bitcast" || len(n.inputs) == 0 {
			break
		}
		n = n.inputs[0]
	}
	return n
}

// touched returns the bytes that n reads of one of its inputs.
func touched(n, input *node) float64 {
	if input == n.inputs[0] {
		switch n.opcode {
		case "slice", "dynamic-slice", "gather":
			return min(totalBytes(n.results), totalBytes(input.results))
		case "dynamic-update-slice", "scatter":
			return 0
		}
	}
	return totalBytes(input.results)
}

// unwritten returns the bytes of its result that an update in place leaves alone.
func unwritten(n *node) float64 {
	switch {
	case n.opcode == "dynamic-update-slice" && len(n.inputs) > 1:
		return max(0, totalBytes(n.results)-totalBytes(n.inputs[1].results))
	case n.opcode == "scatter" && len(n.inputs) == 3:
		return max(0, totalBytes(n.results)-totalBytes(n.inputs[2].results))
	}
	return 0
}

// arithmetic counts one instruction by itself.
func arithmetic(n *node) (w work) {
	if len(n.results) == 0 || len(n.inputs) == 0 || len(n.inputs[0].results) == 0 {
		return w
	}
	out, first := n.results[0], n.inputs[0].results[0]
	var second tensor
	if len(n.inputs) > 1 && len(n.inputs[1].results) > 0 {
		second = n.inputs[1].results[0]
	}
	w.product = productType([]tensor{first, second})
	switch {
	case n.opcode == "dot" || len(n.contracted) > 0:
		w.matrix = 2 * out.elements()
		for _, d := range n.contracted {
			w.matrix *= first.dim(d)
		}
	case n.opcode == "convolution" || strings.HasPrefix(n.target, "__cudnn$conv"):
		// A gradient costs what the forward pass does, with the tensors in other places.
		image, filter := out, second
		if strings.HasSuffix(n.target, "BackwardInput") {
			image = first
		} else if strings.HasSuffix(n.target, "BackwardFilter") {
			image, filter = second, out
		}
		if outputs := filter.dim(n.outputFeature); outputs > 0 {
			w.matrix, w.convolves = 2*image.elements()*filter.elements()/outputs, true
		}
	default:
		w.product = trace.NotTensor
		switch n.opcode {
		case "bitcast", "reshape", "transpose", "copy", "broadcast", "slice", "dynamic-slice", "dynamic-update-slice", "gather", "scatter",
			"concatenate", "pad", "reverse", "tuple", "get-tuple-element", "fusion", "custom-call":
		default:
			w.vector = max(out.elements(), first.elements()) // a reduction works on its input
		}
	}
	return w
}

// dim returns the size of a dimension, or 0 if there is no such one.
func (t tensor) dim(d int64) float64 {
	if d < 0 || d >= int64(len(t.dims)) {
		return 0
	}
	return float64(t.dims[d])
}
