package bounds

import (
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// alignment is the number of bytes on whose multiples a matrix's rows must begin for the fastest kernels.
const alignment = 16

// Tensors returns the sizes of each of an operator's inputs that has two dimensions or more.
func Tensors(o *roofline.Operator) (tensors [][]int64) {
	for input := range strings.SplitSeq(o.Shapes, "]") {
		list := input[strings.LastIndexByte(input, '[')+1:]
		dims := make([]int64, 0, strings.Count(list, ",")+1)
		for word := range strings.SplitSeq(list, ",") {
			if n, err := strconv.ParseUint(word, 10, 63); err == nil {
				dims = append(dims, int64(n))
			}
		}
		if len(dims) >= 2 && len(dims) == cap(dims) {
			tensors = append(tensors, dims)
		}
	}
	return tensors
}

// Matrices returns the last two sizes of each of those.
func Matrices(o *roofline.Operator) (sizes [][2]int64) {
	for _, dims := range Tensors(o) {
		sizes = append(sizes, [2]int64(dims[len(dims)-2:]))
	}
	return sizes
}

// Misaligned returns the largest size of a product that misses the matrix units' alignment, or 0.
func Misaligned(o *roofline.Operator) (size int64) {
	const worthPadding = 128 // below this, padding adds more work than it saves
	if o.Work.Type <= trace.UnknownType {
		return 0
	}
	multiple := int64(alignment / o.Work.Type.Size())
	all := Matrices(o)
	if o.Work.Family != roofline.MatMul || multiple <= 1 || o.Work.Type == trace.FP32 || len(all) < 2 {
		return 0
	}
	// The first operand's rows need no alignment.
	for _, n := range all[len(all)-1] {
		if n%multiple != 0 && n > max(size, worthPadding) {
			size = n
		}
	}
	return size
}
