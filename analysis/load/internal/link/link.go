package link

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/alloc"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/parallel"
)

// A linker fills one rank.
type linker struct {
	*Process
	rank *capture.Rank

	names    capture.Interner[string]
	scopes   capture.Interner[capture.Scope]
	named    []int32 // by Name: 1 + its index in the rank's Names, or 0
	kept     []int32 // by Signature: 1 + its index in the rank's Ops, or 0
	comms    map[commKey]int32
	launched map[*Thread][]time.Duration // when each thread launched work; made on first use
}

// place is an operator's node.
type place struct {
	thread *Thread
	index  int32
}

func (p place) node() *node[operator] { return &p.thread.operators.nodes[p.index] }

// origin is where on the host a device event came from.
type origin struct {
	place      // index is none outside any operator
	start, end time.Duration
}

// Link fills r with the events of one of the process's Devices, in order of start
// and then as they were added, and with all that they lead to: Names, Ops, Calls,
// Forwards, Scopes, Comms, Steps, Loading, HostSide and Memory. The reader fills
// the rest, and r.Groups before it calls.
func (p *Process) Link(ctx context.Context, r *capture.Rank, device int, o reader.Options) error {
	uses := p.Devices()
	events := p.events
	if len(uses) > 1 {
		events = nil
		for _, w := range p.events {
			if int(w.Device) == device {
				events = append(events, w)
			}
		}
		p.forget()
	}
	l := &linker{Process: p, rank: r, comms: map[commKey]int32{}, named: make([]int32, len(p.names)), kept: make([]int32, len(p.signatures))}
	// Each pair writes to different things, and with one large file the other core is idle.
	var calls []linkedCall
	var err error
	parallel.Do(func() { err = l.link(ctx, events) }, func() { calls = p.callsInOrder() })
	if err != nil {
		return err
	}
	parallel.Do(func() { l.readMemory(device, len(uses) == 1) }, func() { p.describe(r, o, p.byThread(calls)) })
	r.Names, r.Scopes = l.names.Values, l.scopes.Values
	r.Calls, r.Forwards, r.Comms = slices.Clone(r.Calls), slices.Clone(r.Forwards), slices.Clone(r.Comms) // gives back spare capacity
	return nil
}

// forget clears what the nodes remember of the last rank.
func (p *Process) forget() {
	for _, t := range p.threads {
		for i := range t.operators.nodes {
			t.operators.nodes[i].is.call = none
		}
		for _, marks := range [][]node[mark]{t.annotations.nodes, t.modules.nodes} {
			for i := range marks {
				marks[i].is.scope = none
			}
		}
	}
}

func (l *linker) link(ctx context.Context, events []Work) error {
	r, base := l.rank, l.Base
	r.Events.Grow(len(events))
	r.Calls = slices.Grow(r.Calls, len(events))
	// Going in the order of launching numbers the calls alike on all ranks that
	// run the same program, whatever their streams did, so that they can be shared.
	correlations, places := make([]int64, len(events)), make([]int32, len(events))
	for i := range events {
		correlations[i] = events[i].Correlation
	}
	linked := false
	for n, i := range mergeOrder(correlations) {
		if n%(1<<10) == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		w := &events[i]
		places[i] = int32(n)
		row := capture.NoRow()
		row.Start, row.Dur, row.Name, row.Stream, row.Detail, row.Kind = base+w.Start, w.Dur, l.name(w.Name), w.Stream, w.Detail, w.Kind
		launch := l.launchOf(w)
		if launch != nil {
			row.Launch, row.Flags = base+launch.start, capture.Launched
		}
		if w.FromGraph || launch != nil && l.callName(launch.name).graph {
			row.Flags |= capture.FromGraph
		}
		o, mark := l.originOf(w, launch), int32(none)
		if o.thread != nil {
			linked, mark = true, o.thread.annotations.around(o.start, o.end)
			row.Thread = o.thread.Index()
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
	for _, s := range l.steps {
		r.Steps = append(r.Steps, capture.Step{Number: s.Number, Host: capture.Span{Start: base + s.Host.Start, End: base + s.Host.End}})
	}
	if !linked {
		stepsByStart(r)
	}
	for _, s := range l.loading {
		r.Loading = append(r.Loading, capture.Span{Start: base + s.Start, End: base + s.End})
	}
	return nil
}

func (l *linker) name(n Name) int32 {
	if l.named[n] == 0 {
		l.named[n] = 1 + l.names.Index(l.text(n))
	}
	return l.named[n] - 1
}

// launchOf finds the call that launched w, or returns nil.
func (p *Process) launchOf(w *Work) *call {
	if w.launch == none {
		return nil
	}
	return &p.calls[w.launch]
}

func (p *Process) findLaunches() {
	for i := range p.events {
		p.events[i].launch = int32(p.launchIndex(&p.events[i]))
	}
}

// launchIndex goes by correlation. Where recordings were joined and one repeats, the launch is the last before w.
func (p *Process) launchIndex(w *Work) int {
	if w.Correlation == 0 {
		return none
	}
	after := sort.Search(len(p.calls), func(i int) bool {
		c := &p.calls[i]
		return c.correlation > w.Correlation || c.correlation == w.Correlation && c.start > w.Start
	})
	for _, i := range [...]int{after - 1, after} { // the device's clock may run a little behind
		if i < 0 || i == len(p.calls) {
			continue
		}
		c := &p.calls[i]
		if c.correlation == w.Correlation && (c.start-w.Start).Abs() <= Longest && (c.start > 0 || c.end > 0) {
			return i
		}
	}
	return none
}

// originOf goes by containment. The external id serves only where that cannot,
// since some versions fill it with the correlation, which names another operator.
func (p *Process) originOf(w *Work, launch *call) origin {
	o := origin{place: place{index: none}}
	if launch != nil {
		t := p.threads[launch.thread]
		o = origin{place{t, t.operators.around(launch.start, launch.end)}, launch.start, launch.end}
		if len(t.operators.nodes) > 0 {
			return o
		}
	}
	if w.External == 0 || w.External == int32(w.Correlation) {
		return o
	}
	op := p.byExternal(w.External)
	switch {
	case op.thread == nil:
	case launch != nil && op.node().holds(launch.start, launch.end): // the two tracers name the thread differently
		o.thread.alias, o.place = op.thread, op
	case launch == nil && op.node().start <= w.Start:
		o = origin{op, op.node().start, op.node().end}
	}
	return o
}

// byExternal returns the only operator with that id, or a place with no thread.
func (p *Process) byExternal(id int32) place {
	if p.externals == nil {
		p.externals = map[int32]place{}
		for _, t := range p.threads {
			for i := range t.operators.nodes {
				id, op := t.operators.nodes[i].is.external, place{t, int32(i)}
				if _, twice := p.externals[id]; twice {
					op = place{}
				}
				p.externals[id] = op
			}
		}
	}
	return p.externals[id]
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
			r.Forwards = append(r.Forwards, capture.Forward{Call: n.is.call, Op: l.op(f.node().is.signature), Scope: l.scopeAround(f)})
		}
	}
	return n.is.call
}

