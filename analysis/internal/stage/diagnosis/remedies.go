package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/profiletime"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// The settings named here are those of Megatron-LM's arguments.py, and of
// PyTorch's DistributedDataParallel, FullyShardedDataParallel and fully_shard,
// and the server arguments of vLLM and SGLang.

// settingsIf names a framework's settings for some advice, if the job runs that framework.
func settingsIf(runs bool, settings string) string {
	if !runs {
		return ""
	}
	return " (" + settings + ")"
}

// stageOption names the setting for the layers of the "first" or the "last" stage.
func (f framework) stageOption(which string) string {
	if !f.megatron {
		return ""
	}
	return " In Megatron-LM, set --decoder-" + which + "-pipeline-num-layers."
}

// bubbleRemedy says how to halve a pipeline's bubble, in a sentence and in a few words. A microbatch of one sequence cannot be split.
func (f framework) bubbleRemedy(p profiletime.Pipeline, oneSequence table.Maybe[bool]) (remedy, fixing string) {
	more, interleave := "twice the microbatches", "interleave two chunks of the model on each stage"
	if p.Microbatches.Known {
		more = fmt.Sprintf("%d microbatches in place of %d", 2*p.Microbatches.Value, p.Microbatches.Value)
	}
	split := "Split each batch into " + more + settingsIf(f.megatron, "halve --micro-batch-size")
	interleave += settingsIf(f.megatron, "--num-layers-per-virtual-pipeline-stage")
	if !oneSequence.Known {
		split += " if each holds several sequences"
	}
	const unsplit = ": a microbatch is one sequence already."
	switch interleaved := p.Chunks.Value > 1; {
	case oneSequence.Value && interleaved:
		return "Double the global batch, for " + more + ", if training allows" + unsplit, "doubling the global batch"
	case oneSequence.Value:
		return upperFirst(interleave) + ", or double the global batch" + unsplit, "interleaving two chunks on each stage"
	case interleaved:
		return split + ".", "doubling the microbatches"
	}
	return split + ", or " + interleave + ".", "doubling the microbatches"
}

// overlapRemedy says how to hide a dimension's costliest collective, or to shrink it if overlap is on already.
func (f framework) overlapRemedy(o profiletime.Collective, cost profiletime.Cost, hosts spread) string {
	const someOverlap = 0.1 // of the total: with no overlap switched on, next to none is hidden
	overlaps := float64(cost.Overlap.Value) > someOverlap*float64(cost.Total)
	either := func(ways ...string) string {
		ways = slices.DeleteFunc(ways, func(way string) bool { return way == "" })
		if last := len(ways) - 1; last > 0 {
			ways[last] = "or " + ways[last]
		}
		return upperFirst(strings.Join(ways, ", ")) + "."
	}
	place := map[spread]string{unknownSpread: "keep each group within one host if it is not yet", manyHosts: "keep each group within one host"}[hosts]
	switch d := cost.Dimension; {
	case d == trace.DP && o.Kind == trace.AllToAll:
		return "All-to-alls move activations, as for sharded embeddings or experts: overlap them with computing, send fewer bits, or shard over fewer ranks."
	case (d == trace.DP || d == trace.Other) && o.Kind.PointToPoint():
		return "These are sends and receives, as between a pipeline's stages or inside an all-to-all. If the layout is not as shown, give it (--pp, --ep or --cp), and the advice will fit it. Otherwise run them beside computing."
	case d == trace.DP:
		return f.dataParallelRemedy(o.Kind == trace.AllGather, overlaps)
	case d == trace.TP && !overlaps && f.training:
		return either("overlap these collectives with their matrix multiplications"+settingsIf(f.megatron, "--tp-comm-overlap, with --sequence-parallel"), place, "lower tp")
	case d == trace.TP || d == trace.MC2:
		return either(place, "lower tp if memory allows")
	case d == trace.CP:
		return either("give each rank a longer slice so that attention hides the transfers", place, "lower cp")
	case d == trace.EP && !overlaps:
		return either("overlap dispatch and combine with another microbatch's computing"+settingsIf(f.megatron, "--overlap-moe-expert-parallel-comm"), place, "lower ep")
	case d == trace.EP:
		return either(place, "send tokens in fewer bits", "lower ep")
	case d == trace.PP && o.Kind == trace.AllReduce:
		return "The first and last stage share an embedding: untie it" + settingsIf(f.megatron, "--untie-embeddings-and-output-weights") + ", or link those two well."
	case d == trace.PP:
		return "Overlap sends and receives with computing, as interleaved schedules do, and put neighbouring stages on fast links."
	}
	return "Look these operations up in the table of collectives, then run them less often, in larger pieces, or beside computing."
}

