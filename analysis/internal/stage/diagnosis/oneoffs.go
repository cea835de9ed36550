package diagnosis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stage/steps"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// A growth is the part of a long step that took the extra time.
type growth struct {
	diagnose.OneOff
	lines []account.Line
	ranks []int
	// window is the number of the step that is long on the device. A stall that opens the next step lengthens this one.
	window int
	// waiting says that the ranks only waited longer, for something that is not in that step.
	waiting bool
}

// oneOffs says what happened in each step that was set aside. It returns a
// finding for long steps that recur: in the capture, or as often as the user says.
func (j *job) oneOffs(every int) (list []diagnose.OneOff, found []candidate) {
	var previous growth
	list = j.beforeFirstKernel()
	for _, aside := range j.Steps.Aside {
		g := j.growthOf(aside)
		// A pause between two steps counts in the earlier on the rank that pauses, and in the later on those that wait for it.
		if g.waiting && !aside.Skew && previous.window == g.window-1 && previous.Time > g.Time/2 && !previous.waiting {
			continue
		}
		previous, list = g, append(list, g.OneOff)
		if every > 0 && !g.StartSkew {
			c := j.newCandidate(diagnose.UnusualStep, g.ranks)
			c.Loss, c.Steps = g.Time/time.Duration(every), []int{g.Step}
			c.step, c.lessProfiler = c.step+c.Loss, true // so that the sentence says what the share is of
			c.Caveats = append(c.Caveats, "It is no part of the usual step, so the saving is its time spread over the steps between two of them.")
			found = append(found, j.describeRecurring(c, g, float64(every)))
		}
	}
	if len(j.Steps.Patterns) == 0 {
		return list, found
	}
	var worst growth
	var numbers []int
	var excess time.Duration
	for _, p := range j.Steps.Patterns {
		g := j.growthOf(p)
		if numbers = append(numbers, p.Step); g.Time > worst.Time && !g.waiting || worst.Time == 0 || worst.waiting && !g.waiting {
			worst = g
		}
		for _, place := range p.Windows {
			excess += place.Excess / time.Duration(j.ranks[place.Rank].UsualSteps()*len(j.ranks))
		}
	}
	c := j.newCandidate(diagnose.UnusualStep, worst.ranks, worst.lines...)
	c.Steps = numbers
	if j.spill(&c, excess); j.shareOf(c.Loss) >= thresholds.shared {
		found = append(found, j.describeRecurring(c, worst, j.Steps.Patterns[0].Every))
	}
	return list, found
}

func (j *job) describeRecurring(c candidate, g growth, every float64) candidate {
	c.save(c.Loss)
	c.limit("The saving holds only if such steps keep coming as often.")
	c.evidencef("%s", g.Text)
	c.Title, c.Remedy = "Some steps take much longer than the rest", g.Remedy
	c.Action = "Find out what interrupts the job now and then, such as saving its progress, and make that rarer or quicker."
	if len(g.Causes) > 0 {
		c.Action = "Have what interrupts the job now and then made rarer or quicker."
	}
	c.say(fmt.Sprintf("one step in %s takes up to %s longer than the rest: %s", text.Integer(int64(math.Round(every))), text.Duration(g.Time), g.Cause), "avoiding that")
	return c
}

