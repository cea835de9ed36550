package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/idle"
	"github.com/rankbook/rankbook/analysis/internal/replay"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// bubble explains the waiting between a pipeline's stages. No replay can add
// microbatches, so the saving comes from the measured waits at the two ends of a step.
func (j *job) bubble(found []candidate) []candidate {
	lines := []account.Line{account.Bubble, account.Idle(idle.OtherStage)}
	waiting := j.lines.Sum(lines...)
	if waiting == 0 {
		return nil
	}
	pipeline, pp := j.Communication.Pipeline, j.Communication.PerStep.PP
	// Waiting beyond what the schedule explains has another cause, such as a straggler.
	var ends time.Duration
	if pipeline.BubbleShare.Known && pp.StartBubble.Known {
		ends = min(pp.StartBubble.Value+pp.EndBubble.Value, replay.Scale(j.Step.Total, pipeline.BubbleShare.Value))
	}
	c := j.newCandidate(diagnose.PipelineBubble, slices.Concat(j.stages...), lines...)
	if c.save(ends / 2); c.Share < thresholds.shared && j.shareOf(waiting) < thresholds.large {
		return nil
	}
	c.Dimension = trace.PP.String()
	c.evidencef("A rank waits %s a step for other stages.", rangeOf(j.ofRanks(slices.Concat(j.stages...), lines...)))
	if pp.StartBubble.Known && pp.EndBubble.Known && pp.StartBubble.Value+pp.EndBubble.Value <= waiting {
		c.evidencef("The mean rank waits %s for its first microbatch, and %s after its last.", text.Duration(pp.StartBubble.Value), text.Duration(pp.EndBubble.Value))
	}
	if pipeline.Microbatches.Known {
		c.evidencef("With %d stages and %d microbatches, the schedule alone leaves %s of a step idle.",
			pipeline.Stages, pipeline.Microbatches.Value, text.Percent(pipeline.BubbleShare.Value))
	}
	c.Caveats = append(c.Caveats, "Waits within the step shrink too, which can double the saving; but smaller pieces may compute less efficiently, and are sent more often.")
	c.Title = "Accelerators wait for their turn"
	c.Action = "Feed each batch through the model in more, smaller pieces, so that accelerators wait less for their turn."
	oneSequence := j.oneSequence()
	remedy, fixing := j.uses.bubbleRemedy(pipeline, oneSequence)
	if c.Remedy = remedy; oneSequence.Value {
		c.Action = "Have each accelerator hold more, smaller parts of the model, or use a larger batch, so that they wait less for their turn."
	}
	wrong := "the mean rank waits " + j.ofStep(waiting) + " in the pipeline"
	if n := slices.IndexFunc(found, func(f candidate) bool { return f.Kind == diagnose.SlowStage }); n >= 0 {
		wrong += fmt.Sprintf(", partly for the heavy stage %d", found[n].Stage.Value)
		c.Remedy += " Balance the stages first."
	}
	c.say(wrong, fixing)
	return []candidate{c}
}

// oneSequence says whether a microbatch is a single sequence, where attention's queries show it.
// Their first size is the batch, or else the sequence, which is the longest and has the batch next.
func (j *job) oneSequence() table.Maybe[bool] {
	for i := range j.Operators {
		if o := &j.Operators[i]; o.Work.Family == roofline.Attention {
			if inputs := bounds.Tensors(o); len(inputs) > 0 && len(inputs[0]) >= 3 {
				q := inputs[0]
				one := q[0] == 1 || q[1] == 1 && q[0] >= q[2]
				// Three sizes may be packed tokens, heads and a head's size.
				return table.Maybe[bool]{Value: one, Known: one || len(q) > 3}
			}
		}
	}
	return table.Maybe[bool]{}
}
