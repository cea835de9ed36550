package kineto

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// A linker ties device events to the host, and copies into the rank what they lead to.
type linker struct {
	*collector
	rank     *capture.Rank
	events   []work
	launches []launch // in order of correlation
	main     *thread  // the one that runs the training loop, or nil

	names     capture.Interner[string]
	scopes    capture.Interner[capture.Scope]
	kept      []int32 // by signature: 1 + its index in the rank's Ops, or 0
	comms     map[commKey]int32
	externals map[int32]place             // made on first use
	launched  map[*thread][]time.Duration // likewise: when each thread launched work
	forwards  []forward                   // in order of sequence and start

	backwards, optimizers []capture.Span // in order of start
}

// place is an operator's node.
type place struct {
	thread *thread
	index  int32
}

func (p place) node() *node[operator] { return &p.thread.operators.nodes[p.index] }

// origin is where on the host a device event came from.
type origin struct {
	place      // index is none outside any operator
	start, end time.Duration
}

func newLinker(c *collector, r *capture.Rank) *linker {
	l := &linker{collector: c, rank: r, kept: make([]int32, len(c.signatures.values)), comms: map[commKey]int32{}}
	l.launches = c.launches.sorted(func(c *launch) int64 { return c.correlation }, func(a, b launch) int { return cmp.Compare(a.start, b.start) })
	for _, t := range c.threads.values {
		t.operators.build()
		t.annotations.build()
		t.frames.build()
	}
	l.readMarks()
	l.readAutograd()
	return l
}

func (l *linker) link(ctx context.Context, events []work) error {
	r, base := l.rank, l.head.base
	l.events = events
	r.Events.Grow(len(events))
	names := slices.Repeat([]int32{none}, len(l.kernelNames.values))
	// Going in the order of launching numbers the calls alike on all ranks that
	// run the same program, whatever their streams did, so that they can be shared.
	correlations, places := make([]int64, len(events)), make([]int32, len(events))
	for i := range events {
		correlations[i] = events[i].correlation
	}
	linked := false
	for n, i := range mergeOrder(correlations) {
		if n%(1<<10) == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		w := &events[i]
		places[i] = int32(n)
		if names[w.name] == none {
			names[w.name] = l.names.Index(l.kernelNames.values[w.name].text)
		}
		row := capture.NoRow()
		row.Start, row.Dur, row.Name, row.Stream, row.Detail, row.Kind = base+w.start, w.dur, names[w.name], w.stream, w.detail, w.kind
		launch := l.launchOf(w)
		if launch != nil {
			row.Launch, row.Flags = base+launch.start, capture.Launched
		}
		if w.fromGraph || launch != nil && launch.graph {
			row.Flags |= capture.FromGraph
		}
		o, mark := l.originOf(w, launch), int32(none)
		if o.thread != nil {
			linked, mark = true, o.thread.annotations.around(o.start, o.end)
			row.Step = l.stepAt(o.start)
			row.Call = l.call(o.place)
			row.Phase = l.phase(o, mark, row)
			row.Scope = l.scopeOf(o, mark)
			row.Source = l.source(o)
		}
		row.Comm = l.comm(w, o, mark)
		r.Events.Append(row)
	}
	r.Events.Keep(places)
	for i := range r.Steps {
		r.Steps[i].Host.Start += base
		r.Steps[i].Host.End += base
	}
	if !linked {
		stepsByStart(r)
	}
	for i := range r.Loading {
		r.Loading[i].Start += base
		r.Loading[i].End += base
	}
	r.Names, r.Scopes = l.names.Values, l.scopes.Values
	r.Calls, r.Forwards, r.Comms = slices.Clone(r.Calls), slices.Clone(r.Forwards), slices.Clone(r.Comms) // gives back spare capacity
	return nil
}

// launchOf finds the call that launched w. Where recordings were joined and a
// correlation repeats, it is the last before w.
func (l *linker) launchOf(w *work) *launch {
	after := sort.Search(len(l.launches), func(i int) bool {
		c := &l.launches[i]
		return c.correlation > w.correlation || c.correlation == w.correlation && c.start > w.start
	})
	for _, i := range [...]int{after - 1, after} { // the device's clock may run a little behind
		if i < 0 || i == len(l.launches) {
			continue
		}
		c := &l.launches[i]
		if c.correlation == w.correlation && (c.start-w.start).Abs() <= longest && (c.start > 0 || c.end > 0) {
			return c
		}
	}
	return nil
}

