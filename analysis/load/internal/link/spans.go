package link

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/parallel"
)

// keeping holds the thresholds by which host spans are kept. Spans can outnumber
// device events twenty to one, and most pass while the device is busy.
var keeping = struct {
	// shortestGap: a device needs about this long between two queued kernels, whatever the host does.
	shortestGap time.Duration
	// longGap: from here a gap is worth explaining even if the launch that ends it came in good time.
	longGap time.Duration
	// slack covers the delay from a launch to its kernel, and its jitter.
	slack time.Duration
	// mostOffset: a device that never starts work sooner after its launch has a full queue, not a clock that is ahead.
	mostOffset time.Duration
	// longSpan: a span this long can matter to other ranks, or empty the queue for a later gap.
	longSpan time.Duration
	// slowCopy: an asynchronous copy's call that lasts this long, and sees the copy begin, has waited for it.
	slowCopy time.Duration
	// rounding is how far times in whole microseconds let an inner span stick out.
	rounding time.Duration
}{
	shortestGap: 2 * time.Microsecond, longGap: 50 * time.Microsecond, slack: 25 * time.Microsecond, mostOffset: time.Millisecond,
	longSpan: time.Millisecond, slowCopy: 100 * time.Microsecond, rounding: 2 * time.Microsecond,
}

// Describe fills r.HostSide. It needs r.Events in order, with their launches and
// threads. Link calls it; a reader that links events itself calls it last.
func (p *Process) Describe(r *capture.Rank, o reader.Options) {
	p.prepare()
	p.describe(r, o, p.byThread(p.callsInOrder()))
}

func (p *Process) describe(r *capture.Rank, o reader.Options, calls [][]linkedCall) {
	h := &r.HostSide
	threads := p.threads[:min(len(p.threads), math.MaxInt16+1)]
	launches := make([]int, len(threads))
	for _, t := range r.Events.Thread {
		if t != none {
			launches[t]++
		}
	}
	main := p.main
	if main == nil && len(threads) > 0 {
		main = threads[slices.Index(launches, slices.Max(launches))]
	}
	idle := idleTimes(&r.Events, p.Base)
	selections, kept := make([]selection, len(threads)), 0
	for i, t := range threads {
		thread := capture.Thread{ID: t.ID, Name: t.Name}
		if t == main {
			thread.Role = capture.MainThread
		} else if t.autograd {
			thread.Role = capture.AutogradThread
		}
		h.Threads = append(h.Threads, thread)
		s := &selections[i]
		if *s = (selection{Process: p, thread: t, calls: calls[i]}); t == main || launches[i] > 0 { // what other threads do holds no launch up
			s.idle.all = idle
		}
	}
	p.readNames()
	for i, n := range parallel.Map(len(selections), func(i int) int { return selections[i].choose(o.AllHostSpans) }) {
		kept += n
		h.Omitted += len(selections[i].keep)
	}
	h.Omitted -= kept
	h.Spans = slices.Grow(h.Spans, kept)
	renamed := make([]int32, len(p.names)) // 1 + the index in h.Names, or 0
	for _, s := range selections {
		next := 0
		s.each(func(start, end time.Duration, kind capture.SpanKind, n Name, flags capture.SpanFlags) {
			if next++; !s.keep[next-1] {
				return
			}
			if renamed[n] == 0 {
				h.Names = append(h.Names, p.text(n))
				renamed[n] = int32(len(h.Names))
			}
			h.Spans = append(h.Spans, capture.HostSpan{Start: p.Base + start, End: p.Base + end, Name: renamed[n] - 1, Thread: s.thread.Index(), Kind: kind, Flags: flags})
		})
	}
	nest(h.Spans, len(threads))
	p.countLaunches(r, calls)
}

// readNames works out what the calls' names say, so that threads can then ask side by side.
// Other names are read as their ranges are added.
func (p *Process) readNames() {
	for i := range p.calls {
		p.callName(p.calls[i].name)
	}
}

// A linkedCall is a runtime call and the device event that it led to.
type linkedCall struct {
	call, work int32 // indexes into calls and events; work may be none
}

// callsInOrder returns the runtime calls in order of start.
func (p *Process) callsInOrder() []linkedCall {
	work := slices.Repeat([]int32{none}, len(p.calls))
	for i := range p.events {
		if c := p.events[i].launch; c != none {
			work[c] = int32(i)
		}
	}
	starts := make([]int64, len(p.calls))
	for i := range p.calls {
		starts[i] = int64(p.calls[i].start)
	}
	calls := make([]linkedCall, len(p.calls))
	for n, i := range mergeOrder(starts) {
		calls[n] = linkedCall{i, work[i]}
	}
	return calls
}

