package commgroup

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Context is what the host ranges around a launch say of data parallelism.
type Context uint8

// The contexts, from the weakest.
const (
	NoContext Context = iota
	// InWrapper is the forward pass of a DDP or FSDP module, which also holds
	// whatever the model itself communicates.
	InWrapper
	// InHook is DDP's or FSDP's own work.
	InHook
)

func contextOf(name string) Context {
	switch {
	case name == "DistributedDataParallel.forward" || name == "FullyShardedDataParallel.forward":
		return InWrapper
	case strings.HasPrefix(name, "FSDP::"), strings.HasPrefix(name, "FullyShardedDataParallel"),
		strings.HasPrefix(name, "DistributedDataParallel"), strings.HasPrefix(name, "torch.distributed.ddp"),
		strings.HasSuffix(name, "torch::autograd::AccumulateGrad"):
		return InHook
	}
	return NoContext
}

// ContextOf returns the strongest context around event i.
func ContextOf(r *capture.Rank, i int) Context {
	found := NoContext
	for s := r.Events.Scope[i]; s != capture.None; s = r.Scopes[s].Parent {
		found = max(found, contextOf(r.Scopes[s].Name))
	}
	for c := r.Events.Call[i]; c != capture.None; c = r.Calls[c].Parent {
		found = max(found, contextOf(r.Ops[r.Calls[c].Op].Name))
	}
	return found
}

// Operators reads a collective's dimension from the operators around it on one rank.
type Operators struct {
	rank       *capture.Rank
	ofOp       []trace.Dimension
	ofExperts  map[string]bool // remembers which names speak of experts
	hasExperts bool
}

// NewOperators returns the reader for a rank.
func NewOperators(r *capture.Rank) *Operators {
	o := &Operators{rank: r, ofOp: make([]trace.Dimension, len(r.Ops)), ofExperts: map[string]bool{}}
	for i, op := range r.Ops {
		o.ofOp[i] = dimensionOf(op.Name)
		o.hasExperts = o.hasExperts || containsAny(op.Name, "grouped_mm", "GroupedLinear", "GroupedGemm", "GroupedMatmul", "moe_", "MoE", "Expert")
	}
	return o
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// dimensionOf knows the operators of Megatron-LM, Transformer Engine, DeepSpeed and the inference servers.
func dimensionOf(operator string) trace.Dimension {
	space, name, _ := strings.Cut(operator, "::")
	switch {
	case space == "autograd": // the engine's range around a backward node also holds the node's hooks
	case strings.HasPrefix(operator, "AttnFuncWithCP"), strings.HasPrefix(operator, "_SeqAllToAll"):
		return trace.CP
	case containsAny(operator, "ModelParallelRegion", "SequenceParallelRegion", "TensorParallelRegion", "_VocabParallel", "LinearWithGradAccumulation"),
		slices.Contains([]string{"_Linear", "_LayerNormLinear", "_LayerNormMLP"}, strings.TrimSuffix(operator, "Backward")),
		slices.Contains([]string{"vllm", "sglang", "sgl_kernel", "_C_custom_ar", "flashinfer", "aiter", "trtllm"}, space) && containsAny(name, "all_reduce", "allreduce"):
		return trace.TP
	}
	return trace.Other
}

// Dimension returns what they show for event i, a collective of that kind, or Other.
// An all-to-all is expert parallel where the names around it speak of experts
// or, with nothing else to go by, where the rank runs expert layers.
func (o *Operators) Dimension(i int, collective trace.Collective) trace.Dimension {
	r, exchange := o.rank, collective == trace.AllToAll
	found := trace.Other
	for c := r.Events.Call[i]; c != capture.None && found == trace.Other; c = r.Calls[c].Parent {
		if found = o.ofOp[r.Calls[c].Op]; found == trace.Other && exchange && o.speaksOfExperts(r.Ops[r.Calls[c].Op].Name) {
			found = trace.EP
		}
	}
	if found == trace.Other && exchange && (o.hasExperts || o.speaksOfExperts(r.Name(i))) {
		found = trace.EP
	}
	if found != trace.Other && ContextOf(r, i) == InHook {
		return trace.Other
	}
	return found
}

func (o *Operators) speaksOfExperts(name string) bool {
	speaks, known := o.ofExperts[name]
	if !known {
		speaks = containsAny(strings.ToLower(name), "moe", "expert", "tokendispatch", "token_dispatch", "tokencombine", "token_combine", "combine_all_to_all")
		o.ofExperts[name] = speaks
	}
	return speaks
}
