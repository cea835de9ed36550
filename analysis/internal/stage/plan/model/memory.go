package model

import (
	"github.com/rankbook/rankbook/analysis/plan"
)

// shape is what one rank holds of the model, whatever the batch.
type shape struct {
	pp     float64
	stages []stage
	// layer is the parameters of one layer, and most those of the stage with the most.
	layer, most weights
	// inside and between are the elements that a layer keeps for the backward
	// pass, for each token inside the tensor-parallel blocks and for each between them.
	inside, between float64
}

type shapeKey struct{ tp, pp int }

func (d *Device) shapeOf(l *plan.Layout) *shape {
	key := shapeKey{l.TP, l.PP}
	s, ok := d.shapes[key]
	if !ok {
		s = d.newShape(l.TP, l.PP)
		d.shapes[key] = s
	}
	return s
}

func (e *Estimator) newShape(tp, pp int) *shape {
	m := &e.Model
	sparse := sparseShare(m)
	if pp > 1 && sparse > 0.5 { // a few dense layers lighten only the first stage
		sparse = 1
	}
	s := &shape{pp: float64(pp), stages: e.stages(pp), layer: weightsOf(m, tp, sparse)}
	for _, st := range s.stages {
		w := weights{st.layers * s.layer.common, st.layers * s.layer.experts, st.embeddings(m.Tied) * s.layer.embedding}
		if w.common+w.experts+w.embedding > s.most.common+s.most.experts+s.most.embedding {
			s.most = w
		}
	}

	// A gated block keeps both projections, the activation function's output and
	// the product; a plain one, the function's input and output.
	kept := 2.0
	if m.Gated {
		kept = 4
	}
	h := float64(m.Hidden)
	// Attention keeps its queries, keys, values and output, but no scores.
	s.inside = (share(m.Heads, tp)+share(m.KVHeads, tp))*float64(m.HeadSize+m.ValueSize) + (1-sparse)*kept*share(m.FeedForward, tp)
	// Each expert that a token passes keeps a copy of its input and of its output.
	s.inside += sparse * (kept*share(m.SharedSize, tp) + float64(m.ActiveExperts)*(kept*share(m.ExpertSize, tp)+h))
	// Both norms keep their input and their output.
	s.between = 4*h + 2*float64(m.KVRank+m.QueryRank) + sparse*float64(m.ActiveExperts)*h
	return s
}

// The factors on a rank's memory. See memoryPriors.
const (
	gradientFactor = iota
	optimizerFactor
	activationFactor
	wholeTensors
	logitBytes
	logitsGathered
	bufferFactor
	memoryNoise
)

// memoryPriors gives each factor's usual value, and how far frameworks stray from it.
func memoryPriors() []prior {
	return []prior{
		// Some frameworks keep only 16-bit gradients, and some both kinds.
		gradientFactor:  around(1, 0.4),
		optimizerFactor: around(1, 0.12),
		// Fused kernels keep fewer tensors than those listed; eager norms and fragmentation add to them.
		activationFactor: around(1, 0.25),
		// The tensors of the hidden size that a layer keeps whole on every tensor-parallel rank, such as gathered inputs.
		wholeTensors: around(1, 1),
		// An fp32 loss holds its log-probabilities and two gradients at once. Fused losses hold far less.
		logitBytes: around(12, 0.55),
		// The share of the other ranks' logits that each rank gathers. It is none in most frameworks, and all in a few.
		logitsGathered: shareAround(0.02, 4.5),
		bufferFactor:   around(1, 0.7),
		memoryNoise:    around(0.035, 0.5),
	}
}

// stageMemory is one pipeline rank's memory in bytes, before any factor is applied.
type stageMemory struct {
	weights, gradients, optimizer float64
	// activations are those of every microbatch in flight, and whole is one unsharded tensor for each of their layers.
	activations, whole float64
	// logits counts elements, and otherLogits those on the other tensor-parallel ranks.
	logits, otherLogits float64
	// working is what one layer needs during its backward pass. It is free again while the loss needs the logits.
	working, buffers float64
}

type memoryTerms struct {
	stages [3]stageMemory
	count  int
}

// The framework's own workspace, and the buckets that collectives are staged in.
const workspace, staging = 64 << 20, 1 << 30

func (e *Estimator) memoryTerms(l *plan.Layout, s *shape) memoryTerms {
	m, bytes, again := &e.Model, e.bytes, Recomputed(l.Recompute)
	tokens, between := tokensOf(l)
	h, replicas := float64(m.Hidden), float64(l.DP*l.CP)
	layer := (tokens*s.inside + between*s.between) * bytes.activation
	experts := s.layer.experts / float64(l.EP)
	t := memoryTerms{count: len(s.stages)}
	for i, st := range s.stages {
		embedding := st.embeddings(m.Tied) * s.layer.embedding
		held := st.layers*(s.layer.common+experts) + embedding
		// Experts are sharded only over the replicas that hold the same ones.
		shard := (st.layers*(s.layer.common+s.layer.experts) + embedding) / replicas
		from := func(stage int) float64 {
			if l.ZeRO >= stage {
				return shard
			}
			return held
		}
		layers := st.layers * inFlight(l, st.index)
		r := stageMemory{
			weights: from(3) * bytes.weight, gradients: from(2) * bytes.gradient, optimizer: from(1) * bytes.optimizer,
			activations: layers * ((1-again)*layer + again*between*h*bytes.activation),
			whole:       layers * (1 - again) * tokens * h * bytes.activation,
			working:     layer / 2, buffers: workspace,
		}
		if again > 0 {
			r.working += layer
		}
		if l.Devices > 1 {
			r.buffers += staging
		}
		if l.ZeRO >= 2 && replicas > 1 {
			// The largest unit's gradients are whole until they are scattered.
			r.buffers += max(s.layer.common+experts, min(embedding, s.layer.embedding)) * (bytes.weight + bytes.gradient)
		}
		if l.ZeRO == 3 && replicas > 1 {
			// The layer in use, the next one and the embeddings are gathered.
			r.buffers += (2*(s.layer.common+experts) + embedding) * bytes.weight
		}
		if st.last {
			r.logits = tokens * share(m.Vocabulary, l.TP)
			r.otherLogits = r.logits * float64(l.TP-1)
			r.activations += 2 * between * h * bytes.activation // the final norm
		}
		t.stages[i] = r
	}
	return t
}

// inFlight returns how many microbatches a pipeline rank has run forward and not yet backward, at most.
func inFlight(l *plan.Layout, stage int) float64 {
	later, chunks := l.PP-1-stage, l.VirtualStages
	if chunks == 1 {
		return float64(min(l.Microbatches(), later+1))
	}
	// The interleaved schedule warms up for longer.
	return float64(min(l.Microbatches()*chunks, 2*later+(chunks-1)*l.PP+1)) / float64(chunks)
}

// parts is weights, gradients, optimizer state, activations and the rest.
type parts [5]float64

func (p parts) total() float64 { return p[0] + p[1] + p[2] + p[3] + p[4] }

// fullest returns the memory of the rank that needs most.
func (t *memoryTerms) fullest(f []float64) (most parts) {
	for i := range t.count {
		s := &t.stages[i]
		logits := (s.logits + s.otherLogits*f[logitsGathered]) * f[logitBytes]
		p := parts{
			s.weights, s.gradients * f[gradientFactor], s.optimizer * f[optimizerFactor],
			s.activations*f[activationFactor] + s.whole*f[wholeTensors],
			max(logits, s.working*f[activationFactor]) + s.buffers*f[bufferFactor],
		}
		if p.total() > most.total() {
			most = p
		}
	}
	return most
}