func (l *linker) op(s Signature) int32 {
	if r := l.rank; l.kept[s] == 0 {
		op := trace.Op{Name: l.nameOf(s)}
		if args := l.signatures[s].args; args != nil {
			op.Inputs = args.Inputs()
		}
		r.Ops = append(r.Ops, op)
		l.kept[s] = int32(len(r.Ops))
	}
	return l.kept[s] - 1
}

func (l *linker) scopeAround(p place) int32 {
	n := p.node()
	return l.scopeOf(origin{p, n.start, n.end}, p.thread.annotations.around(n.start, n.end))
}

// scopeOf gives the annotations and modules around a launch. Those that the
// training loop has open while it waits for the backward pass are around that
// too, although it runs on another thread.
func (l *linker) scopeOf(o origin, annotation int32) int32 {
	outer := int32(none)
	if t := l.main; o.thread.autograd && t != nil {
		outer = l.scope(t, t.annotations.around(o.start, o.end), t.modules.around(o.start, o.end), none)
	}
	return l.scope(o.thread, annotation, o.thread.modules.around(o.start, o.end), outer)
}

// scope weaves a thread's open annotations and modules into one nesting, in the
// order in which they began. They are kept apart until here because they need
// not nest: a hook can begin an annotation in one module and end it in another.
func (l *linker) scope(t *Thread, annotation, module, outer int32) int32 {
	var n *node[mark]
	kind, other := capture.AnnotationSpan, module
	if annotation != none {
		n = &t.annotations.nodes[annotation]
	}
	if module != none && (n == nil || t.modules.nodes[module].start >= n.start) {
		n, kind, other = &t.modules.nodes[module], capture.ModuleSpan, annotation
	}
	if n == nil {
		return outer
	}
	if m := &n.is; m.scope == none || m.outer != outer || m.other != other {
		if kind == capture.ModuleSpan {
			module = n.parent
		} else {
			annotation = n.parent
		}
		m.scope, m.outer, m.other = l.scope(t, annotation, module, outer), outer, other
		if l.roleOf(m.signature) != stepMark {
			m.scope = l.scopes.Index(capture.Scope{Name: l.nameOf(m.signature), Parent: m.scope, Kind: kind})
		}
	}
	return n.is.scope
}

// source gives the user's frame around a launch. The backward pass has none of
// its own, and takes that of the forward operator, which is the line to change.
func (l *linker) source(o origin) int32 {
	t := o.thread
	if len(t.frames.nodes) == 0 && (l.main == nil || len(l.main.frames.nodes) == 0) {
		return none
	}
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
	return l.name(t.frames.nodes[frame].is)
}

// readMemory reduces the device's allocations. On ROCm the allocator and the
// tracer number devices differently, so the only one recorded is taken to be the only one used.
func (l *linker) readMemory(device int, alone bool) {
	recorded := l.memory[device]
	if alone && len(l.memory) == 1 {
		for _, recorded = range l.memory {
			break
		}
	}
	if recorded == nil {
		return
	}
	events := recorded.sorted(func(e *alloc.Event) int64 { return int64(e.Time) }, nil)
	for i := range events {
		events[i].Time += l.Base
	}
	l.rank.Memory = alloc.Reduce(events, l.rank.Steps, l.owner)
}

// owner says who made an allocation. It is the outermost aten operator, since
// the innermost is nearly always aten::empty.
func (l *linker) owner(e *alloc.Event) capture.Allocation {
	a := capture.Allocation{Op: none, Scope: none}
	if e.Thread == none {
		return a
	}
	t, at := l.threads[e.Thread], e.Time-l.Base
	o := origin{place{t, t.operators.around(at, at)}, at, at}
	mark, row := t.annotations.around(at, at), capture.NoRow()
	row.Step = l.stepAt(at)
	a.Phase, a.Scope = l.phase(o, mark, row), l.scopeOf(o, mark)
	var op *signature
	credited := a.Phase != trace.Backward
	for p := o.place; p.index != none; p.index = p.node().parent {
		if s := &l.signatures[p.node().is.signature]; op == nil || s.role == aten || op.role == aten && isEmpty(l.text(op.name)) {
			op = s
		}
		if f := l.forwardOf(p); !credited && f.thread != nil {
			a.Scope, credited = l.scopeAround(f), true
		}
	}
	if op != nil {
		a.Op = l.name(op.name)
	}
	return a
}
