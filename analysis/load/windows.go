package load

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// extent returns the time from a rank's first event to its last.
func extent(r *capture.Rank) capture.Span {
	if r.Events.Len() == 0 {
		return capture.Span{}
	}
	s := capture.Span{Start: r.Events.Start[0], End: r.Events.End(0)}
	for i := range r.Events.Len() {
		s.End = max(s.End, r.Events.End(i))
	}
	return s
}

func inOrder(windows []*capture.Rank) []*capture.Rank {
	first := func(r *capture.Rank) (start time.Duration, step int) {
		if r.Events.Len() > 0 {
			start = r.Events.Start[0]
		}
		if len(r.Steps) > 0 {
			step = r.Steps[0].Number
		}
		return start, step
	}
	return slices.SortedStableFunc(slices.Values(windows), func(a, b *capture.Rank) int {
		aStart, aStep := first(a)
		bStart, bStep := first(b)
		return cmp.Or(cmp.Compare(aStart, bStart), cmp.Compare(aStep, bStep))
	})
}

func sameRecording(a, b *capture.Rank) bool {
	return slices.Equal(a.Events.Start, b.Events.Start) && slices.Equal(a.Events.Dur, b.Events.Dur) && slices.Equal(a.Summary, b.Summary)
}

// distinct returns the recordings in order of time, each once.
func distinct(windows []*capture.Rank) []*capture.Rank {
	return slices.CompactFunc(inOrder(windows), sameRecording)
}

// stepRange returns the first and last step that own any work.
func stepRange(r *capture.Rank) (first, last int, marked bool) {
	note := func(step int32) {
		if step == capture.None {
			return
		}
		if n := r.Steps[step].Number; marked {
			first, last = min(first, n), max(last, n)
		} else {
			first, last, marked = n, n, true
		}
	}
	for _, step := range r.Events.Step {
		note(step)
	}
	for _, s := range r.Summary {
		note(s.Step)
	}
	return first, last, marked
}

// whyNotNext says why b cannot be a later profiling window of the run that a is from, or nothing.
func whyNotNext(a, b *capture.Rank) string {
	_, aLast, aMarked := stepRange(a)
	bFirst, _, bMarked := stepRange(b)
	switch {
	case a.Device.Name != b.Device.Name && a.Device.Name != "" && b.Device.Name != "":
		return "they ran on different kinds of device"
	case a.Host != b.Host && a.Host != "" && b.Host != "":
		return "they ran on different hosts"
	case a.Events.Len() > 0 && b.Events.Len() > 0 && extent(a).End > b.Events.Start[0]:
		return "they differ and overlap in time"
	case a.SummaryOnly() != b.SummaryOnly():
		return "only one of them has its kernels"
	case aMarked != bMarked:
		return "only one of them marks its steps"
	case aMarked && bFirst <= aLast:
		return fmt.Sprintf("the later starts at step %d though the earlier reached step %d", bFirst, aLast)
	}
	return ""
}

// successive tells whether the recordings can be profiling windows of one process.
func successive(windows []*capture.Rank) bool {
	windows = inOrder(windows)
	for i := 1; i < len(windows); i++ {
		if whyNotNext(windows[i-1], windows[i]) != "" || farFrom(windows[i-1], windows[i]) {
			return false
		}
	}
	return true
}

// farFrom tells whether more time lies between two windows than their steps
// explain, with room for writing traces, evaluating and saving checkpoints.
func farFrom(a, b *capture.Rank) bool {
	if a.Events.Len() == 0 || b.Events.Len() == 0 {
		return false
	}
	span := extent(a)
	aFirst, aLast, _ := stepRange(a)
	bFirst, _, _ := stepRange(b)
	perStep := (span.End - span.Start).Seconds() / float64(aLast-aFirst+1)
	return (b.Events.Start[0] - span.End).Seconds() > farApart.Seconds()+10*perStep*float64(bFirst-aLast)
}

