package ascend

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/trace"
)

// host is the host's side of a capture, as the database or the timeline gives it.
type host struct {
	ranges   []hostRange
	launches []launch
	scopes   capture.Interner[capture.Scope]

	backwards, updates []time.Duration // their starts, in order

	// process has every range, to choose the spans from. Launches are linked here, as they name a time and no correlation.
	process *link.Process
	threads map[uint32]*link.Thread
}

func newHost() *host {
	return &host{process: new(link.Symbols).NewProcess(), threads: map[uint32]*link.Thread{}}
}

// thread takes an id, above which the database has the process's.
func (h *host) thread(id int64) *link.Thread {
	t := h.threads[uint32(id)]
	if t == nil {
		t = h.process.NewThread(int64(uint32(id)))
		h.threads[uint32(id)] = t
	}
	return t
}

type launch struct {
	device, host time.Duration
	thread       int64
}

type role uint8

const (
	backward        role = iota // the autograd engine runs a node
	checkpoint                  // a node that first runs its forward pass again
	forwardOperator             // one that autograd records
	numbered                    // any other that autograd numbers: a function of the user's, or a backward node itself
	optimizer
	label // any other name that a person or the framework gave
	loading
	stepMark
	module
)

type hostRange struct {
	capture.Span
	role     role
	name     string
	sequence int      // autograd's, or negative
	modules  []string // for a backward node, those around its forward operator
}

func plausible(start, end time.Duration) bool {
	return possible(start, end-start) && end <= link.Latest
}

// collecting is the name that the PyTorch profiler gives to garbage collection.
const collecting = "Python GC"

func (h *host) addFrame(thread int64, name string, start, end time.Duration) {
	if !plausible(start, end) {
		return
	}
	h.thread(thread).Frame(start, end, h.process.Name(link.FrameText(name)))
	if name, ok := strings.CutPrefix(name, "nn.Module: "); ok {
		h.ranges = append(h.ranges, hostRange{Span: capture.Span{Start: start, End: end}, role: module, name: name})
	}
}

func (h *host) addCall(thread int64, name string, start, end time.Duration) {
	if plausible(start, end) {
		h.thread(thread).Call(start, end, h.process.Name(name), 0)
	}
}

// add takes an operator or an annotation, which the profiler does not tell apart.
func (h *host) add(thread int64, name string, start, end time.Duration, sequence int) {
	if !plausible(start, end) {
		return
	}
	r, tells := classify(name, sequence)
	if r.Span = (capture.Span{Start: start, End: end}); tells {
		h.ranges = append(h.ranges, r)
	}
	if t, s := h.thread(thread), h.process.Signature(name, nil); tells && r.role >= optimizer {
		t.Annotation(start, end, s)
	} else {
		t.Operator(start, end, link.Operator{Signature: s})
	}
}

// classify reports whether a range tells of steps, phases, data loading or context.
func classify(name string, sequence int) (r hostRange, tells bool) {
	r.sequence = sequence
	switch begins := func(prefix string) bool { return strings.HasPrefix(name, prefix) }; {
	case begins("aten::"):
		r.role = forwardOperator
		return r, sequence >= 0
	case begins("autograd::engine::evaluate_function"):
		if r.role = backward; strings.Contains(name, "Checkpoint") {
			r.role = checkpoint
		}
	case begins("ProfilerStep#"):
		r.role, r.name = stepMark, name
	case begins("enumerate(DataLoader)#"), begins("enumerate(DataPipe)#"):
		r.role = loading
	case begins("Optimizer."):
		r.role, r.name = optimizer, name
	case begins("FSDP::"), strings.ContainsAny(name, ".# ") && !strings.Contains(name, "::"):
		r.role, r.name = label, name
	case sequence >= 0:
		r.role, r.name = numbered, name
	default:
		return r, false
	}
	return r, true
}

// creditBackwards gives each backward node the modules around its forward operator.
func (h *host) creditBackwards() {
	var open []capture.Span
	var names []string
	around := map[int][]string{}
	for i := range h.ranges {
		r := &h.ranges[i]
		for len(open) > 0 && open[len(open)-1].End <= r.Start {
			open, names = open[:len(open)-1], names[:len(names)-1]
		}
		switch {
		case r.role == module && len(open) < mostOpenRanges:
			open, names = append(open, r.Span), append(slices.Clip(names), r.name)
		case r.role == numbered && strings.Contains(r.name, "Backward"):
			r.modules = around[r.sequence]
		case (r.role == forwardOperator || r.role == numbered) && names != nil:
			around[r.sequence] = names
		}
	}
}

// finishHost fills in the rank's scopes and its host's side.
func (rec *record) finishHost(o reader.Options) {
	if rec.host == nil {
		return
	}
	r := &rec.rank
	r.Scopes = rec.host.scopes.Values
	rec.host.process.Describe(r, o)
	for _, flags := range r.Events.Flags {
		if flags&capture.Launched != 0 {
			r.HostSide.Launches++
		}
	}
}

