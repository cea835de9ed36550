// Package findsteps gives steps to captures that do not mark them.
//
// ByName takes a range of the user's own as the step. Infer looks first for
// ranges that are numbered like steps, and then for the period in the sequence
// of kernels (period.go), which it cuts where a step most likely begins (cut.go).
// SetAsideTails keeps unmarked work out of the last step of those that are marked.
//
// A model repeats itself at several scales: layers within a pass, passes within
// a step. Most of the rules here tell those apart, since a layer's time shown as
// the step time is worse than no steps at all.
//
// A sequence counts as a step if:
//
//   - it updates the weights, repeats twice, and holds half of all kernels and of their time;
//   - the capture updates no weights, and it runs attention in more than two layers, repeats
//     three times, and holds half; or
//   - the capture updates no weights, and it has no attention, repeats three times, and holds
//     80%, with no head of other kernels after the last.
//
// Of several periods, the step is the shortest that updates the weights. With no update it is
// the longest, unless that adds under 5% to a run of shorter ones, as logging does. Where
// kernels show no seam, a regular pause between launches does. A step begins where the
// recording does if that holds whole steps, or else after the update, or else at the longest
// pause. One kernel run back to back is no step.
package findsteps

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/internal/text"
)

// Result is a job with the steps that were found. The ranks given are not changed.
type Result struct {
	Ranks []*capture.Rank // in the order given
	// Inferred says that the steps come from the kernels' period, and no one marked them.
	Inferred bool
	// Note is a sentence on where the steps come from. It is empty if the ranks are as given.
	Note string
	// Refusal is a clause that says why no steps were inferred for a job without marks.
	Refusal string
}

// Infer finds the steps of a job in which no rank has any. Other jobs come back as they are.
func Infer(ranks []*capture.Rank) Result {
	if len(ranks) == 0 || slices.ContainsFunc(ranks, hasSteps) {
		return Result{Ranks: ranks}
	}
	if numbered, ok := byNumberedRanges(ranks); ok {
		return numbered
	}
	// The first rank is asked first, so that a job without a period costs little.
	all := make([][]step, len(ranks))
	var first *opening
	for i, r := range ranks {
		steps, why := stepsOf(r, &first)
		if why == "" && i > 0 && len(steps) != len(all[0]) && !sameLength(steps, all[0]) {
			why = fmt.Sprintf("the kernels repeat at another rate than rank %d's", ranks[0].ID)
		}
		if why != "" {
			if i > 0 {
				why = fmt.Sprintf("on rank %d %s", r.ID, why)
			}
			return Result{Ranks: ranks, Refusal: why}
		}
		all[i] = steps
	}
	result := Result{Inferred: true}
	numbers := make([]int, len(ranks))
	for i := range ranks {
		// Hosts' clocks may differ by more than a step, so they decide only where the order cannot.
		if len(all[i]) != len(all[0]) {
			numbers[i] = stepsLater(all[i], all[0])
		}
	}
	lowest := slices.Min(numbers)
	for i, r := range ranks {
		for n := range all[i] {
			all[i][n].Number = 1 + numbers[i] - lowest + n
		}
		result.Ranks = append(result.Ranks, withSteps(r, all[i]))
	}
	whole := slices.DeleteFunc(all[0], func(s step) bool { return s.CutShort })
	result.Note = fmt.Sprintf("No steps are marked, so they are inferred: much the same sequence of %s repeats %d times. If that is not the step, --step-name takes a range of your own.",
		text.Plural(median(whole, func(s step) int { return s.kernels }), "kernel"), len(whole))
	return result
}

func hasSteps(r *capture.Rank) bool {
	return r.SummaryOnly() || !r.Format.Has(capture.Kernels) ||
		slices.ContainsFunc(r.Events.Step, func(s int32) bool { return s != capture.None })
}

// step is a step with the events that it owns.
type step struct {
	capture.Step
	// owns is the time of its events' launches or, unless byLaunch, of their starts. It leaves out End.
	owns     capture.Span
	byLaunch bool
	kernels  int
	// device runs from its first kernel to the next step's. Ranks agree on it, however far ahead their hosts are.
	device capture.Span
}

// stepsOf infers the steps in each of a rank's profiling windows, or says why it cannot.
func stepsOf(r *capture.Rank, first **opening) (steps []step, why string) {
	from := 0
	for i := range max(1, len(r.Spans)) {
		to := r.Events.Len()
		if i+1 < len(r.Spans) {
			to, _ = slices.BinarySearch(r.Events.Start, r.Spans[i+1].Start)
		}
		s := newSequence(r, from, to)
		p, why := s.findPeriod()
		if p == nil {
			return nil, why
		}
		own := s.cut(p, first)
		if len(own) == 0 {
			return nil, "no repeat of the kernels is whole"
		}
		steps, from = append(steps, own...), to
	}
	return steps, ""
}

func sameLength(a, b []step) bool {
	length := func(steps []step) float64 {
		whole := slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s.CutShort })
		return float64(median(whole, func(s step) time.Duration { return s.device.End - s.device.Start }))
	}
	x, y := length(a), length(b)
	return max(x, y) <= limits.rankSpread*min(x, y)
}

// stepsLater returns how many steps after the first of reference the first of steps comes, by the clock.
func stepsLater(steps, reference []step) int {
	holding := func(in []step, s step) int {
		middle := s.device.Start + (s.device.End-s.device.Start)/2
		return slices.IndexFunc(in, func(o step) bool { return o.device.Start <= middle && middle < o.device.End })
	}
	if n := holding(reference, steps[0]); n >= 0 {
		return n
	}
	return -max(0, holding(steps, reference[0]))
}

// withSteps returns a copy of r in which the steps, which are in order, take the place of any that it had.
func withSteps(r *capture.Rank, steps []step) *capture.Rank {
	out, e := *r, &r.Events
	out.Steps, out.Events.Step = make([]capture.Step, len(steps)), make([]int32, e.Len())
	for i, s := range steps {
		out.Steps[i] = s.Step
	}
	for i := range out.Events.Step {
		out.Events.Step[i] = capture.None
		if len(steps) == 0 {
			continue
		}
		at := e.Start[i]
		if steps[0].byLaunch {
			if at = e.Launch[i]; e.Flags[i]&capture.Launched == 0 {
				continue
			}
		}
		if n := sort.Search(len(steps), func(n int) bool { return steps[n].owns.Start > at }) - 1; n >= 0 && at < steps[n].owns.End {
			out.Events.Step[i] = int32(n)
		}
	}
	return &out
}

// median returns the lower median of a list that is not empty.
func median[T any, V ~int | ~int32 | ~int64 | ~float64](list []T, value func(T) V) V {
	values := make([]V, len(list))
	for i, item := range list {
		values[i] = value(item)
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
