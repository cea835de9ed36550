package timeline

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/trace"
)

// markStubs finds steps that recording cut short. Only the first and the last
// step of a stretch of recording can be; such a step has under half the events
// of a usual one and is shorter too.
func (r *Rank) markStubs() {
	if !r.Marked || r.SummaryOnly() {
		return
	}
	var events []int
	var lengths []time.Duration
	for _, w := range r.Windows {
		if w.Complete {
			events, lengths = append(events, w.Events), append(lengths, w.Split.Total)
		}
	}
	if len(events) < 2 {
		return
	}
	slices.Sort(events)
	slices.Sort(lengths)
	usualEvents, usualLength := events[len(events)/2], lengths[len(lengths)/2]
	follows := func(i int) bool {
		return i > 0 && i < len(r.Windows) && r.Windows[i-1].End == r.Windows[i].Start &&
			r.Windows[i-1].Number != trace.LeadIn
	}
	for i := range r.Windows {
		w := &r.Windows[i]
		atEdge := !follows(i) || !follows(i+1)
		if atEdge && 2*w.Events < usualEvents && w.Split.Total < usualLength {
			w.Complete = false
		}
	}
}

// StepTime returns the job's step time: the median over ranks and complete steps.
func StepTime(ranks []*Rank) trace.StepTime {
	var lengths []time.Duration
	numbers := map[int]bool{}
	for _, r := range ranks {
		for _, w := range r.Windows {
			if w.Complete {
				lengths = append(lengths, w.Split.Total)
				numbers[w.Number] = true
			}
		}
	}
	n := len(lengths)
	if n == 0 {
		return trace.StepTime{}
	}
	slices.Sort(lengths)
	return trace.StepTime{Median: stats.MedianOfSorted(lengths), Min: lengths[0], Max: lengths[n-1], Count: len(numbers), Samples: n}
}

// Select returns a capture of only the steps with the given numbers, or nil if
// the rank has none of them. Each step keeps its window, which is stretched
// only where the step's own work outlasts it. r is not changed.
func (r *Rank) Select(numbers []int) *capture.Rank {
	chosen := make([]bool, len(r.Windows))
	for i, w := range r.Windows {
		chosen[i] = slices.Contains(numbers, w.Number)
	}
	if !slices.Contains(chosen, true) {
		return nil
	}
	c := *r.Rank
	ends := make([]time.Duration, len(r.Windows))
	var rows []int32
	for i := range c.Events.Len() {
		if w := r.WindowOf(i); chosen[w] {
			rows = append(rows, int32(i))
			ends[w] = max(ends[w], c.Events.End(i))
		}
	}
	c.Events.Keep(rows)
	c.Spans, c.Summary = nil, nil
	for i, w := range r.Windows {
		end, last := max(w.End, ends[i]), len(c.Spans)-1
		switch {
		case !chosen[i]:
		case r.SummaryOnly():
			c.Summary = append(c.Summary, r.Summary[i])
		case last >= 0 && w.Start <= c.Spans[last].End:
			c.Spans[last].End = max(c.Spans[last].End, end)
		default:
			c.Spans = append(c.Spans, capture.Span{Start: w.Start, End: end})
		}
	}
	return &c
}