// byThread sorts calls by thread. It must follow the linking, which finds the threads that go by two names.
func (p *Process) byThread(calls []linkedCall) [][]linkedCall {
	threadOf := func(c linkedCall) int32 {
		t := p.threads[p.calls[c.call].thread]
		return cmp.Or(t.alias, t).index
	}
	all, counts := make([][]linkedCall, len(p.threads)), make([]int, len(p.threads))
	for _, c := range calls {
		counts[threadOf(c)]++
	}
	for _, c := range calls {
		t := threadOf(c)
		all[t] = append(slices.Grow(all[t], counts[t]-len(all[t])), c)
	}
	return all
}

// countLaunches counts the kernel launches for r's device, and lists those whose kernel is missing.
// A launch with no kernel names no device, and is taken to be for that of its thread's last kernel.
func (p *Process) countLaunches(r *capture.Rank, byThread [][]linkedCall) {
	h := &r.HostSide
	several := slices.ContainsFunc(p.events, func(w Work) bool { return w.Device != p.events[0].Device })
	for t, calls := range byThread {
		device, capturing := int32(none), false
		if i := slices.IndexFunc(calls, func(c linkedCall) bool { return c.work != none }); i >= 0 {
			device = p.events[calls[i].work].Device
		}
		for i := 0; i < len(calls); i++ {
			c, work := &p.calls[calls[i].call], calls[i].work
			n := p.callName(c.name)
			if capturing = n.beginsCapture || capturing && !n.endsCapture; !n.launches {
				continue
			}
			// The runtime's launch may hold the driver's, and the two are one.
			for ; i+1 < len(calls) && p.calls[calls[i+1].call].start < c.end && p.calls[calls[i+1].call].end <= c.end; i++ {
				work = max(work, calls[i+1].work)
			}
			if work != none {
				device = p.events[work].Device
			}
			switch {
			case several && int(device) != r.Device.Index:
			case work != none:
				h.Launches++
			case !capturing && c.correlation != 0: // while a graph is captured, launches run nothing
				h.Launches++
				h.Unmatched = append(h.Unmatched, capture.Launch{Time: p.Base + c.start, Thread: p.threads[t].Index()})
			}
		}
	}
	slices.SortStableFunc(h.Unmatched, func(a, b capture.Launch) int { return cmp.Compare(a.Time, b.Time) })
}

// idleTimes returns, in order and apart, the times at which the host may have
// been keeping the device idle. The host's clock may be off from the device's, so
// each covers both the gap and as long a time before the launch that ended it.
func idleTimes(e *capture.Events, base time.Duration) []capture.Span {
	lead := keeping.mostOffset
	for i, flags := range e.Flags {
		if flags&capture.Launched != 0 {
			lead = max(0, min(lead, e.Start[i]-e.Launch[i]))
		}
	}
	var times []capture.Span
	for i, busyUntil := 1, time.Duration(math.MinInt64); i < e.Len(); i++ {
		busyUntil = max(busyUntil, e.End(i-1))
		gap, launched := e.Start[i]-busyUntil, e.Flags[i]&capture.Launched != 0
		s := capture.Span{Start: busyUntil - lead, End: e.Start[i]}
		switch {
		case gap < keeping.shortestGap:
			continue
		case launched && e.Launch[i] > s.Start-keeping.slack:
			s = capture.Span{Start: min(s.Start, e.Launch[i]-gap), End: max(s.End, e.Launch[i])}
		case gap < keeping.longGap:
			continue
		}
		s = capture.Span{Start: s.Start - keeping.slack - base, End: s.End + keeping.slack - base}
		for last := len(times) - 1; last >= 0 && s.Start <= times[last].End; last-- {
			s, times = capture.Span{Start: min(s.Start, times[last].Start), End: max(s.End, times[last].End)}, times[:last]
		}
		times = append(times, s)
	}
	return times
}

// A selection chooses one thread's spans. Whatever overlaps idle time or is long
// has ancestors that do too. The ancestors of the rest are found by their anchors.
type selection struct {
	*Process
	thread *Thread
	calls  []linkedCall
	// anchors holds the first instant of each span that is kept in any case.
	idle, anchors stretches
	keep          []bool // for each range, in the order in which they are visited
}

