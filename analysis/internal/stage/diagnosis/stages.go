package diagnosis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/internal/stats"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// slowStage finds a stage with more than its share of the computing.
func (j *job) slowStage(loads []load) []candidate {
	var stages []int
	var work []time.Duration
	for stage, ranks := range j.stages {
		var sound []time.Duration
		for _, rank := range ranks {
			// A slow rank has its own finding, and does not make its stage heavy.
			if l := loads[rank]; l.mean > 0 {
				sound = append(sound, replay.Scale(l.mean, 1/max(l.slow, 1)))
			}
		}
		if len(sound) > 0 {
			stages, work = append(stages, stage), append(work, stats.Median(sound))
		}
	}
	if len(stages) < 2 {
		return nil
	}
	n := slices.Index(work, slices.Max(work))
	heaviest, mean := stages[n], stats.Mean(work)
	ratio := float64(work[n]) / float64(max(stats.Mean(slices.Delete(slices.Clone(work), n, n+1)), 1))
	if ratio < 1+thresholds.jitter*(largestByChance(len(stages))+1.5)/math.Sqrt(float64(min(len(j.stages[heaviest]), 4))) {
		return nil
	}
	factors := slices.Repeat([]float64{1}, len(j.ranks))
	for i, stage := range stages {
		for _, rank := range j.stages[stage] {
			factors[rank] = float64(mean) / float64(max(work[i], 1))
		}
	}
	fix := j.scaleComputing(factors)
	saving, replayable := work[n]-mean, j.together && slices.ContainsFunc(j.stages[heaviest], j.graph.Replayed)
	fixing := "balancing the stages"
	if replayable {
		saving = j.stragglerSaving(fix)
		// A slow rank elsewhere can set the pace, and hide all that the heavy stage costs.
		if j.shareOf(saving) < thresholds.straggler && slices.ContainsFunc(loads, func(l load) bool { return l.slow > 0 }) {
			speedUps := make([]float64, len(loads))
			for rank, l := range loads {
				speedUps[rank] = 1 / max(l.slow, 1)
			}
			sound := j.scaleComputing(speedUps)
			saving, fixing = j.savingOver(j.graph.Run(sound), sound.And(fix)), "once no rank is slow, balancing the stages"
		}
		if excess := work[n] - mean; j.shareOf(saving) < thresholds.straggler && j.hidesSaving(-1, saving, excess) {
			saving, replayable = excess, false
		}
	}
	c, ok := j.straggler(diagnose.SlowStage, j.stages[heaviest], saving)
	if !ok {
		return nil
	}
	if !replayable {
		c.limit(notReplayed)
	}
	c.fix, c.Stage = fix, table.Known(heaviest)
	const mostListed = 16
	if len(stages) <= mostListed {
		var each []string
		for i, stage := range stages {
			each = append(each, fmt.Sprintf("%s on stage %d", text.Duration(work[i]), stage))
		}
		c.evidencef("A rank computes for %s.", strings.Join(each, ", "))
	}
	c.evidencef("Balanced, each stage would compute for %s a step, where stage %d now takes %s.", text.Duration(mean), heaviest, text.Duration(work[n]))
	c.Caveats = append(c.Caveats, "The saving is for a perfect balance; moving whole layers may reach only part of it.")
	if len(j.stages[heaviest]) == 1 {
		if _, comparable := j.kernels().pace(j.stages[heaviest][0]); !comparable {
			c.Caveats = append(c.Caveats, "The stage has one rank, with too few kernels like the others' to compare, so a slow device there would look the same.")
		}
	}
	if len(stages) < j.Layout.PP {
		c.doubt(fmt.Sprintf("Only %d of the %d stages are in the capture.", len(stages), j.Layout.PP))
	}

	name := fmt.Sprint("stage ", heaviest, " (")
	c.Remedy = j.layersToMove(heaviest, stages, work)
	switch heaviest {
	case j.Layout.PP - 1:
		name += "the last, "
		c.Remedy += " The last stage also runs the output layer and the loss, so it needs fewer." + j.uses.stageOption("last")
	case 0:
		name += "the first, "
		c.Remedy += " The first stage also runs the embedding or an encoder, so it needs fewer." + j.uses.stageOption("first")
	}
	others := "the others"
	if len(stages) == 2 {
		others = "the other"
	}
	c.Title = "One part of the model has too much work"
	c.Action = "Divide the model more evenly among the accelerators, so that none waits for the busiest group."
	c.say(fmt.Sprintf("%s%s) does %s the work of %s%s", name, text.Ranks(c.Ranks), times(ratio), others, j.ownProduct(heaviest, stages[slices.Index(work, slices.Min(work))])), fixing)
	return []candidate{c}
}

