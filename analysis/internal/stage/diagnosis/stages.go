package diagnosis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stats"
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
	if ratio < 1+jitter*(luckiest(len(stages))+1.5)/math.Sqrt(float64(min(len(j.stages[heaviest]), 4))) {
		return nil
	}
	factors := slices.Repeat([]float64{1}, len(j.ranks))
	for i, stage := range stages {
		for _, rank := range j.stages[stage] {
			factors[rank] = float64(mean) / float64(max(work[i], 1))
		}
	}
	mend := j.scaleComputing(factors)
	saving, replayable := work[n]-mean, j.together && slices.ContainsFunc(j.stages[heaviest], j.graph.Replayed)
	mending := "balancing the stages"
	if replayable {
		saving = j.stragglerSaving(mend)
		// A slow rank elsewhere can set the pace, and hide all that the heavy stage costs.
		if j.shareOf(saving) < leastStraggler && slices.ContainsFunc(loads, func(l load) bool { return l.slow > 0 }) {
			speedUps := make([]float64, len(loads))
			for rank, l := range loads {
				speedUps[rank] = 1 / max(l.slow, 1)
			}
			sound := j.scaleComputing(speedUps)
			saving, mending = j.savingOver(j.graph.Run(sound), sound.And(mend)), "once no rank is slow, balancing the stages"
		}
	}
	c, ok := j.newCandidate(diagnose.SlowStage, true, j.stages[heaviest], saving)
	if !ok {
		return nil
	}
	if !replayable {
		c.limit(notReplayed)
	}
	c.mend, c.Stage = mend, table.Known(heaviest)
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
	c.Remedy = "Move layers from this stage to lighter ones."
	switch heaviest {
	case j.Layout.PP - 1:
		name += "the last, "
		c.Remedy += " The last stage also runs the output layer and the loss, so it needs fewer."
	case 0:
		name += "the first, "
		c.Remedy += " The first stage also runs the embedding or an encoder, so it needs fewer."
	}
	others := "the others"
	if len(stages) == 2 {
		others = "the other"
	}
	c.Title = "One part of the model has too much work"
	c.Action = "Divide the model more evenly among the accelerators, so that none waits for the busiest group."
	c.say(fmt.Sprintf("%s%s) does %s the work of %s", name, text.Ranks(c.Ranks), times(ratio), others), mending)
	return []candidate{c}
}

// bubble prices the time that stages idle while the pipeline fills and drains.
// No replay can add microbatches, so the saving comes from the measured bubbles.
func (j *job) bubble() []candidate {
	pipeline, pp := j.Communication.Pipeline, j.Communication.PerStep.PP
	if j.Layout.PP < 2 || !pipeline.BubbleShare.Known || !pp.StartBubble.Known {
		return nil
	}
	measured := pp.StartBubble.Value + pp.EndBubble.Value
	// Waiting beyond what the schedule explains has another cause, such as a straggler.
	idle := min(measured, replay.Scale(j.Step.Total, pipeline.BubbleShare.Value))
	c, ok := j.newCandidate(diagnose.PipelineBubble, false, slices.Concat(j.stages...), idle/2)
	if !ok {
		return nil
	}
	c.Dimension = trace.PP.String()
	c.evidencef("In a step the mean rank waits %s for its first microbatch.", text.Duration(pp.StartBubble.Value))
	if pp.EndBubble.Known {
		c.evidencef("It waits %s after its last.", text.Duration(pp.EndBubble.Value))
	}
	if pipeline.Microbatches.Known {
		c.evidencef("With %d stages and %d microbatches, the schedule alone leaves %s of a step idle.",
			pipeline.Stages, pipeline.Microbatches.Value, text.Percent(pipeline.BubbleShare.Value))
	}
	c.Caveats = append(c.Caveats, "Waits within the step shrink too, which can double the saving; but smaller microbatches may compute less efficiently.")
	if len(j.graph.Steps) == 1 {
		c.doubt("In a single step, the wait for the first microbatch includes how far apart the ranks began to record.")
	}
	c.Title = "Accelerators wait for their turn"
	c.Action = "Feed each batch through the model in more, smaller pieces, so that accelerators wait less for their turn."
	c.Remedy = "Halve the bubble: split the batch into twice the microbatches, or interleave two chunks of the model on each stage."
	c.say(fmt.Sprintf("ranks wait %s at the two ends of a step while the pipeline fills and drains", text.Duration(idle)), "halving that")
	return []candidate{c}
}