// choose fills s.keep, and returns how many are kept.
func (s *selection) choose(all bool) (kept int) {
	// Every annotation is kept, as any may be the user's step, but for the one around each collective.
	always := func(kind capture.SpanKind, n Name, flags capture.SpanFlags) bool {
		return flags&capture.Blocking != 0 || kind == capture.AnnotationSpan && s.hostName(n).role != ncclCall
	}
	t := s.thread
	s.keep = make([]bool, 0, len(t.annotations.nodes)+len(t.modules.nodes)+len(t.frames.nodes)+t.library.pending.n+len(t.operators.nodes)+len(s.calls))
	s.each(func(start, end time.Duration, kind capture.SpanKind, n Name, flags capture.SpanFlags) {
		anchored := always(kind, n, flags)
		if anchored {
			s.anchors.all = append(s.anchors.all, capture.Span{Start: start, End: start + 1})
		}
		s.keep = append(s.keep, all || anchored || end-start >= keeping.longSpan || s.idle.overlap(start, end))
	})
	slices.SortFunc(s.anchors.all, spanOrder)
	next := 0
	s.each(func(start, end time.Duration, _ capture.SpanKind, _ Name, _ capture.SpanFlags) {
		if s.keep[next] = s.keep[next] || s.anchors.overlap(start, end); s.keep[next] {
			kept++
		}
		next++
	})
	return kept
}

// stretches is times in order. It remembers where it last looked, since ranges come mostly in order too.
type stretches struct {
	all []capture.Span
	at  int
}

func (s *stretches) overlap(start, end time.Duration) bool {
	if s.at < len(s.all) && s.all[s.at].End <= start {
		s.at++
	}
	if s.at > 0 && s.all[s.at-1].End > start || s.at < len(s.all) && s.all[s.at].End <= start {
		s.at = sort.Search(len(s.all), func(i int) bool { return s.all[i].End > start })
	}
	return s.at < len(s.all) && s.all[s.at].Start < end
}

// each visits a thread's ranges. Of two with the same times, the outer comes first.
func (s *selection) each(visit func(start, end time.Duration, kind capture.SpanKind, n Name, flags capture.SpanFlags)) {
	t := s.thread
	for i := range t.annotations.nodes {
		n := &t.annotations.nodes[i]
		name := s.signatures[n.is.signature].name
		visit(n.start, n.end, capture.AnnotationSpan, name, s.hostName(name).flags)
	}
	for i := range t.modules.nodes {
		n := &t.modules.nodes[i]
		visit(n.start, n.end, capture.ModuleSpan, s.signatures[n.is.signature].name, 0)
	}
	for _, frames := range append([][]node[Name]{t.frames.nodes}, t.library.pending.chunks...) {
		for _, n := range frames {
			visit(n.start, n.end, capture.PythonSpan, n.is, s.frameName(n.is).flags)
		}
	}
	for i := range t.operators.nodes {
		n := &t.operators.nodes[i]
		visit(n.start, n.end, capture.OperatorSpan, s.signatures[n.is.signature].name, 0)
	}
	for _, linked := range s.calls {
		c := &s.Process.calls[linked.call]
		flags := s.callName(c.name).flags
		if linked.work != none && s.waitsForCopy(c, &s.events[linked.work]) {
			flags |= capture.Synchronizes
		}
		visit(c.start, c.end, capture.RuntimeSpan, c.name, flags)
	}
}

// waitsForCopy notices an asynchronous copy that was not: one to pageable memory never is.
func (p *Process) waitsForCopy(c *call, w *Work) bool {
	return w.Kind == trace.Copy && !p.callName(c.name).launches &&
		(strings.Contains(p.text(w.Name), "-> Pageable") || c.end-c.start >= keeping.slowCopy && w.Start < c.end)
}

// nest orders the spans and makes each thread's nest strictly, by ending early those
// that do not. They often do not: an annotation begins inside one Python frame and ends inside another.
func nest(spans []capture.HostSpan, threads int) {
	sortInPlace(spans, func(s *capture.HostSpan) int64 { return int64(s.Start) }, func(a, b capture.HostSpan) int { return cmp.Compare(b.End, a.End) })
	clip := func(s *capture.HostSpan, at time.Duration) {
		if s.End-at > keeping.rounding {
			s.Flags |= capture.Clipped
		}
		s.End = min(s.End, at)
	}
	opens := make([][]int32, threads)
	for i := range spans {
		s := &spans[i]
		open := opens[s.Thread]
		for s.Parent = none; len(open) > 0 && s.Parent == none; {
			top := &spans[open[len(open)-1]]
			inside, outside := top.End-s.Start, s.End-top.End
			// Where it is unclear which of two was cut short, the Python frame gives way.
			yields := s.Kind == capture.PythonSpan && top.Kind != capture.PythonSpan && inside > keeping.rounding
			if len(open) < deepest && (outside <= 0 || inside > 0 && (inside >= outside || yields)) {
				s.Parent = open[len(open)-1]
				clip(s, top.End)
			} else {
				clip(top, s.Start)
				open = open[:len(open)-1]
			}
		}
		opens[s.Thread] = append(open, int32(i))
	}
}
