package roofline

import "strings"

// indexSize is the bytes in one of PyTorch's indices.
const indexSize = 8

func reductionFormulas() formulas {
	return formulas{
		"native_layer_norm native_batch_norm cudnn_batch_norm miopen_batch_norm _native_batch_norm_legit " +
			"_native_batch_norm_legit_no_training batch_norm_elemt native_group_norm _fused_rms_norm": alike(Norm, normOps),
		"native_layer_norm_backward native_batch_norm_backward cudnn_batch_norm_backward miopen_batch_norm_backward " +
			"batch_norm_backward_elemt native_group_norm_backward _fused_rms_norm_backward": alike(Norm, 2*normOps),
		"batch_norm_stats batch_norm_backward_reduce _C::rms_norm": func(c call) Work { // little output, or it is an argument
			return Work{Family: Norm, Type: c.in(0).Type, VectorOps: normOps * c.in(0).n(), Bytes: c.readAll()}
		},
		"_C::fused_add_rms_norm": func(c call) Work { // it rewrites both the input and the residual
			x := c.in(0)
			return Work{Family: Norm, Type: x.Type, VectorOps: normOps * x.n(), Bytes: c.readAll() + x.bytes() + c.in(1).bytes()}
		},

		"_softmax _log_softmax":                             softmax,
		"_softmax_backward_data _log_softmax_backward_data": alike(Softmax, softmaxOps),
		"nll_loss_forward nll_loss2d_forward": func(c call) Work { // it reads one value for each target
			x, target := c.in(0), c.in(1)
			return Work{Family: Softmax, Type: x.Type, VectorOps: target.n(), Bytes: target.read() + target.n()*x.size()}
		},
		"nll_loss_backward nll_loss2d_backward": func(c call) Work { // a nested fill writes the zeros
			x, target := c.in(1), c.in(2)
			return Work{Family: Softmax, Type: x.Type, VectorOps: target.n(), Bytes: target.read() + target.n()*x.size()}
		},

		"sum nansum mean":                          reduction{dims: 1, listOnly: true}.work,
		"prod amax amin all any var std logsumexp": reduction{dims: 1}.work,
		"norm linalg_vector_norm":                  reduction{dims: 2}.work,
		"max min":                                  reduction{dims: 1, indices: true}.work,
		"argmax argmin":                            reduction{dims: 1, indices: true, noValues: true}.work,
		"cumsum cumsum_ cumprod cumprod_ logcumsumexp": func(c call) Work {
			x := c.in(0)
			return Work{Family: Reduction, Type: x.Type, VectorOps: x.n(), Bytes: x.read() + x.bytes()}
		},
		"mse_loss": func(c call) Work { return elementwise(c, 2, functionOps, false) }, // a nested mean reduces it
	}
}

// alike is for operators that read all their tensors and write one like the first.
func alike(family Family, ops float64) formula {
	return func(c call) Work {
		x := c.in(0)
		return Work{Family: family, Type: x.Type, VectorOps: ops * x.n(), Bytes: c.readAll() + x.bytes()}
	}
}

func softmax(c call) Work {
	x := c.in(0)
	outSize := x.size()
	if c.in(2).number() == 1 { // half to float
		outSize *= 2
	}
	return Work{Family: Softmax, Type: x.Type, VectorOps: softmaxOps * x.n(), Bytes: x.read() + x.n()*outSize}
}

// reduction says how an operator takes the dimensions to reduce, and what it writes.
type reduction struct {
	dims              int
	listOnly          bool // a single number in that place is a data type
	indices, noValues bool
}

// work reduces everything where the dimensions were not recorded, which leaves out only the small output.
func (r reduction) work(c call) Work {
	x, dims := c.in(0), c.in(r.dims)
	out := 1.0
	if along := dims.numbers(); along != nil && (!r.listOnly || strings.HasPrefix(dims.Value, "[")) {
		out = x.n()
		for _, d := range along {
			out /= x.dim(int(or(d, float64(x.rank()))))
		}
	}
	outSize := x.size()
	if r.noValues {
		outSize = 0
	}
	if r.indices {
		outSize += indexSize
	}
	return Work{Family: Reduction, Type: x.Type, VectorOps: x.n(), Bytes: x.read() + or(out, 1)*outSize}
}
