package roofline

import (
	"math"
	"strings"

	"github.com/rankbook/rankbook/analysis/trace"
)

// attentionForm says where an attention operator keeps its arguments. A place of 0 means that it has none such.
type attentionForm struct {
	q          int  // k and v follow it
	headsFirst bool // [B, H, S, D], not [B, S, H, D]
	backward   bool
	causal     int
	// topLeft says that a causal mask lines the first query up with the first key, not the last with the last.
	topLeft bool
	bias    int
	offsets int // the starts of packed sequences, for a q of [T, H, D]
	window  int // how many earlier keys a query sees
}

func attentionFormulas() formulas {
	all := formulas{}
	for names, form := range map[string]attentionForm{
		"scaled_dot_product_attention":                     {headsFirst: true, causal: 5, topLeft: true, bias: 3},
		"_scaled_dot_product_flash_attention":              {headsFirst: true, causal: 4},
		"_scaled_dot_product_flash_attention_backward":     {q: 1, backward: true, headsFirst: true, causal: 11},
		"_flash_attention_forward":                         {causal: 8, offsets: 3, window: 11},
		"_flash_attention_backward":                        {q: 1, backward: true, causal: 11, offsets: 6, window: 15},
		"_scaled_dot_product_efficient_attention":          {headsFirst: true, causal: 6, topLeft: true, bias: 3},
		"_scaled_dot_product_efficient_attention_backward": {q: 1, backward: true, headsFirst: true, causal: 11, topLeft: true, bias: 4},
		"_efficient_attention_forward":                     {causal: 9, topLeft: true, bias: 3, offsets: 4},
		"_efficient_attention_backward":                    {q: 1, backward: true, causal: 14, topLeft: true, bias: 4, offsets: 6},
		"_scaled_dot_product_cudnn_attention":              {headsFirst: true, causal: 6, topLeft: true, bias: 3},
		"_scaled_dot_product_cudnn_attention_backward":     {q: 1, backward: true, headsFirst: true, causal: 14, topLeft: true, bias: 8},
		"flash_attn::_flash_attn_forward":                  {causal: 5, window: 6},
		"flash_attn::_flash_attn_backward":                 {q: 1, backward: true, causal: 11, window: 12},
		"flash_attn::_flash_attn_varlen_forward":           {causal: 9, offsets: 3, window: 10},
		"flash_attn::_flash_attn_varlen_backward":          {q: 1, backward: true, causal: 15, offsets: 9, window: 16},
	} {
		all[names] = form.work
	}
	return all
}

// attentionFunctions are the autograd functions of flash-attn, which had no operators before its version 2.7.
var attentionFunctions = map[string]attentionForm{
	"FlashAttnFunc":       {causal: 5},
	"FlashAttnVarlenFunc": {causal: 9, offsets: 3},
}

// backwardRatio is five matrix products against the forward's two.
const backwardRatio = 2.5

func (f attentionForm) optional(c call, place int) arg {
	if place == 0 {
		return arg{}
	}
	return c.in(place)
}

func (f attentionForm) work(c call) Work {
	q, k, v := c.in(f.q), c.in(f.q+1), c.in(f.q+2)
	axis := -3
	if f.headsFirst {
		axis = -2
	}
	queries, keys, note := q.dim(axis), k.dim(axis), ""
	switch offsets := f.optional(c, f.offsets); {
	case offsets.rank() == 1 && offsets.n() > 1:
		// Equal lengths give the least work that the tokens can come to.
		if k.rank() != q.rank() { // a paged cache, of which any part may be in use
			return uncounted
		}
		queries, keys = queries/(offsets.n()-1), keys/(offsets.n()-1)
		note = "the sequences are taken to be of equal length, which is the least work"
	case q.rank() < 4 && !f.headsFirst:
		return uncounted
	}
	mask := c.in(f.causal).number()
	if math.IsNaN(mask) {
		mask, note = 1, strings.TrimPrefix(note+"; the mask was not recorded, and is taken to be causal", "; ")
	}
	seen := keys
	if mask != 0 {
		seen = causalKeys(queries, keys, f.topLeft && mask != 2)
	}
	if window := f.optional(c, f.window).number(); mask != 0 && window > 0 && window < keys {
		seen = min(seen, window-window*window/(2*keys))
	}
	rows := q.n() / q.dim(-1) // batch x query heads x queries: grouped keys save bytes, not flops
	w := Work{
		Family: Attention, Type: q.Type, Note: note,
		MatrixFlops: 2 * rows * seen * (q.dim(-1) + v.dim(-1)),
		Bytes:       q.read() + k.read() + v.read() + rows*v.dim(-1)*q.size(),
	}
	if f.backward { // it reads the output's gradient too, and writes three
		w.MatrixFlops, w.Bytes = backwardRatio*w.MatrixFlops, 2*w.Bytes
	}
	w.Bytes += f.optional(c, f.bias).readIfGiven()
	return w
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
	q, k, v := c.in(first), c.in(first+1), c.in(first+2)
	form := attentionForm{backward: backward, causal: 4}
	if q.rank() == 3 {
		form.offsets = 3
	} else if q.rank() == 4 && k.rank() == 4 && or(c.in(2).number(), max(k.dim(0), k.dim(1))) != k.dim(1) { // [S, B, H, D]
		for _, a := range []*arg{&q, &k} {
			a.Dims, a.Strides = []int64{a.Dims[1], a.Dims[0], a.Dims[2], a.Dims[3]}, nil
		}
	}
	return form.work(call{&trace.Op{Inputs: []trace.Arg{q.Arg, k.Arg, v.Arg, offsets.Arg}}})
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
