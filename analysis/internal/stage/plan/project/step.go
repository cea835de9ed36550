package project

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/internal/stage/plan/model"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// work is a rank's computing in one step.
type work struct {
	passes    float64 // forward and backward, for all microbatches
	optimizer float64
}

func (w work) total() float64 { return w.passes + w.optimizer }

// computing spreads the measured layout's kernels over another.
func (p *projector) computing(s setup, k kernels, o outlook) work {
	from, share := p.from, p.Work.OptimizerShare
	launches := s.launches() / from.launches()
	size := s.tokens() / from.tokens()
	// A kernel on a smaller tensor still has its fixed cost.
	fixed := min(k.fixed, k.time[o])
	onActivations := (1 - share - p.Work.AccumulationShare) * (fixed + (k.time[o]-fixed)*size)
	onWeights := p.Work.AccumulationShare * k.time[o] * float64(from.TP) / float64(s.TP) * from.passes() / s.passes()
	w := work{passes: launches * (onActivations + onWeights)}
	w.optimizer = share * k.time[o] * float64(from.TP*from.PP) / float64(s.TP*s.PP)
	if from.zero > 0 {
		w.optimizer *= float64(from.DP * from.CP)
	}
	if s.zero > 0 {
		w.optimizer /= float64(s.DP * s.CP)
	}
	if s.Sizes != from.Sizes {
		p.assumef("Computing divides evenly over the ranks, except for each kernel's fixed cost. Kernels keep their measured efficiency.")
	}
	return w
}

// working models the time in which a step computes, communicates or copies.
func (p *projector) working(s setup, w work, flows []flow, o outlook) float64 {
	passes, rest := w.passes, w.optimizer+p.Step.Copy.Seconds()
	for _, f := range flows {
		// Gradients can be reduced under the last microbatch only, and parameters gathered under the first.
		cover := w.passes
		if f.dimension == trace.DP && !f.perMicrobatch {
			cover /= s.microbatches
		}
		exposed := model.Exposed(f.time[o], f.hidden[o], max(cover, f.leastCover*w.passes/s.microbatches))
		if f.perMicrobatch {
			passes += exposed
		} else {
			rest += exposed
		}
	}
	stages, each, heaviest := float64(s.PP), passes/s.microbatches, p.heaviestStage(s.PP)
	if s.PP > 1 && (s.PP != p.from.PP || s.microbatches != p.from.microbatches) {
		p.assumef("The pipeline runs one forward, one backward: with microbatches = %s its bubble is %s of the step, by (pp - 1) / (microbatches x chunks + pp - 1).",
			text.Integer(int64(s.microbatches)), text.Percent((stages-1)/(s.microbatches*s.chunks+stages-1)))
	}
	if s.PP != p.from.PP && heaviest > 1.05 {
		p.assumef("The heaviest stage does %s times the work of the mean stage.", text.Number(heaviest))
	}
	return model.Step{Microbatches: s.microbatches, Chunks: s.chunks, Heaviest: each * heaviest, AllStages: each * stages, Once: rest}.Time()
}

// heaviestStage returns the work of the heaviest of so many stages, over that of the mean stage.
func (p *projector) heaviestStage(pp int) float64 {
	// excess is the share of the whole model's work that one stage has beside its layers.
	excess := 0.0
	if p.from.PP > 1 {
		excess = max(0, min(1, (p.Work.HeaviestStage-1)/float64(p.from.PP-1)))
	} else if p.model != nil {
		excess = p.model.OutputShare(p.options.Description.Run.Layout.Sequence)
	}
	if pp == p.from.PP || p.layers()%pp == 0 {
		return 1 + excess*float64(pp-1)
	}
	// The stage with the excess is taken to be the one with the fewest layers.
	layers := model.EvenStages(p.layers(), pp)
	share := func(layers int) float64 { return (1 - excess) * float64(layers) / float64(p.layers()) }
	return float64(pp) * max(share(slices.Max(layers)), share(slices.Min(layers))+excess)
}
