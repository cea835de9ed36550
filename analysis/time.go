package analysis

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/leftover"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/text"
)

func analyseTime(ctx context.Context, j *Job) error {
	markCommunication, err := communicationRules(j.options)
	if err != nil {
		return err
	}
	all := make([]*timeline.Rank, len(j.set.Ranks))
	var described atomic.Int64
	err = parallel.Each(ctx, len(all), func(i int) error {
		r, n := leftover.Describe(markCommunication(j.set.Ranks[i]))
		all[i] = timeline.New(r)
		described.Add(int64(n))
		return nil
	})
	if err != nil {
		return err
	}
	j.ranks = all
	if len(j.options.Steps) > 0 {
		if err := j.selectSteps(); err != nil {
			return err
		}
	} else if n := described.Load(); n > 0 {
		j.assumef("Communication launched before recording began (%s) takes its groups and sizes from that a step later.",
			text.Plural(int(n), "kernel"))
	}
	j.stepTime = timeline.StepTime(j.ranks)
	j.noteWhatStepsLeaveOut()
	j.checkUnprofiledStep()
	return nil
}

// checkUnprofiledStep warns of a step time that the profiler's cost cannot explain.
func (j *Job) checkUnprofiledStep() {
	const slack = 0.05 // steps vary from run to run
	given, step := j.options.StepTime, j.StepSplit()
	// Ranks also wait in communication for each other's hosts, so only computing is sure to remain.
	switch busy := step.Total - step.Free; {
	case given <= 0:
	case float64(given) > (1+slack)*float64(step.Total):
		j.warnf("--step-time %s is longer than the profiled step, %s, so nothing is taken out for the profiler; check that it is the time of one such step",
			text.Duration(given), text.Duration(step.Total))
	case float64(given) < (1-slack)*float64(step.Computing):
		j.warnf("--step-time %s is shorter than the %s that a device computes in a step, so only free time is taken out and figures rest on %s; check that it is the time of one such step",
			text.Duration(given), text.Duration(step.Computing), text.Duration(busy))
	case float64(given) < (1-slack)*float64(busy):
		j.assumef("Free time explains only part of the gap to the step time given, %s, so figures rest on %s; the rest may be ranks waiting for each other's profiled hosts.",
			text.Duration(given), text.Duration(busy))
	}
}

func (j *Job) selectSteps() error {
	var recorded, lacking []int
	var kept []*timeline.Rank
	for _, r := range j.ranks {
		for _, w := range r.Windows {
			if w.Number != trace.LeadIn {
				recorded = append(recorded, w.Number)
			}
		}
		if c := r.Select(j.options.Steps); c != nil {
			kept = append(kept, timeline.New(c))
		} else {
			lacking = append(lacking, r.ID)
		}
	}
	wanted := text.Numbered("step", j.options.Steps)
	if len(kept) == 0 {
		return fmt.Errorf("the capture does not hold %s; choose from its %s", wanted, text.Numbered("step", recorded))
	}
	slices.Sort(recorded)
	var held, absent []int
	for _, step := range j.options.Steps {
		if _, ok := slices.BinarySearch(recorded, step); ok {
			held = append(held, step)
		} else {
			absent = append(absent, step)
		}
	}
	if len(lacking) > 0 {
		j.warnf("the figures leave out %s, which did not record %s", text.Ranks(lacking), wanted)
	}
	j.ranks = kept
	chosen := fmt.Sprintf("Of the capture's %s, the figures cover only %s, as chosen", text.Numbered("step", recorded), text.Numbered("step", held))
	if len(absent) > 0 {
		chosen += "; it does not hold " + text.Numbered("step", absent)
	}
	j.assumef("%s.", chosen)
	return nil
}

func (j *Job) noteWhatStepsLeaveOut() {
	var unmarked, unlinked, summarised, stubs []int
	var total, leadIn time.Duration
	for _, r := range j.ranks {
		total += r.Split.Total
		if !r.Marked {
			unmarked = append(unmarked, r.ID)
		}
		if r.Marked && r.Format.Has(capture.Launches) && len(r.Calls) == 0 &&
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
		j.assumef("No steps are marked on %s, so the whole capture counts as one step.", text.Ranks(unmarked))
	}
	if len(unlinked) > 0 {
		j.assumef("No launches were recorded on %s, so an event belongs to the step in which it starts.", text.Ranks(unlinked))
	}
	if len(summarised) > 0 {
		j.assumef("No kernels were recorded on %s: times there come from the vendor's step summary.", text.Ranks(summarised))
	}
	if leadIn > 0 {
		j.assumef("The step time leaves out work from before the first recorded step (%s of the capture).",
			text.Percent(float64(leadIn)/float64(total)))
	}
	if len(stubs) > 0 {
		j.assumef("The step time leaves out %s, which recording cut short.", text.Numbered("step", stubs))
	}
}

