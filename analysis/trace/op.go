package trace

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Op is an operator together with the arguments that the profiler recorded.
type Op struct {
	// Name is PyTorch's name ("aten::mm") or Ascend's operator type ("MatMulV3").
	Name string
	// Inputs has one entry per argument, in the order of the signature. It is
	// nil when shapes were not recorded.
	Inputs []Arg
	// Outputs is recorded on Ascend and by XLA.
	Outputs []Arg
	// Cost is zero unless the operator is part of a compiled program that the capture describes, as XLA's do.
	Cost Cost
}

// Clone returns a copy that shares nothing with o.
func (o *Op) Clone() *Op {
	c := *o
	c.Inputs, c.Outputs = cloneArgs(o.Inputs), cloneArgs(o.Outputs)
	return &c
}

func cloneArgs(args []Arg) []Arg {
	args = slices.Clone(args)
	for i := range args {
		a := &args[i]
		a.Dims, a.Strides, a.List = slices.Clone(a.Dims), slices.Clone(a.Strides), slices.Clone(a.List)
		for n := range a.List {
			a.List[n] = slices.Clone(a.List[n])
		}
	}
	return args
}

// Cost is the work in one call of a compiled operator. Its arguments alone do
// not tell that, since a fusion may do anything with them.
type Cost struct {
	MatrixFlops, VectorOps, Bytes float64
	Type                          DType // of the matrix products
}

// Arg is one argument of an operator: a tensor, a list of tensors, or a plain value.
type Arg struct {
	// Type is the element type of a tensor. It is NotTensor for anything else,
	// a list of tensors included.
	Type DType
	// Dims is empty for a tensor of one element and for what is not a tensor.
	Dims    []int64
	Strides []int64 // nil when not recorded
	// List holds the dimensions of each tensor of a list, where they were recorded.
	List [][]int64
	// Value is a plain value as recorded: "True", "0.125", "[2, 2]".
	Value string
	// Recorded is the type as the profiler spelt it: "c10::BFloat16", "TensorList".
	Recorded string
	// Format is Ascend's memory layout, such as "ND" or "FRACTAL_NZ".
	Format string
}

// Elements returns the number of elements in a tensor, and 0 for anything
// else. It is a float so that no shape overflows it.
func (a Arg) Elements() float64 {
	if a.Type == NotTensor {
		return 0
	}
	n := 1.0
	for _, d := range a.Dims {
		n *= float64(d)
	}
	return n
}

// Bytes returns the size of a tensor, 0 for anything else, and NaN when the element type is unknown.
func (a Arg) Bytes() float64 { return a.Elements() * a.Type.Size() }

// Shapes describes the tensor inputs, as in "bf16[4096,1024] bf16[1024,512]".
func (o *Op) Shapes() string {
	var parts []string
	for _, a := range o.Inputs {
		switch {
		case len(a.List) > 0:
			parts = append(parts, "list("+strconv.Itoa(len(a.List))+")")
		case a.Type != NotTensor:
			dims := make([]string, len(a.Dims))
			for i, d := range a.Dims {
				dims[i] = strconv.FormatInt(d, 10)
			}
			parts = append(parts, a.Type.String()+"["+strings.Join(dims, ",")+"]")
		}
	}
	return strings.Join(parts, " ")
}

// DType is the element type of a tensor.
type DType uint8

// The element types. Integers are told apart by width only.
const (
	NotTensor DType = iota
	UnknownType
	FP64
	FP32
	TF32 // fp32 data on the matrix unit: a rate of a device, never a recorded type
	BF16
	FP16
	FP8
	FP4 // stored in pairs: one element is one byte holding two values
	Int64
	Int32
	Int16
	Int8
	Bool
	Complex64
	Complex128
)

// Size returns the bytes in one element: 0 for NotTensor, NaN for UnknownType.
func (t DType) Size() float64 {
	switch t {
	case NotTensor:
		return 0
	case Complex128:
		return 16
	case FP64, Int64, Complex64:
		return 8
	case FP32, TF32, Int32:
		return 4
	case BF16, FP16, Int16:
		return 2
	case FP8, FP4, Int8, Bool:
		return 1
	}
	return math.NaN()
}

func (t DType) String() string {
	return name(t, "none", "unknown", "fp64", "fp32", "tf32", "bf16", "fp16", "fp8", "fp4",
		"int64", "int32", "int16", "int8", "bool", "complex64", "complex128")
}