// originOf goes by containment. The external id serves only where that cannot,
// since some versions fill it with the correlation, which names another operator.
func (l *linker) originOf(w *work, launch *launch) origin {
	o := origin{place: place{index: none}}
	if launch != nil {
		t := l.threads.values[launch.thread]
		o = origin{place{t, t.operators.around(launch.start, launch.end)}, launch.start, launch.end}
		if len(t.operators.nodes) > 0 {
			return o
		}
	}
	if w.external == 0 || w.external == int32(w.correlation) {
		return o
	}
	p := l.byExternal(w.external)
	switch {
	case p.thread == nil:
	case launch != nil && p.node().holds(launch.start, launch.end): // the two tracers name the thread differently
		o.place = p
	case launch == nil && p.node().start <= w.start:
		o = origin{p, p.node().start, p.node().end}
	}
	return o
}

// byExternal returns the only operator with that id, or a place with no thread.
func (l *linker) byExternal(id int32) place {
	if l.externals == nil {
		l.externals = map[int32]place{}
		for _, t := range l.threads.values {
			for i := range t.operators.nodes {
				id, p := t.operators.nodes[i].is.external, place{t, int32(i)}
				if _, twice := l.externals[id]; twice {
					p = place{}
				}
				l.externals[id] = p
			}
		}
	}
	return l.externals[id]
}

// call keeps an operator's call, and those around it.
func (l *linker) call(p place) int32 {
	if p.index == none {
		return none
	}
	n, r := p.node(), l.rank
	if n.is.call == none {
		parent := l.call(place{p.thread, n.parent})
		n.is.call = int32(len(r.Calls))
		r.Calls = append(r.Calls, capture.Call{Op: l.op(n.is.signature), Parent: parent})
		if f := l.forwardOf(p); f.thread != nil {
			r.Forwards = append(r.Forwards, capture.Forward{Call: n.is.call, Op: l.op(f.node().is.signature)})
		}
	}
	return n.is.call
}

func (l *linker) op(signature int32) int32 {
	if r := l.rank; l.kept[signature] == 0 {
		r.Ops = append(r.Ops, trace.Op{Name: l.nameOf(signature), Inputs: l.signatures.values[signature].inputs()})
		l.kept[signature] = int32(len(r.Ops))
	}
	return l.kept[signature] - 1
}

// scopeOf gives the annotations around a launch. Those that the training loop
// has open while it waits for the backward pass are around that too, although
// it runs on another thread.
func (l *linker) scopeOf(o origin, mark int32) int32 {
	outer := int32(none)
	if o.thread.autograd && l.main != nil {
		outer = l.scope(l.main, l.main.annotations.around(o.start, o.end), none)
	}
	return l.scope(o.thread, mark, outer)
}

func (l *linker) scope(t *thread, i, outer int32) int32 {
	if i == none {
		return outer
	}
	n := &t.annotations.nodes[i]
	if a := &n.is; a.scope == none || a.outer != outer {
		a.scope, a.outer = l.scope(t, n.parent, outer), outer
		if l.roleOf(a.signature) != stepMark {
			a.scope = l.scopes.Index(capture.Scope{Name: l.nameOf(a.signature), Parent: a.scope})
		}
	}
	return n.is.scope
}

// source gives the user's frame around a launch. The backward pass has none of
// its own, and takes that of the forward operator, which is the line to change.
func (l *linker) source(o origin) int32 {
	if !l.head.withStack {
		return none
	}
	t := o.thread
	frame := t.frames.around(o.start, o.end)
	for p := o.place; frame == none && p.index != none; p.index = p.node().parent {
		if f := l.forwardOf(p); f.thread != nil {
			t = f.thread
			frame = t.frames.around(f.node().start, f.node().end)
		}
	}
	if frame == none && o.thread.autograd && l.main != nil {
		t = l.main
		frame = t.frames.around(o.start, o.end)
	}
	if frame == none {
		return none
	}
	return l.names.Index(l.frames.values[t.frames.nodes[frame].is])
}
