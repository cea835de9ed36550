package analysis

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/trace"
)

// copies makes one copy of each value that a job shares, however often it is asked for.
type copies[T any] map[*T]*T

func (c copies[T]) of(original *T, clone func(*T) *T) *T {
	if original != nil && c[original] == nil {
		c[original] = clone(original)
	}
	return c[original]
}

func copyOp(op *trace.Op) *trace.Op {
	c := *op
	c.Inputs, c.Outputs = copyArgs(op.Inputs), copyArgs(op.Outputs)
	return &c
}

func copyArgs(args []trace.Arg) []trace.Arg {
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

func copyCauses(causes []diagnose.Cause) []diagnose.Cause {
	causes = slices.Clone(causes)
	for i := range causes {
		causes[i].Within = slices.Clone(causes[i].Within)
	}
	return causes
}
