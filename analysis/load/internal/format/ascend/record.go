package ascend

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/load/internal/sheet"
	"github.com/rankbook/rankbook/analysis/trace"
)

const noStep = -1

// record gathers what a rank's files say.
type record struct {
	rank capture.Rank

	tasks      []task
	hasKernels bool              // tasks holds the computing, not only the communication
	byName     map[int32][]int32 // communication tasks in order of start; made when first needed
	impossible int               // tasks set aside for their times
	copies     []task
	ambiguous  int // operations that could belong to either of two groups

	names   map[string]int32
	ops     map[operands]int32
	details capture.Interner[capture.Detail]

	groupByHash map[string]int32
	leastSize   map[string]int // by hash: one more than the last place in the group that a link reaches
	listed      bool           // the list of operations has been read
	summary     []stepSummary
	summarised  map[int]bool // by step
	hostSteps   map[int]capture.Span

	host    *host // nil until some is read
	hasHost bool  // launches have been read
	memory  memory

	statedClock            float64
	cubeCores, vectorCores int
	cycles, coreTime       float64 // summed over kernels, for the clock
}

// task is one piece of device work.
type task struct {
	capture.Row
	step int // its number, or noStep
	op   int32
	comm *operation // for communication
}

type stepSummary struct {
	step  int
	split trace.Split
}

func newRecord() *record {
	rec := &record{
		names: map[string]int32{}, ops: map[operands]int32{},
		groupByHash: map[string]int32{}, leastSize: map[string]int{}, hostSteps: map[int]capture.Span{}, summarised: map[int]bool{},
	}
	rec.rank.ID, rec.rank.Format, rec.rank.Device.Index = capture.None, Format, capture.None
	return rec
}

func (rec *record) warnf(format string, args ...any) {
	rec.rank.Warnings = append(rec.rank.Warnings, fmt.Sprintf(format, args...))
}

// dropTasks forgets the work read from a file that then failed.
func (rec *record) dropTasks() {
	rec.tasks, rec.copies, rec.byName, rec.hasKernels, rec.impossible = nil, nil, nil, false, 0
}

func (rec *record) name(name string) int32 {
	i, ok := rec.names[name]
	if !ok {
		name, i = strings.Clone(name), int32(len(rec.rank.Names))
		rec.names[name], rec.rank.Names = i, append(rec.rank.Names, name)
	}
	return i
}

func possible(start, dur time.Duration) bool {
	return start > 0 && dur >= 0 && start <= sheet.MaxTime && dur <= sheet.MaxTime-start
}

// newTask returns a task of which only the name and times are known.
func (rec *record) newTask(name string, start, dur time.Duration) task {
	t := task{Row: capture.NoRow(), step: noStep, op: capture.None}
	t.Name, t.Start, t.Dur = rec.name(name), start, dur
	return t
}

func (rec *record) finish(o reader.Options) *capture.Rank {
	r := &rec.rank
	slices.SortStableFunc(rec.tasks, func(a, b task) int { return cmp.Compare(a.Start, b.Start) })
	rec.screen()
	if rec.hasKernels {
		rec.checkAgainstSummary()
		rec.addCopies()
		rec.guessPhases()
	}
	rec.describeDevice()
	stepIndex := rec.listSteps()
	rec.describeCommunication()
	for _, t := range rec.tasks {
		t.Step = stepIndex(t.step)
		if t.op != capture.None {
			t.Call = int32(len(r.Calls))
			r.Calls = append(r.Calls, capture.Call{Op: t.op, Parent: capture.None})
		}
		r.Events.Append(t.Row)
	}
	r.Events.Sort()
	if !rec.hasKernels {
		slices.SortFunc(rec.summary, func(a, b stepSummary) int { return a.step - b.step })
		for _, s := range rec.summary {
			r.Summary = append(r.Summary, capture.StepSummary{Step: stepIndex(s.step), Split: s.split})
		}
	}
	rec.finishMemory()
	rec.finishHost(o)
	// A copy, so that the record does not outlive the reading.
	done := *r
	done.Calls, done.Comms, done.Details = slices.Clone(r.Calls), slices.Clone(r.Comms), capture.PackDetails(rec.details.Values)
	return &done
}

// listSteps fills in the rank's steps, and returns how to find one by number.
func (rec *record) listSteps() func(number int) int32 {
	rec.assignSteps()
	index := map[int]int32{}
	for i := range rec.tasks {
		index[rec.tasks[i].step] = 0
	}
	if !rec.hasKernels {
		for _, s := range rec.summary {
			index[s.step] = 0
		}
	}
	delete(index, noStep)
	for i, number := range slices.Sorted(maps.Keys(index)) {
		index[number] = int32(i)
		rec.rank.Steps = append(rec.rank.Steps, capture.Step{Number: number, Host: rec.hostSteps[number]})
	}
	index[noStep] = capture.None
	return func(number int) int32 { return index[number] }
}

// assignSteps gives work the step that launched it, where its source names none.
func (rec *record) assignSteps() {
	// Operations may come from another file than the kernels, and name steps though those do not.
	if slices.ContainsFunc(rec.tasks, func(t task) bool { return t.step != noStep && (t.comm == nil || !rec.hasKernels) }) {
		return
	}
	if len(rec.hostSteps) == 0 {
		rec.stepFromSummary()
		return
	}
	numbers := slices.SortedFunc(maps.Keys(rec.hostSteps), func(a, b int) int {
		return cmp.Or(cmp.Compare(rec.hostSteps[a].Start, rec.hostSteps[b].Start), a-b)
	})
	anyLaunched := slices.ContainsFunc(rec.tasks, func(t task) bool { return t.Flags&capture.Launched != 0 })
	for i := range rec.tasks {
		t := &rec.tasks[i]
		if t.step != noStep {
			continue
		}
		at := t.Start
		if t.Flags&capture.Launched != 0 {
			at = t.Launch
		} else if anyLaunched {
			continue // the device may be a step behind the host; its window decides
		}
		if n := sort.Search(len(numbers), func(n int) bool { return rec.hostSteps[numbers[n]].Start > at }); n > 0 {
			t.step = numbers[n-1]
		}
	}
}

// stepFromSummary serves kernels that name no step, as when their column was deleted.
func (rec *record) stepFromSummary() {
	switch n := len(rec.summary); {
	case !rec.hasKernels:
	case n == 1:
		for i := range rec.tasks {
			rec.tasks[i].step = rec.summary[0].step
		}
	case n > 1:
		for i := range rec.tasks {
			rec.tasks[i].step = noStep
		}
		rec.warnf("%s: its kernels name no step, so the %d steps of its summary count as one and figures for a step are too large; keep the column Step Id or trace_view.json",
			rec.rank.Files[0], n)
	}
}

// addCopies adds the memory copies, clipped to the time from the first kernel
// or operation to the last, which is what the vendor's own figures cover.
func (rec *record) addCopies() {
	first, last := rec.tasks[0].Start, time.Duration(0)
	for i := range rec.tasks {
		last = max(last, rec.tasks[i].Start+rec.tasks[i].Dur)
	}
	for _, c := range rec.copies {
		if start, end := max(c.Start, first), min(c.Start+c.Dur, last); start < end {
			c.Start, c.Dur, c.Kind = start, end-start, trace.Copy
			rec.tasks = append(rec.tasks, c)
		}
	}
	slices.SortStableFunc(rec.tasks, func(a, b task) int { return cmp.Compare(a.Start, b.Start) })
}
