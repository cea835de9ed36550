package ascend

import (
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/interval"
	"github.com/rankbook/rankbook/analysis/load/internal/screen"
	"github.com/rankbook/rankbook/analysis/load/internal/sheet"
)

// screen applies the policy on mistimed and repeated events to the tasks, which are
// in order of start. It comes this early because copies and steps are placed by the tasks' times.
func (rec *record) screen() {
	var r capture.Rank
	var numbers capture.Interner[int]
	r.Events.Grow(len(rec.tasks))
	for _, t := range rec.tasks {
		if t.step != noStep {
			t.Step = numbers.Index(t.step)
		}
		r.Events.Append(t.Row)
	}
	for _, n := range numbers.Values {
		r.Steps = append(r.Steps, capture.Step{Number: n})
	}
	tally := screen.Tally{Mistimed: rec.impossible}
	kept, changed := tally.Events(&r, func(first, repeat int) bool {
		if t := rec.tasks[repeat]; t.comm != nil && *t.comm != *newOperation() {
			rec.tasks[first] = t // this is the copy that the other files described
		}
		return true
	})
	if changed {
		for to, from := range kept {
			rec.tasks[to] = rec.tasks[from]
		}
		rec.tasks = rec.tasks[:len(kept)]
	}
	rec.byName = nil
	rec.rank.Warnings = append(rec.rank.Warnings, tally.Warnings(rec.rank.Files[0])...)
}

// checkAgainstSummary notices work that was lost, as to a spreadsheet's filter or its limit on rows.
func (rec *record) checkAgainstSummary() {
	var statedComputing, statedCommunication time.Duration
	for _, s := range rec.summary {
		statedComputing += s.split.Computing
		statedCommunication += s.split.Communication + s.split.Overlapped
	}
	var computing, communication interval.Set
	for i := range rec.tasks {
		if t := &rec.tasks[i]; t.Kind.Computing() {
			computing.Add(t.Start, t.Start+t.Dur)
		} else if t.comm != nil {
			communication.Add(t.Start, t.Start+t.Dur)
		}
	}
	short := func(have *interval.Set, stated time.Duration, does, what string) bool {
		found := have.Within(0, sheet.MaxTime)
		if found >= stated-stated/100-time.Microsecond {
			return false
		}
		rec.warnf("%s: its %s for %v but its step summary says %v, so some %s are missing; use the files as the profiler wrote them",
			rec.rank.Files[0], does, found.Round(time.Microsecond), stated.Round(time.Microsecond), what)
		return true
	}
	if !short(&computing, statedComputing, "kernels compute", "kernels") {
		short(&communication, statedCommunication, "operations communicate", "operations")
	}
}
