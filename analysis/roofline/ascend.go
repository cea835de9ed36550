package roofline

import (
	"strings"

	"github.com/rankbook/rankbook/analysis/trace"
)

// ascendFormulas go by operator type. Ascend records outputs, but no attributes such as a transpose or a mask's kind.
func ascendFormulas() formulas {
	return formulas{
		"MatMul MatMulV2 MatMulV3 BatchMatMul BatchMatMulV2 BatchMatMulV3 GemmV2 GemmV3":      ascendMatmul,
		"QuantBatchMatmulV3 WeightQuantBatchMatmulV2":                                         ascendMatmul,
		"GroupedMatmul GroupedMatmulAdd":                                                      ascendGroupedMatmul,
		"AllGatherMatmul AllGatherMatmulV2":                                                   gatheredMatmul,
		"MatmulReduceScatter MatmulReduceScatterV2 MatmulAllReduce MatmulAllReduceAddRmsNorm": reducedMatmul,

		"FlashAttentionScore":     func(c call) Work { return ascendAttention(c, c.out(0), 1) },
		"FlashAttentionScoreGrad": func(c call) Work { return ascendAttention(c, c.softmaxMax(), backwardRatio) },

		"Conv2D Conv3D Conv3DV2 DepthwiseConv2D":                           func(c call) Work { return ascendConvolution(c, c.out(0), c.in(1)) },
		"Conv2DBackpropInput Conv3DBackpropInput Conv3DBackpropInputV2":    func(c call) Work { return ascendConvolution(c, c.in(2), c.in(1)) },
		"Conv2DBackpropFilter Conv3DBackpropFilter Conv3DBackpropFilterV2": func(c call) Work { return ascendConvolution(c, c.in(2), c.out(0)) },

		"RmsNorm AddRmsNorm LayerNorm LayerNormV3 LayerNormV4 AddLayerNorm GroupNorm BatchNormV3 BNTrainingUpdate BNInfer":       inAndOut(Norm, normOps),
		"RmsNormGrad LayerNormGrad LayerNormGradV3 GroupNormGrad BNTrainingReduceGrad BNTrainingUpdateGrad":                      inAndOut(Norm, normOps),
		"Softmax SoftmaxV2 LogSoftmaxV2 SoftmaxGrad LogSoftmaxGrad ScaledMaskedSoftmax ScaledMaskedSoftmaxGrad":                  inAndOut(Softmax, softmaxOps),
		"Add AddV2 Adds Sub Mul Muls RealDiv Div Neg Abs Axpy Relu ReluGrad MaskedFill SelectV2":                                 inAndOut(Elementwise, simpleOps),
		"Exp Log Sqrt Rsqrt Sin Cos Tanh Sigmoid Pow Pows SwiGlu SwiGluGrad RotaryPositionEmbedding RotaryPositionEmbeddingGrad": inAndOut(Elementwise, functionOps),
		"Gelu GeluV2 GeluGrad GeluGradV2 FastGelu Swish SwishGrad":                                                               inAndOut(Elementwise, activationOps),
		"ReduceSum ReduceMean ReduceMax ReduceMin ArgMaxV2 ArgMaxWithValue LpNormV2":                                             inAndOut(Reduction, simpleOps),
		"Cast TransData Transpose TensorMove ConcatD Pack SplitVD BroadcastTo Tile PadV3":                                        inAndOut(Copy, 0),

		// These list a whole tensor, and touch only part of it or none.
		"ZerosLike OnesLike Fill Fills": func(c call) Work { return moved(Copy, c.out(0), c.out(0).bytes()) },
		"Slice StridedSlice AsStrided":  picked(Copy),
		"GatherV2 GatherV3 Embedding":   picked(Embedding),
		"GatherElements GatherNd Index": picked(Indexing),
		"IndexPutV2 ScatterElements ScatterElementsV2 ScatterUpdate ScatterNdUpdate InplaceIndexAdd ViewCopy EmbeddingDenseGradV2": placed,
		"NLLLoss":     func(c call) Work { return moved(Softmax, c.in(0), c.in(1).read()+c.in(1).n()*c.in(0).size()) },
		"NLLLossGrad": func(c call) Work { return moved(Softmax, c.in(0), c.readFrom(1)+c.out(0).bytes()) },

		"ApplyAdamW ApplyAdamWV2 ApplyAdam ApplyAdamD ApplyAdamV2 ApplyFusedEmaAdam": func(c call) Work { // in place, with no output listed
			p := c.in(0)
			return Work{Family: Optimizer, Type: p.Type, VectorOps: updateOps * p.n(), Bytes: c.readAll() + p.bytes() + c.in(1).bytes() + c.in(2).bytes()}
		},
	}
}

func inAndOut(family Family, ops float64) formula {
	return func(c call) Work {
		x := c.largest()
		if !c.out(0).isTensor() {
			return uncounted
		}
		return Work{Family: family, Type: x.Type, VectorOps: ops * x.n(), Bytes: c.readAll() + c.writeOutputs()}
	}
}

// picked reads as much of its first input as it writes.
func picked(family Family) formula {
	return func(c call) Work { return moved(family, c.in(0), c.readFrom(1)+2*c.out(0).bytes()) }
}

// placed writes its values into a tensor as large as its output, without touching the rest.
func placed(c call) Work {
	var bytes, values float64
	target, skipped := c.out(0), false
	for i := range c.Inputs {
		switch a := c.in(i); {
		case !a.isTensor():
		case !skipped && a.Type == target.Type && a.n() == target.n():
			skipped = true
		default:
			if bytes += a.read(); a.Type == target.Type {
				values = max(values, a.bytes())
			}
		}
	}
	if !target.isTensor() {
		return uncounted
	}
	return moved(Indexing, target, bytes+values)
}

