package diagnosis

import (
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/batch"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stage/fusion"
	"github.com/rankbook/rankbook/analysis/trace"
)

// framework is what the trace shows to be in use already, so that a remedy
// names that framework's own setting, and never one that is on.
type framework struct {
	// compiled says that the model goes through PyTorch's compiler, and generated that kernels of its making run.
	compiled, generated, graphs bool
	megatron, fsdp, fsdp1, ddp  bool
	fusedOptimizer, nccl        bool
	// mathAttention says that PyTorch's attention call runs as products and a softmax.
	mathAttention bool
	// training says that some step has a backward pass.
	training bool
	// serving says that the steps are an inference server's, and decoding that most of them only add to answers.
	serving, decoding bool
	// pageable says that the host copies to the device from memory that is not pinned.
	pageable bool
	// torch says that the job runs PyTorch. Without it, remedies name no settings.
	torch bool
}

// findFramework looks at one rank of each stage.
func (j *job) findFramework() (f framework) {
	signs := map[*bool][]string{
		&f.compiled:       {"Torch-Compiled Region", "CompiledFunction", "CompiledFxGraph", "TorchDynamo Cache Lookup"},
		&f.megatron:       {"ModelParallelRegion", "LinearWithGradAccumulation", "_MODEL_PARALLEL_GROUP", "DATA_PARALLEL_GROUP", "megatron/"},
		&f.fsdp:           {"FSDP::"},
		&f.fsdp1:          {"FullyShardedDataParallel"},
		&f.ddp:            {"DistributedDataParallel", "torch::distributed::reducer"},
		&f.fusedOptimizer: {"multi_tensor_apply", "_fused_adam", "_foreach_"},
		&f.pageable:       {"Pageable -> Device"},
		&f.mathAttention:  {"_scaled_dot_product_attention_math"},
		&f.nccl:           {"nccl", "rccl", "NCCL"},
		&f.torch:          {"aten::", "at::native"},
	}
	look := func(name string) {
		f.compiled, f.generated = f.compiled || fusion.Compiled(name), f.generated || strings.HasPrefix(name, "triton_")
		for sign, words := range signs {
			*sign = *sign || slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
		}
	}
	for _, stage := range j.stages {
		n := slices.IndexFunc(stage, j.graph.Replayed)
		if n < 0 {
			continue
		}
		r := j.ranks[stage[n]]
		var names capture.Interner[string]
		for _, name := range slices.Concat(r.Names, r.HostSide.Names) {
			names.Index(name)
		}
		for _, op := range r.Ops {
			names.Index(op.Name)
		}
		for _, scope := range r.Scopes {
			names.Index(scope.Name)
		}
		for _, g := range r.Groups {
			names.Index(g.Description)
		}
		for _, name := range names.Values {
			look(name)
		}
		f.megatron = f.megatron || r.Declared != nil
		f.graphs = f.graphs || slices.ContainsFunc(r.Events.Flags, func(flags capture.Flags) bool { return flags&capture.FromGraph != 0 })
		f.training = f.training || slices.Contains(r.Events.Phase, trace.Backward)
		var steps [batch.Kinds]int
		for w := range r.Windows {
			steps[r.Batch(w).Kind]++
		}
		served := len(r.Windows) - steps[batch.None]
		f.serving, f.decoding = f.serving || served > 0, f.decoding || 2*steps[batch.Decode] > served
	}
	f.torch = f.torch || f.compiled || f.serving
	return f
}
