package profiletime

import (
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// kernelClass is what a kernel's name says it does.
type kernelClass uint8

const (
	unclassed kernelClass = iota
	vectorKernel
	matmulKernel
	attentionKernel // in either pass
	forwardAttention
	backwardAttention
)

func classOf(name string) kernelClass {
	name = strings.ToLower(name)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	switch {
	case has("elementwise", "correction", "attentionupdate", "merge", "_lse_"): // some of these also name attention
		return vectorKernel
	case !has("flash", "attention", "attn", "fmha", "sdpa"):
		if has("gemm", "matmul", "cutlass", "nvjet", "cijk_", "xmma") {
			return matmulKernel
		}
		return vectorKernel
	case has("bwd", "backward", "grad", "bprop", "cutlassb"):
		return backwardAttention
	case has("fwd", "forward", "fprop", "cutlassf", "flashattentionscore"):
		return forwardAttention
	}
	return attentionKernel
}

// classAt returns the class of event i, or unclassed if it is no compute kernel.
func (m *meter) classAt(i int) kernelClass {
	if m.Events.Kind[i] != trace.Compute {
		return unclassed
	}
	if m.kernels == nil {
		m.kernels = make([]kernelClass, len(m.Names))
	}
	class := &m.kernels[m.Events.Name[i]]
	if *class == unclassed {
		*class = classOf(m.Name(i))
	}
	switch {
	case *class != attentionKernel:
		return *class
	case m.Events.Phase[i] == trace.Backward:
		return backwardAttention
	}
	return forwardAttention
}

// ringWork measures the computing that goes with a step's ring transfers. Each
// transfer can hide behind one attention call: the one running as it starts, or
// else the next. The last call of a forward pass has no transfer, and is left out.
func (m *meter) ringWork(transfers []*part) (forward, backward, vector Time) {
	if m.SummaryOnly() {
		unknown := table.Unknown[time.Duration](noKernels)
		return unknown, unknown, unknown
	}
	e := &m.Events
	window, found := m.WindowOf(transfers[0].event), false
	end := max(m.Windows[window].End, transfers[len(transfers)-1].end)
	const lookBack = 8 // the kernel may start a little before its transfer
	next, claimed := 0, -1
	for _, t := range transfers {
		middle := func(i int) time.Duration { return e.Start[i] + e.Dur[i]/2 }
		if claimed >= 0 && middle(claimed) > t.start {
			continue // a send and a receive share their kernel
		}
		next = max(next, t.event-lookBack)
		for next < e.Len() && e.Start[next] < end && (m.classAt(next) < attentionKernel || middle(next) <= t.start) {
			next++
		}
		if next == e.Len() || e.Start[next] >= end {
			break
		}
		class := m.classAt(next)
		var call time.Duration
		call, claimed = m.attentionCall(next)
		next, found = claimed+1, true
		if class == backwardAttention {
			backward.Value += call
		} else {
			forward.Value += call
			vector.Value += m.merging(next)
		}
	}
	if !found {
		unknown := table.Unknown[time.Duration](noAttention)
		return unknown, unknown, unknown
	}
	return table.Known(forward.Value), table.Known(backward.Value), table.Known(vector.Value)
}

// attentionCall returns the time and the last event of the attention call that
// begins with event first. A call may run several kernels, each of them once.
func (m *meter) attentionCall(first int) (total time.Duration, last int) {
	var names []int32
	for i := first; i < m.Events.Len(); i++ {
		class := m.classAt(i)
		if class == unclassed {
			continue
		}
		if class != m.classAt(first) || slices.Contains(names, m.Events.Name[i]) {
			break
		}
		total, last, names = total+m.Events.Dur[i], i, append(names, m.Events.Name[i])
	}
	return total, last
}

// merging returns the time of the vector kernels from event first up to the ring's next forward attention, or 0 if something else comes.
func (m *meter) merging(first int) (total time.Duration) {
	for i := first; i < m.Events.Len(); i++ {
		switch m.classAt(i) {
		case unclassed:
		case vectorKernel:
			total += m.Events.Dur[i]
		case forwardAttention:
			return total
		default:
			return 0
		}
	}
	return 0
}
