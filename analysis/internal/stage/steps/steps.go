// Package steps says what one step of a job is. Run cuts each rank's time into
// steps. Once it is known who waits for whom, Settle tells the usual steps from the rest.
package steps

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/commrules"
	"github.com/rankbook/rankbook/analysis/internal/leftover"
	"github.com/rankbook/rankbook/analysis/internal/stage"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/text"
)

// Options says which steps to look at.
type Options struct {
	CommRules  string        // the path of a file that names further communication kernels
	StepName   string        // the name of the host range that is a step, or ""
	Steps      []int         // the numbers of the only steps to keep
	Unprofiled time.Duration // the step time without the profiler, or 0
}

// Result is a job's time.
type Result struct {
	stage.Notes
	Ranks []*timeline.Rank // those present, in order
	Time  trace.StepTime
	// Aside lists the time that is no part of the usual step, in order of step.
	Aside []Aside
	// Patterns lists the long steps that recur, and so are part of it.
	Patterns []Aside
	// Split divides the usual step of the mean rank.
	Split    trace.Split
	Overhead Overhead
	// Unprofiled is the step time without the profiler, or 0.
	Unprofiled time.Duration
	// Inferred says that no one marked the steps, and they come from the kernels' period.
	Inferred bool

	whyUnmarked string // a clause to follow the note on ranks without steps
}

// Overhead is what the profiler itself added to each step.
type Overhead struct {
	PerStep   table.Maybe[time.Duration] `json:"per_step_ns"`
	WithStack bool                       `json:"with_stack"`
}

