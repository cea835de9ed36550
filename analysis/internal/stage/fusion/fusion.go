// Package fusion finds the kernels that a compiler could join: memory-bound
// ones that run back to back on one stream. Fused, a run of them would still
// take at least as long as its longest.
package fusion

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// longestRun: compilers seldom put more than this many operators in one kernel.
const longestRun = 8

// compilerKernel matches the kernels that PyTorch's compiler generates.
var compilerKernel = regexp.MustCompile(`^triton_((poi|red|per|tem|for|spl|unk)_fused|_*\d*d)`)

// Compiled reports whether PyTorch's compiler generated the kernel of that name.
func Compiled(kernel string) bool { return compilerKernel.MatchString(kernel) }

// Fusible reports whether an operator streams through memory in a way that a compiler can join to its neighbours', and has not yet.
func Fusible(o *roofline.Operator) bool {
	switch o.Work.Family {
	case roofline.Elementwise, roofline.Norm, roofline.Softmax, roofline.Reduction, roofline.Copy:
		return o.Bound == roofline.Memory && !Compiled(o.Kernel) && !inLibrary.MatchString(o.Name) && !inLibrary.MatchString(o.Within)
	}
	return false
}

// inLibrary matches the operators whose helper kernels, such as changes of
// layout, belong to a vendor's library and cannot be fused from outside it.
var inLibrary = regexp.MustCompile(`(?i)convolution|conv\dd|mm$|matmul|linear$|attention|rnn|splitKreduce`)

// EachRun visits the runs of two or more kernels that can be fused, each with its longest. The slice is valid only during the call.
func EachRun(e *capture.Events, can func(event int) bool, visit func(run []int, longest int)) {
	type stream struct {
		id  int32
		run []int
	}
	var streams []stream
	finish := func(s *stream) {
		if len(s.run) > 1 {
			visit(s.run, slices.MaxFunc(s.run, func(a, b int) int { return cmp.Compare(e.Dur[a], e.Dur[b]) }))
		}
		s.run = s.run[:0]
	}
	for i, kind := range e.Kind {
		n := slices.IndexFunc(streams, func(s stream) bool { return s.id == e.Stream[i] })
		if n < 0 {
			n, streams = len(streams), append(streams, stream{id: e.Stream[i]})
		}
		s := &streams[n]
		if kind != trace.Compute || !can(i) {
			finish(s)
			continue
		}
		if k := len(s.run); k > 0 && (k == longestRun || !adjoin(e, s.run[k-1], i)) {
			finish(s)
		}
		s.run = append(s.run, i)
	}
	for n := range streams {
		finish(&streams[n])
	}
}

// adjoin reports whether one kernel could do the work of two consecutive ones:
// they are of one phase and step, the second did not wait for a communication,
// and they are not two passes of one operator, which would be one if they could.
func adjoin(e *capture.Events, a, b int) bool {
	for between := a + 1; between < b; between++ {
		if !e.Kind[between].Computing() && e.End(between) <= e.Start[b] {
			return false
		}
	}
	return e.Phase[a] == e.Phase[b] && e.Step[a] == e.Step[b] && (e.Call[a] != e.Call[b] || e.Call[a] == capture.None)
}
