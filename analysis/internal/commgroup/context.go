package commgroup

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/batch"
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

// Context returns the strongest context around event i.
func (o *Operators) Context(i int) Context {
	r, found := o.rank, NoContext
	if s := r.Events.Scope[i]; s != capture.None {
		found = o.scopeContexts[s]
	}
	for c := r.Events.Call[i]; c != capture.None; c = r.Calls[c].Parent {
		found = max(found, o.opContexts[r.Calls[c].Op])
	}
	return found
}

// Operators reads a collective's dimension from the operators around it on one rank.
type Operators struct {
	opContexts, scopeContexts []Context
	rank                      *capture.Rank
	ofOp                      []trace.Dimension
	ofExperts                 map[string]bool // remembers which names speak of experts
	hasExperts                bool
	serves                    bool // it runs an inference server's steps and no backward pass
}

// NewOperators returns the reader for a rank.
func NewOperators(r *capture.Rank) *Operators {
	o := &Operators{rank: r, ofOp: make([]trace.Dimension, len(r.Ops)), ofExperts: map[string]bool{}}
	o.serves = batch.OfScopes(r.Scopes) != nil && !slices.Contains(r.Events.Phase, trace.Backward)
	o.opContexts, o.scopeContexts = make([]Context, len(r.Ops)), make([]Context, len(r.Scopes))
	for i, s := range r.Scopes {
		if s.Kind == capture.AnnotationSpan {
			o.scopeContexts[i] = contextOf(s.Name)
		}
		if s.Parent != capture.None {
			o.scopeContexts[i] = max(o.scopeContexts[i], o.scopeContexts[s.Parent])
		}
	}
	for i, op := range r.Ops {
		o.ofOp[i], o.opContexts[i] = dimensionOf(op.Name), contextOf(op.Name)
		o.hasExperts = o.hasExperts || o.ofOp[i] == trace.EP || containsAny(op.Name, "grouped_mm", "GroupedLinear", "GroupedGemm", "GroupedMatmul", "moe_", "MoE", "Expert")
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
	case strings.HasPrefix(operator, "AttnFuncWithCP"), isUlysses(operator):
		return trace.CP
	case containsAny(operator, "ModelParallelRegion", "SequenceParallelRegion", "TensorParallelRegion", "_VocabParallel", "LinearWithGradAccumulation"),
		slices.Contains([]string{"_Linear", "_LayerNormLinear", "_LayerNormMLP"}, strings.TrimSuffix(operator, "Backward")),
		slices.Contains([]string{"vllm", "sglang", "sgl_kernel", "_C_custom_ar", "flashinfer", "aiter", "trtllm"}, space) && containsAny(name, "all_reduce", "allreduce"):
		return trace.TP
	case containsAny(operator, "Dispatch", "Combine", "AllToAll") && containsAny(operator, "Token", "Expert", "MoE", "Moe", "Fused"):
		return trace.EP
	}
	return trace.Other
}

// leastActivation is the size below which a server's all-reduce is taken for a flag or a count.
const leastActivation = 1 << 10

// Dimension returns what they show for event i, which is part of the operation c,
// or Other. Where they show nothing, an all-to-all is expert parallel if the rank
// runs expert layers, and a server, which has no gradients, all-reduces for tp.
func (o *Operators) Dimension(i int, c *capture.Comm) trace.Dimension {
	r, found := o.rank, trace.Other
	for call := r.Events.Call[i]; call != capture.None && found == trace.Other; call = r.Calls[call].Parent {
		found = o.ofOp[r.Calls[call].Op]
	}
	switch {
	case found != trace.Other:
	case (c.Collective == trace.AllToAll || c.Collective == trace.SendRecv) && o.inUlyssesRange(i):
		found = trace.CP
	case c.Collective == trace.AllToAll && (o.hasExperts || o.inExpertRange(i)):
		found = trace.EP
	case c.Collective == trace.AllReduce && o.serves && (c.In == capture.None || c.In >= leastActivation),
		c.Collective == trace.AllReduce && c.Group == capture.None && containsAny(r.Name(i), "cross_device_reduce", "quickreduce", "allreduce_fusion"):
		found = trace.TP
	}
	if found != trace.Other && o.Context(i) == InHook {
		return trace.Other
	}
	return found
}

// isUlysses reports whether a name is that of the all-to-all which trades a split by sequence for one by heads.
func isUlysses(name string) bool { return containsAny(name, "SeqAllToAll", "AllToAll4D", "AllToAll5D") }

func (o *Operators) inUlyssesRange(i int) bool {
	r := o.rank
	for s := r.Events.Scope[i]; s != capture.None; s = r.Scopes[s].Parent {
		if isUlysses(r.Scopes[s].Name) {
			return true
		}
	}
	return false
}

// inExpertRange reports whether the event's name, or that of a range around it, speaks of experts.
func (o *Operators) inExpertRange(i int) bool {
	r := o.rank
	for s := r.Events.Scope[i]; s != capture.None; s = r.Scopes[s].Parent {
		if o.speaksOfExperts(r.Scopes[s].Name) {
			return true
		}
	}
	return o.speaksOfExperts(r.Name(i))
}

func (o *Operators) speaksOfExperts(name string) bool {
	speaks, known := o.ofExperts[name]
	if !known {
		speaks = containsAny(strings.ToLower(name), "moe", "expert", "dispatch", "combine")
		o.ofExperts[name] = speaks
	}
	return speaks
}
