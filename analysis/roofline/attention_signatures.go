package roofline

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/trace"
)

// signature says where one version of an attention operator keeps its
// arguments. A place of 0 means that it has none such.
type signature struct {
	q          int // k and v follow it
	headsFirst bool
	backward   bool
	causal     int
	// maskKind says that causal is no flag but 0 for none, 1 from the top left and 2 from the bottom right.
	maskKind bool
	topLeft  bool
	bias     int
	offsets  int
	longest  int
	window   int // the left side; the right follows it
	// cache lists the tensors that tell how much of k and v is in use.
	cache []int
}

// versions are the signatures that go by one name.
type versions []signature

func attentionFormulas() formulas {
	all := formulas{}
	for names, s := range map[string]signature{
		"scaled_dot_product_attention":                     {headsFirst: true, causal: 5, topLeft: true, bias: 3},
		"_scaled_dot_product_flash_attention":              {headsFirst: true, causal: 4},
		"_scaled_dot_product_flash_attention_backward":     {q: 1, backward: true, headsFirst: true, causal: 11},
		"_flash_attention_forward":                         {causal: 8, offsets: 3, longest: 5, window: 11},
		"_flash_attention_backward":                        {q: 1, backward: true, causal: 11, offsets: 6, longest: 8, window: 15},
		"_scaled_dot_product_efficient_attention":          {headsFirst: true, causal: 6, topLeft: true, bias: 3},
		"_scaled_dot_product_efficient_attention_backward": {q: 1, backward: true, headsFirst: true, causal: 11, topLeft: true, bias: 4},
		"_efficient_attention_forward":                     {causal: 9, maskKind: true, bias: 3, offsets: 4, longest: 6},
		"_efficient_attention_backward":                    {q: 1, backward: true, causal: 14, maskKind: true, bias: 4, offsets: 6, longest: 8},
		"_scaled_dot_product_cudnn_attention":              {headsFirst: true, causal: 6, topLeft: true, bias: 3},
		"_scaled_dot_product_cudnn_attention_backward":     {q: 1, backward: true, headsFirst: true, causal: 14, topLeft: true, bias: 8},
	} {
		all[names] = s.work
	}
	for names, v := range map[string]versions{
		"flash_attn::_flash_attn_forward":         {{causal: 5, window: 6}},
		"flash_attn::_flash_attn_backward":        {{q: 1, backward: true, causal: 11, window: 12}},
		"flash_attn::_flash_attn_varlen_forward":  {{causal: 9, offsets: 3, longest: 5, window: 10}},
		"flash_attn::_flash_attn_varlen_backward": {{q: 1, backward: true, causal: 15, offsets: 9, longest: 11, window: 16}},
		"flash_attn_3::_flash_attn_forward flash_attn_3::fwd": {
			{causal: 24, offsets: 7, longest: 12, window: 25, cache: []int{3, 11, 14}},
		},
		"flash_attn_3::_flash_attn_backward": {
			{q: 1, backward: true, causal: 16, offsets: 6, longest: 10, window: 17, cache: []int{9}},
			{q: 1, backward: true, causal: 13, offsets: 6, longest: 10, window: 14, cache: []int{9}}, // it returns the gradients
		},
		"flash_attn_3::bwd": {{q: 1, backward: true, causal: 16, offsets: 9, longest: 13, window: 17, cache: []int{12}}},
	} {
		all[names] = v.work
	}
	return all
}

// attentionFunctions are FlashAttention's autograd functions, in versions 2, 3
// and 4. Their window is a tuple, which the profiler leaves out.
func attentionFunctions() formulas {
	all := formulas{}
	for name, v := range map[string]versions{
		"FlashAttnFunc": {{causal: 5}, {causal: 4}, {causal: 6}},
		"FlashAttnVarlenFunc": {
			{causal: 9, offsets: 3, longest: 5}, {causal: 10, offsets: 3, longest: 7, cache: []int{6}}, {causal: 14, offsets: 4, longest: 8, cache: []int{7}},
		},
	} {
		backward := slices.Clone(v)
		for i := range backward {
			backward[i].backward = true
		}
		all[name], all[name+"Backward"] = v.work, backward.work
	}
	for suffix, backward := range map[string]bool{"": false, "Backward": true} {
		all["FusedAttnFunc"+suffix] = func(c call) Work { return fusedAttention(c, backward) }
		for _, exchange := range []string{"KVP2P", "KVAllGather", "QKVOA2A"} {
			all["AttnFuncWithCPAnd"+exchange+suffix] = func(c call) Work { return contextParallelAttention(c, backward) }
		}
	}
	return all
}

// work picks the version by the place of the first flag, which in all of them is causal.
func (v versions) work(c call) Work {
	first := slices.IndexFunc(c.Inputs, func(a trace.Arg) bool { return arg{a}.isFlag() })
	valueless := !slices.ContainsFunc(c.Inputs, func(a trace.Arg) bool { return a.Value != "" })
	for _, s := range v {
		packed := c.in(s.q).rank() == 3
		if (s.causal == first || valueless) && (!packed || s.optional(c, s.offsets).rank() == 1) {
			return s.work(c)
		}
	}
	return declined(unknownVersion)
}

func (s signature) optional(c call, place int) arg {
	if place == 0 {
		return arg{}
	}
	return c.in(place)
}

func (s signature) work(c call) Work {
	mask := c.in(s.causal)
	a := attention{
		q: c.in(s.q), k: c.in(s.q + 1), v: c.in(s.q + 2), headsFirst: s.headsFirst, backward: s.backward,
		causal: mask.number(), topLeft: s.topLeft || s.maskKind && mask.Value != "2", bias: s.optional(c, s.bias),
		offsets: s.optional(c, s.offsets), longest: s.optional(c, s.longest).number(),
	}
	if s.window != 0 {
		a.left, a.right = c.in(s.window).number(), c.in(s.window+1).number()
	}
	switch {
	case mask.isTensor(), mask.Value != "" && !mask.isFlag() && (!s.maskKind || !slices.Contains([]string{"0", "1", "2"}, mask.Value)):
		return declined(unknownVersion)
	case slices.ContainsFunc(s.cache, func(place int) bool { return c.in(place).isTensor() }):
		return declined(inCache)
	}
	return a.work()
}