// Run divides the time of every rank. Its result lacks the figures of one step, which Settle adds.
func Run(ctx context.Context, set *capture.Set, options Options) (*Result, error) {
	rules, err := commrules.Load(options.CommRules)
	if err != nil {
		return nil, err
	}
	s := &Result{Ranks: make([]*timeline.Rank, len(set.Ranks)), Unprofiled: options.Unprofiled}
	ranks, err := s.findSteps(set.Ranks, options.StepName)
	if err != nil {
		return nil, err
	}
	var described atomic.Int64
	err = parallel.Each(ctx, len(s.Ranks), func(i int) error {
		r, n := leftover.Describe(rules.Apply(ranks[i]))
		s.Ranks[i] = timeline.New(r)
		described.Add(int64(n))
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(options.Steps) > 0 {
		if err := s.selectSteps(options.Steps); err != nil {
			return nil, err
		}
	} else if n := described.Load(); n > 0 {
		s.Assumef("Communication launched before recording began (%s) takes its groups and sizes from that a step later.",
			text.Plural(int(n), "kernel"))
	}
	s.noteWhatStepsLeaveOut()
	return s, nil
}

// IDs lists the ranks present, in order.
func (s *Result) IDs() []int {
	ids := make([]int, len(s.Ranks))
	for i, r := range s.Ranks {
		ids[i] = r.ID
	}
	return ids
}

// Index returns the place in Ranks of the rank with that id.
func (s *Result) Index(id int) (int, bool) {
	return slices.BinarySearchFunc(s.Ranks, id, func(r *timeline.Rank, id int) int { return r.ID - id })
}

// HasSteps is false if some rank's whole recording counts as one step.
func (s *Result) HasSteps() bool {
	return !slices.ContainsFunc(s.Ranks, func(r *timeline.Rank) bool { return !r.Marked })
}

// Synthetic reports whether any rank was generated and not measured.
func (s *Result) Synthetic() bool {
	return slices.ContainsFunc(s.Ranks, func(r *timeline.Rank) bool { return r.Synthetic })
}

func (s *Result) selectSteps(numbers []int) error {
	var recorded, lacking []int
	var kept []*timeline.Rank
	for _, r := range s.Ranks {
		for _, w := range r.Windows {
			if w.Number != trace.LeadIn {
				recorded = append(recorded, w.Number)
			}
		}
		if c := r.Select(numbers); c != nil {
			kept = append(kept, timeline.New(c))
		} else {
			lacking = append(lacking, r.ID)
		}
	}
	wanted := text.Numbered("step", numbers)
	if len(kept) == 0 {
		return fmt.Errorf("the capture does not hold %s; choose from its %s", wanted, text.Numbered("step", recorded))
	}
	if timeline.StepTime(kept).Count == 0 {
		return fmt.Errorf("the capture holds only a part of %s; choose a whole one from its %s", wanted, text.Numbered("step", recorded))
	}
	slices.Sort(recorded)
	var held, absent []int
	for _, step := range numbers {
		if _, ok := slices.BinarySearch(recorded, step); ok {
			held = append(held, step)
		} else {
			absent = append(absent, step)
		}
	}
	if len(lacking) > 0 {
		s.Warnf("the figures leave out %s, which did not record %s", text.Ranks(lacking), wanted)
	}
	s.Ranks = kept
	chosen := fmt.Sprintf("Of the capture's %s, the figures cover only %s, as chosen", text.Numbered("step", recorded), text.Numbered("step", held))
	if len(absent) > 0 {
		chosen += "; it does not hold " + text.Numbered("step", absent)
	}
	s.Assumef("%s.", chosen)
	return nil
}

func (s *Result) noteWhatStepsLeaveOut() {
	var unmarked, unlinked, summarised, stubs []int
	var total, leadIn, noRequests, stalled time.Duration
	for _, r := range s.Ranks {
		total += r.Split.Total
		if !r.Marked {
			unmarked = append(unmarked, r.ID)
		}
		if r.Marked && !s.Inferred && r.Format.Has(capture.Launches) && len(r.Calls) == 0 &&
			!slices.ContainsFunc(r.Events.Flags, func(f capture.Flags) bool { return f&capture.Launched != 0 }) {
			unlinked = append(unlinked, r.ID)
		}
		if r.SummaryOnly() {
			summarised = append(summarised, r.ID)
		}
		for n, w := range r.Windows {
			switch {
			case w.Waiting && r.Answers(n+1):
				stalled += w.Split.Total
			case w.Waiting:
				noRequests += w.Split.Total
			case w.Number == trace.LeadIn:
				leadIn += w.Split.Total
			case r.Marked && !s.Inferred && n+1 == len(r.Windows) && r.Steps[len(r.Steps)-1].CutShort: // work after the last mark, which has its note
			case !w.Complete:
				stubs = append(stubs, w.Number)
			}
		}
	}
	if len(unmarked) > 0 {
		s.Assumef("No steps are marked on %s, so the whole capture counts as one step%s.", text.Ranks(unmarked), s.whyUnmarked)
	}
	if len(unlinked) > 0 {
		s.Assumef("No launches were recorded on %s, so an event belongs to the step in which it starts.", text.Ranks(unlinked))
	}
	if len(summarised) > 0 {
		s.Assumef("No kernels were recorded on %s: times there come from the vendor's step summary.", text.Ranks(summarised))
	}
	ofCapture := func(d time.Duration) string {
		return fmt.Sprintf("%s (%s of the capture)", text.Duration(d/time.Duration(len(s.Ranks))), text.Percent(float64(d)/float64(total)))
	}
	if noRequests > 0 {
		s.Assumef("The server is taken to have waited for requests for %s, which its step times leave out.", ofCapture(noRequests))
	}
	if stalled > 0 {
		s.Warnf("the server stood still between steps for %s though requests were under way, which its step times leave out; profile with with_stack=True to see what the host did", ofCapture(stalled))
	}
	if leadIn > 0 {
		s.Assumef("The step time leaves out work from before the first recorded step (%s of the capture).",
			text.Percent(float64(leadIn)/float64(total)))
	}
	if len(stubs) > 0 {
		s.Assumef("The step time leaves out %s, which holds less work than the others, as when recording cuts a step short.", text.Numbered("step", stubs))
	}
}
