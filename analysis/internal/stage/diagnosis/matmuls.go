package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// matmuls explains matrix multiplications far below the roof, by their reason.
func (j *job) matmuls() []candidate {
	var padded, tuned, thin []int
	odd := map[int64]time.Duration{}
	for i := range j.Operators {
		o := &j.Operators[i]
		if o.Work.Family != roofline.MatMul || o.Evidence != roofline.ByShapes || o.Time <= 0 || o.Doubt != "" {
			continue
		}
		// Under half of what the device can attain is slow; a known reason makes a quarter less enough.
		switch gain, size := o.Gain().Value, bounds.Misaligned(o); {
		case o.Bound == roofline.Memory && j.fewRows(o) > 0:
			thin = append(thin, i)
		case o.Bound != roofline.MMA || o.LatencyLimited():
		case size > 0 && 4*gain > o.Time:
			padded, odd[size] = append(padded, i), odd[size]+o.PerStep
		case 2*gain > o.Time:
			tuned = append(tuned, i)
		}
	}
	// One of a layer's three products has the odd size as its rows only, and is slow for the same reason.
	tuned = slices.DeleteFunc(tuned, func(i int) bool {
		if slices.ContainsFunc(bounds.Matrices(&j.Operators[i]), func(m [2]int64) bool { return odd[m[0]]+odd[m[1]] > 0 }) {
			padded = append(padded, i)
			return true
		}
		return false
	})
	var found []candidate
	if c, wrong, ok := j.slowMatmuls(padded); ok {
		size := slices.MaxFunc(slices.Sorted(maps.Keys(odd)), func(a, b int64) int { return cmp.Compare(odd[a], odd[b]) })
		what, to := j.nameSize(size), text.Integer((size+63)/64*64)
		c.Title, c.Action = "One of the model's sizes does not suit the hardware", "Have that size rounded up to one that the hardware handles well."
		c.Remedy = fmt.Sprintf("Pad %s from %s to %s, a multiple of 64.", what, text.Integer(size), to)
		if j.uses.megatron && what == vocabulary {
			c.Remedy += " In Megatron-LM, set --make-vocab-size-divisible-by 128."
		}
		c.say(wrong+", as one size misses the matrix units' alignment", fmt.Sprintf("padding %s from %s to %s", what, text.Integer(size), to))
		found = append(found, c)
	}
	if c, wrong, ok := j.slowMatmuls(tuned); ok {
		c.Title, c.Action = "The main arithmetic runs well below the hardware's speed", "Have the largest calculations tuned to suit the hardware."
		c.Remedy = "Make the matrices larger, and let the library tune its choice of kernel."
		if t := j.Operators[tuned[0]].Work.Type; t == trace.FP32 || t == trace.TF32 {
			c.Remedy += " These run in 32 bits: a 16-bit type would be several times faster."
		}
		c.say(wrong, "tuning them")
		found = append(found, c)
	}
	return append(found, j.smallBatch(thin)...)
}

const vocabulary = "the vocabulary"

// nameSize calls a size the vocabulary if an embedding has as many rows.
func (j *job) nameSize(size int64) string {
	for i := range j.Operators {
		if o := &j.Operators[i]; o.Work.Family == roofline.Embedding || strings.Contains(o.Name, "nll_loss") || strings.Contains(o.Name, "cross_entropy") {
			if slices.ContainsFunc(bounds.Matrices(o), func(m [2]int64) bool { return m[0] == size || m[1] == size }) {
				return vocabulary
			}
		}
	}
	return "that size"
}

