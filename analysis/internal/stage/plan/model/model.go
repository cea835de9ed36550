// Package model estimates the time and memory of a transformer's training step
// from its sizes.
//
// A layout is first reduced to physical terms: seconds of matrix work, bytes
// over each link, tensors kept for the backward pass. Operators are timed by
// the roofline's estimators and transfers by the device's links. What differs
// between frameworks and clusters is a few factors on those terms. Unfitted,
// each factor has its usual value; Fit moves them as far as measured runs
// require, and what the runs leave open becomes the range.
//
// Step and Exposed, which put the terms together, also serve projections from
// a trace. Times are in seconds.
package model

import (
	"cmp"
	"fmt"
	"math"
	"sync"

	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// Estimator estimates one model. Once fitted it does not change, and may be shared between goroutines.
type Estimator struct {
	Model     plan.Model
	Precision plan.Precision
	bytes     widths
	habits

	memory *posterior
	// sized says that some run gave a peak or ran out of memory.
	sized bool
	// times has a fit for each device with measured runs. The others borrow that of lender.
	times  map[string]*posterior
	lender *Run
	runs   []Run
	anchor *anchor
	// peaks remembers each peak's spread by its terms. It is slow to work out, and the same on every device.
	peaks sync.Map
}

// habits is what a framework or a cluster either does or does not.
type habits struct {
	// balanced says that layers are spread so that stages do equal work, counting
	// the output layer, as nanotron does. Otherwise each has as many, as in Megatron-LM.
	balanced bool
	// oneCard says that a ring between nodes is no faster than one network card.
	oneCard bool
}

// widths is the bytes in one element of each kind of tensor.
type widths struct {
	weight, gradient, optimizer, activation float64
	compute                                 trace.DType
}

// New returns an estimator that is fitted to nothing.
func New(m plan.Model, precision plan.Precision) (*Estimator, error) {
	m, err := m.Complete()
	if err != nil {
		return nil, fmt.Errorf("the model: %w", err)
	}
	precision = cmp.Or(precision, plan.Mixed)
	bytes, ok := map[plan.Precision]widths{
		plan.Mixed: {2, 4, 12, 2, trace.BF16}, plan.BF16: {2, 2, 4, 2, trace.BF16}, plan.FP32: {4, 4, 8, 4, trace.FP32},
	}[precision]
	if !ok {
		return nil, fmt.Errorf("there is no precision %q; give mixed, bf16 or fp32", text.Truncate(string(precision), 40))
	}
	return &Estimator{Model: m, Precision: precision, bytes: bytes}, nil
}

// matrix is one weight matrix, as one tensor-parallel rank holds it.
type matrix struct{ in, out float64 }

func share(n, ranks int) float64 { return math.Ceil(float64(n) / float64(ranks)) }

// attentionMatrices lists an attention block's weights. Key-value heads are
// copied where there are fewer than ranks, and latent projections always.
func attentionMatrices(m *plan.Model, tp int) []matrix {
	h, heads := float64(m.Hidden), share(m.Heads, tp)
	query, output := heads*float64(m.HeadSize), matrix{heads * float64(m.ValueSize), h}
	if m.KVRank == 0 {
		return []matrix{{h, query + share(m.KVHeads, tp)*float64(m.HeadSize+m.ValueSize)}, output}
	}
	all := []matrix{{h, float64(m.KVRank + m.RopeSize)}, {float64(m.KVRank), heads * float64(m.HeadSize-m.RopeSize+m.ValueSize)}, output}
	if m.QueryRank == 0 {
		return append(all, matrix{h, query})
	}
	return append(all, matrix{h, float64(m.QueryRank)}, matrix{float64(m.QueryRank), query})
}

// feedForwardMatrices lists the weights of a feed-forward block or one expert.
func feedForwardMatrices(m *plan.Model, inner, tp int) []matrix {
	if inner == 0 {
		return nil
	}
	h, f := float64(m.Hidden), share(inner, tp)
	if m.Gated {
		return []matrix{{h, 2 * f}, {f, h}}
	}
	return []matrix{{h, f}, {f, h}}
}

func elements(matrices []matrix) (n float64) {
	for _, w := range matrices {
		n += w.in * w.out
	}
	return n
}

// sparseShare is the share of the layers that have experts.
func sparseShare(m *plan.Model) float64 {
	if m.Experts == 0 {
		return 0
	}
	return 1 - float64(m.DenseLayers)/float64(m.Layers)
}

// weights counts the parameters that one tensor-parallel rank has of the mean layer, and of the embedding.
type weights struct{ common, experts, embedding float64 }

func weightsOf(m *plan.Model, tp int, sparse float64) weights {
	h, block := float64(m.Hidden), func(inner int) float64 { return elements(feedForwardMatrices(m, inner, tp)) }
	return weights{
		common:    elements(attentionMatrices(m, tp)) + 2*h + (1-sparse)*block(m.FeedForward) + sparse*(block(m.SharedSize)+h*float64(m.Experts)),
		experts:   sparse * float64(m.Experts) * block(m.ExpertSize),
		embedding: share(m.Vocabulary, tp) * h,
	}
}

// Parameters counts the model's weights.
func (e *Estimator) Parameters() float64 {
	w := weightsOf(&e.Model, 1, sparseShare(&e.Model))
	all := float64(e.Model.Layers)*(w.common+w.experts) + 2*w.embedding
	if e.Model.Tied {
		all -= w.embedding
	}
	return all
}

// activeLayer counts the weights of the mean layer that one token is multiplied by.
func activeLayer(m *plan.Model) float64 {
	w := weightsOf(m, 1, sparseShare(m))
	return w.common + w.experts*float64(m.ActiveExperts)/float64(max(1, m.Experts))
}

// ActiveParameters counts the weights that one token is multiplied by.
func (e *Estimator) ActiveParameters() float64 {
	m := &e.Model
	return float64(m.Layers)*activeLayer(m) + float64(m.Vocabulary)*float64(m.Hidden)
}

// OutputShare returns the output layer's share of a step's matrix flops.
func (e *Estimator) OutputShare(sequence int) float64 {
	return 6 * float64(e.Model.Vocabulary) * float64(e.Model.Hidden) * float64(sequence) / e.Flops(plan.Layout{Sequence: sequence, GlobalBatch: 1})
}

// Flops returns the matrix flops of one step, with causal attention and without recomputation.
func (e *Estimator) Flops(l plan.Layout) float64 {
	m := &e.Model
	attention := float64(m.Layers) * float64(l.Sequence) * float64(m.Heads) * float64(m.HeadSize+m.ValueSize)
	return 3 * (2*e.ActiveParameters() + attention) * float64(l.Sequence) * float64(l.GlobalBatch)
}

// StageLayers returns the number of layers on each pipeline rank.
func (e *Estimator) StageLayers(pp int) []int {
	m := &e.Model
	if e.balanced {
		return deal(m.Layers, pp, (float64(m.Layers)+float64(m.Vocabulary)*float64(m.Hidden)/activeLayer(m))/float64(pp))
	}
	return EvenStages(m.Layers, pp)
}

// EvenStages spreads layers evenly. Where they do not divide, the last stage gets fewest, since it has the output layer too.
func EvenStages(layers, pp int) []int {
	if each := share(layers, pp); int(each)*(pp-1) < layers {
		return deal(layers, pp, each)
	}
	return deal(layers, pp, float64(layers)/float64(pp))
}

// deal gives each stage layers until it has reached its share.
func deal(layers, pp int, each float64) []int {
	stages, placed := make([]int, pp), 0
	for i := range stages {
		stages[i] = min(layers, int(math.Ceil(each*float64(i+1)-1e-9))) - placed
		placed += stages[i]
	}
	return stages
}

// stage is a pipeline rank that may be the slowest or the fullest.
type stage struct {
	index       int
	layers      float64
	first, last bool
}

// stages returns the first rank, the last, and the earliest with the most layers of those between.
func (e *Estimator) stages(pp int) []stage {
	layers := e.StageLayers(pp)
	stages := []stage{{0, float64(layers[0]), true, pp == 1}}
	if pp > 1 {
		stages = append(stages, stage{pp - 1, float64(layers[pp-1]), false, true})
	}
	widest := 0
	for i := 1; i < pp-1; i++ {
		if layers[i] > layers[widest] {
			widest = i
		}
	}
	if widest > 0 {
		stages = append(stages, stage{index: widest, layers: float64(layers[widest])})
	}
	return stages
}

// embeddings counts the copies of the embedding's matrix that a stage holds.
func (s stage) embeddings(tied bool) float64 {
	switch {
	case s.first && s.last && !tied:
		return 2
	case s.first || s.last:
		return 1
	}
	return 0
}

// Recomputed returns the share of layers that run forward twice.
func Recomputed(r plan.Recompute) float64 {
	switch r {
	case plan.RecomputeFull:
		return 1
	case plan.RecomputeHalf:
		return 0.5
	}
	return 0
}

// tokensOf returns a microbatch's tokens on one rank: inside the tensor-parallel
// blocks, and between them, where only sequence parallelism divides them.
func tokensOf(l *plan.Layout) (inside, between float64) {
	inside = float64(l.MicroBatch) * share(l.Sequence, l.CP)
	if l.SequenceParallel {
		return inside, math.Ceil(inside / float64(l.TP))
	}
	return inside, inside
}
