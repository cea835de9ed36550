package roofline

import (
	"math"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/trace"
)

// attention is one call's operands and mask, whichever operator they came from.
type attention struct {
	q, k, v    arg
	headsFirst bool // [B, H, S, D], not [B, S, H, D]
	backward   bool
	// causal is 1 or 0, or missing.
	causal float64
	// topLeft says that a causal mask lines the first query up with the first key, not the last with the last.
	topLeft bool
	// left and right are how many keys a query sees on each side. Missing or negative is all.
	left, right float64
	bias        arg
	// offsets holds the starts of packed sequences, for a q of [T, H, D], and longest the most queries in one.
	offsets arg
	longest float64
}

// backwardRatio is five matrix products against the forward's two.
const backwardRatio = 2.5

func (a attention) work() Work {
	axis := -3
	if a.headsFirst {
		axis = -2
	}
	var notes []string
	queries, keys := a.q.dim(axis), a.k.dim(axis)
	seen := a.keysSeen(queries, keys)
	switch sequences := a.offsets.n() - 1; {
	case a.offsets.rank() != 1 || sequences < 1:
		if a.q.rank() < 4 && !a.headsFirst {
			return uncounted
		}
	case a.k.rank() != a.q.rank():
		return declined(inCache)
	case sequences == 1 || a.longest*sequences == queries:
		seen = a.keysSeen(queries/sequences, keys/sequences)
	case queries == keys && a.longest*sequences > queries && a.longest < queries:
		rest := (queries - a.longest) / (sequences - 1)
		seen = (a.longest*a.keysSeen(a.longest, a.longest) + (queries-a.longest)*a.keysSeen(rest, rest)) / queries
		notes = append(notes, "packed sequences other than the longest are taken to be of equal length, which is the least work")
	default: // the longest is not recorded, or is only a limit
		seen = a.keysSeen(queries/sequences, keys/sequences)
		notes = append(notes, "the sequences are taken to be of equal length, which is the least work")
	}
	if math.IsNaN(a.causal) {
		notes = append(notes, "the mask was not recorded, and is taken to be causal")
	}
	rows := a.q.n() / a.q.dim(-1) // batch x query heads x queries: grouped keys save bytes, not flops
	w := Work{
		Family: Attention, Type: a.q.Type, Note: strings.Join(notes, "; "),
		MatrixFlops: 2 * rows * seen * (a.q.dim(-1) + a.v.dim(-1)),
		Bytes:       a.q.read() + a.k.read() + a.v.read() + rows*a.v.dim(-1)*a.q.size(),
	}
	if a.backward { // it reads the output's gradient too, and writes three
		w.MatrixFlops, w.Bytes = backwardRatio*w.MatrixFlops, 2*w.Bytes
	}
	w.Bytes += a.bias.readIfGiven()
	return w
}

const inCache = "it reads a cache, of which any part may be in use"

// keysSeen returns the mean number of keys that a query of one sequence sees.
func (a attention) keysSeen(queries, keys float64) float64 {
	side := func(window float64) float64 {
		if window >= 0 && window < keys {
			return window - window*window/(2*keys)
		}
		return keys / 2
	}
	switch {
	case a.causal != 0 && a.left > 0 && a.left < keys:
		return min(causalKeys(queries, keys, a.topLeft), side(a.left))
	case a.causal != 0:
		return causalKeys(queries, keys, a.topLeft)
	case queries == keys && (a.left > 0 || a.right > 0):
		return side(a.left) + side(a.right)
	}
	return keys
}

// causalKeys returns the mean number of keys that a query sees under a causal mask.
func causalKeys(queries, keys float64, topLeft bool) float64 {
	switch {
	case topLeft && queries <= keys:
		return queries / 2
	case topLeft:
		return keys - keys*keys/(2*queries)
	case queries <= keys:
		return keys - queries/2
	}
	return keys * keys / (2 * queries)
}

// fusedAttention is Transformer Engine's. Its arguments move between versions, and
// its layout and mask are strings, which are not recorded. So q, k and v are found
// by shape, and the sequence by argument 2, its length, or else as the longer leading dimension.
func fusedAttention(c call, backward bool) Work {
	first, offsets := 0, arg{}
	for ; first < len(c.Inputs) && c.in(first).rank() < 3; first++ {
		if a := c.in(first); a.rank() == 1 && !offsets.isTensor() {
			offsets = a
		}
	}
	a := attention{q: c.in(first), k: c.in(first + 1), v: c.in(first + 2), backward: backward, causal: missing, longest: c.in(1).number()}
	if a.q.rank() == 3 {
		a.offsets = offsets
	} else if a.q.rank() == 4 && a.k.rank() == 4 && or(c.in(2).number(), max(a.k.dim(0), a.k.dim(1))) != a.k.dim(1) { // [S, B, H, D]
		for _, t := range []*arg{&a.q, &a.k} {
			t.Dims, t.Strides = []int64{t.Dims[1], t.Dims[0], t.Dims[2], t.Dims[3]}, nil
		}
	}
	return a.work()
}

// contextParallelAttention is one rank's part in Transformer Engine's. Whether
// keys or heads travel, that is its own queries against the whole sequence,
// whose length follows the tensors. A causal mask is shared out evenly.
func contextParallelAttention(c call, backward bool) Work {
	q, k, v, length := c.in(1), c.in(2), c.in(3), 4
	for c.in(length).rank() == 1 {
		length++
	}
	whole := c.in(length + 1).number()
	switch {
	case q.rank() < 3 || length == 4 || c.in(length).isFlag() || !(whole >= max(1, min(k.dim(0), k.dim(1)))):
		return declined(unknownVersion)
	case q.rank() == 3 && c.in(4).n() > 2:
		return declined("the number of ranks that share its packed sequences is not known")
	}
	rows := q.n() / q.dim(-1)
	w := Work{
		Family: Attention, Type: q.Type, Note: "the mask was not recorded, and is taken to be causal",
		MatrixFlops: rows * whole * (q.dim(-1) + v.dim(-1)),
		Bytes:       q.read() + k.read() + v.read() + rows*v.dim(-1)*q.size(),
	}
	if backward {
		w.MatrixFlops, w.Bytes = backwardRatio*w.MatrixFlops, 2*w.Bytes
	}
	return w
}

// isFlexAttention reports whether a name is that of a kernel that torch.compile made of FlexAttention.
func isFlexAttention(name string) bool {
	return strings.HasPrefix(name, "triton_flex_attention") || strings.HasPrefix(name, "triton_tem_") && strings.Contains(name, "flex_attention")
}

// flexAttention has q, k, v, the softmax's sums, in the backward pass some
// gradients, and then the block mask, which is a single block if none was given.
func flexAttention(c call) Work {
	mask := slices.IndexFunc(c.Inputs, func(a trace.Arg) bool { return a.Type == trace.Int32 && len(a.Dims) == 4 })
	a := attention{q: c.in(0), k: c.in(1), v: c.in(2), headsFirst: true, topLeft: true}
	if mask < 4 || a.q.rank() != 4 || a.k.rank() != 4 || a.v.rank() != 4 || c.in(3).n() != a.q.n()/a.q.dim(-1) {
		return declined(unknownVersion)
	}
	a.backward = slices.ContainsFunc(c.Inputs[3:mask], func(t trace.Arg) bool { return len(t.Dims) == 4 })
	if c.in(mask).dim(-2)*c.in(mask).dim(-1) == 1 {
		return a.work()
	}
	a.causal = 1
	w := a.work()
	w.Note = "FlexAttention's block mask is not recorded and is taken to be causal, which is too much for windows or documents"
	return w
}