func (f framework) dataParallelRemedy(gathers, overlaps bool) string {
	const larger = "give each rank more to compute in a step"
	switch {
	case f.fsdp && gathers:
		return "Prefetch the next modules' parameters (set_modules_to_forward_prefetch) or, if memory allows, keep them for the backward pass (reshard_after_forward=False)."
	case f.fsdp:
		return "Reduce in 16 bits if you do not yet (MixedPrecisionPolicy's reduce_dtype), skip the reduction on all microbatches but the last (set_requires_gradient_sync), or " + larger + "."
	case f.fsdp1 && gathers:
		return "Prefetch the next module's parameters (forward_prefetch=True) or, if memory allows, keep them for the backward pass (ShardingStrategy.SHARD_GRAD_OP)."
	case f.fsdp1:
		return "Reduce in 16 bits if you do not yet (MixedPrecision's reduce_dtype), or " + larger + "."
	case f.megatron && !overlaps && gathers:
		return "Gather parameters beside the forward pass: set --overlap-param-gather, with --overlap-grad-reduce."
	case f.megatron && !overlaps:
		return "Reduce gradients beside the backward pass: set --overlap-grad-reduce."
	case f.ddp:
		return "DDP cannot hide its last bucket: lower bucket_cap_mb, reduce in 16 bits (bf16_compress_hook), or accumulate microbatches under no_sync()."
	case !f.training && f.torch:
		return "If these ranks split one model between them, give the layout (--tp), and the advice will fit it. Otherwise run these operations beside computing."
	case overlaps:
		return "Overlap is on already, so reduce in 16 bits, or " + larger + "."
	}
	return "Overlap gradient reduction and parameter gathering with computing, reduce in 16 bits, or " + larger + "."
}

// launchRemedy says how to need fewer launches.
func (f framework) launchRemedy() string {
	var ways []string
	switch {
	case f.graphs:
		ways = append(ways, "bring them into the graph that the rest replays")
	case f.serving:
		ways = append(ways, "have the server replay these steps as graphs (leave out vLLM's --enforce-eager or SGLang's --disable-cuda-graph, and capture batches of this size)")
	case f.compiled:
		ways = append(ways, `replay them as a graph (mode="reduce-overhead")`)
	case f.torch:
		ways = append(ways, "capture them in a graph", "fuse them with torch.compile")
	default:
		ways = append(ways, "capture them in a graph")
	}
	return "The kernels are too short for the host to keep up: " + strings.Join(ways, ", ") + ", or use a larger batch."
}

// fusionRemedy says how to fuse runs of kernels, the largest of which begin with first.
func (f framework) fusionRemedy(first string) string {
	byHand := "use fused kernels for the largest runs, which begin with " + quoted(first)
	switch {
	case f.compiled && !f.generated:
		return `The model is compiled, but no generated kernel runs: choose a backend that fuses (backend="inductor"), or ` + byHand + "."
	case f.compiled:
		return "These kernels run outside the regions that the model already fuses: TORCH_LOGS=graph_breaks shows where those regions end. Bring them inside, or " + byHand + "."
	case f.torch:
		return "Compile these parts of the model (torch.compile), or " + byHand + "."
	}
	return "Have a compiler or the vendor's graph mode fuse them, or " + byHand + "."
}

// trafficRemedy says how to spend less time on work that is limited by memory, the largest of which is a generated kernel or not.
func (f framework) trafficRemedy(generated bool) string {
	if f.decoding {
		return "Decoding reads the weights once a step, however few the requests: batch more of them if latency and the KV cache allow, or use narrower types for what is still wide."
	}
	if generated {
		return "The largest of these kernels is fused already, so move fewer bytes: use narrower types, or make fewer passes over the same tensors."
	}
	return "Move fewer bytes: use narrower types, or fused kernels for the largest of these operators."
}
