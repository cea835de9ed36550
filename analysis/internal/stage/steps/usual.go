package steps

import (
	"maps"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// thresholds tell a usual step from the rest.
var thresholds = struct {
	// A step is unlike the rest if it differs from their median by this factor, and
	// by this many of their standard deviations: hosts alone make steps vary by a tenth.
	unlike, deviations float64
	// unlikeOfTwo is the factor where there is just one other step to go by.
	unlikeOfTwo float64
	// frequent is the share of steps from which long ones are the job's way, in a pattern or not.
	frequent float64
	// material is the share of a step that start skew, a missing gap or missing kernels must take to matter.
	material float64
	// forwardOnly is the most that a forward pass computes, as a share of a whole training step. It is usually a third.
	forwardOnly float64
}{unlike: 1.25, deviations: 5, unlikeOfTwo: 1.5, frequent: 1.0 / 3, material: 0.03, forwardOnly: 0.6}

// Aside is some ranks' excess time in one step.
type Aside struct {
	Step int
	// Windows holds the step's windows on the ranks on which it is long.
	Windows []Place
	// Skew says that the excess is the wait for ranks that began to record later.
	Skew bool
	// Every is how many steps lie between one such step and the next, in a pattern.
	Every float64
}

// Place is one rank's window, with what it takes beyond the rank's usual step.
type Place struct {
	Rank, Window int
	Excess       time.Duration
}

// Ties is what Settle needs to know of the waits between ranks.
type Ties struct {
	Graph   *replay.Graph
	Judges  []*idle.Judge
	OneHost bool
}

// Settle returns the result of Run with the usual steps marked, and the figures of one step.
func Settle(cut *Result, ties Ties) *Result {
	s := &Result{Unprofiled: cut.Unprofiled, Ranks: make([]*timeline.Rank, len(cut.Ranks))}
	for i, r := range cut.Ranks {
		s.Ranks[i] = r.Copy()
	}
	s.setAsideLostWork(ties.Judges)
	s.setAsideEvaluation()
	s.setAsideSkew(ties.Graph)
	s.setAsideUnlike(ties.Graph.Joined() || ties.OneHost)
	slices.SortStableFunc(s.Aside, func(a, b Aside) int { return a.Step - b.Step })
	s.Time, s.Split = timeline.StepTime(s.Ranks), timeline.UsualStep(s.Ranks)
	s.Overhead = s.overhead()
	s.checkUnprofiledStep(s.Unprofiled)
	return s
}

// setAsideLostWork leaves out the steps that lack kernels, on ranks that have whole ones too.
func (s *Result) setAsideLostWork(judges []*idle.Judge) {
	var numbers []int
	for i, r := range s.Ranks {
		if len(judges[i].Lost) == 0 {
			continue
		}
		lost := make([]time.Duration, len(r.Windows))
		for g := range r.Gaps {
			judges[i].Divide(g, func(cause idle.Cause, start, end time.Duration) {
				if cause == idle.Missing {
					lost[g.Window] += end - start
				}
			})
		}
		whole := false
		for w := range r.Windows {
			// A step that lost its first kernels opens late, and their time shows in the step before.
			window, mark := &r.Windows[w], r.HostMark(w)
			first, _ := slices.BinarySearch(judges[i].Lost, mark.Start+judges[i].Offset)
			end, _ := slices.BinarySearch(judges[i].Lost, mark.End+judges[i].Offset)
			least := replay.Scale(window.Split.Total, thresholds.material/2)
			window.Lacking = lost[w] > least || end > first && w > 0 && lost[w-1] > least
			whole = whole || window.Usual && !window.Lacking
		}
		for w := range r.Windows {
			if window := &r.Windows[w]; whole && window.Usual && window.Lacking {
				window.Usual, numbers = false, append(numbers, window.Number)
			}
		}
	}
	if len(numbers) > 0 {
		s.Assumef("The usual step leaves out %s, where kernels are missing.", text.Numbered("step", numbers))
	}
}

// setAsideEvaluation leaves out the steps that only run forward, on ranks whose others train. However many they are, they are not what the job is for.
func (s *Result) setAsideEvaluation() {
	var numbers []int
	for _, r := range s.Ranks {
		if r.UsualSteps() < 2 || !slices.Contains(r.Events.Phase, trace.Backward) {
			continue
		}
		mayTrain := make([]bool, len(r.Windows))
		for i, phase := range r.Events.Phase {
			if phase == trace.Backward || r.Events.Flags[i]&capture.FromGraph != 0 { // a graph shows no phases
				mayTrain[r.WindowOf(i)] = true
			}
		}
		var training []time.Duration
		for w, window := range r.Windows {
			if window.Usual && mayTrain[w] {
				training = append(training, window.Split.Computing)
			}
		}
		most := replay.Scale(stats.Median(training), thresholds.forwardOnly)
		for w := range r.Windows {
			if window := &r.Windows[w]; window.Usual && !mayTrain[w] && window.Split.Computing < most {
				window.Usual, numbers = false, append(numbers, window.Number)
			}
		}
	}
	if len(numbers) > 0 {
		s.Assumef("The usual step leaves out %s, with no backward pass, as in an evaluation; --steps chooses them.", text.Numbered("step", numbers))
	}
}

// setAsideUnlike leaves out each rank's steps that are unlike its others, and a last step that lacks the gap after it.
func (s *Result) setAsideUnlike(tied bool) {
	oneOffs, patterns := map[int][]Place{}, map[int][]Place{}
	every := map[int]float64{}
	var open, openOn, short, shortOn, undecided []int
	var classes []class
	for i, r := range s.Ranks {
		if r.Marked {
			classes = append(classes, likeLengths(i, r)...)
		}
	}
	longs := s.longSteps(classes, tied)
	usuals, recurs := recurring(classes, longs, tied)
	for k, c := range classes {
		i, r, windows, lengths := c.rank, s.Ranks[c.rank], c.windows, c.lengths
		_, brief := unlike(lengths)
		long := longs[k]
		for m, n := range long {
			w, found, period, excess := &r.Windows[windows[n]], oneOffs, recurs[k][m], lengths[n]-usuals[k]
			if period > 0 {
				found = patterns
			}
			found[w.Number], w.Usual = append(found[w.Number], Place{i, windows[n], excess}), period > 0
			if every[w.Number] = max(every[w.Number], period); len(lengths) == 2 {
				undecided = append(undecided, w.Number)
			}
		}
		// A rank that pauses before a step is the last to arrive in it, so it lacks its usual waiting there.
		for m, n := range long {
			if tied && recurs[k][m] == 0 && n+1 < len(windows) && 2*c.tails[windows[n]] > lengths[n]-usuals[k] && r.UsualSteps() > 1 &&
				lengths[n+1] < replay.Scale(slices.Max(without(lengths, long, nil)), 1/thresholds.unlike) {
				r.Windows[windows[n+1]].Usual = false
			}
		}
		for _, n := range brief {
			if w := &r.Windows[windows[n]]; recurrence(brief, len(lengths)) == 0 {
				w.Usual, short, shortOn = false, append(short, w.Number), append(shortOn, r.ID)
			}
		}
		for _, w := range c.lacksGap {
			if r.Windows[w].Usual && slices.ContainsFunc(windows, func(k int) bool { return k != w && r.Windows[k].Usual }) {
				r.Windows[w].Usual, open, openOn = false, append(open, r.Windows[w].Number), append(openOn, r.ID)
			}
		}
	}
	for _, step := range slices.Sorted(maps.Keys(oneOffs)) {
		s.Aside = append(s.Aside, Aside{Step: step, Windows: oneOffs[step]})
	}
	for _, step := range slices.Sorted(maps.Keys(patterns)) {
		s.Patterns = append(s.Patterns, Aside{Step: step, Windows: patterns[step], Every: every[step]})
	}
	if len(open) > 0 {
		s.Assumef("The usual step leaves out %s on %s, where recording ends before the idle gap that follows the other steps.", text.Numbered("step", open), text.Ranks(openOn))
	}
	if len(short) > 0 {
		s.Assumef("The usual step leaves out %s on %s, where it is much shorter than the others.", text.Numbered("step", short), text.Ranks(shortOn))
	}
	switch count := timeline.StepTime(s.Ranks).Count; {
	case len(undecided) > 0:
		s.Assumef("Two steps are too few to tell which is usual, so the shorter is taken to be and %s to be a one-off; record five steps or more.", text.Numbered("step", undecided))
	case count == 1 && s.Ranks[0].Marked:
		s.Assumef("One step is too few to tell a one-off from what happens in every step; record five steps or more.")
	}
}

// recurring returns each class's usual length, and the period of each of its long steps. Ranks that
// wait for each other lose the same time in different steps, so the pattern that most of them show holds for all.
func recurring(classes []class, longs [][]int, tied bool) (usuals []time.Duration, recurs [][]float64) {
	var inPattern []float64
	var excesses []time.Duration
	alone := 0
	for k, c := range classes {
		_, brief := unlike(c.lengths)
		usuals = append(usuals, stats.Median(without(c.lengths, longs[k], brief)))
		recurs = append(recurs, periods(c.lengths, longs[k], usuals[k]))
		for m, period := range recurs[k] {
			if period > 0 {
				inPattern, excesses = append(inPattern, period), append(excesses, c.lengths[longs[k][m]]-usuals[k])
			} else {
				alone++
			}
		}
	}
	if !tied || len(inPattern) <= alone {
		return usuals, recurs
	}
	period, excess := stats.Median(inPattern), stats.Median(excesses)
	for k, c := range classes {
		for m, n := range longs[k] {
			if recurs[k][m] == 0 && likeExcess(c.lengths[n]-usuals[k], excess) {
				recurs[k][m] = period
			}
		}
	}
	return usuals, recurs
}

// longSteps returns the places of each class's long steps. Ranks that wait for each other
// all lose the time, in that step or the next, so they bear each other out: a step that is a little long
// on one rank alone only opened early, and one that is plainly long on another is long wherever it shows.
func (s *Result) longSteps(classes []class, tied bool) [][]int {
	longs, usual := make([][]int, len(classes)), make([]time.Duration, len(classes))
	excesses := map[int][]time.Duration{}
	number := func(c class, n int) int { return s.Ranks[c.rank].Windows[c.windows[n]].Number }
	for k, c := range classes {
		longs[k], _ = unlike(c.lengths)
		usual[k] = slices.Sorted(slices.Values(c.lengths))[(len(c.lengths)-1)/2]
		for n, length := range c.lengths {
			excesses[number(c, n)] = append(excesses[number(c, n)], length-usual[k])
		}
	}
	if !tied {
		return longs
	}
	typical, least := map[int]time.Duration{}, map[int]time.Duration{}
	for step, list := range excesses {
		typical[step] = stats.Median(list)
	}
	for k, c := range classes {
		longs[k] = slices.DeleteFunc(longs[k], func(n int) bool {
			step, excess := number(c, n), c.lengths[n]-usual[k]
			return excess < usual[k] && 2*max(typical[step-1], typical[step], typical[step+1]) < excess
		})
		for _, n := range longs[k] {
			least[number(c, n)] = max(least[number(c, n)], (c.lengths[n]-usual[k])/2)
		}
	}
	for k, c := range classes {
		for n, length := range c.lengths {
			if d := least[number(c, n)]; d > 0 && length-usual[k] > d && !slices.Contains(longs[k], n) {
				longs[k] = append(longs[k], n)
			}
		}
		slices.Sort(longs[k])
	}
	return longs
}

func (s *Result) overhead() Overhead {
	o := Overhead{
		PerStep:   table.Unknown[time.Duration]("the step time without the profiler was not given"),
		WithStack: slices.ContainsFunc(s.Ranks, func(r *timeline.Rank) bool { return r.WithStack }),
	}
	if s.Unprofiled > 0 {
		o.PerStep = table.Known(max(0, min(s.Split.Total-s.Unprofiled, s.Split.Free)))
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
