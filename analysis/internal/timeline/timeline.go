// Package timeline cuts a rank's capture into steps and splits the time of
// each into computing, communication, copy and free. Every other analysis
// starts from its Rank.
package timeline

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/batch"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/interval"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Rank is a capture with its time divided.
type Rank struct {
	*capture.Rank
	// Split covers the whole capture, and is the sum over Windows.
	Split trace.Split
	// Windows are in order of time, do not overlap, and cover every event.
	Windows []Window
	// Marked is false when no step mark owns any work, so that the capture counts as one step.
	Marked bool
	// Skew holds the stretches of usual steps in which the rank only waited for
	// others to begin recording. They count in Split, and in no figure of one step.
	Skew *interval.Set

	windowOfStep []int
	batches      []batch.Batch // beside Windows, or nil
}

// Window is a step on the device: from its opening to the next step's.
type Window struct {
	// Number is the step's, the same on every rank, or trace.LeadIn.
	Number int
	// Start and End are both zero for a rank that has only a summary.
	Start, End time.Duration
	Split      trace.Split
	Events     int // how many belong to it
	// Complete is false for a lead-in and for a step that recording cut short.
	Complete bool
	// Usual marks the complete steps that are like the rest. Only they count
	// towards anything given for one step. All complete steps begin as usual.
	Usual bool
	// Waiting marks a stretch in which a server stood still between two steps. Like a lead-in it is no step, and has that number.
	Waiting bool
	// Lacking says that some of its kernels are missing from the capture.
	Lacking bool
	// Skew is the part of Split that lies in the rank's Skew.
	Skew trace.Split
}

// New divides a rank's time. The rank's kinds of event must be final.
func New(c *capture.Rank) *Rank {
	r := &Rank{Rank: c, Skew: new(interval.Set), windowOfStep: make([]int, len(c.Steps))}
	for i := range r.windowOfStep {
		r.windowOfStep[i] = capture.None
	}
	if c.SummaryOnly() {
		r.windowsFromSummary()
		r.readBatches()
	} else {
		r.windowsFromEvents()
		r.readBatches()
		r.setAsideWaits()
		r.splitWindows()
	}
	for _, w := range r.Windows {
		r.Split = r.Split.Add(w.Split)
	}
	if len(r.Windows) > 0 {
		for i := range c.Events.Len() {
			r.Windows[r.WindowOf(i)].Events++
		}
	}
	r.markStubs()
	for i := range r.Windows {
		r.Windows[i].Usual = r.Windows[i].Complete
	}
	return r
}

// WindowOf returns the index of the window that event i belongs to: that of
// the step that launched it or, failing that, the one in which it starts.
func (r *Rank) WindowOf(i int) int {
	if s := r.Events.Step[i]; s != capture.None && r.windowOfStep[s] != capture.None {
		return r.windowOfStep[s]
	}
	if r.SummaryOnly() {
		return 0
	}
	return r.WindowAt(r.Events.Start[i])
}

func (r *Rank) windowsFromSummary() {
	for _, s := range r.Summary {
		w := Window{Split: s.Split, Complete: true}
		if s.Step != capture.None {
			w.Number, r.Marked = r.Steps[s.Step].Number, true
			r.windowOfStep[s.Step] = len(r.Windows)
		}
		r.Windows = append(r.Windows, w)
	}
}

func (r *Rank) windowsFromEvents() {
	type opening struct {
		step  int32
		start time.Duration
	}
	var openings []opening
	for step, event := range r.openingEvents() {
		if event != capture.None {
			openings = append(openings, opening{int32(step), r.Events.Start[event]})
		}
	}
	slices.SortStableFunc(openings, func(a, b opening) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.step, b.step))
	})
	if r.Marked = len(openings) > 0; len(openings) > 1 && r.Steps[openings[len(openings)-1].step].CutShort {
		starts := make([]time.Duration, len(openings))
		for i, o := range openings {
			starts[i] = o.start
		}
		openings[len(openings)-1].start -= r.unusualPause(starts)
	}

	for n, span := range r.Recordings() {
		first := len(r.Windows)
		switch {
		case !r.Marked:
			r.Windows = append(r.Windows, Window{Number: n, Start: span.Start, Complete: true})
		case len(openings) == 0 || openings[0].start > span.Start:
			r.Windows = append(r.Windows, Window{Number: trace.LeadIn, Start: span.Start})
		}
		for ; len(openings) > 0 && openings[0].start <= span.End; openings = openings[1:] {
			o := openings[0]
			r.windowOfStep[o.step] = len(r.Windows)
			r.Windows = append(r.Windows, Window{Number: r.Steps[o.step].Number, Start: o.start, Complete: !r.Steps[o.step].CutShort})
		}
		end := span.End
		for w := len(r.Windows) - 1; w >= first; w-- {
			r.Windows[w].End, end = end, r.Windows[w].Start
		}
	}
}

// Recordings returns the stretches of time in which the profiler ran, in order.
func (r *Rank) Recordings() []capture.Span {
	if len(r.Spans) > 0 || r.Events.Len() == 0 {
		return r.Spans
	}
	whole := capture.Span{Start: r.Events.Start[0], End: r.Events.End(0)}
	for i := range r.Events.Len() {
		whole.End = max(whole.End, r.Events.End(i))
	}
	return []capture.Span{whole}
}

// WindowAt returns the index of the window that holds a moment, or of the nearest before it.
func (r *Rank) WindowAt(t time.Duration) int {
	return max(0, sort.Search(len(r.Windows), func(w int) bool { return r.Windows[w].Start > t })-1)
}
