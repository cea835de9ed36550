package diagnosis

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/stage/account"
	"github.com/rankbook/rankbook/analysis/internal/stage/bounds"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/internal/text"
)

// scores are attention's, known by what stays the same however they are viewed: their number, and the keys in a row.
type scores struct{ elements, keys int64 }

func elementsOf(dims []int64) int64 {
	n := int64(1)
	for _, d := range dims {
		n *= d
	}
	return n
}

// among counts the tensors that are these scores, transposed or not.
func (s scores) among(tensors [][]int64) (count int) {
	for _, dims := range tensors {
		if len(dims) >= 3 && elementsOf(dims) == s.elements && slices.Contains(dims[len(dims)-2:], s.keys) {
			count++
		}
	}
	return count
}

// A use is an operator's tensors. A batched product has a matrix for each head on both sides, and
// writes is its result if that could be scores: rows of a head's size, times another number of keys.
type use struct {
	inputs  [][]int64
	batched bool
	writes  scores
	head    int64
}

func useOf(o *roofline.Operator) use {
	const widestHead = 576 // latent attention's
	u := use{inputs: bounds.Tensors(o)}
	n := len(u.inputs)
	if u.batched = o.Work.Family == roofline.MatMul && n >= 2 && len(u.inputs[n-2]) >= 3 && len(u.inputs[n-1]) >= 3; u.batched {
		left, right := u.inputs[n-2], u.inputs[n-1]
		head, keys := left[len(left)-1], right[len(right)-1]
		if right[len(right)-2] != head { // some vendors pass it transposed
			keys = right[len(right)-2]
		}
		if head <= widestHead && keys != head && keys > 0 {
			u.writes, u.head = scores{elementsOf(left[:len(left)-1]) * keys, keys}, head
		}
	}
	return u
}

// scaledSoftmax matches the softmax kernels that Megatron and Transformer Engine have for scores, whose shapes no estimator reads.
var scaledSoftmax = regexp.MustCompile(`(?i)scaled\w*softmax`)

// spelledOut is attention that runs as products and a softmax, with its scores written to memory between them.
type spelledOut struct {
	// factors has, for each operator, the share of its time that a fused kernel would still take. It is nil for no such attention.
	factors []float64
	spent   time.Duration
	largest scores
}

func (a *spelledOut) holds(op int) bool { return a.factors != nil && a.factors[op] < 1 }

// findScores returns what one batched product writes, another reads, and a softmax passes over.
func (j *job) findScores(uses []use) (found []scores) {
	// Sizes are tried in the order of their operators' time, and those past the first few cannot add up to much.
	const mostTried = 256
	tried := map[scores]bool{{}: true}
	for _, u := range uses {
		if tried[u.writes] || len(tried) > mostTried {
			continue
		}
		tried[u.writes] = true
		var read, normalised bool
		for i, other := range uses {
			o, reads := &j.Operators[i], u.writes.among(other.inputs) > 0
			read = read || reads && other.batched && other.writes != u.writes
			if o.Work.Family == roofline.Softmax && !strings.Contains(strings.ToLower(o.Name), "log") {
				normalised = normalised || reads || u.writes.keys > u.head && scaledSoftmax.MatchString(o.Name)
			}
		}
		if read && normalised {
			found = append(found, u.writes)
		}
	}
	return found
}

// findSpelledOut takes a fused kernel to keep the products' arithmetic and their other operands' traffic, and nothing else that touches scores.
func (j *job) findSpelledOut() *spelledOut {
	if !slices.ContainsFunc(j.Operators, func(o roofline.Operator) bool { return o.Work.Family == roofline.Softmax }) {
		return &spelledOut{}
	}
	uses := make([]use, len(j.Operators))
	for i := range uses {
		uses[i] = useOf(&j.Operators[i])
	}
	found := j.findScores(uses)
	if len(found) == 0 {
		return &spelledOut{}
	}
	a := &spelledOut{factors: slices.Repeat([]float64{1}, len(uses))}
	for i, u := range uses {
		o := &j.Operators[i]
		n := slices.IndexFunc(found, func(s scores) bool { return u.writes == s || s.among(u.inputs) > 0 })
		switch family := o.Work.Family; {
		case o.Time <= 0 || family == roofline.Attention || family == roofline.MatMul && !u.batched:
			continue
		case n >= 0 && u.batched:
			a.factors[i] = fusedShare(o, u, found[n])
			if found[n].elements > a.largest.elements {
				a.largest = found[n]
			}
		case n >= 0, family == roofline.Softmax && scaledSoftmax.MatchString(o.Name):
			a.factors[i] = 0
		default:
			continue
		}
		a.spent += o.PerStep
	}
	if j.shareOf(a.spent) < thresholds.large {
		return &spelledOut{}
	}
	return a
}

// fusedShare returns the share of a product's time that it needs without moving its scores, or 1 if that is unknown.
func fusedShare(o *roofline.Operator, u use, s scores) float64 {
	t, ok := o.Work.On(o.Device)
	if !ok {
		return 1
	}
	// A product that adds to its result reads the scores as well, unless it is told to ignore them.
	moved := float64(s.elements) * float64(o.Work.Type.Size())
	if u.writes == s && s.among(u.inputs) > 0 && o.Work.Bytes > 2*moved {
		moved *= 2
	}
	each := max(t.MMA, t.Memory*(1-moved/o.Work.Bytes)) + t.Fixed
	return min(1, each*float64(o.Calls)/o.Time.Seconds())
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
	c.evidencef("The largest scores are %s rows of %s keys, which are written to memory and read again.",
		text.Integer(a.largest.elements/a.largest.keys), text.Integer(a.largest.keys))
	c.limit("The saving leaves only the products' arithmetic, and the traffic of queries, keys and values, at the attainable share of the peaks. " +
		"A fused kernel may be slower, and does not return the scores.")
	j.mindIdle(&c)
	c.Title = "Attention is computed the slow way"
	c.Action = "Have the model use a fused attention routine, which does not write its large intermediate results to memory."
	switch f := j.uses; {
	case f.mathAttention:
		c.Remedy = "scaled_dot_product_attention falls back to its math backend. Allow it only fused ones (torch.nn.attention.sdpa_kernel), and it warns of the mask, type or head size that is in the way."
	case f.megatron:
		c.Remedy = "Use a fused attention kernel: set --attention-backend flash."
	default:
		c.Remedy = "Use a fused attention kernel, such as FlashAttention" + settingsIf(f.torch, "torch.nn.functional.scaled_dot_product_attention") + "."
	}
	c.say(fmt.Sprintf("attention runs as separate products and a softmax, which take %s", j.perStep(a.spent)), "a fused attention kernel")
	return []candidate{c}
}