// keptApart tells whether two files lie in folders that suggest two runs, as "iteration_10" and "iteration_20" do not.
func keptApart(a, b string) bool {
	folder := func(name string) string { return stepFolder.ReplaceAllString(filepath.Dir(name), "") }
	return folder(a) != folder(b)
}

var stepFolder = regexp.MustCompile(`(?i)(iter(ation)?|step|window|epoch)[-_=]?\d+`)

// joinWindows makes one capture of all the files that give the same rank.
func joinWindows(all []*capture.Rank, warnf func(string, ...any)) (*capture.Rank, error) {
	if len(all) == 1 {
		return all[0], nil
	}
	var windows []*capture.Rank
	for _, r := range inOrder(all) {
		if len(windows) == 0 {
			windows = append(windows, r)
			continue
		}
		last := windows[len(windows)-1]
		if sameRecording(last, r) {
			warnf("%s and %s are the same recording of rank %d, so only the first is used; remove one", last.Files[0], r.Files[0], r.ID)
			continue
		}
		if why := whyNotNext(last, r); why != "" {
			return nil, fmt.Errorf("%s and %s are both rank %d, and are not windows of one run, since %s; %s", last.Files[0], r.Files[0], r.ID, why, oneJobRemedy)
		}
		if _, _, marked := stepRange(r); !marked || farFrom(last, r) || keptApart(last.Files[0], r.Files[0]) {
			warnf("%s and %s are both rank %d, and are taken as profiling windows of one run, though nothing shows that they are; if they are two runs, %s",
				last.Files[0], r.Files[0], r.ID, oneJobRemedy)
		}
		windows = append(windows, r)
	}
	joined := windows[0]
	for _, r := range windows[1:] {
		appendWindow(joined, r)
	}
	return joined, nil
}

func spansOf(r *capture.Rank) []capture.Span {
	if len(r.Spans) > 0 || r.Events.Len() == 0 {
		return r.Spans
	}
	return []capture.Span{extent(r)}
}

// shift moves an index into a list that now follows n other entries.
func shift(index int32, n int) int32 {
	if index == capture.None {
		return index
	}
	return index + int32(n)
}

// place returns where each of more stands in the list, adding those whose key it lacks.
func place[T any, K comparable](list *[]T, more []T, key func(T) K) func(int32) int32 {
	index := make(map[K]int32, len(*list))
	for i, v := range *list {
		index[key(v)] = int32(i)
	}
	places := make([]int32, len(more))
	for i, v := range more {
		at, ok := index[key(v)]
		if !ok {
			at = int32(len(*list))
			index[key(v)], *list = at, append(*list, v)
		}
		places[i] = at
	}
	return func(i int32) int32 {
		if i == capture.None {
			return i
		}
		return places[i]
	}
}

