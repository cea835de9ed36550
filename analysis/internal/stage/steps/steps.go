// Package steps is the first stage: it cuts each rank's time into steps, and
// says what one step of the job is.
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
	// Split divides one step of the mean rank.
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

// Run divides the time of every rank.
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
	s.Time = timeline.StepTime(s.Ranks)
	s.Split = s.split()
	s.Overhead = s.overhead()
	s.noteWhatStepsLeaveOut()
	s.checkUnprofiledStep(options.Unprofiled)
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

// Synthetic reports whether any rank was generated and not measured.
func (s *Result) Synthetic() bool {
	return slices.ContainsFunc(s.Ranks, func(r *timeline.Rank) bool { return r.Synthetic })
}

func (s *Result) overhead() Overhead {
	o := Overhead{
		PerStep:   table.Unknown[time.Duration]("the step time without the profiler was not given"),
		WithStack: slices.ContainsFunc(s.Ranks, func(r *timeline.Rank) bool { return r.WithStack }),
	}
	if s.Unprofiled > 0 {
		o.PerStep = table.Known(max(0, min(s.Time.Median-s.Unprofiled, s.Split.Free)))
	}
	return o
}

// checkUnprofiledStep warns of a step time that the profiler's cost cannot explain.
func (s *Result) checkUnprofiledStep(given time.Duration) {
	const slack = 0.05 // steps vary from run to run
	step := s.Split
	// Ranks also wait in communication for each other's hosts, so only computing is sure to remain.
	switch busy := step.Total - step.Free; {
	case given <= 0:
	case float64(given) > (1+slack)*float64(step.Total):
		s.Warnf("--step-time %s is longer than the profiled step, %s, so nothing is taken out for the profiler; check that it is the time of one such step",
			text.Duration(given), text.Duration(step.Total))
	case float64(given) < (1-slack)*float64(step.Computing):
		s.Warnf("--step-time %s is shorter than the %s that a device computes in a step, so only free time is taken out and figures rest on %s; check that it is the time of one such step",
			text.Duration(given), text.Duration(step.Computing), text.Duration(busy))
	case float64(given) < (1-slack)*float64(busy):
		s.Assumef("Free time explains only part of the gap to the step time given, %s, so figures rest on %s; the rest may be ranks waiting for each other's profiled hosts.",
			text.Duration(given), text.Duration(busy))
	}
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
	var total, leadIn time.Duration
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
		for _, w := range r.Windows {
			if w.Number == trace.LeadIn {
				leadIn += w.Split.Total
			} else if !w.Complete {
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
	if leadIn > 0 {
		s.Assumef("The step time leaves out work from before the first recorded step (%s of the capture).",
			text.Percent(float64(leadIn)/float64(total)))
	}
	if len(stubs) > 0 {
		s.Assumef("The step time leaves out %s, which recording cut short.", text.Numbered("step", stubs))
	}
}

// split divides the job's step time. Each part has the share that it has
// of all complete steps on all ranks, and Total is the median step time.
func (s *Result) split() trace.Split {
	var sum trace.Split
	for _, r := range s.Ranks {
		for _, w := range r.Windows {
			if w.Complete {
				sum = sum.Add(w.Split)
			}
		}
	}
	if sum.Total == 0 {
		return trace.Split{}
	}
	scale := func(d time.Duration) time.Duration {
		return time.Duration(float64(d) / float64(sum.Total) * float64(s.Time.Median))
	}
	one := trace.Split{
		Total: s.Time.Median, Communication: scale(sum.Communication),
		Copy: scale(sum.Copy), Free: scale(sum.Free), Overlapped: scale(sum.Overlapped),
	}
	one.Computing = one.Total - one.Communication - one.Copy - one.Free
	return one
}
