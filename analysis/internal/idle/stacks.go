package idle

import (
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
)

// stacks says what each of a host's threads was innermost in, at every moment. Its times are the host's.
type stacks struct {
	byThread [][]segment
	// order lists the threads that give the device its work: those of the backward pass, and then the rest.
	order []int16
	main  int16
	// isStep marks the spans that mark steps, and those around them. They hold everything, and so explain nothing.
	isStep []bool
}

type segment struct {
	start, end time.Duration
	span       int32
}

func newStacks(r *timeline.Rank) *stacks {
	h := &r.HostSide
	s := &stacks{byThread: make([][]segment, len(h.Threads)), main: capture.None, isStep: make([]bool, len(h.Spans))}
	for thread, drives := range drivingThreads(r) {
		switch role := h.Threads[thread].Role; {
		case role == capture.AutogradThread:
			s.order = slices.Insert(s.order, 0, int16(thread))
		case drives:
			if s.order = append(s.order, int16(thread)); role == capture.MainThread {
				s.main = int16(thread)
			}
		}
	}
	marks := make(map[time.Duration]time.Duration, len(r.Steps))
	for _, step := range r.Steps {
		marks[step.Host.Start] = step.Host.End
	}
	for i, span := range h.Spans {
		if span.Kind != capture.AnnotationSpan {
			continue
		}
		if end, ok := marks[span.Start]; ok && (span.End == end || span.Flags&capture.Clipped != 0) {
			for p := int32(i); p != capture.None && !s.isStep[p]; p = h.Spans[p].Parent {
				s.isStep[p] = true
			}
		}
	}
	counts := make([]int, len(h.Threads))
	for _, span := range h.Spans {
		counts[span.Thread]++
	}
	for thread, n := range counts {
		s.byThread[thread] = make([]segment, 0, 2*n) // each span is one, and parts its parent's in two
	}
	open, now := make([][]int32, len(h.Threads)), make([]time.Duration, len(h.Threads))
	// advance gives a thread's time up to a moment to the spans that are open on it.
	advance := func(thread int, to time.Duration) {
		for stack := &open[thread]; len(*stack) > 0; *stack = (*stack)[:len(*stack)-1] {
			top := (*stack)[len(*stack)-1]
			if end := min(h.Spans[top].End, to); end > now[thread] {
				s.byThread[thread], now[thread] = append(s.byThread[thread], segment{now[thread], end, top}), end
			}
			if h.Spans[top].End > to {
				break
			}
		}
		now[thread] = to
	}
	for i, span := range h.Spans {
		if !s.isStep[i] {
			advance(int(span.Thread), span.Start)
			open[span.Thread] = append(open[span.Thread], int32(i))
		}
	}
	for thread := range open {
		advance(thread, math.MaxInt64)
	}
	return s
}

// A walk goes through the stacks. It remembers where it was on each thread, since gaps mostly come in order.
type walk struct {
	*stacks
	at []int
}

func (s *stacks) walk() walk { return walk{s, make([]int, len(s.byThread))} }

// seek returns the first of a thread's segments that ends after a moment.
func (s walk) seek(thread int16, moment time.Duration) int {
	const near = 32
	segments, n := s.byThread[thread], s.at[thread]
	if n > 0 && segments[n-1].end > moment || n+near < len(segments) && segments[n+near].end <= moment {
		n = sort.Search(len(segments), func(n int) bool { return segments[n].end > moment })
	}
	for n < len(segments) && segments[n].end <= moment {
		n++
	}
	s.at[thread] = n
	return n
}

// cover gives each moment to the innermost span of the first of the threads that is in one.
func (s walk) cover(threads []int16, start, end time.Duration, give func(span int32, d time.Duration)) {
	if start >= end {
		return
	}
	if len(threads) == 0 {
		give(capture.None, end-start)
		return
	}
	segments := s.byThread[threads[0]]
	for n := s.seek(threads[0], start); n < len(segments) && segments[n].start < end; n++ {
		if start < segments[n].start {
			s.cover(threads[1:], start, segments[n].start, give)
		}
		give(segments[n].span, min(end, segments[n].end)-max(start, segments[n].start))
		start = segments[n].end
	}
	s.cover(threads[1:], start, end, give)
}

// Spans lays a stretch of a gap over the innermost spans of the thread that
// launched the next event. Where that thread was in none, it was waiting for
// another, as the backward pass and the main thread do for each other. What no thread covers goes to None.
func (j *Judge) Spans(g timeline.Gap, start, end time.Duration, give func(span int32, d time.Duration)) {
	j.spansFrom(j.stacks().walk(), g, start, end, give)
}

func (j *Judge) spansFrom(s walk, g timeline.Gap, start, end time.Duration, give func(span int32, d time.Duration)) {
	threads := s.order
	if g.After != capture.None {
		if t := j.rank.Events.Thread[g.After]; t != capture.None && t != s.main && (len(threads) == 0 || t != threads[0]) {
			threads = append([]int16{t}, threads...)
		}
	}
	s.cover(threads, start-j.Offset, end-j.Offset, give)
}

// Frame is a span as a cause names it.
type Frame struct {
	Name string
	Kind capture.SpanKind
}

// backwardPass stands above the operators of an autograd thread, which no annotation encloses.
var backwardPass = Frame{BackwardPass, capture.AnnotationSpan}

// BackwardPass is its name.
const BackwardPass = "the backward pass"

// Stack names a span and those around it, outermost first. It leaves out step
// marks and the Python frames of libraries, and drops the numbers that tell a module's instances apart.
func (j *Judge) Stack(span int32) []Frame {
	h, s := &j.rank.HostSide, j.stacks()
	var frames []Frame
	for i := span; i != capture.None && !s.isStep[i]; i = h.Spans[i].Parent {
		if f, shown := frameOf(h, i, i == span); shown {
			frames = append(frames, f)
		}
	}
	if span != capture.None && h.Threads[h.Spans[span].Thread].Role == capture.AutogradThread {
		frames = append(frames, backwardPass)
	}
	slices.Reverse(frames)
	return frames
}

// frameOf names one span of a stack, and reports whether the stack shows it.
func frameOf(h *capture.HostSide, span int32, innermost bool) (f Frame, shown bool) {
	f = Frame{h.Name(int(span)), h.Spans[span].Kind}
	switch {
	case f.Kind == capture.ModuleSpan:
		f.Name = strings.TrimSuffix(strings.TrimRight(f.Name, "0123456789"), "_")
	case f.Kind == capture.PythonSpan && strings.HasPrefix(f.Name, "<built-in") && innermost:
		f.Name, _, _ = strings.Cut(f.Name, " object at 0x") // an address differs from call to call
		f.Name = strings.TrimSuffix(f.Name, ">") + ">"
	case f.Kind == capture.PythonSpan:
		return f, capture.UsersFrame(f.Name)
	}
	return f, true
}
