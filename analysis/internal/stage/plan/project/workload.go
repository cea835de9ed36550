package project

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Workload is what the capture shows of the model and its schedule. Zero values are unknown.
type Workload struct {
	Microbatches, Chunks int
	// GathersEachMicrobatch says that parameters are gathered for every pass, as FSDP does.
	GathersEachMicrobatch bool
	// OptimizerShare is the optimizer's share of computing, and AccumulationShare that of adding up gradients.
	OptimizerShare, AccumulationShare float64
	// HeaviestStage is that stage's computing over the mean stage's.
	HeaviestStage float64

	// Layers counts the whole model's attention layers.
	Layers int
	// ActivationBytes and KeyValueBytes are one rank's, for one layer and microbatch.
	ActivationBytes, KeyValueBytes float64
	// WeightBytes is what one rank multiplies by in a forward pass.
	WeightBytes float64
	// Recompute is the nearest to what the job does, and RecomputeShare its share of computing.
	Recompute      plan.Recompute
	RecomputeShare float64

	// Allocated and Reserved are the highest peaks of memory on any rank.
	Allocated, Reserved int64
	// bothEnds says that the capture has the first stage of the pipeline and the last.
	bothEnds bool
	// trains says that there is a backward pass.
	trains bool
	// passes has what each stage's shapes show, in order of stage.
	passes []pass
}

// Survey fills in a workload from one step of one rank on each stage. It keeps
// a number of microbatches that is already known. judge gives an event's verdict, or nil.
func (w *Workload) Survey(ranks []*timeline.Rank, layout *ranktree.Layout, judge func(rank, event int) *roofline.Verdict) {
	stages := make([][]float64, layout.PP)
	var all census
	surveyed := map[int]bool{}
	for n, r := range ranks {
		stage := layout.Coord(r.ID).PP
		w.Allocated, w.Reserved = max(w.Allocated, cmp.Or(r.Memory.Allocated, r.Memory.Reserved)), max(w.Reserved, r.Memory.Reserved)
		for i, window := range r.Windows {
			if !window.Usual {
				continue
			}
			stages[stage] = append(stages[stage], window.Split.Computing.Seconds())
			if !surveyed[stage] && !r.SummaryOnly() {
				surveyed[stage] = true
				if p, ok := readPass(stage, all.add(r, i, func(event int) *roofline.Verdict { return judge(n, event) })); ok {
					w.passes = append(w.passes, p)
				}
			}
		}
	}
	slices.SortFunc(w.passes, func(a, b pass) int { return a.stage - b.stage })
	w.HeaviestStage, w.bothEnds = heaviest(stages), len(stages[0]) > 0 && len(stages[layout.PP-1]) > 0
	w.trains, w.Recompute = all.backwardPasses > 0, plan.RecomputeNone
	// Attention shows how many layers run again. Where it does so alone, no activations are saved that a flash kernel would keep.
	if again := all.recomputed.attention / all.forward.attention; all.recomputed.products > all.forward.products/8 {
		w.Recompute = map[bool]plan.Recompute{true: plan.RecomputeFull, false: plan.RecomputeHalf}[again > 0.75]
		w.RecomputeShare = all.recomputing / all.computing
	}
	if all.computing == 0 {
		return
	}
	w.OptimizerShare, w.AccumulationShare = all.optimizer/all.computing, all.accumulation/all.computing
	if w.Microbatches == 0 && layout.PP == 1 {
		w.Microbatches = all.backwardPasses
	}
	if passes := float64(w.Microbatches * len(surveyed)); passes > 0 {
		w.WeightBytes = all.weights / passes
		// Ring attention calls its kernel once for each rank of the ring.
		w.Layers = int(math.Round(float64(all.attentions) / passes * float64(layout.PP) / float64(layout.CP)))
		w.ActivationBytes, w.KeyValueBytes = all.query, all.keyValue
	}
}

func heaviest(stages [][]float64) float64 {
	var sum, most, present float64
	for _, times := range stages {
		if len(times) > 0 {
			median := stats.Median(times)
			sum, most, present = sum+median, max(most, median), present+1
		}
	}
	if sum == 0 {
		return 1
	}
	return most * present / sum
}

// census counts what some steps ran.
type census struct {
	computing, optimizer, accumulation float64
	backwardPasses, attentions         int
	query, keyValue, weights           float64
	// forward is the matrix work of forward passes, and recomputed that of those run again.
	forward, recomputed matrixTime
	recomputing         float64
}

type matrixTime struct{ attention, products float64 }

func (t *matrixTime) add(family roofline.Family, d time.Duration) {
	if family == roofline.Attention {
		t.attention += d.Seconds()
	} else {
		t.products += d.Seconds()
	}
}

// add counts one step, and returns the calls of its forward passes that have shapes.
func (c *census) add(r *timeline.Rank, window int, judge func(event int) *roofline.Verdict) (calls []forwardCall) {
	events, inBackward, lastCall := &r.Events, false, int32(capture.None)
	for i := range events.Len() {
		if !events.Kind[i].Computing() || r.WindowOf(i) != window {
			continue
		}
		c.computing += events.Dur[i].Seconds()
		v := judge(i)
		matrix := v != nil && v.Work.Family.Matrix()
		// Passes are told by their matrix work alone: a stray small kernel starts none.
		switch phase := events.Phase[i]; {
		case phase == trace.Optimizer:
			c.optimizer += events.Dur[i].Seconds()
		case phase == trace.Backward && !matrix && accumulates(r, events.Call[i]):
			c.accumulation += events.Dur[i].Seconds()
		case phase == trace.Backward && matrix && !inBackward:
			c.backwardPasses, inBackward = c.backwardPasses+1, true
		case phase == trace.Recompute:
			if c.recomputing += events.Dur[i].Seconds(); matrix {
				c.recomputed.add(v.Work.Family, events.Dur[i])
			}
		case phase == trace.Forward && (matrix || v != nil && v.Work.Family == roofline.Embedding):
			if matrix {
				c.forward.add(v.Work.Family, events.Dur[i])
				inBackward = false
			}
			if events.Call[i] == lastCall || r.Op(i) == nil {
				continue
			}
			lastCall, calls = events.Call[i], append(calls, forwardCall{r.Op(i), &v.Work})
			if matrix {
				c.addForward(v.Work.Family, r.Op(i))
			}
		}
	}
	return calls
}

func accumulates(r *timeline.Rank, call int32) bool {
	for ; call != capture.None; call = r.Calls[call].Parent {
		if strings.HasSuffix(r.Ops[r.Calls[call].Op].Name, "AccumulateGrad") {
			return true
		}
	}
	return false
}

func (c *census) addForward(family roofline.Family, op *trace.Op) {
	var sizes []float64
	for _, a := range op.Inputs {
		if bytes := a.Bytes(); len(a.Dims) >= 2 && bytes > 0 {
			sizes = append(sizes, bytes)
		}
	}
	switch {
	case family == roofline.Attention && len(sizes) >= 3:
		c.attentions, c.query, c.keyValue = c.attentions+1, sizes[0], sizes[1]+sizes[2]
	case family != roofline.Attention && len(sizes) >= 2 && op.Name != "aten::bmm" && op.Name != "aten::baddbmm":
		// The weight follows the input. A batched product has two activations instead.
		c.weights += sizes[1]
	}
}