// layersToMove says how many layers to take off the heaviest stage, where attention's calls show how many a stage has.
func (j *job) layersToMove(heaviest int, stages []int, work []time.Duration) string {
	light := slices.Index(work, slices.Min(work))
	excess := slices.Max(work) - stats.Mean(work)
	to := "the lighter stages"
	if len(stages) == 2 {
		to = fmt.Sprint("stage ", stages[light])
	}
	layers := j.layersOn(stages[light])
	if layers == 0 {
		return fmt.Sprintf("Move %s of stage %d's work, about one layer in %.0f, to %s.",
			text.Percent(float64(excess)/float64(slices.Max(work))), heaviest, max(2, float64(slices.Max(work))/float64(excess)), to)
	}
	layer := work[light] / time.Duration(layers)
	move := int(math.Round(float64(excess) / float64(layer)))
	if move == 0 {
		return fmt.Sprintf("Stage %d's excess is under half a layer (about %s a step each), so move something smaller, or use more, thinner layers on each stage.", heaviest, text.Duration(layer))
	}
	return fmt.Sprintf("Move %s (about %s a step each) from stage %d to %s.", text.Plural(move, "layer"), text.Duration(layer), heaviest, to)
}

// layersOn counts a stage's forward attention calls for one microbatch. It returns 0 if they do not tell.
func (j *job) layersOn(stage int) int {
	microbatches := j.Communication.Pipeline.Microbatches
	n := slices.IndexFunc(j.stages[stage], j.graph.Replayed)
	if n < 0 || !microbatches.Known || j.Layout.CP > 1 {
		return 0
	}
	rank := j.stages[stage][n]
	r, calls, last := j.ranks[rank], 0, int32(capture.None)
	for i, phase := range r.Events.Phase {
		op := j.OperatorOf(rank, i)
		if _, usual := j.inStep(rank, i); usual && phase == trace.Forward && op >= 0 && j.Operators[op].Work.Family == roofline.Attention {
			if call := r.Events.Call[i]; call != last || call == capture.None {
				calls, last = calls+1, call
			}
		}
	}
	if passes := r.UsualSteps() * microbatches.Value; calls%passes == 0 {
		return calls / passes
	}
	return 0
}

// ownProduct returns a clause on the slowest matrix product that the heavy stage runs and the lightest does not, if that is a fair part of a step.
func (j *job) ownProduct(heavy, light int) string {
	type product struct{ name, shapes string }
	shared := map[product]bool{}
	for _, o := range j.Bounds.OperatorsOf(j.ids(j.stages[light])...) {
		shared[product{o.Name, o.Shapes}] = true
	}
	for _, o := range j.Bounds.OperatorsOf(j.ids(j.stages[heavy])...) {
		sizes := bounds.Matrices(&o)
		if o.Work.Family != roofline.MatMul || len(sizes) == 0 || len(shared) == 0 || shared[product{o.Name, o.Shapes}] || j.shareOf(o.PerStep) < thresholds.straggler/2 {
			continue
		}
		var widest int64
		for _, m := range sizes {
			widest = max(widest, m[0], m[1])
		}
		if heavy == j.Layout.PP-1 && j.readsLogits(widest) {
			return fmt.Sprintf(", and alone runs the output layer (%s wide)", text.Integer(widest))
		}
		return fmt.Sprintf(", and alone runs %s %s", quoted(o.Name), text.Truncate(o.Shapes, nameWidth))
	}
	return ""
}

// readsLogits reports whether something other than a product reads rows of this width, as a loss does an output layer's.
func (j *job) readsLogits(width int64) bool {
	return slices.ContainsFunc(j.Operators, func(o roofline.Operator) bool {
		return o.Work.Family != roofline.MatMul && slices.ContainsFunc(bounds.Matrices(&o), func(m [2]int64) bool { return m[1] == width })
	})
}
