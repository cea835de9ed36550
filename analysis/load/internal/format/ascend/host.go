package ascend

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// host is the host's side of a capture, as the database or the timeline gives it.
type host struct {
	ranges   []hostRange
	launches []launch
}

type launch struct{ device, host time.Duration }

type role uint8

const (
	backward        role = iota // the autograd engine runs a node
	checkpoint                  // a node that first runs its forward pass again
	forwardOperator             // one that autograd records
	optimizer
	label // any other name that a person or the framework gave
	loading
	stepMark
)

type hostRange struct {
	capture.Span
	role role
	name string
}

// add keeps a host range if it tells of steps, phases, data loading or context.
func (h *host) add(name string, start, end time.Duration, recorded bool) {
	r := hostRange{Span: capture.Span{Start: start, End: end}}
	switch begins := func(prefix string) bool { return strings.HasPrefix(name, prefix) }; {
	case !possible(start, end-start):
		return
	case begins("aten::"):
		if r.role = forwardOperator; !recorded {
			return
		}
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
	default:
		return
	}
	h.ranges = append(h.ranges, r)
}

// applyHost gives the tasks their launches, and through those their phases and scopes.
func (rec *record) applyHost(h *host) {
	slices.SortStableFunc(h.ranges, func(a, b hostRange) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End)) })
	slices.SortFunc(h.launches, func(a, b launch) int { return cmp.Or(cmp.Compare(a.device, b.device), cmp.Compare(a.host, b.host)) })
	var backwards, updates []time.Duration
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
			backwards = append(backwards, r.Start)
		case optimizer:
			if strings.HasPrefix(r.name, "Optimizer.step") {
				updates = append(updates, r.Start)
			}
		default:
		}
	}
	var launched []*task
	for _, tasks := range [][]task{rec.tasks, rec.copies} {
		for i := range tasks {
			if at, ok := h.launchOf(tasks[i].Start); ok {
				t := &tasks[i]
				t.Launch, t.Flags, launched = at, t.Flags|capture.Launched, append(launched, t)
			}
		}
	}
	slices.SortStableFunc(launched, func(a, b *task) int { return cmp.Compare(a.Launch, b.Launch) })

	// Threads are not told apart: the training loop waits while the autograd engine's thread runs.
	var scopes capture.Interner[capture.Scope]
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
				t.Scope = scopes.Index(capture.Scope{Name: r.name, Parent: t.Scope})
			case stepMark:
				stepEnd = r.End
			case loading:
			}
		}
		if t.Phase == trace.UnknownPhase && len(backwards) > 0 {
			t.Phase = phaseBetween(t.Launch, stepEnd, backwards, updates)
		}
	}
	rec.rank.Scopes, rec.hasHost = scopes.Values, len(launched) > 0
}

const mostOpenRanges = 256

// launchOf finds the launch of the task with that start. The files round times differently.
func (h *host) launchOf(start time.Duration) (time.Duration, bool) {
	const slack = 300 * time.Nanosecond
	l := h.launches
	if len(l) == 0 {
		return 0, false
	}
	n := sort.Search(len(l)-1, func(n int) bool { return start-l[n].device <= l[n+1].device-start })
	return l[n].host, (l[n].device - start).Abs() <= slack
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