// StepTime returns the job's step time: the median over ranks and complete steps.
func (j *Job) StepTime() trace.StepTime { return j.stepTime }

// StepSplit divides the job's step time. Each part has the share that it has
// of all complete steps on all ranks, and Total is the median step time.
func (j *Job) StepSplit() trace.Split {
	var sum trace.Split
	for _, r := range j.ranks {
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
		return time.Duration(float64(d) / float64(sum.Total) * float64(j.stepTime.Median))
	}
	s := trace.Split{
		Total: j.stepTime.Median, Communication: scale(sum.Communication),
		Copy: scale(sum.Copy), Free: scale(sum.Free), Overlapped: scale(sum.Overlapped),
	}
	s.Computing = s.Total - s.Communication - s.Copy - s.Free
	return s
}

// Overhead is what the profiler itself added to each step.
type Overhead struct {
	// PerStep is the part of free time that the profiler caused. It is known
	// only when Options.StepTime gives the step time without the profiler;
	// until then any loss to the host is an upper bound.
	PerStep table.Maybe[time.Duration] `json:"per_step_ns"`
	// WithStack says that Python stacks were recorded. That slows the host so
	// much that free time gets no price unless PerStep is known.
	WithStack bool `json:"with_stack"`
}

// Overhead returns what is known of the profiler's own cost.
func (j *Job) Overhead() Overhead {
	o := Overhead{
		PerStep:   table.Unknown[time.Duration]("the step time without the profiler was not given"),
		WithStack: slices.ContainsFunc(j.ranks, func(r *timeline.Rank) bool { return r.WithStack }),
	}
	if j.options.StepTime > 0 {
		o.PerStep = table.Known(max(0, min(j.stepTime.Median-j.options.StepTime, j.StepSplit().Free)))
	}
	return o
}

var splitColumns = []table.Column{
	{Name: "total", Unit: table.Duration, Help: "From the first device event's start to the last one's end."},
	{Name: "computing", Unit: table.Duration, Help: "Time in which a compute kernel runs on any stream."},
	{Name: "communication", Unit: table.Duration, Help: "Exposed communication: it runs and nothing computes."},
	{Name: "copy", Unit: table.Duration, Help: "Time in which only memory copies run."},
	{Name: "free", Unit: table.Duration, Help: "Time in which nothing runs on the device."},
	{Name: "overlapped", Unit: table.Duration, Help: "Communication hidden under computing. Not part of the total."},
}

func splitCells(s trace.Split, before ...any) []any {
	return append(before, s.Total, s.Computing, s.Communication, s.Copy, s.Free, s.Overlapped)
}

// Times returns each rank's time over the whole capture, split into computing,
// exposed communication, copies and free time.
func (j *Job) Times() *table.Table {
	t := table.New("Time by rank", append([]table.Column{{Name: "rank", Unit: table.Index}}, splitColumns...)...)
	for _, r := range j.ranks {
		t.Add(splitCells(r.Split, r.ID)...)
	}
	return t
}

// byStep puts the columns that name a rank's step before those of its figures.
func byStep(figures []table.Column) []table.Column {
	return append([]table.Column{
		{Name: "rank", Unit: table.Index},
		{Name: "step", Unit: table.Index, Help: "The step's number; -1 is work from before the first recorded step."},
		{Name: "complete", Help: "Whether the step counts towards the job's step time."},
	}, figures...)
}

// Steps returns the same split as Times for each rank and step. A rank's rows
// add up to its total. Step -1 is work from before the first recorded step.
func (j *Job) Steps() *table.Table {
	t := table.New("Time by rank and step", byStep(splitColumns)...)
	for _, r := range j.ranks {
		for _, w := range r.Windows {
			t.Add(splitCells(w.Split, r.ID, w.Number, w.Complete)...)
		}
	}
	return t
}
