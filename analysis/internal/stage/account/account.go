// Package account divides each rank's usual step into lines that add up to it:
// from the model's flops at the device's peak down to the measured time.
// Findings start from these lines.
package account

import (
	"context"
	"math"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/stage"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/internal/stage/layout"
	"github.com/rankbook/rankbook/analysis/internal/stage/steps"
	"github.com/rankbook/rankbook/analysis/internal/stage/waits"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/text"
)

// Result holds a job's accounts.
type Result struct {
	stage.Notes
	// Job is the mean rank's usual step, and Ranks each rank's own.
	Job   Times
	Ranks []Times
	// Windows holds each window of each rank. There the model's flops are not
	// yet told from the rest of the matrix time, nor the profiler's cost from the host's.
	Windows [][]Times

	ranks  []*timeline.Rank
	placed *layout.Placement
	// flopsNote says what the first line assumes, or why it is not known.
	flopsNote string
}

// Run draws up the accounts.
func Run(ctx context.Context, times *steps.Result, placed *layout.Placement, ties *waits.Result, roofs *bounds.Result) (*Result, error) {
	n := len(times.Ranks)
	a := &Result{Ranks: make([]Times, n), Windows: make([][]Times, n), ranks: times.Ranks, placed: placed}
	err := parallel.Each(ctx, n, func(i int) error {
		r := times.Ranks[i]
		windows := make([]Times, len(r.Windows))
		addComputing(windows, roofs, roofs.Ranks[i])
		addCommunication(windows, ties.Matched, i, placed.Layout)
		addFree(windows, r, ties.Judges[i])
		var usual []*Times
		for w := range windows {
			if windows[w][Copies] = r.Windows[w].Split.Copy; r.Windows[w].Usual {
				usual = append(usual, &windows[w])
			}
		}
		a.Windows[i], a.Ranks[i] = windows, mean(usual, r.UsualStep())
		return nil
	})
	if err != nil {
		return nil, err
	}
	a.countFlops(roofs)
	a.lendToSummaries()
	a.takeOutProfiler(times)
	a.Job = a.meanOf(a.all())
	a.noteBlockedHosts(ties.Judges)
	return a, nil
}

func (a *Result) all() []int {
	places := make([]int, len(a.ranks))
	for i := range places {
		places[i] = i
	}
	return places
}

func (a *Result) meanOf(places []int) Times {
	var all []*Times
	var ranks []*timeline.Rank
	for _, i := range places {
		if a.ranks[i].UsualSteps() > 0 {
			all, ranks = append(all, &a.Ranks[i]), append(ranks, a.ranks[i])
		}
	}
	return mean(all, timeline.UsualStep(ranks))
}

func addFree(windows []Times, r *timeline.Rank, judge *idle.Judge) {
	if r.SummaryOnly() {
		for w := range windows {
			windows[w][Idle(idle.Unexplained)] = r.Windows[w].Split.Free
		}
		return
	}
	var window *Times
	add := func(cause idle.Cause, start, end time.Duration) {
		window[Idle(cause)] += end - start - r.Skew.Within(start, end)
	}
	gaps := r.Gaps
	if r.Skew.Length() == 0 {
		gaps = judge.NotBrief()
		for w := range windows {
			windows[w][Idle(idle.BetweenKernels)] = judge.Brief(w)
		}
	}
	for g := range gaps {
		window = &windows[g.Window]
		judge.Divide(g, add)
	}
}

// takeOutProfiler gives the profiler its known cost, from the lines that it inflates most.
func (a *Result) takeOutProfiler(times *steps.Result) {
	if times.Overhead.PerStep.Value == 0 {
		return
	}
	var from []Line
	for _, c := range []idle.Cause{
		idle.Launching, idle.Sync, idle.HostCode, idle.BetweenSteps, idle.Unexplained, idle.BetweenKernels, idle.OtherRank, idle.OtherStage,
		idle.Collection, idle.Allocator, idle.StartUp, idle.HostCollective, idle.Input, idle.Missing,
	} {
		from = append(from, Idle(c))
	}
	share := float64(times.Overhead.PerStep.Value) / float64(times.Split.Free)
	for i := range a.Ranks {
		t := &a.Ranks[i]
		t.move(time.Duration(math.Round(share*float64(t.Sum(from...)))), Profiler, from...)
	}
}

// noteBlockedHosts warns of missing work that no lost launch has told of already.
func (a *Result) noteBlockedHosts(judges []*idle.Judge) {
	const worthSaying = 0.03 // of a step: drivers hold a host up for a millisecond now and then
	var ids []int
	var most time.Duration
	for i, r := range a.ranks {
		if d := a.Ranks[i][Idle(idle.Missing)]; len(judges[i].Lost) == 0 && float64(d) > worthSaying*float64(r.UsualStep().Total) {
			ids, most = append(ids, r.ID), max(most, d)
		}
	}
	if len(ids) > 0 {
		a.Warnf("on %s the host is blocked for up to %s a step on a device that shows nothing, so work is missing from the capture or another process "+
			"uses the device; that time shows as free, and gets no estimated saving", text.Ranks(ids), text.Duration(most))
	}
}