// appendWindow adds to r a window that follows it in time.
func appendWindow(r, w *capture.Rank) {
	r.Spans = append(spansOf(r), spansOf(w)...)
	name := place(&r.Names, w.Names, func(s string) string { return s })
	group := place(&r.Groups, w.Groups, func(g capture.Group) string { return fmt.Sprint(g.Name, "\x00", g.Members) })
	op := place(&r.Ops, w.Ops, opKey)
	step := place(&r.Steps, w.Steps, func(s capture.Step) int { return s.Number })
	calls, scopes, comms, details := len(r.Calls), len(r.Scopes), len(r.Comms), r.Details.Len()
	for _, c := range w.Calls {
		c.Op, c.Parent = op(c.Op), shift(c.Parent, calls)
		r.Calls = append(r.Calls, c)
	}
	for _, f := range w.Forwards {
		r.Forwards = append(r.Forwards, capture.Forward{Call: shift(f.Call, calls), Op: op(f.Op), Scope: shift(f.Scope, scopes)})
	}
	for _, s := range w.Scopes {
		s.Parent = shift(s.Parent, scopes)
		r.Scopes = append(r.Scopes, s)
	}
	// Where a group's numbering starts again, the numbers go on from a base that is the same on every rank.
	lastSeq, firstSeq := map[int32]int64{}, map[int32]int64{}
	for _, c := range r.Comms {
		if c.Seq != capture.None {
			lastSeq[c.Group] = max(lastSeq[c.Group], c.Seq)
		}
	}
	for _, c := range w.Comms {
		if first, ok := firstSeq[group(c.Group)]; c.Seq != capture.None && (!ok || c.Seq < first) {
			firstSeq[group(c.Group)] = c.Seq
		}
	}
	base, _, marked := stepRange(w)
	if !marked {
		base = len(r.Spans)
	}
	for _, c := range w.Comms {
		c.Group, c.Label = group(c.Group), name(c.Label)
		if last, ok := lastSeq[c.Group]; ok && c.Seq != capture.None && firstSeq[c.Group] <= last {
			c.Seq += int64(base) << 32
		}
		r.Comms = append(r.Comms, c)
	}
	r.Details.Append(w.Details.Unpack()...)
	thread := appendHostSide(&r.HostSide, &w.HostSide)
	for i := range w.Events.Len() {
		e := w.Events.Row(i)
		e.Name, e.Source, e.Step = name(e.Name), name(e.Source), step(e.Step)
		e.Call, e.Scope, e.Comm, e.Detail = shift(e.Call, calls), shift(e.Scope, scopes), shift(e.Comm, comms), shift(e.Detail, details)
		e.Thread = thread(e.Thread)
		r.Events.Append(e)
	}
	for _, s := range w.Summary {
		r.Summary = append(r.Summary, capture.StepSummary{Step: step(s.Step), Split: s.Split})
	}
	r.Files, r.Loading, r.Warnings = append(r.Files, w.Files...), append(r.Loading, w.Loading...), append(r.Warnings, w.Warnings...)
	if r.Memory.Samples = append(r.Memory.Samples, w.Memory.Samples...); w.Memory.Allocated > r.Memory.Allocated {
		r.Memory.AtPeak = nil
		for _, a := range w.Memory.AtPeak {
			a.Op, a.Scope = name(a.Op), shift(a.Scope, scopes)
			r.Memory.AtPeak = append(r.Memory.AtPeak, a)
		}
	}
	r.Memory.Allocated, r.Memory.Reserved = max(r.Memory.Allocated, w.Memory.Allocated), max(r.Memory.Reserved, w.Memory.Reserved)
	r.Synthetic, r.WithStack = r.Synthetic || w.Synthetic, r.WithStack || w.WithStack
	r.World, r.Host, r.Declared = cmp.Or(r.World, w.World), cmp.Or(r.Host, w.Host), cmp.Or(r.Declared, w.Declared)
}

// appendHostSide adds a later window's spans, and returns where its threads now stand.
func appendHostSide(h, w *capture.HostSide) func(thread int16) int16 {
	name := place(&h.Names, w.Names, func(s string) string { return s })
	placed := place(&h.Threads, w.Threads, func(t capture.Thread) capture.Thread { return t })
	thread := func(t int16) int16 { return int16(min(placed(int32(t)), math.MaxInt16)) }
	// The host runs ahead of its device, so only the device's windows are sure to be apart.
	first, from := len(h.Spans), time.Duration(math.MinInt64)
	if first > 0 {
		from = h.Spans[first-1].Start
	}
	for _, s := range w.Spans {
		s.Start, s.End, s.Name, s.Parent, s.Thread = max(s.Start, from), max(s.End, from), name(s.Name), shift(s.Parent, first), thread(s.Thread)
		h.Spans = append(h.Spans, s)
	}
	for _, l := range w.Unmatched {
		h.Unmatched = append(h.Unmatched, capture.Launch{Time: l.Time, Thread: thread(l.Thread)})
	}
	h.Omitted, h.Launches = h.Omitted+w.Omitted, h.Launches+w.Launches
	return thread
}

func opKey(o trace.Op) string { return fmt.Sprintf("%#v", o) }
