package project

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// forwardCall is one matrix operator or lookup of a forward pass.
type forwardCall struct {
	op   *trace.Op
	work *roofline.Work
}

// tensors returns the inputs of two dimensions or more.
func (c forwardCall) tensors() []trace.Arg {
	return slices.DeleteFunc(slices.Clone(c.op.Inputs), func(a trace.Arg) bool { return len(a.Dims) < 2 || !(a.Elements() > 0) })
}

func width(a trace.Arg) float64 { return float64(a.Dims[len(a.Dims)-1]) }

// pass is what one rank's forward operators show of the model. Widths are one tensor-parallel rank's.
type pass struct {
	stage int
	// tokens is in one microbatch, and sequence in one sequence, both on this rank.
	tokens, sequence float64
	// layers counts attention calls. query, keys and values are each one's width for a token.
	layers, query, keys, values, headSize float64
	// products has each multiplication of the tokens by a weight, in order, and
	// beforeAttention how many came before the first attention.
	products        []product
	beforeAttention int
	// stray is the share of matrix flops that are in no such product, as those of experts are not.
	stray float64
	// embedding is the rows of the largest table that is looked up.
	embedding float64
	fp32      bool
}

type product struct{ in, out float64 }

// readPass reads one step's forward calls. It returns false unless they include attention with its shapes.
func readPass(stage int, calls []forwardCall) (pass, bool) {
	p := pass{stage: stage, fp32: true}
	// Every projection has one input with a row for each token, wherever the operator keeps it.
	rows := map[float64]float64{}
	for _, c := range calls {
		if c.work.Family == roofline.MatMul {
			var seen []float64
			for _, a := range c.tensors() {
				if n := a.Elements() / width(a); !slices.Contains(seen, n) {
					// Of two that are equally common, the activation is usually the first.
					rows[n], seen = rows[n]+1/(1+1e-6*float64(len(seen))), append(seen, n)
				}
			}
		}
	}
	for n, count := range rows {
		if count > rows[p.tokens] || count == rows[p.tokens] && n > p.tokens {
			p.tokens = n
		}
	}
	var flops float64
	for _, c := range calls {
		switch tensors := c.tensors(); {
		case len(tensors) == 0 || p.tokens == 0:
		case c.work.Family == roofline.Embedding:
			p.embedding = max(p.embedding, float64(tensors[0].Dims[0]))
		case c.work.Family == roofline.Attention:
			if p.layers++; p.layers == 1 && len(tensors) >= 3 {
				p.readAttention(tensors[0], tensors[1], tensors[2])
			}
		default:
			flops += c.work.MatrixFlops
			at := slices.IndexFunc(tensors, func(a trace.Arg) bool { return a.Elements() == p.tokens*width(a) })
			// A batched product has a matrix for each expert or head.
			batched := !slices.ContainsFunc(tensors, func(a trace.Arg) bool { return len(a.Dims) == 2 })
			if at < 0 || batched || c.work.Family != roofline.MatMul {
				p.stray += c.work.MatrixFlops
				continue
			}
			p.products = append(p.products, product{width(tensors[at]), c.work.MatrixFlops / (2 * p.tokens * width(tensors[at]))})
			p.fp32 = p.fp32 && tensors[at].Type == trace.FP32
		}
	}
	p.stray /= max(1, flops)
	return p, p.sequence > 0 && p.beforeAttention > 0
}

func (p *pass) readAttention(q, k, v trace.Arg) {
	p.query, p.keys, p.values = q.Elements()/p.tokens, k.Elements()/p.tokens, v.Elements()/p.tokens
	p.beforeAttention, p.headSize = len(p.products), width(q)
	if p.headSize == p.query { // the heads are not told apart
		p.headSize = min(p.query, 128)
	}
	// Kernels order batch, heads and sequence as they like, but the sequence is the longest.
	for _, d := range q.Dims[:len(q.Dims)-1] {
		if n := float64(d); math.Mod(p.tokens, n) == 0 && p.query == math.Trunc(p.query) {
			p.sequence = max(p.sequence, n)
		}
	}
}