// matrix returns the rows and columns of a matrix, or of each in a batch, undoing the tiles of FRACTAL_NZ.
func (a arg) matrix() (rows, columns float64) {
	if strings.HasPrefix(a.Format, "FRACTAL_NZ") && a.rank() >= 4 {
		return a.dim(-3) * a.dim(-2), a.dim(-4) * a.dim(-1)
	}
	return a.dim(-2), a.dim(-1)
}

// other returns the side of a matrix that is not the given one, since it may
// be stored transposed. Tiles round a side up to a multiple of 16 or 32.
func (a arg) other(side float64) float64 {
	rows, columns := a.matrix()
	near := func(v float64) bool { return v > side-32 && v < side+32 }
	switch {
	case rows == side:
		return columns
	case columns == side:
		return rows
	case near(rows):
		return columns
	case near(columns):
		return rows
	}
	return missing
}

func ascendProduct(c call, flops float64) Work {
	return Work{Family: MatMul, Type: c.in(0).Type, MatrixFlops: flops, Bytes: c.readAll() + c.writeOutputs()}
}

func ascendMatmul(c call) Work {
	out := c.out(0)
	m, n := out.matrix()
	w := ascendProduct(c, 2*out.n()*or(c.in(0).other(m), c.in(1).other(n)))
	if c.in(2).rank() > 0 {
		w.VectorOps = out.n()
	}
	return w
}

// ascendGroupedMatmul takes the experts' rows as one tensor. A weight's gradient has the experts in its output.
func ascendGroupedMatmul(c call) Work {
	x, second, out := c.in(0), c.in(1), c.out(0)
	switch {
	case x.rank() != 2:
		return uncounted
	case out.rank() == 2 && second.rank() > 2:
		return ascendProduct(c, 2*x.n()*out.dim(1))
	case out.rank() == 3 && second.rank() == 2:
		return ascendProduct(c, 2*x.n()*out.dim(2))
	}
	// Each expert has tensors of its own, with the inputs listed before the weights.
	var flops float64
	for i := range c.Outputs {
		m, _ := c.out(i).matrix()
		flops += 2 * c.out(i).n() * c.in(i).other(m)
	}
	return ascendProduct(c, flops)
}

// gatheredMatmul and reducedMatmul count the product in a kernel that is fused
// with its collective. The first lists a shard of its input, the second of its output.
func gatheredMatmul(c call) Work {
	out := c.out(0)
	k := c.in(1).other(out.dim(-1))
	w := productWork(c.in(0), c.in(1), arg{}, out.n(), k, out.size())
	w.Bytes += out.n()/out.dim(-1)*k*c.in(0).size() - c.in(0).read() // the other members' shards
	return w
}

func reducedMatmul(c call) Work {
	x, n := c.in(0), c.out(0).dim(-1)
	k := c.in(1).other(n)
	return productWork(x, c.in(1), arg{}, x.n()/k*n, k, c.out(0).size())
}

// softmaxMax finds the forward's statistics among a gradient's inputs, whose absent slots may be left out.
func (c call) softmaxMax() arg {
	for i := 4; i < len(c.Inputs); i++ {
		if a := c.in(i); a.Type == trace.FP32 && a.rank() >= 3 && a.dim(-1) == 8 {
			return a
		}
	}
	return arg{}
}

// ascendAttention finds the layout from the softmax statistics, which are [B, N, S, 8] in all but the packed one.
func ascendAttention(c call, stats arg, ratio float64) Work {
	q, k, v := c.in(0), c.in(1), c.in(2)
	w := Work{Family: Attention, Type: q.Type}
	queries, axis := stats.dim(2), 1
	switch {
	case stats.rank() == 3:
		axis = 0
	case q.rank() == 3 && q.dim(0) == queries && q.dim(1) == stats.dim(0):
		axis = 0
	case q.rank() == 4 && q.dim(2) == queries && q.dim(1) == stats.dim(1):
		axis = 2
	case q.dim(1) != queries:
		return uncounted
	}
	keys, sequences, masked := k.dim(axis), missing, false
	for i := 3; i < len(c.Inputs); i++ {
		a := c.in(i)
		masked = masked || a.rank() >= 2 && a.size() == 1
		if a.Type == trace.Int64 && a.rank() == 1 {
			sequences = or(sequences, a.n())
		}
	}
	if masked && q.dim(axis) == keys {
		keys, w.Note = keys/2, "a mask is taken to be causal"
	}
	if stats.rank() == 3 {
		keys, w.Note = keys/sequences, strings.TrimPrefix(w.Note+"; the sequences are taken to be of equal length", "; ")
	}
	widths := v.n() / k.n() // of a value against a key
	w.MatrixFlops = ratio * 2 * q.n() * keys * (1 + widths)
	if w.Bytes = q.read()*(1+widths) + k.read() + v.read(); ratio > 1 {
		w.Bytes *= 2
	}
	return w
}

// ascendConvolution applies every weight at every place of y, the forward's output.
func ascendConvolution(c call, y, weight arg) Work {
	w := Work{Family: Convolution, Type: y.Type, Bytes: c.readAll() + c.writeOutputs()}
	channels := y.dim(1)
	switch format, _, _ := strings.Cut(y.Format, ":"); format {
	case "NC1HWC0":
		channels, w.Note = y.dim(1)*y.dim(-1), "the channels count as padded for the cube"
	case "NDC1HWC0":
		channels, w.Note = y.dim(2)*y.dim(-1), "the channels count as padded for the cube"
	case "NHWC", "NDHWC":
		channels = y.dim(-1)
	}
	w.MatrixFlops = 2 * y.n() / channels * weight.n()
	return w
}