// slowMatmuls starts a finding about some operators, which it sorts by their gain, and says what is wrong with them.
func (j *job) slowMatmuls(slow []int) (c candidate, wrong string, ok bool) {
	factors := slices.Repeat([]float64{1}, len(j.Operators))
	var gain, spent time.Duration
	var atPeak float64
	for _, i := range slow {
		o := &j.Operators[i]
		factors[i] = 1 - float64(o.Gain().Value)/float64(o.Time)
		gain, spent, atPeak = gain+o.GainPerStep().Value, spent+o.PerStep, atPeak+o.Efficiency().Value*float64(o.PerStep)
	}
	if j.shareOf(gain) < thresholds.shared {
		return c, "", false
	}
	line := account.BeyondPeak
	if j.lines[account.Flops] == 0 {
		line = account.Uncounted
	}
	if c, ok = j.shared(diagnose.SlowMatmul, min(gain, j.saving(j.scaleOperators(factors))), line, account.Recomputation); !ok {
		return c, "", false
	}
	slices.SortStableFunc(slow, func(a, b int) int {
		return cmp.Compare(j.Operators[b].GainPerStep().Value, j.Operators[a].GainPerStep().Value)
	})
	for _, i := range slow[:min(len(slow), 3)] {
		o := &j.Operators[i]
		d := min(o.GainPerStep().Value, c.Loss)
		c.evidencef("%s runs at %s of the %s peak, and could gain %s a step.", strings.TrimSpace(text.Short(o.Name, nameWidth)+" "+text.Truncate(o.Shapes, 80)),
			text.Percent(o.Efficiency().Value), o.Work.Type, text.Duration(d))
	}
	chosen := make([]bool, len(j.Operators))
	for _, i := range slow {
		chosen[i] = true
	}
	j.nameOperators(&c, func(op int) time.Duration {
		if chosen[op] {
			return j.Operators[op].GainPerStep().Value
		}
		return 0
	})
	c.Operator = j.Operators[slow[0]].Name
	c.limit("The saving is for reaching the attainable share of the data sheet's peak, which small or oddly shaped products cannot.")
	j.mindIdle(&c)
	return c, fmt.Sprintf("some matrix multiplications, above all %s, reach only %s of the device's peak", quoted(c.Operator), text.Percent(atPeak/float64(max(spent, 1)))), true
}

// fewRows returns the rows of a product's input, if they are so few that reading the weights is most of its work, or 0.
func (j *job) fewRows(o *roofline.Operator) int64 {
	all := bounds.Matrices(o)
	if len(all) < 2 {
		return 0
	}
	input, weights := all[len(all)-2], all[len(all)-1]
	if input[0] < j.fillingRows(o)/2 && weights[0]*weights[1] >= 4*input[0]*input[1] {
		return input[0]
	}
	return 0
}

// fillingRows returns the rows from which a product's arithmetic takes as long as reading its weights.
func (j *job) fillingRows(o *roofline.Operator) int64 {
	peak, ok := o.Device.MatrixPeak(o.Work.Type)
	if !ok || o.Device.Bandwidth <= 0 {
		return 0
	}
	return int64(peak / o.Device.Bandwidth * max(o.Work.Type.Size(), 1) / 2)
}

// smallBatch tells of products that read all their weights for a few rows. More rows
// would not shorten the step but do more in it, so there is no saving.
func (j *job) smallBatch(thin []int) []candidate {
	var spent time.Duration
	for _, i := range thin {
		spent += j.Operators[i].PerStep
	}
	// Against computing, not the step: a host that cannot keep up is another sign of the same thing.
	if len(thin) == 0 || float64(spent) < thresholds.largeComputing*float64(j.Step.Computing) || j.shareOf(spent) < thresholds.shared {
		return nil
	}
	c := j.newCandidate(diagnose.SmallBatch, j.all(j.graph.Replayed), account.MemoryAndVector)
	c.Loss = min(c.Loss, spent)
	largest := &j.Operators[thin[0]]
	rows, filling := j.fewRows(largest), j.fillingRows(largest)
	j.nameOperators(&c, func(op int) time.Duration {
		if o := &j.Operators[op]; o.Work.Family == roofline.MatMul && o.Bound == roofline.Memory && j.fewRows(o) > 0 {
			return j.beyondPeak(o)
		}
		return 0
	})
	c.evidencef("The largest is %s %s.", text.Short(largest.Name, nameWidth), text.Truncate(largest.Shapes, 80))
	c.Title, c.Action = "The batch is too small to fill the accelerator", "Have each accelerator work on more examples or requests at once."
	c.Remedy = fmt.Sprintf("Raise the batch towards %s rows or tokens for each product, or store the weights in fewer bits.", text.Integer(filling))
	c.tell(fmt.Sprintf("matrix multiplications with as few as %s spend %s reading their weights; up to about %s rows would take little longer",
		text.Plural(int(rows), "row"), j.perStep(c.Loss), text.Integer(filling)))
	return []candidate{c}
}
