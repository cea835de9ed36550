package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/internal/text"
)

// matrices are a tensor of three dimensions or more, however its leading ones are divided, and whether or not it is transposed.
type matrices struct{ count, short, long int64 }

func matricesOf(dims []int64) (m matrices) {
	if n := len(dims); n >= 3 {
		m = matrices{1, min(dims[n-2], dims[n-1]), max(dims[n-2], dims[n-1])}
		for _, d := range dims[:n-2] {
			m.count *= d
		}
	}
	return m
}

// spelledOut is attention that runs as products and a softmax, with its scores written to memory between them.
type spelledOut struct {
	// factors has, for each operator, the share of its time that a fused kernel would still take. It is nil for no such attention.
	factors []float64
	spent   time.Duration
	largest matrices
}

func (a *spelledOut) holds(op int) bool { return a.factors != nil && a.factors[op] < 1 }

// findSpelledOut knows scores as what both a softmax and a batched product read. Fused, the
// products that read or write them keep their arithmetic, and every other pass over them goes.
func (j *job) findSpelledOut() *spelledOut {
	scores := map[matrices]bool{}
	for i := range j.Operators {
		if o := &j.Operators[i]; o.Work.Family == roofline.Softmax {
			if inputs := bounds.Tensors(o); len(inputs) > 0 && matricesOf(inputs[0]).count > 0 {
				scores[matricesOf(inputs[0])] = false
			}
		}
	}
	if len(scores) == 0 {
		return &spelledOut{}
	}
	touched := make([][]matrices, len(j.Operators))
	for i := range j.Operators {
		o := &j.Operators[i]
		inputs := bounds.Tensors(o)
		n := len(inputs)
		batched := o.Work.Family == roofline.MatMul && n >= 2 && len(inputs[n-2]) >= 3 && len(inputs[n-1]) >= 3
		if o.Work.Family == roofline.MatMul && !batched {
			continue // by a weight, as the logits are
		}
		for _, dims := range inputs {
			m := matricesOf(dims)
			if _, ok := scores[m]; ok {
				touched[i], scores[m] = append(touched[i], m), scores[m] || batched
			}
		}
		if batched {
			left, right := inputs[n-2], inputs[n-1]
			for _, columns := range right[len(right)-2:] { // some vendors pass it transposed
				touched[i] = append(touched[i], matricesOf(append(slices.Clone(left[:len(left)-1]), columns)))
			}
		}
	}
	a := &spelledOut{factors: slices.Repeat([]float64{1}, len(j.Operators))}
	var most time.Duration
	for i := range j.Operators {
		o := &j.Operators[i]
		n := slices.IndexFunc(touched[i], func(m matrices) bool { return scores[m] })
		if n < 0 || o.Time <= 0 || o.Work.Family == roofline.Attention {
			continue
		}
		a.spent += o.PerStep
		if o.Work.Family != roofline.MatMul {
			a.factors[i] = 0
		} else if t, ok := o.Work.On(o.Device); ok {
			a.factors[i] = min(1, (t.MMA+t.Fixed)*float64(o.Calls)/o.Time.Seconds())
		}
		if o.PerStep > most {
			most, a.largest = o.PerStep, touched[i][n]
		}
	}
	if j.shareOf(a.spent) < thresholds.large {
		return &spelledOut{}
	}
	return a
}

// unfusedAttention explains attention that no one kernel computes.
func (j *job) unfusedAttention() []candidate {
	a := j.spelledOut()
	if a.factors == nil {
		return nil
	}
	c, ok := j.shared(diagnose.Fusion, j.saving(j.scaleOperators(a.factors)), account.MemoryAndVector, account.BeyondPeak, account.Uncounted, account.Recomputation)
	if !ok {
		return nil
	}
	j.nameThose(&c, a.holds)
	c.evidencef("The largest scores are %s matrices of %s by %s, which a softmax and batched products each pass over.",
		text.Integer(a.largest.count), text.Integer(a.largest.short), text.Integer(a.largest.long))
	c.limit("The saving leaves only the products' arithmetic, at the best rate that the device attains. A fused kernel is somewhat slower, and does not return the scores.")
	j.mindIdle(&c)
	c.Title = "Attention is computed the slow way"
	c.Action = "Have the model use a fused attention routine, which does not write its large intermediate results to memory."
	c.Remedy = "Use a fused attention kernel, such as FlashAttention" + j.uses.inTorch("torch.nn.functional.scaled_dot_product_attention") + "."
	if j.uses.megatron {
		c.Remedy = "Use a fused attention kernel: set --attention-backend flash."
	}
	c.say(fmt.Sprintf("attention runs as separate products and a softmax, which take %s", j.perStep(a.spent)), "a fused attention kernel")
	return []candidate{c}
}

// oneSequence reports whether attention's queries show that a microbatch is a single sequence.
// Kernels order batch, heads and sequence as they like, but only the batch is ever 1.
func (j *job) oneSequence() bool {
	for i := range j.Operators {
		if o := &j.Operators[i]; o.Work.Family == roofline.Attention {
			if inputs := bounds.Tensors(o); len(inputs) > 0 && len(inputs[0]) >= 3 {
				return slices.Contains(inputs[0], 1)
			}
		}
	}
	return false
}
