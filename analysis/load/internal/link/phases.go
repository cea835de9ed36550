package link

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

func spanOrder(a, b capture.Span) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End))
}

// readMarks finds the steps, the training loop's thread, the optimizer and data loading.
func (p *Process) readMarks() {
	var steps []capture.Step
	var mostSteps, mostOperators int
	for _, t := range p.threads {
		before := len(steps)
		for _, n := range t.annotations.nodes {
			span := capture.Span{Start: n.start, End: n.end}
			switch p.roleOf(n.is.signature) {
			case stepMark:
				number, _ := stepNumber(p.nameOf(n.is.signature))
				steps = append(steps, capture.Step{Number: number, Host: span})
			case optimizerStep:
				p.optimizers = append(p.optimizers, span)
			}
		}
		marks, operators := len(steps)-before, 0
		for i := range t.operators.nodes {
			if n := &t.operators.nodes[i]; n.parent == none && p.roleOf(n.is.signature) != evaluate && !n.is.backward {
				operators++
			}
		}
		if cmp.Or(cmp.Compare(marks, mostSteps), cmp.Compare(operators, mostOperators)) > 0 {
			p.main, mostSteps, mostOperators = t, marks, operators
		}
	}
	slices.SortFunc(p.optimizers, spanOrder)
	slices.SortStableFunc(steps, func(a, b capture.Step) int { return spanOrder(a.Host, b.Host) })
	for _, s := range steps {
		if last := len(p.steps) - 1; last >= 0 && p.steps[last].Number == s.Number { // marked on two threads
			p.steps[last].Host.End = max(p.steps[last].Host.End, s.Host.End)
		} else {
			p.steps = append(p.steps, s)
		}
	}
	if p.main == nil {
		return
	}
	// Loading on another thread is prefetching, and holds nothing up by itself.
	for _, n := range p.main.annotations.nodes {
		if p.roleOf(n.is.signature) != loading {
			continue
		}
		if last := len(p.loading) - 1; last >= 0 && n.start < p.loading[last].End {
			p.loading[last].End = max(p.loading[last].End, n.end)
		} else {
			p.loading = append(p.loading, capture.Span{Start: n.start, End: n.end})
		}
	}
}

// stepAt goes by time alone, since the backward pass runs on another thread
// than the step's. The instant between two steps in a row belongs to the first.
func (p *Process) stepAt(t time.Duration) int32 {
	steps := p.steps
	i := sort.Search(len(steps), func(i int) bool { return steps[i].Host.Start > t }) - 1
	if i < 0 || t > steps[i].Host.End && (i+1 == len(steps) || steps[i+1].Number != steps[i].Number+1) {
		return none
	}
	return int32(i)
}

// stepsByStart puts each event in the step in which it starts, for a trace that
// marks steps but ties no event to the host. Otherwise all would count as one step.
func stepsByStart(r *capture.Rank) {
	for i, start := range r.Events.Start {
		r.Events.Step[i] = int32(sort.Search(len(r.Steps), func(s int) bool { return r.Steps[s].Host.Start > start })) - 1
	}
}

// forward is an operator that autograd saw, and so may have made a backward node.
type forward struct {
	thread          *Thread
	index, sequence int32
}

func (f forward) place() place { return place{f.thread, f.index} }

// readAutograd gives each operator inside the backward pass its phase, and lists the forward operators.
func (p *Process) readAutograd() {
	var forwards list[forward]
	for _, t := range p.threads {
		nodes := t.operators.nodes
		from := 0
		for to := 1; to <= len(nodes); to++ {
			if to == len(nodes) || nodes[to].parent == none {
				p.readFamily(t, from, to, &forwards)
				from = to
			}
		}
	}
	slices.SortFunc(p.backwards, spanOrder)
	p.forwards = forwards.sorted(func(f *forward) int64 { return int64(f.sequence) }, func(a, b forward) int {
		return cmp.Compare(a.place().node().start, b.place().node().start)
	})
}

