package ascend

import (
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/interval"
	"github.com/rankbook/rankbook/analysis/load/internal/mistimed"
	"github.com/rankbook/rankbook/analysis/load/internal/sheet"
	"github.com/rankbook/rankbook/internal/text"
)

func (rec *record) dropMistimed() {
	span := func(i int) capture.Span {
		t := &rec.tasks[i]
		return capture.Span{Start: t.Start, End: t.Start + t.Dur}
	}
	within := mistimed.Bounds(len(rec.tasks), span)
	stray := func(t task) bool { return t.Start < within.Start || t.Start+t.Dur > within.End }
	if !slices.ContainsFunc(rec.tasks, func(t task) bool { return !stray(t) }) {
		return // nothing shows which are the true ones
	}
	before := len(rec.tasks)
	rec.tasks, rec.byName = slices.DeleteFunc(rec.tasks, stray), nil
	rec.impossible += before - len(rec.tasks)
}

// dropRepeats leaves out rows that were pasted or appended twice. The tasks are in order of start.
func (rec *record) dropRepeats() {
	type work struct {
		name, stream int32
		dur          time.Duration
	}
	tasks, kept := rec.tasks, rec.tasks[:0]
	for len(tasks) > 0 {
		n := 1
		for n < len(tasks) && tasks[n].Start == tasks[0].Start {
			n++
		}
		if n == 1 {
			kept, tasks = append(kept, tasks[0]), tasks[1:]
			continue
		}
		seen := map[work]int{}
		for _, t := range tasks[:n] {
			w := work{t.Name, t.Stream, t.Dur}
			if i, again := seen[w]; !again || t.Dur == 0 {
				seen[w], kept = len(kept), append(kept, t)
			} else if t.comm != nil && *t.comm != *newOperation() {
				kept[i] = t // this is the copy that the other files described
			}
		}
		tasks = tasks[n:]
	}
	if repeats := len(rec.tasks) - len(kept); repeats > 0 {
		rec.warnf("%s: left out %s repeating another's name, stream and times; use the files as the profiler wrote them", rec.rank.Files[0], text.Plural(repeats, "row"))
	}
	rec.tasks, rec.byName = kept, nil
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
