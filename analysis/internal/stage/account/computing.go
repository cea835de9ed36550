package account

import (
	"math"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// addComputing divides the computing by what the kernels do. Matrix kernels'
// time is all beyond the peak, until countFlops moves their flops out of it.
func addComputing(windows []Times, roofs *bounds.Result, judged *bounds.Rank) {
	r := judged.Timeline
	if r.SummaryOnly() {
		for w := range windows {
			windows[w][Uncounted] = r.Windows[w].Split.Computing
		}
		return
	}
	lines := make([]Line, len(judged.Rows))
	for n, row := range judged.Rows {
		lines[n] = LineOf(row.Verdict, roofs.Doubted(row.Verdict))
	}
	bounds.ShareComputing(judged, func(event, w int, d time.Duration) {
		if r.Events.Phase[event] == trace.Recompute {
			windows[w][Recomputation] += d
		} else {
			windows[w][lines[judged.RowOf(event)]] += d
		}
	})
}

// LineOf returns the line that holds an operator's time, apart from its flops at peak and any recomputation.
// Time is not called beyond the peak on the strength of a doubted count.
func LineOf(v *roofline.Verdict, doubted bool) Line {
	switch {
	case doubted:
	// With too few flops counted, attention looks memory-bound when it is not.
	case v.Work.MatrixFlops > 0 && (v.Bound != roofline.Memory || strings.Contains(v.Work.Note, "the least work")):
		return BeyondPeak
	case v.Bound == roofline.Memory || v.Bound == roofline.GP:
		return MemoryAndVector
	}
	return Uncounted
}

// countFlops moves the time that the model's flops take at peak into the first line, so that it agrees with MFU.
func (a *Result) countFlops(roofs *bounds.Result) {
	u := roofs.Utilization
	if !u.MFU.Known && !u.HFU.Known {
		a.flopsNote = u.MFU.Reason
		for i := range a.Ranks {
			a.Ranks[i].move(math.MaxInt64, Uncounted, BeyondPeak)
		}
		return
	}
	var notes []string
	if !u.MFU.Known {
		notes = append(notes, "The first line includes any recomputation, which the capture does not show.")
	}
	if u.KnownShare.Value < 0.99 && !roofs.FlopsGiven {
		notes = append(notes, "Flops are known for "+text.Percent(u.KnownShare.Value)+" of matrix time, so the first line is a lower bound.")
	}
	atPeak := func(flops float64) time.Duration {
		return time.Duration(math.Round(flops / u.Peak.Value * float64(time.Second)))
	}
	needed := make([]time.Duration, len(a.ranks))
	for i, r := range roofs.Ranks {
		if steps := r.Timeline.UsualSteps(); steps > 0 && !r.Timeline.SummaryOnly() {
			all := neededFlops(roofs.Flops(r, nil))
			memoryBound := neededFlops(roofs.Flops(r, func(v *roofline.Verdict) bool { return v.Bound == roofline.Memory }))
			if needed[i] = atPeak(all / float64(steps)); roofs.FlopsGiven {
				needed[i] = time.Duration(math.Round(u.MFU.Value * float64(u.StepTime)))
			}
			a.Ranks[i].move(time.Duration(float64(needed[i])*memoryBound/max(all, 1)), Flops, MemoryAndVector)
			doubted := neededFlops(roofs.Flops(r, roofs.Doubted))
			a.Ranks[i].move(time.Duration(float64(needed[i])*doubted/max(all, 1)), Flops, Uncounted)
		}
	}
	var clipped []int
	for i, r := range a.ranks {
		if r.SummaryOnly() && roofs.FlopsGiven {
			needed[i] = time.Duration(math.Round(u.MFU.Value * float64(u.StepTime)))
		}
		t := &a.Ranks[i]
		if t.move(needed[i]-t[Flops], Flops, BeyondPeak, Uncounted, MemoryAndVector); t[Flops] < needed[i] && r.UsualSteps() > 0 {
			clipped = append(clipped, r.ID)
		}
	}
	if len(clipped) > 0 {
		notes = append(notes, "On "+text.Ranks(clipped)+" the flops would take longer at peak than all the computing, so the first line is cut to that; check the count and the device.")
	}
	a.flopsNote = strings.Join(notes, " ")
}

// lendToSummaries divides the computing and free time of ranks that have only a
// vendor's summary as the ranks of their stage with kernels divide theirs. A stage's ranks run the same program.
func (a *Result) lendToSummaries() {
	byStage := map[int][]int{}
	for i, r := range a.ranks {
		if stage := a.placed.Layout.Coord(r.ID).PP; !r.SummaryOnly() && r.UsualSteps() > 0 {
			byStage[stage] = append(byStage[stage], i)
		}
	}
	var lent []int
	peers := map[int]Times{}
	for i, r := range a.ranks {
		stage := a.placed.Layout.Coord(r.ID).PP
		if !r.SummaryOnly() || len(byStage[stage]) == 0 {
			continue
		}
		if _, ok := peers[stage]; !ok {
			peers[stage] = a.meanOf(byStage[stage])
		}
		t, like, own := &a.Ranks[i], peers[stage], r.UsualStep()
		t[Flops] = min(like[Flops], own.Computing)
		t.divideLike(&like, own.Computing-t[Flops], Flops+1, transfers)
		t.divideLike(&like, own.Free, idleCauses, LineCount)
		*t, lent = mean([]*Times{t}, own), append(lent, r.ID)
	}
	if len(lent) > 0 {
		a.Assumef("The account divides the computing and free time of %s, where no kernels were recorded, as on the other ranks of the same stage.", text.Ranks(lent))
	}
}

// divideLike divides a time among a stretch of lines in the proportions of another account.
func (t *Times) divideLike(like *Times, d time.Duration, first, end Line) {
	var sum time.Duration
	for _, part := range like[first:end] {
		sum += part
	}
	for l := first; l < end; l++ {
		t[l] = time.Duration(float64(d) * float64(like[l]) / float64(max(sum, 1)))
	}
}

func neededFlops(byPhase [trace.Optimizer + 1]float64) (sum float64) {
	byPhase[trace.Recompute] = 0
	for _, flops := range byPhase {
		sum += flops
	}
	return sum
}
