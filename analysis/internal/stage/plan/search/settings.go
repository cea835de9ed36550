package search

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/plan"
)

// Settings returns a layout as the arguments of Megatron-LM and of torchtitan
// 0.2. layers is the number on each pipeline rank.
func Settings(l plan.Layout, layers []int) (megatron, torchtitan string) {
	return megatronSettings(l, layers), torchtitanSettings(l, layers)
}

type arguments []string

func (a *arguments) addf(when bool, format string, values ...any) {
	if when {
		*a = append(*a, fmt.Sprintf(format, values...))
	}
}

// lighterLast reports whether all stages have as many layers, but for the last, which may have fewer.
func lighterLast(layers []int) bool {
	others := layers[:max(1, len(layers)-1)]
	last := layers[len(layers)-1]
	return slices.Min(others) == slices.Max(others) && last <= layers[0] && last > 0
}

func megatronSettings(l plan.Layout, layers []int) string {
	var a arguments
	last, chunk := layers[l.PP-1], layers[0]/l.VirtualStages
	a.addf(true, "--tensor-model-parallel-size %d --pipeline-model-parallel-size %d", l.TP, l.PP)
	a.addf(l.CP > 1, "--context-parallel-size %d", l.CP)
	a.addf(l.EP > 1, "--expert-model-parallel-size %d", l.EP)
	a.addf(l.TP > 1 && l.SequenceParallel, "--sequence-parallel")
	a.addf(l.VirtualStages > 1, "--num-layers-per-virtual-pipeline-stage %d", chunk)
	if lighterLast(layers) {
		a.addf(last < layers[0], "--decoder-last-pipeline-num-layers %d", last)
	} else {
		stages := mapped(layers, func(n int) string {
			if n == 0 {
				return ""
			}
			return fmt.Sprintf("t*%d", n)
		})
		a.addf(true, `--pipeline-model-parallel-layout "E%sL"`, strings.Join(stages, "|"))
	}
	a.addf(true, "--seq-length %d --micro-batch-size %d --global-batch-size %d", l.Sequence, l.MicroBatch, l.GlobalBatch)
	a.addf(l.ZeRO >= 2, "--use-megatron-fsdp --data-parallel-sharding-strategy %s --no-gradient-accumulation-fusion --ckpt-format fsdp_dtensor",
		map[int]string{2: "optim_grads", 3: "optim_grads_params"}[l.ZeRO])
	a.addf(l.ZeRO >= 1, "--use-distributed-optimizer --overlap-param-gather")
	a.addf(l.ZeRO >= 1 || l.DP*l.CP > 1, "--overlap-grad-reduce")
	a.addf(l.Recompute == plan.RecomputeFull, "--recompute-granularity full --recompute-method uniform --recompute-num-layers 1")
	a.addf(l.Recompute == plan.RecomputeHalf, "--recompute-granularity full --recompute-method block --recompute-num-layers %d", (chunk+1)/2)
	return strings.Join(a, " ")
}

func torchtitanSettings(l plan.Layout, layers []int) string {
	var a arguments
	parallelism := func(when bool, name string, value any) { a.addf(when, "--parallelism.%s %v", name, value) }
	// Its only sharding is FSDP. Keeping the gathered weights is the nearest to the lower stages of ZeRO.
	parallelism(true, "data_parallel_shard_degree", l.DP)
	parallelism(l.DP*l.CP > 1, "fsdp_reshard_after_forward", map[bool]string{true: "always", false: "never"}[l.ZeRO == 3])
	parallelism(true, "tensor_parallel_degree", l.TP)
	parallelism(true, "pipeline_parallel_degree", l.PP)
	parallelism(l.CP > 1, "context_parallel_degree", l.CP)
	parallelism(l.EP > 1, "expert_parallel_degree", l.EP)
	parallelism(l.EP > 1, "expert_tensor_parallel_degree", l.TP)
	local := l.MicroBatch
	if l.PP > 1 {
		// A pipeline splits the local batch itself. By default it counts the embedding and the output as a layer each.
		local *= l.Microbatches()
		total := 0
		for _, n := range layers {
			total += n
		}
		parallelism(true, "pipeline_parallel_schedule", map[bool]string{true: "Interleaved1F1B", false: "1F1B"}[l.VirtualStages > 1])
		parallelism(l.VirtualStages > 1, "pipeline_parallel_layers_per_stage", layers[0]/l.VirtualStages)
		parallelism(true, "pipeline_parallel_first_stage_less_layers", 0)
		parallelism(true, "pipeline_parallel_last_stage_less_layers", max(0, min(total/(l.PP-1), layers[0]-layers[l.PP-1])))
		parallelism(true, "pipeline_parallel_microbatch_size", l.MicroBatch)
	}
	a.addf(true, "--training.seq_len %d --training.local_batch_size %d --training.global_batch_size %d", l.Sequence, local, l.GlobalBatch)
	if l.Recompute == plan.RecomputeHalf {
		a.addf(true, "--activation_checkpoint.mode selective --activation_checkpoint.selective_ac_option 2")
	} else {
		a.addf(true, "--activation_checkpoint.mode %s", l.Recompute)
	}
	return strings.Join(a, " ")
}
