package project

import (
	"math"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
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
}

// Survey fills in a workload from one step of one rank on each stage. It keeps
// a number of microbatches that is already known. judge gives an event's verdict, or nil.
func (w *Workload) Survey(ranks []*timeline.Rank, layout *ranktree.Layout, judge func(rank, event int) *roofline.Verdict) {
	stages := make([][]float64, layout.PP)
	var all census
	surveyed := map[int]bool{}
	for n, r := range ranks {
		stage := layout.Coord(r.ID).PP
		for i, window := range r.Windows {
			if !window.Usual {
				continue
			}
			stages[stage] = append(stages[stage], window.Split.Computing.Seconds())
			if !surveyed[stage] && !r.SummaryOnly() {
				surveyed[stage] = true
				all.add(r, i, func(event int) *roofline.Verdict { return judge(n, event) })
			}
		}
	}
	w.HeaviestStage = heaviest(stages)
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
}

func (c *census) add(r *timeline.Rank, window int, judge func(event int) *roofline.Verdict) {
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
		case phase == trace.Forward && matrix:
			inBackward = false
			if events.Call[i] != lastCall && r.Op(i) != nil {
				lastCall = events.Call[i]
				c.addForward(v.Work.Family, r.Op(i))
			}
		}
	}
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
