package timeline

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/trace"
)

// markStubs finds steps that recording cut short. Only the first and the last
// step of a stretch of recording can be. Such a step has fewer events than the
// others, by more than they differ among themselves, and less work too.
func (r *Rank) markStubs() {
	if !r.Marked || r.SummaryOnly() {
		return
	}
	const lessWork = 0.98 // of the least of the others: kernels' times vary by about this much
	// The last step comes first, as recording more often ends early than begins late.
	for i := len(r.Windows) - 1; i >= 0; i-- {
		w := &r.Windows[i]
		if !w.Complete || !r.OpensRecording(i) && !r.EndsRecording(i) {
			continue
		}
		var events []int
		var work, lengths []time.Duration
		for k, other := range r.Windows {
			if other.Complete && k != i && r.Class(k) == r.Class(i) {
				events, work, lengths = append(events, other.Events), append(work, other.Split.Computing), append(lengths, other.Split.Total)
			}
		}
		if len(events) == 0 {
			continue
		}
		slices.Sort(events)
		fewest, usual := events[0], events[len(events)/2]
		w.Complete = (2*w.Events >= usual || w.Split.Total >= stats.Median(lengths)) &&
			(w.Events >= fewest-(usual-fewest) || float64(w.Split.Computing) >= lessWork*float64(slices.Min(work)))
	}
}

// OpensRecording reports whether window w is the first step of a stretch of recording.
func (r *Rank) OpensRecording(w int) bool {
	return w == 0 || r.Windows[w-1].Number == trace.LeadIn && !r.Windows[w-1].Waiting || r.Windows[w-1].End != r.Windows[w].Start
}

// EndsRecording reports whether window w is the last of a stretch of recording.
func (r *Rank) EndsRecording(w int) bool {
	return w+1 == len(r.Windows) || r.Windows[w].End != r.Windows[w+1].Start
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

// HostMark returns the host's range for a window's step, which is zero if it has none.
func (r *Rank) HostMark(w int) capture.Span {
	if n := slices.IndexFunc(r.Steps, func(s capture.Step) bool { return s.Number == r.Windows[w].Number }); n >= 0 {
		return r.Steps[n].Host
	}
	return capture.Span{}
}
