package roofline

import "math"

func convolutionFormulas() formulas {
	return formulas{
		"convolution _convolution": convolution,
		"convolution_backward":     convolutionBackward,

		"max_pool2d_with_indices":                   pool(2, true),
		"max_pool3d_with_indices":                   pool(3, true),
		"avg_pool2d":                                pool(2, false),
		"avg_pool3d":                                pool(3, false),
		"_adaptive_avg_pool2d _adaptive_avg_pool3d": resample(1),
		"upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d": resample(1),
		"upsample_nearest1d_backward upsample_nearest2d_backward upsample_nearest3d_backward upsample_linear1d_backward " +
			"upsample_bilinear2d_backward upsample_bicubic2d_backward upsample_trilinear3d_backward": resample(2),
		"max_pool2d_with_indices_backward max_pool3d_with_indices_backward avg_pool2d_backward avg_pool3d_backward " +
			"_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward": poolBackward,
	}
}

// slide returns how many places a window takes along one dimension.
func slide(size, window, stride, padding, dilation float64) float64 {
	return math.Floor((size+2*padding-dilation*(window-1)-1)/stride) + 1
}

func convolution(c call) Work {
	x, weight, bias := c.in(0), c.in(1), c.in(2)
	stride, padding, dilation, transposed := c.in(3), c.in(4), c.in(5), c.in(6).number() == 1
	if x.rank() < 3 || x.rank() != weight.rank() {
		return uncounted
	}
	out := x.dim(0) * weight.dim(0)
	if transposed {
		out = x.dim(0) * weight.dim(1) * c.in(8).number()
	}
	for i := range x.rank() - 2 {
		size, window := x.dim(i+2), weight.dim(i+2)
		places := slide(size, window, stride.along(i), padding.along(i), dilation.along(i))
		if transposed {
			places = (size-1)*stride.along(i) - 2*padding.along(i) + dilation.along(i)*(window-1) + c.in(7).along(i) + 1
		}
		if out *= places; places < 1 {
			return uncounted
		}
	}
	w := Work{Family: Convolution, Type: x.Type, MatrixFlops: convolutionFlops(x.n(), out, weight, transposed), Bytes: x.read() + weight.read() + out*x.size()}
	if bias.isTensor() {
		w.VectorOps, w.Bytes = out, w.Bytes+bias.read()
	}
	return w
}

func convolutionFlops(in, out float64, weight arg, transposed bool) float64 {
	if transposed {
		out = in
	}
	return 2 * out * weight.n() / weight.dim(0)
}

func convolutionBackward(c call) Work {
	dy, x, weight, wanted := c.in(0), c.in(1), c.in(2), c.in(10).numbers()
	w := Work{Family: Convolution, Type: x.Type, Bytes: dy.read()}
	if len(wanted) != 3 {
		wanted, w.Note = []float64{1, 1, 0}, "the gradients of both input and weight are taken to be wanted"
	}
	// Each gradient reads one of x and the weight, and is as large as the other.
	gradients := wanted[0] + wanted[1]
	w.MatrixFlops = gradients * convolutionFlops(x.n(), dy.n(), weight, c.in(7).number() == 1)
	w.Bytes += gradients * (x.bytes() + weight.bytes())
	if wanted[2] == 1 {
		w.VectorOps, w.Bytes = dy.n(), w.Bytes+dy.dim(1)*dy.size()
	}
	return w
}

func pool(dims int, indices bool) formula {
	return func(c call) Work {
		x, window, stride := c.in(0), c.in(1), c.in(2)
		if stride.numbers() == nil {
			stride = window
		}
		out, area := x.n(), 1.0
		for i := range dims {
			size := x.dim(i - dims)
			out *= slide(size, window.along(i), stride.along(i), c.in(3).along(i), 1) / size
			area *= window.along(i)
		}
		outSize := x.size()
		if indices {
			outSize += indexSize
		}
		return Work{Family: Pooling, Type: x.Type, VectorOps: out * area, Bytes: x.read() + out*outSize}
	}
}

// resample is for operators whose argument at that place gives the output's last dimensions.
func resample(place int) formula {
	return func(c call) Work {
		x, sizes := c.in(0), c.in(place).numbers()
		if sizes == nil {
			return uncounted
		}
		out := x.n()
		for i, size := range sizes {
			out *= size / x.dim(i-len(sizes))
		}
		return Work{Family: Pooling, Type: x.Type, VectorOps: max(out, x.n()), Bytes: x.read() + out*x.size()}
	}
}

// poolBackward takes only the shape of argument 1, the forward's input.
func poolBackward(c call) Work {
	dy, x := c.in(0), c.in(1)
	return Work{Family: Pooling, Type: x.Type, VectorOps: x.n(), Bytes: dy.read() + c.readFrom(2) + x.bytes()}
}
