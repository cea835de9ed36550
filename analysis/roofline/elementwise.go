package roofline

import (
	"strings"

	"github.com/rankbook/rankbook/analysis/trace"
)

// Rough counts of vector operations for each element. On every known device
// memory limits all of these, so that only their order of size matters.
const (
	simpleOps     = 1 // an addition, a comparison
	functionOps   = 4 // an exponential, a root
	activationOps = 8 // GELU, SiLU
	softmaxOps    = 5
	normOps       = 8
	updateOps     = 12 // a step of Adam
)

func elementwiseFormulas() formulas {
	all := formulas{}
	for _, group := range []struct {
		names    string
		operands int // the arguments that may be input tensors; a tensor after them is out=
		ops      float64
		toBool   bool
	}{
		{"neg abs sign sgn relu floor ceil round trunc frac bitwise_not nan_to_num hardtanh leaky_relu threshold hardsigmoid hardswish", 1, simpleOps, false},
		{"exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sin cos tan asin acos atan sinh cosh tanh erf erfc erfinv sigmoid logit", 1, functionOps, false},
		{"gelu silu mish elu softplus", 1, activationOps, false},
		{"add sub rsub mul div floor_divide remainder fmod maximum minimum fmax fmin clamp_min clamp_max copysign " +
			"bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift " +
			"threshold_backward hardtanh_backward leaky_relu_backward native_dropout_backward", 2, simpleOps, false},
		{"pow atan2 xlogy sigmoid_backward tanh_backward logit_backward hardsigmoid_backward hardswish_backward", 2, functionOps, false},
		{"gelu_backward silu_backward mish_backward softplus_backward", 2, activationOps, false},
		{"where clamp masked_fill", 3, simpleOps, false},
		{"addcmul addcdiv lerp mse_loss_backward", 3, functionOps, false},
		{"logical_not isnan signbit", 1, simpleOps, true},
		{"eq ne lt le gt ge logical_and logical_or logical_xor", 2, simpleOps, true},
	} {
		for name := range strings.FieldsSeq(group.names) {
			all[name+" "+name+"_"] = func(c call) Work { return elementwise(c, group.operands, group.ops, group.toBool) }
		}
	}
	all["native_dropout _fused_dropout"] = func(c call) Work { // it writes a mask as well
		x := c.in(0)
		return Work{Family: Elementwise, Type: x.Type, VectorOps: activationOps * x.n(), Bytes: x.read() + x.bytes() + x.n()}
	}
	all["_C::silu_and_mul _C::gelu_and_mul _C::gelu_tanh_and_mul"] = func(c call) Work { // the output is argument 0
		return Work{Family: Elementwise, Type: c.in(1).Type, VectorOps: activationOps * c.in(0).n(), Bytes: c.readAll()}
	}
	all["_C::rotary_embedding"] = func(c call) Work { // in place, with one row of its table for each position
		positions, q, k, table := c.in(0), c.in(1), c.in(2), c.in(4)
		return Work{Family: Elementwise, Type: q.Type, VectorOps: functionOps * q.n(),
			Bytes: positions.read() + 2*(q.read()+k.readIfGiven()) + positions.n()*table.dim(-1)*table.size()}
	}
	return all
}

func elementwise(c call, operands int, ops float64, toBool bool) Work {
	w := Work{Family: Elementwise}
	var shapes [][]int64
	var widest arg
	for i := range operands {
		if a := c.in(i); a.isTensor() {
			w.Bytes, shapes = w.Bytes+a.read(), append(shapes, a.Dims)
			if promotion(a) > promotion(widest) {
				widest = a
			}
		}
	}
	n, outSize := broadcast(shapes...), widest.size()
	switch last := len(c.Inputs) - 1; {
	case c.inPlace():
		outSize = c.in(0).size()
	case last >= operands && c.in(last).isTensor():
		outSize = c.in(last).size()
	case toBool:
		outSize = trace.Bool.Size()
	}
	if shapes == nil {
		return uncounted
	}
	w.Type, w.VectorOps, w.Bytes = widest.Type, ops*n, w.Bytes+n*outSize
	return w
}

// promotion orders operands as PyTorch does to choose a result's type: floats
// before integers before bools, then tensors before scalars, then by width.
func promotion(a arg) float64 {
	order := or(a.size(), 0)
	switch a.Type {
	case trace.NotTensor:
		return 0
	case trace.Bool:
	case trace.Int8, trace.Int16, trace.Int32, trace.Int64:
		order += 100
	default:
		order += 200
	}
	if a.rank() > 0 {
		order += 50
	}
	return order
}