// growthOf finds what made a step long. Waiting comes last, since it grows on every rank that waits for the one at fault.
func (j *job) growthOf(aside steps.Aside) growth {
	g := growth{OneOff: diagnose.OneOff{Step: aside.Step, StartSkew: aside.Skew, Causes: []diagnose.Cause{}}, window: aside.Step}
	grown := make([]account.Times, len(aside.Windows))
	for n, p := range aside.Windows {
		g.Time, g.ranks = max(g.Time, p.Excess), append(g.ranks, p.Rank)
		for l, usual := range j.usualLines(p.Rank, p.Window) {
			grown[n][l] = j.Account.Windows[p.Rank][p.Window][l] - usual
		}
	}
	if aside.Skew {
		g.Ranks, g.waiting = j.ids(g.ranks), true
		g.Cause = text.Ranks(g.Ranks) + " began to record early, and waited for the others"
		g.Remedy = "The job itself does not lose this time. To avoid it, put a barrier before the profiler starts. If there is one, the other ranks spent this time before their first kernel: record several steps."
		g.Text = fmt.Sprintf("In step %d, %s, for up to %s.", g.Step, g.Cause, text.Duration(g.Time))
		return g
	}

	part, by := largestGrowth(grown, ownParts)
	if g.waiting = 2*by < g.Time; g.waiting {
		if waited, more := largestGrowth(grown, waitingParts()); more > by {
			part, by = waited, more
		} else {
			g.waiting = false
		}
	}
	g.lines, g.ranks = part.lines, nil
	var places []steps.Place
	var each []time.Duration
	for n, p := range aside.Windows {
		if d := grown[n].Sum(part.lines...); 2*d >= by || by <= 0 {
			g.ranks, places, each = append(g.ranks, p.Rank), append(places, p), append(each, d)
		}
	}
	g.Ranks, g.Cause, g.Remedy = j.ids(g.ranks), part.what, part.remedy
	if len(part.causes) > 0 {
		places = places[:min(len(places), mostPlaces)]
		tree := idle.NewTree(len(places))
		for n, p := range places {
			tree.AddWindow(n, j.Waits.Judges[p.Rank], p.Window, part.causes...)
		}
		g.Causes = append(g.Causes, tree.Causes(mostCauses)...)
		cause := part.causes[0]
		g.Step = j.stepOfStall(places[0], g.Time)
		g.Cause, g.Remedy = "idle "+idleWording[cause].waits+mostOf(g.Causes, stats.Mean(each)), j.idleRemedy(cause, first(g.Causes))
		if cause == idle.BetweenSteps || cause == idle.Unexplained {
			g.Cause = strings.TrimSuffix(g.Cause, ", most likely waiting for input data")
			g.Remedy = "See what the job does only in such steps: a checkpoint, evaluation, logging or garbage collection."
			if j.ranks[places[0].Rank].OpensRecording(places[0].Window) {
				g.Remedy += " It is the first step recorded, so it may also be warming up."
			}
		}
	}
	if r, w := j.ranks[aside.Windows[0].Rank], aside.Windows[0].Window; r.OpensRecording(w) && (g.waiting || len(part.causes) == 0) {
		g.Remedy = "It is the first step recorded, which often pays for warming up, or waits for ranks that began to record later: warm up before recording."
	}
	g.Text = fmt.Sprintf("Step %d takes %s longer than usual, with %s %s.", g.Step, text.Duration(g.Time), text.Ranks(g.Ranks), g.Cause)
	return g
}

// A stepPart is some lines that grow for one reason. Those with causes are worded by the first of them.
type stepPart struct {
	lines        []account.Line
	causes       []idle.Cause
	what, remedy string
}

func idlePart(causes ...idle.Cause) stepPart {
	return stepPart{lines: family{causes: causes}.lines(), causes: causes}
}

var ownParts = []stepPart{
	{lines: []account.Line{account.Recomputation, account.BeyondPeak, account.MemoryAndVector, account.Uncounted},
		what: "computing for longer", remedy: "See what the job computes only in such steps: evaluation, a larger batch, or tuning for a new shape."},
	{lines: []account.Line{account.Copies}, what: "copying for longer", remedy: "If it saves a checkpoint, copy to pinned memory in the background."},
	idlePart(idle.Input), idlePart(idle.Allocator), idlePart(idle.StartUp), idlePart(idle.Collection), idlePart(idle.BetweenSteps),
	idlePart(idle.HostCode, idle.Launching, idle.Sync), idlePart(idle.Unexplained, idle.BetweenKernels),
}

