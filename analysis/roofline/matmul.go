package roofline

import "github.com/rankbook/rankbook/analysis/trace"

func matmulFormulas() formulas {
	return formulas{
		"mm bmm matmul mv dot vdot":             func(c call) Work { return matmul(c.in(0), c.in(1), arg{}, c.in(0).size()) },
		"addmm baddbmm addmv _addmm_activation": matmulWithBias,
		"addmm_ baddbmm_ addmv_":                matmulWithBias,
		"addbmm addbmm_":                        summedMatmul,
		"_int_mm":                               func(c call) Work { return matmul(c.in(0), c.in(1), arg{}, trace.Int32.Size()) },
		"_scaled_mm":                            scaledMatmul,
		"_scaled_mm_v2":                         func(c call) Work { return matmul(c.in(0), c.in(1), c.in(8), scaledSize(c.in(9))) },
		"_scaled_grouped_mm_v2":                 func(c call) Work { return groupedMatmul(c.in(0), c.in(1), c.in(8), trace.BF16.Size()) },
		"_grouped_mm":                           func(c call) Work { return groupedMatmul(c.in(0), c.in(1), c.in(2), c.in(0).size()) },
		"_scaled_grouped_mm":                    func(c call) Work { return groupedMatmul(c.in(0), c.in(1), c.in(4), trace.BF16.Size()) },
		"tex_ts::te_gemm_ts":                    transformerEngineGemm,
		"_C::cutlass_scaled_mm":                 func(c call) Work { return matmul(c.in(1), c.in(2), c.in(5), c.in(0).size()) },
		"_C::cutlass_scaled_fp4_mm":             packedFP4Matmul,
		"_rocm_C::wvSplitK _rocm_C::LLMM1":      func(c call) Work { return linear(c.in(1), c.in(0), arg{}) },
		"linear vllm::rocm_unquantized_gemm":    func(c call) Work { return linear(c.in(0), c.in(1), c.in(2)) },
	}
}

// functionFormulas are for autograd functions that launch their kernels without
// an operator. A backward half is given the arguments of its forward half.
func functionFormulas() formulas {
	all := formulas{}
	for name, f := range map[string]formula{
		"_Linear": transformerEngineLinear,
		"_LayerNormLinear": func(c call) Work {
			return linear(c.in(0), c.in(3), arg{})
		},
		"_LayerNormMLP":  transformerEngineMLP,
		"_GroupedLinear": transformerEngineGrouped,
	} {
		forward := func(c call) Work {
			if w := f(c); w != uncounted {
				return w
			}
			return declined(unknownVersion)
		}
		all[name] = forward
		all[name+"Backward"] = func(c call) Work { // one product for the input's gradient, one for the weight's
			w := forward(c)
			w.MatrixFlops, w.Bytes = 2*w.MatrixFlops, 2*w.Bytes
			return w
		}
	}
	return all
}

// productWork is that of out dot products of length k.
func productWork(a, b, bias arg, out, k, outSize float64) Work {
	w := Work{Family: MatMul, Type: a.Type, MatrixFlops: 2 * out * k, Bytes: a.read() + b.read() + out*outSize}
	if a.Type == trace.FP4 {
		w.MatrixFlops *= 2 // an element holds two values
	}
	if bias.isTensor() {
		w.VectorOps, w.Bytes = out, w.Bytes+bias.read()
	}
	return w
}

// matmul multiplies [..., M, K] by [..., K, N]. Batch dimensions broadcast, and a vector is a matrix one wide.
func matmul(a, b, bias arg, outSize float64) Work {
	m, k, inner, n := 1.0, a.dim(-1), b.dim(0), 1.0
	if a.rank() > 1 {
		m = a.dim(-2)
	}
	if b.rank() > 1 {
		inner, n = b.dim(-2), b.dim(-1)
	}
	if k != inner {
		return uncounted
	}
	batch := broadcast(a.Dims[:max(a.rank()-2, 0)], b.Dims[:max(b.rank()-2, 0)])
	return productWork(a, b, bias, batch*m*n, k, outSize)
}

func matmulWithBias(c call) Work { return matmul(c.in(1), c.in(2), c.in(0), c.in(1).size()) }

// summedMatmul adds up the products of a batch.
func summedMatmul(c call) Work {
	a, b := c.in(1), c.in(2)
	return productWork(a, b, c.in(0), a.dim(1)*b.dim(2), a.dim(0)*a.dim(2), a.size())
}

