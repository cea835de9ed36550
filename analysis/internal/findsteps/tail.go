package findsteps

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// SetAsideTails makes a step of its own, which is cut short, of the work that was
// launched after the last marked one: an iteration whose range was still open when
// recording stopped, or an evaluation. Else the last step would last until that ends.
func SetAsideTails(ranks []*capture.Rank) Result {
	tails, matters := make([]capture.Span, len(ranks)), false
	for i, r := range ranks {
		var lengthens bool
		tails[i], lengthens = tailOf(r)
		matters = matters || lengthens
	}
	if !matters {
		return Result{Ranks: ranks}
	}
	// Ranks are treated alike, since their collectives are matched by step.
	result := Result{Ranks: slices.Clone(ranks)}
	var numbers []int
	for i, r := range ranks {
		if tails[i] == (capture.Span{}) {
			continue
		}
		out, number := *r, r.Steps[len(r.Steps)-1].Number+1
		out.Steps = append(slices.Clone(r.Steps), capture.Step{Number: number, Host: tails[i], CutShort: true})
		out.Events.Step = slices.Clone(r.Events.Step)
		for k := range out.Events.Step {
			if stepless(r, k) && r.Events.Launch[k] >= tails[i].Start {
				out.Events.Step[k] = int32(len(r.Steps))
			}
		}
		result.Ranks[i], numbers = &out, append(numbers, number)
	}
	result.Note = fmt.Sprintf("Work launched after the last marked step, as when recording stops inside the next, is shown as %s and left out of the step time.", text.Numbered("step", numbers))
	return result
}

func stepless(r *capture.Rank, event int) bool {
	return r.Events.Step[event] == capture.None && r.Events.Flags[event]&capture.Launched != 0
}

// tailOf returns the time of the launches that follow the last step, and whether they would lengthen it much.
func tailOf(r *capture.Rank) (tail capture.Span, lengthens bool) {
	if len(r.Steps) == 0 || r.Steps[len(r.Steps)-1].Host.End == 0 {
		return tail, false
	}
	e, last := &r.Events, len(r.Steps)-1
	var after []time.Duration
	for i := range e.Len() {
		if stepless(r, i) && e.Launch[i] > r.Steps[last].Host.End {
			after = append(after, e.Launch[i])
		}
	}
	if len(after) == 0 {
		return tail, false
	}
	own := launchedBetween(r)
	if len(after) <= own {
		return tail, false
	}
	slices.Sort(after)
	tail = capture.Span{Start: after[own], End: after[len(after)-1]}
	first := slices.Index(e.Step, int32(last))
	if first < 0 {
		return tail, false
	}
	updates := make([]bool, len(r.Names))
	for i, name := range r.Names {
		updates[i] = namesOptimizer(strings.ToLower(name))
	}
	stepEnd, tailEnd := e.Start[first], e.Start[first]
	var stepTrains, tailTrains bool
	for i := first; i < e.Len(); i++ {
		trains := updates[e.Name[i]] || e.Phase[i] == trace.Backward || e.Phase[i] == trace.Optimizer
		if stepless(r, i) && e.Launch[i] >= tail.Start {
			tailEnd, tailTrains = max(tailEnd, e.End(i)), tailTrains || trains
		} else if e.Step[i] == int32(last) || stepless(r, i) {
			stepEnd, stepTrains = max(stepEnd, e.End(i)), stepTrains || trains
		}
	}
	// One range has no other to show how much follows it. If that is its backward pass, it is its own.
	if last == 0 && tailTrains && !stepTrains {
		return capture.Span{}, false
	}
	return tail, float64(tailEnd-stepEnd) > limits.tail*float64(stepEnd-e.Start[first])
}

// launchedBetween returns how many events a step usually launches after its range
// has closed, as when that leaves out the optimizer. The last step owns as many.
func launchedBetween(r *capture.Rank) int {
	counts := make([]int, len(r.Steps)-1)
	if len(counts) == 0 {
		return 0
	}
	for i, launch := range r.Events.Launch {
		n := sort.Search(len(r.Steps), func(n int) bool { return r.Steps[n].Host.Start > launch }) - 1
		if r.Events.Flags[i]&capture.Launched != 0 && n >= 0 && n < len(counts) && launch > r.Steps[n].Host.End {
			counts[n]++
		}
	}
	return median(counts, func(n int) int { return n })
}