// applyHost gives the tasks their launches, and through those their phases and scopes.
func (rec *record) applyHost(h *host) {
	slices.SortStableFunc(h.ranges, func(a, b hostRange) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End)) })
	slices.SortFunc(h.launches, func(a, b launch) int { return cmp.Or(cmp.Compare(a.device, b.device), cmp.Compare(a.host, b.host)) })
	h.creditBackwards()
	for _, r := range h.ranges {
		switch loads := rec.rank.Loading; r.role {
		case stepMark:
			if n := number(strings.TrimPrefix(r.name, "ProfilerStep#")).count(); n != noStep {
				rec.hostSteps[n] = r.Span
			}
		case loading:
			if len(loads) == 0 || loads[len(loads)-1].End <= r.Start {
				rec.rank.Loading = append(rec.rank.Loading, r.Span)
			}
		case backward, checkpoint:
			h.backwards = append(h.backwards, r.Start)
		case optimizer:
			if strings.HasPrefix(r.name, "Optimizer.step") {
				h.updates = append(h.updates, r.Start)
			}
		default:
		}
	}
	var launched []*task
	for _, tasks := range [][]task{rec.tasks, rec.copies} {
		for i := range tasks {
			if l, ok := h.launchOf(tasks[i].Start); ok {
				t := &tasks[i]
				t.Launch, t.Thread, t.Flags, launched = l.host, h.thread(l.thread).Index(), t.Flags|capture.Launched, append(launched, t)
			}
		}
	}
	h.place(launched)
	rec.host, rec.hasHost = h, len(launched) > 0
}

// place gives tasks the phases and scopes of their launches. It reorders the list.
func (h *host) place(launched []*task) {
	slices.SortStableFunc(launched, func(a, b *task) int { return cmp.Compare(a.Launch, b.Launch) })

	// Threads are not told apart: the training loop waits while the autograd engine's thread runs.
	var open []hostRange
	next := 0
	for _, t := range launched {
		for ; next < len(h.ranges) && h.ranges[next].Start <= t.Launch; next++ {
			if r := h.ranges[next]; r.End >= t.Launch && len(open) < mostOpenRanges {
				open = append(open, r)
			}
		}
		open = slices.DeleteFunc(open, func(r hostRange) bool { return r.End < t.Launch })
		stepEnd := time.Duration(1<<63 - 1)
		for _, r := range open {
			switch r.role {
			case backward:
				t.Phase = trace.Backward
			case numbered:
				for _, name := range r.modules {
					t.Scope = h.scopes.Index(capture.Scope{Name: name, Parent: t.Scope, Kind: capture.ModuleSpan})
				}
			case checkpoint:
				t.Phase = trace.Recompute
			case forwardOperator:
				// Gradients are off in the backward pass, so what autograd records there is being run again.
				if t.Phase == trace.Backward {
					t.Phase = trace.Recompute
				}
			case optimizer:
				t.Phase = trace.Optimizer
				fallthrough
			case label:
				t.Scope = h.scopes.Index(capture.Scope{Name: r.name, Parent: t.Scope})
			case module:
				t.Scope = h.scopes.Index(capture.Scope{Name: r.name, Parent: t.Scope, Kind: capture.ModuleSpan})
			case stepMark:
				stepEnd = r.End
			case loading:
			}
		}
		if t.Phase == trace.UnknownPhase && len(h.backwards) > 0 {
			t.Phase = phaseBetween(t.Launch, stepEnd, h.backwards, h.updates)
		}
	}
}

const mostOpenRanges = 256

// launchOf finds the launch of the task with that start. The files round times differently.
func (h *host) launchOf(start time.Duration) (launch, bool) {
	const slack = 300 * time.Nanosecond
	l := h.launches
	if len(l) == 0 {
		return launch{}, false
	}
	n := sort.Search(len(l)-1, func(n int) bool { return start-l[n].device <= l[n+1].device-start })
	return l[n], (l[n].device - start).Abs() <= slack
}

// phaseBetween places a launch that is in neither the backward pass nor the optimizer.
func phaseBetween(at, stepEnd time.Duration, backwards, updates []time.Duration) trace.Phase {
	around := func(starts []time.Duration) (last, next time.Duration) {
		next = 1<<63 - 1
		n, _ := slices.BinarySearch(starts, at)
		if n > 0 {
			last = starts[n-1]
		}
		if n < len(starts) {
			next = starts[n]
		}
		return last, next
	}
	lastBackward, nextBackward := around(backwards)
	lastUpdate, nextUpdate := around(updates)
	switch {
	case lastBackward > lastUpdate && nextUpdate < nextBackward:
		return trace.Optimizer // gradients are reduced and clipped for it
	case nextBackward < stepEnd:
		return trace.Forward
	}
	return trace.UnknownPhase
}