// readFamily handles one outermost operator and all inside it.
//
// The backward pass runs with gradients off, so its aten operators have no
// sequence number. One that has is a forward operator run again by
// checkpointing. A custom autograd function has a number either way, and is
// judged by the company that it keeps.
func (p *Process) readFamily(t *Thread, from, to int, forwards *list[forward]) {
	nodes := t.operators.nodes
	recomputes := slices.ContainsFunc(nodes[from:to], func(n node[operator]) bool {
		role := p.roleOf(n.is.signature)
		return n.is.sequence != none && !n.is.backward && (role == aten || role == compiledForward)
	})
	for i := from; i < to; i++ {
		n := &nodes[i]
		op, outer := &n.is, operator{signature: none}
		if n.parent != none {
			outer = nodes[n.parent].is
		}
		role := p.roleOf(op.signature)
		isForward := op.sequence != none && !op.backward && role != evaluate
		op.phase, op.recorded = outer.phase, outer.recorded || isForward
		switch {
		case role == evaluate || op.backward || role == checkpointBackward:
			op.phase, op.backward = trace.Backward, op.sequence != none
			isForward = false
			if outer.phase == trace.UnknownPhase {
				p.backwards = append(p.backwards, capture.Span{Start: n.start, End: n.end})
				t.autograd = t != p.main
			}
		case outer.phase == trace.Backward && isForward && (recomputes || p.roleOf(outer.signature) == checkpointBackward):
			op.phase = trace.Recompute
		}
		if isForward {
			forwards.add(forward{t, int32(i), op.sequence})
		}
	}
}

// forwardOf returns the operator that a backward node differentiates, or a
// place with no thread. Operators share a number until one of them makes a
// node, so it is the last. Each thread counts for itself: only a node inside
// another, as under checkpointing, was made during the backward pass.
func (p *Process) forwardOf(at place) place {
	n := at.node()
	if !n.is.backward {
		return place{}
	}
	nested := false
	for i := n.parent; i != none && !nested; i = at.thread.operators.nodes[i].parent {
		outer := &at.thread.operators.nodes[i].is
		nested = outer.backward && outer.sequence != n.is.sequence
	}
	after := sort.Search(len(p.forwards), func(i int) bool {
		f := &p.forwards[i]
		return f.sequence > n.is.sequence || f.sequence == n.is.sequence && f.place().node().start > n.start
	})
	for i := after - 1; i >= max(0, after-deepest) && p.forwards[i].sequence == n.is.sequence; i-- {
		if f := p.forwards[i].place(); nested == (f.node().is.phase != trace.UnknownPhase) {
			return f
		}
	}
	return place{}
}

// phase says in which part of the step a launch lies.
func (p *Process) phase(o origin, mark int32, row capture.Row) trace.Phase {
	var op operator
	if o.index != none {
		op = o.node().is
	}
	if op.phase != trace.UnknownPhase {
		return op.phase
	}
	for marks := o.thread.annotations.nodes; mark != none; mark = marks[mark].parent {
		if role := p.roleOf(marks[mark].is.signature); role == optimizerStep || role == zeroGrad {
			return trace.Optimizer
		}
	}
	switch {
	case o.thread.autograd: // the engine's closing callbacks, such as DDP's
		return trace.Backward
	case len(o.thread.operators.nodes) == 0, row.Flags&capture.FromGraph != 0: // a graph may hold a whole step
		return trace.UnknownPhase
	}
	lastBackward, nextBackward := neighbours(p.backwards, o.start)
	lastUpdate, nextUpdate := neighbours(p.optimizers, o.start)
	switch {
	case lastBackward > lastUpdate && nextUpdate < nextBackward:
		return trace.Optimizer // gradients are reduced, unscaled and clipped for it
	case row.Step != none && !op.recorded && lastUpdate > max(lastBackward, p.steps[row.Step].Host.Start) &&
		nextBackward > p.steps[row.Step].Host.End:
		return trace.UnknownPhase // after the update: gathering weights, logging or prefetching
	}
	return trace.Forward
}

// neighbours returns the starts of the spans on either side of t, or the ends of time.
func neighbours(spans []capture.Span, t time.Duration) (last, next time.Duration) {
	last, next = -Latest, Latest
	i := sort.Search(len(spans), func(i int) bool { return spans[i].Start > t })
	if i > 0 {
		last = spans[i-1].Start
	}
	if i < len(spans) {
		next = spans[i].Start
	}
	return last, next
}