// linear multiplies [..., K] by a weight of [N, K].
func linear(x, weight, bias arg) Work {
	k := weight.dim(1)
	if weight.rank() != 2 || x.dim(-1) != k {
		return uncounted
	}
	return productWork(x, weight, bias, x.n()/k*weight.dim(0), k, x.size())
}

// scaledMatmul tells its two signatures apart by argument 3: a scale now, the output's type before.
func scaledMatmul(c call) Work {
	bias, outType := c.in(4), c.in(6)
	if !c.in(3).isTensor() {
		bias, outType = c.in(2), c.in(3)
	}
	return matmul(c.in(0), c.in(1), bias, scaledSize(outType))
}

// scaledSize returns the bytes in an element of a scaled product, from PyTorch's code for its type.
func scaledSize(outType arg) float64 {
	switch code := outType.number(); {
	case code == 6: // float
		return trace.FP32.Size()
	case code >= 23: // the 8-bit floats
		return trace.FP8.Size()
	}
	return trace.BF16.Size()
}

// packedFP4Matmul is vLLM's, which is given its output and passes pairs of values as bytes.
func packedFP4Matmul(c call) Work {
	out, a, b := c.in(0), c.in(1), c.in(2)
	if a.size() != 1 || a.dim(1) != b.dim(1) || out.dim(0) != a.dim(0) || out.dim(1) != b.dim(0) {
		return declined(unknownVersion)
	}
	a.Type = trace.FP4
	return productWork(a, b, arg{}, out.n(), a.dim(1), out.size())
}

// groupedMatmul gives each expert its own rows, so the number of experts multiplies
// no flops. Where the groups end is data, so rows that only pad a buffer count too.
func groupedMatmul(a, b, offsets arg, outSize float64) (w Work) {
	m, k, n := a.dim(-2), a.dim(-1), b.dim(-1)
	switch {
	case a.rank() == 3 && b.rank() == 3:
		return matmul(a, b, arg{}, outSize)
	case k != b.dim(-2):
		return uncounted
	case a.rank() == 2 && b.rank() == 2: // a weight's gradient: the groups divide K
		w = productWork(a, b, arg{}, offsets.n()*m*n, k/offsets.n(), outSize)
	default:
		w = productWork(a, b, arg{}, m*n, k, outSize)
	}
	w.Note = "every row of a grouped product is taken to belong to a group, which is too many if its buffer is padded"
	return w
}

// transformerEngineGemm is that of version 1, which passes fp8 data as bytes.
func transformerEngineGemm(c call) Work {
	a, b, out := c.in(0), c.in(5), c.in(10)
	k := a.dim(0)
	switch c.in(4).number() {
	case 1:
		k = a.dim(1)
	case 0:
	default:
		k = b.n() / out.dim(0)
	}
	w := productWork(a, b, arg{}, out.n(), k, out.size())
	if w.Type == trace.Int8 {
		w.Type = trace.FP8
	}
	return w
}

// transformerEngineLinear finds the input at 1, or at 2 in the versions that have the weight's fp8 copy between.
func transformerEngineLinear(c call) Work {
	weight := c.in(0)
	if c.in(2).rank() >= 2 && c.in(2).dim(-1) == weight.dim(1) {
		return linear(c.in(2), weight, arg{})
	}
	return linear(c.in(1), weight, arg{})
}

// weights returns the matrices among the arguments after the first.
func (c call) weights() (weights []arg) {
	for i := 1; i < len(c.Inputs); i++ {
		if a := c.in(i); a.isTensor() && a.rank() == 2 {
			weights = append(weights, a)
		}
	}
	return weights
}

// transformerEngineMLP finds its weights by shape, since their places differ between versions.
func transformerEngineMLP(c call) Work {
	x, weights := c.in(0), c.weights()
	if len(weights) < 2 {
		return uncounted
	}
	w, second := linear(x, weights[0], arg{}), weights[len(weights)-1]
	if !w.Known() || second.dim(0) != x.dim(-1) {
		return uncounted
	}
	rows := x.n() / x.dim(-1)
	w.MatrixFlops += 2 * rows * second.n()
	w.Bytes += second.read() + rows*(second.dim(0)+second.dim(1))*x.size()
	return w
}

func transformerEngineGrouped(c call) Work {
	weights := c.weights()
	if len(weights) == 0 {
		return uncounted
	}
	w := linear(c.in(0), weights[0], arg{})
	if w.Known() {
		w.Bytes += float64(len(weights)-1) * weights[0].read()
	}
	return w
}