// readModel works out a dense model's sizes from the passes of its stages, or says why it cannot.
// A wrong model would call a layout safe that is not, so the weights that were seen must add up to it.
func readModel(passes []pass, sizes ranktree.Sizes, microbatches int) (plan.Model, error) {
	p, tp := passes[0], float64(sizes.TP)
	switch {
	case sizes.EP > 1 || slices.ContainsFunc(passes, func(p pass) bool { return p.stray > thresholds.strayFlops }):
		return plan.Model{}, errors.New("some of the work is not that of a dense transformer, as with experts")
	case p.keys != p.values:
		return plan.Model{}, errors.New("keys and values differ in size, as with latent attention")
	}
	hidden, vocabulary, layers := p.products[p.beforeAttention-1].in, 0.0, 0.0
	// head returns the width of a stage's output layer, which matches the embedding or else is its last product, or 0.
	head := func(p pass) float64 {
		for _, w := range p.products {
			if rows := passes[0].embedding; p.stage == sizes.PP-1 && w.in == hidden && (w.out == rows || w.out*tp == rows) {
				return w.out
			}
		}
		if last := p.products[len(p.products)-1]; p.stage == sizes.PP-1 && last.in == hidden && last.out != hidden {
			return last.out
		}
		return 0
	}
	for _, p := range passes {
		vocabulary, layers = max(vocabulary, tp*head(p)), layers+p.layers
	}
	if lastSeen := passes[len(passes)-1].stage == sizes.PP-1; vocabulary == 0 && (!lastSeen || p.embedding > 0) {
		if vocabulary = tp * p.embedding; vocabulary == 0 {
			return plan.Model{}, errors.New("neither the embedding nor the output layer is in the capture")
		}
	}

	var weights, inner float64
	for i, w := range p.products {
		weights += w.in * w.out
		// The first product after attention is its own output's.
		if i > p.beforeAttention && w.out == hidden {
			inner = max(inner, w.in)
		}
	}
	// Ring attention calls its kernel once for each rank of the ring.
	perLayer := (weights - float64(microbatches)*hidden*head(p)) / (p.layers / float64(sizes.CP))
	matrices := (perLayer - hidden*(2*p.query+2*p.keys)) / (hidden * inner)
	if nearest := math.Round(matrices); !(math.Abs(matrices-nearest) < thresholds.oddMatrices) || nearest != 2 && nearest != 3 {
		return plan.Model{}, errors.New("the layers are not just attention and a feed-forward block")
	}
	heads := p.query / p.headSize
	return plan.Model{
		Name: "traced", Hidden: int(hidden), Vocabulary: int(vocabulary), FeedForward: int(inner * tp), Gated: math.Round(matrices) == 3,
		Layers: int(math.Round(layers / float64(len(passes)*microbatches*sizes.CP) * float64(sizes.PP))),
		Heads:  int(heads * tp), KVHeads: int(cmp.Or(math.Round(p.keys/p.headSize), 1) * tp), HeadSize: int(p.headSize),
	}.Complete()
}

// checkModel returns an error if a given model is plainly not the one that was traced.
func checkModel(m plan.Model, p pass, layers int) error {
	if !slices.ContainsFunc(p.products, func(w product) bool { return w.in == float64(m.Hidden) }) {
		return fmt.Errorf("the model has a hidden size of %d, which no operator in the trace has; give the config.json of the model that was traced", m.Hidden)
	}
	// A few layers may be of other kinds, or on stages that are not in the capture.
	if layers > 0 && (2*layers < m.Layers || layers > 2*m.Layers) {
		return fmt.Errorf("the model has %d layers, and the trace runs %d; give the config.json of the model that was traced", m.Layers, layers)
	}
	return nil
}
