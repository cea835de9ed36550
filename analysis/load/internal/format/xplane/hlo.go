package xplane

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/trace"
)

// An instruction is one operation of a compiled program, in XLA's language HLO.
// TPU profiles give its text (hlotext.go), and GPU profiles its message (hloproto.go).
type instruction struct {
	name, opcode string
	target       string   // of a custom call
	operands     []tensor // with tuples flattened
	results      []tensor
	firstOperand string // its name, by which the end of an asynchronous operation finds its start
	devices      deviceGroups
	toHost       bool // a send or a receive whose other end is the host

	// Only a message has these. With text they are among the event's stats.
	cost          trace.Cost
	convolves     bool
	scope, source string
}

// tensor is an array's shape.
type tensor struct {
	element string // as XLA spells it: "bf16", "f8e4m3fn"
	dims    []int64
	onChip  bool // it lies in the core's own memory, and not in HBM
}

func (t tensor) elements() float64 {
	n := 1.0
	for _, d := range t.dims {
		n *= float64(d)
	}
	return n
}

func (t tensor) bytes() float64 {
	switch size := elementType(t.element).Size(); {
	case t.element == "s4" || t.element == "u4" || strings.HasPrefix(t.element, "f4"):
		return t.elements() / 2
	case size > 0:
		return t.elements() * size
	}
	return 0 // a token
}

func totalBytes(tensors []tensor) (n float64) {
	for _, t := range tensors {
		n += t.bytes()
	}
	return n
}

func elementType(name string) trace.DType {
	switch name {
	case "token", "opaque":
		return trace.NotTensor
	case "pred":
		return trace.Bool
	case "f64":
		return trace.FP64
	case "f32":
		return trace.FP32
	case "bf16":
		return trace.BF16
	case "f16":
		return trace.FP16
	case "s64", "u64":
		return trace.Int64
	case "s32", "u32":
		return trace.Int32
	case "s16", "u16":
		return trace.Int16
	case "s8", "u8", "s4", "u4":
		return trace.Int8
	case "c64":
		return trace.Complex64
	case "c128":
		return trace.Complex128
	}
	switch {
	case strings.HasPrefix(name, "f8"):
		return trace.FP8
	case strings.HasPrefix(name, "f4"):
		return trace.FP4
	}
	return trace.UnknownType
}

func arguments(tensors []tensor) []trace.Arg {
	args := make([]trace.Arg, len(tensors))
	for i, t := range tensors {
		args[i] = trace.Arg{Type: elementType(t.element), Dims: t.dims, Recorded: t.element}
	}
	return args
}

// productType returns the type in which a matrix product of the operands runs:
// the wider of the two largest, since weights stored in fewer bits are widened first.
func productType(operands []tensor) trace.DType {
	sorted := slices.SortedStableFunc(slices.Values(operands), func(a, b tensor) int {
		return int(max(-1, min(1, b.elements()-a.elements())))
	})
	widest := trace.NotTensor
	for _, t := range sorted[:min(2, len(sorted))] {
		if own := elementType(t.element); own.Size() > widest.Size() {
			widest = own
		}
	}
	return widest
}

// collectiveIn returns the kind of communication that an opcode or a category names.
func collectiveIn(name string) trace.Collective {
	for _, c := range []struct {
		word string
		is   trace.Collective
	}{ // "all-reduce-scatter" is a reduce-scatter
		{"reduce-scatter", trace.ReduceScatter}, {"all-reduce", trace.AllReduce}, {"all-gather", trace.AllGather},
		{"all-to-all", trace.AllToAll}, {"collective-permute", trace.SendRecv}, {"collective-broadcast", trace.Broadcast},
	} {
		if strings.Contains(name, c.word) {
			return c.is
		}
	}
	return trace.UnknownCollective
}

// stem returns an instruction's name without the numbers that make it unique.
func stem(name string) string {
	first, _, _ := strings.Cut(name, ".")
	return first
}
