package comm

import (
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/profiletime"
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

// rotates reports whether an all-to-all passes keys round a ring, as PyTorch's own
// context parallelism has it do. It then runs beside attention, whereas one that
// trades heads for tokens must end before attention can begin.
func (m *meter) rotates(p *part) bool {
	if p.Collective != trace.AllToAll {
		return false
	}
	e := &m.Events
	for i := max(0, p.event-lookBack); i < e.Len() && e.Start[i] < p.end; i++ {
		if m.classAt(i) >= attentionKernel && 2*(min(e.End(i), p.end)-max(e.Start[i], p.start)) > min(e.Dur[i], p.end-p.start) {
			return true
		}
	}
	return false
}

// lookBack is how many events before its transfer an attention kernel may start.
const lookBack = 8

// ringWork measures the computing that goes with a step's ring transfers. Each
// transfer can hide behind one attention call: the one running as it starts, or
// else the next. The last call of a forward pass has no transfer, and is left out.
func (m *meter) ringWork(transfers []*part) (forward, backward, vector profiletime.Time) {
	if m.SummaryOnly() {
		unknown := table.Unknown[time.Duration](noKernels)
		return unknown, unknown, unknown
	}
	e := &m.Events
	unfound := table.Unknown[time.Duration](noAttention)
	forward, backward, vector = unfound, unfound, unfound
	window := m.WindowOf(transfers[0].event)
	end := max(m.Windows[window].End, transfers[len(transfers)-1].end)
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
		next = claimed + 1
		if class == backwardAttention {
			backward = table.Known(backward.Value + call)
		} else {
			forward, vector = table.Known(forward.Value+call), table.Known(vector.Value+m.merging(next))
		}
	}
	return forward, backward, vector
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
