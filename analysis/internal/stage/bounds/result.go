package bounds

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/stage"
	"github.com/rankbook/rankbook/analysis/internal/stage/layout"
	"github.com/rankbook/rankbook/analysis/internal/stage/steps"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/parallel"
	"github.com/rankbook/rankbook/internal/spill"
)

// Options holds what the user knows of the job's work.
type Options struct {
	TokensPerStep float64 // over the whole job
	ModelFlops    float64 // in one step, over the whole job
	// ShapesFrom is another capture of the same model, which has the operators that this one lacks, or nil.
	ShapesFrom *Result
}

// Result is the roofline of a job.
type Result struct {
	stage.Notes
	Devices     *Devices
	Ranks       []*Rank             // parallel to the ranks of the steps' result
	Operators   []roofline.Operator // of the whole job, largest part of a step first
	Utilization roofline.Utilization
	// FlopsGiven says that MFU rests on the user's own count.
	FlopsGiven bool

	times      *steps.Result
	placed     *layout.Placement
	impossible map[roofline.Verdict]bool // counts above the matrix peak
	doubted    map[*roofline.Verdict]bool
	wholeTable func() *table.Table // of all operators, which each report asks for
	lent       bool                // there was a capture to take shapes from
}

// Run judges every computing event by the estimators registered at this moment.
func Run(ctx context.Context, times *steps.Result, placed *layout.Placement, devices *Devices, options Options) (*Result, error) {
	res := &Result{Devices: devices, Ranks: make([]*Rank, len(times.Ranks)), times: times, placed: placed}
	res.FlopsGiven, res.lent = options.ModelFlops > 0, options.ShapesFrom != nil
	analyzer := Analyzer{Estimators: roofline.CurrentEstimators(), Layout: placed.Layout.Sizes}
	err := parallel.Each(ctx, len(res.Ranks), func(n int) error {
		var lender *Rank
		if from := options.ShapesFrom; from != nil {
			lender = append(from.Of([]int{times.Ranks[n].ID}), from.Ranks[0])[0]
		}
		res.Ranks[n] = analyzer.judge(times.Ranks[n], devices.OfRank[n], lender)
		spill.Move(ctx, &res.Ranks[n].marks)
		return nil
	})
	if err != nil {
		return nil, err
	}
	res.Operators = Operators(res.Ranks)
	res.wholeTable = sync.OnceValue(func() *table.Table { return res.Tabulate(res.Operators, nil) })
	res.impossible = map[roofline.Verdict]bool{}
	for i := range res.Operators {
		if abovePeak(&res.Operators[i]) {
			res.impossible[res.Operators[i].Verdict] = true
		}
	}
	res.doubted = res.findDoubted()
	res.Utilization = res.utilization(options)
	res.noteWeakEvidence()
	res.noteDoubtfulCounts()
	res.refuseImpossibleMFU()
	res.noteHiddenCollectives()
	res.noteRegistered(analyzer.Estimators)
	return res, nil
}

// OperatorFinder returns a function that gives an event's place in Operators, or -1.
func (res *Result) OperatorFinder() func(rank, event int) int {
	byValue := make(map[roofline.Verdict]int, len(res.Operators))
	for n, o := range res.Operators {
		byValue[o.Verdict] = n + 1
	}
	byPointer := make(map[*roofline.Verdict]int, len(byValue))
	byRow := make([][]int32, len(res.Ranks)) // after a place for what does not compute
	for n, r := range res.Ranks {
		byRow[n] = make([]int32, 1, 1+len(r.Rows))
		for _, row := range r.Rows {
			if _, seen := byPointer[row.Verdict]; !seen {
				byPointer[row.Verdict] = byValue[*row.Verdict]
			}
			byRow[n] = append(byRow[n], int32(byPointer[row.Verdict]))
		}
	}
	return func(rank, event int) int { return int(byRow[rank][1+res.Ranks[rank].RowOf(event)]) - 1 }
}

// Of returns the verdicts on those of the given ranks that are present, or on all if none is given.
func (res *Result) Of(ranks []int) []*Rank {
	if len(ranks) == 0 {
		return res.Ranks
	}
	var chosen []*Rank
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ranks))) {
		if n, ok := res.times.Index(id); ok {
			chosen = append(chosen, res.Ranks[n])
		}
	}
	return chosen
}

// Breakdown returns the time of the given ranks, or of all, by bound, summed over ranks and the whole capture.
func (res *Result) Breakdown(ranks ...int) roofline.Breakdown {
	var sum roofline.Breakdown
	for _, r := range res.Of(ranks) {
		sum = sum.Add(r.Bounds)
	}
	return sum
}

// Coverage returns the same ranks' computing time by the evidence for its bound.
func (res *Result) Coverage(ranks ...int) roofline.Coverage {
	var sum roofline.Coverage
	for _, r := range res.Of(ranks) {
		sum = sum.Add(r.Coverage)
	}
	return sum
}

// StepBreakdown divides the mean rank's usual step by bound. It agrees with StepSplit exactly.
func (res *Result) StepBreakdown() roofline.Breakdown {
	var sum roofline.Breakdown
	for _, r := range res.Ranks {
		var own roofline.Breakdown
		for w, window := range r.Windows {
			if r.Timeline.Windows[w].Usual {
				own = own.Add(window.Bounds)
			}
		}
		sum = sum.Add((1 / Weight(max(r.Timeline.UsualSteps(), 1))).ofBounds(own))
	}
	s := res.times.Split
	sum.Communication, sum.Copy, sum.Free = s.Communication, s.Copy, s.Free
	return withComputing(sum, s.Computing)
}

// withComputing turns sums over ranks into their mean, given the mean
// computing time. The largest takes up the rounding.
func withComputing(b roofline.Breakdown, computing time.Duration) roofline.Breakdown {
	whole, largest := float64(b.Computing()), &b.Unknown
	for _, part := range []*time.Duration{&b.Unknown, &b.Memory, &b.MMA, &b.GP} {
		if *part > 0 {
			*part = time.Duration(float64(*part) / whole * float64(computing))
		}
		if *part > *largest {
			largest = part
		}
	}
	*largest += computing - b.Computing()
	return b
}

// StepOf returns the usual step of the given ranks, or of all.
func (res *Result) StepOf(ranks []int) time.Duration {
	if len(ranks) == 0 {
		return res.times.Split.Total
	}
	var chosen []*timeline.Rank
	for _, r := range res.Of(ranks) {
		chosen = append(chosen, r.Timeline)
	}
	return timeline.UsualStep(chosen).Total
}