// waitingParts lists what grows on a rank that waits for another.
func waitingParts() []stepPart {
	waiting := stepPart{lines: account.Waiting(), what: "waiting in communication",
		remedy: "See which rank the others waited for, recording any that are missing; if none was late, check the network's logs for that moment."}
	for _, d := range trace.Dimensions() {
		waiting.lines = append(waiting.lines, account.Transfer(d), account.UnknownWait(d))
	}
	return []stepPart{waiting, idlePart(idle.HostCollective), idlePart(idle.Missing)}
}

func largestGrowth(grown []account.Times, parts []stepPart) (largest stepPart, by time.Duration) {
	largest = parts[0]
	for _, part := range parts {
		for n := range grown {
			if d := grown[n].Sum(part.lines...); d > by {
				largest, by = part, d
			}
		}
	}
	return largest, by
}

// stepOfStall returns the number of the step in which a window's stall happened, by the host's marks.
func (j *job) stepOfStall(p steps.Place, stall time.Duration) int {
	r, offset := j.ranks[p.Rank], j.Waits.Judges[p.Rank].Offset
	if !r.EndsRecording(p.Window) {
		next := r.Windows[p.Window+1]
		if mark := r.HostMark(p.Window + 1); mark.End != 0 && 2*j.idleAtEnd(p) > stall && 2*(next.Start-mark.Start-offset) > stall {
			return next.Number
		}
	}
	return r.Windows[p.Window].Number
}

// idleAtEnd returns the gap with which a window ends.
func (j *job) idleAtEnd(p steps.Place) time.Duration {
	r := j.ranks[p.Rank]
	for g := range r.Gaps {
		if g.Window == p.Window && g.End == r.Windows[p.Window].End {
			return g.End - g.Start
		}
	}
	return 0
}

// beforeFirstKernel tells of a long stall between the start of the first step on the host and its first kernel,
// which no step on the device holds. Only marked causes count: the device may have been busy with unrecorded work.
func (j *job) beforeFirstKernel() (list []diagnose.OneOff) {
	lead := func(rank int) timeline.Gap {
		r := j.ranks[rank]
		g := timeline.Gap{Start: r.Windows[0].Start, End: r.Windows[0].Start, Before: capture.None}
		if mark := r.HostMark(0); mark.End != 0 {
			g.Start = min(g.End, mark.Start+j.Waits.Judges[rank].Offset)
		}
		return g
	}
	for _, cause := range []idle.Cause{idle.Input, idle.Allocator, idle.StartUp, idle.Collection} {
		var ranks []int
		var stalls []time.Duration
		for _, rank := range j.all(j.graph.Replayed) {
			var stall time.Duration
			j.Waits.Judges[rank].Divide(lead(rank), func(c idle.Cause, start, end time.Duration) {
				if c == cause {
					stall += end - start
				}
			})
			// Later steps show what input and garbage collection cost once the queue is full.
			own := j.Account.Ranks[rank].Sum(account.Idle(idle.Allocator), account.Idle(idle.StartUp))
			if j.shareOf(stall) >= thresholds.large && (len(j.graph.Steps) == 1 || (cause == idle.StartUp || cause == idle.Allocator) && stall > 2*own) {
				ranks, stalls = append(ranks, rank), append(stalls, stall)
			}
		}
		if len(ranks) == 0 {
			continue
		}
		o := diagnose.OneOff{
			Step: j.ranks[ranks[0]].Windows[0].Number, Ranks: j.ids(ranks), Time: slices.Max(stalls), Causes: []diagnose.Cause{},
			Cause: "idle " + idleWording[cause].waits, Remedy: j.idleRemedy(cause, diagnose.Cause{}),
		}
		o.Text = fmt.Sprintf("Step %d spends %s before its first kernel, with %s %s.", o.Step, rangeOf(stalls), text.Ranks(o.Ranks), o.Cause)
		if len(j.graph.Steps) == 1 {
			o.Text += " That may happen in every step: record several to see."
		} else {
			o.Remedy = "Later steps do not have it: warm up before recording."
		}
		list = append(list, o)
	}
	return list
}
